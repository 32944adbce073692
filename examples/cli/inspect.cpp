#include "commands.hpp"
#include "import_flags.hpp"
#include "reading.hpp"

#include <ingrain/ingrain.hpp>

#include <iomanip>
#include <iostream>

namespace ingrain::cli {
namespace {

using namespace detail::importing;
using detail::importing::call;

struct inspect_request {
    std::string model;
    int batch_size = 32;
    std::uint64_t memory_budget = 0;
    bool plan = false;
    bool graphviz = false;
    import_options options;
};

using row = std::array<std::string, 5>;

void print_table(const std::vector<row>& rows) {
    std::array<std::size_t, std::tuple_size_v<row>> widths{};
    for (const row& each : rows)
        for (std::size_t column = 0; column < each.size(); ++column)
            widths[column] = std::max(widths[column], each[column].size() + 2);
    for (const row& each : rows) {
        std::string line;
        for (std::size_t column = 0; column < each.size(); ++column)
            line.append(each[column]).append(widths[column] - each[column].size(), ' ');
        std::cout << line.erase(line.find_last_not_of(' ') + 1) << '\n';
    }
}

/// A row for each call. A parameter counts where it is first used.
void list_calls(const description& model, const body& part, const std::string& indent, std::set<int>& counted,
                std::vector<row>& rows) {
    std::map<variable, variable> tied;
    for (const call& each : part.calls) {
        if (each.function().empty()) tied[each.results.front()] = each.inputs.front();
        if (model[each.results.front()].parameter >= 0 || each.function().empty()) continue;
        row line{"", indent + std::string(each.function()),
                 worded(model[each.results.front()].type.shape.for_samples(batch))};
        isize weights = 0;
        for (const variables* used : {&each.makes, &each.inputs}) {
            for (variable input : *used) {
                if (tied.contains(input)) input = tied[input];
                if (model[input].parameter < 0) continue;
                const parameter& own = model.parameters[at(model[input].parameter)];
                if (own.held && line[0].empty()) std::tie(line[0], line[4]) = std::pair(own.name, "held");
                if (own.kind != parameter_kind::weight) continue;
                line[0] = each.makes.empty() && !names_weight_or_bias(own.name) ? own.name : stem_of(own.name);
                if (line[4] != "yes") line[4] = own.frozen ? "no" : "yes";
                if (counted.insert(model[input].parameter).second) weights += own.shape.size();
            }
        }
        if (!line[0].empty() && line[4] != "held") line[3] = weights > 0 ? std::to_string(weights) : "shared";
        rows.push_back(line);
        for (const body& inner : each.bodies) list_calls(model, inner, indent + "  ", counted, rows);
    }
}

void print_layers(const description& model) {
    std::vector<row> rows{{"layer", "operation", "result", "parameters", "trains"}};
    std::set<int> counted;
    list_calls(model, model.main, "", counted, rows);
    std::cout << '\n';
    print_table(rows);
    isize all = 0, training = 0;
    std::vector<std::string> held;
    for (const parameter* each : model.used_parameters()) {
        if (each->held) held.push_back(each->name);
        if (each->kind != parameter_kind::weight) continue;
        all += each->shape.size();
        training += each->frozen ? 0 : each->shape.size();
    }
    std::cout << '\n' << all << " parameters, of which " << training << " train\n";
    if (!held.empty()) std::cout << "held fixed, unless --train names them: " << joined(held) << '\n';
}

/// Memory depends little on the loss, so the mean squared error of each real output stands for any.
struct any_loss {
    static void attach(graph& g, std::span<const prediction> outputs) {
        for (const prediction& output : outputs)
            if (output.value.element() == dtype::real) g.loss(output.name, mse::of(output));
    }
};

template <optimizer Optimizer> plan plan_for(const description& model, const inspect_request& request, purpose use) {
    const std::function<void(graph&)> build = [&model](graph& g) { model.build(g); };
    options chosen{.batch = request.batch_size};
    if (use == purpose::train)
        chosen.memory_budget = static_cast<isize>(std::min<std::uint64_t>(request.memory_budget, PTRDIFF_MAX));
    return make_plan<any_loss, Optimizer, backend::cpu<>>(build, chosen, use);
}

void print_memory(std::string_view what, const plan& planned) {
    std::cout << "  " << std::left << std::setw(22) << what;
    if (planned.error().empty())
        std::cout << planned.memory_bytes() << " bytes (" << std::fixed << std::setprecision(1)
                  << static_cast<double>(planned.memory_bytes()) / 0x1p20 << " MiB)\n";
    else
        std::cout << "impossible: " << printable(planned.error(), 1000) << '\n';
}

void print_training(const training_settings& settings) {
    constexpr std::string_view losses[] = {"sparse cross-entropy", "cross-entropy", "mse"};
    std::cout << "training settings: " << (settings.optimizer == training_settings::method::sgd ? "sgd" : "adam")
              << ", learning rate " << settings.learning_rate << ", " << losses[static_cast<int>(settings.loss)]
              << (settings.sum_over_batch ? " summed" : "") << ", batch size " << settings.batch_size << ", "
              << settings.epochs << " epochs, " << settings.trainable_operators.size() << " trainable operators\n";
}

void inspect(const inspect_request& request) {
    std::string path = request.model;
    description model = cli::describe_model(path, request.options).value();
    if (model.training && !model.training->trainable_operators.empty() && request.options.train_last < 0 &&
        request.options.train.empty()) {
        import_options narrowed = request.options;
        narrowed.train_operators = model.training->trainable_operators;
        model = cli::describe_model(path, narrowed).value();
    }
    if (request.graphviz && model.lacking.empty()) {
        const plan drawn = plan_for<sgd>(model, request, purpose::train);
        if (!drawn.error().empty()) throw std::runtime_error(path + ": " + printable(drawn.error(), 1000));
        std::cout << to_graphviz(drawn);
        return;
    }
    std::cout << path << ": " << model.format << ", " << model.operators << " operators\n";
    for (const model_port& port : model.inputs)
        std::cout << "input  " << in_quotes(port.name) << ": " << worded(port.element) << ' ' << worded(port.shape)
                  << '\n';
    if (!model.lacking.empty())
        throw std::runtime_error(path + ": it has unsupported operators:\n  " + joined(listed(model.lacking), "\n  "));
    for (const model_port& port : model.outputs)
        std::cout << "output " << in_quotes(port.name) << ": " << worded(port.element) << ' ' << worded(port.shape)
                  << (port.holds_probabilities ? ", probabilities\n" : "\n");
    if (model.training) print_training(*model.training);
    print_layers(model);
    std::cout << "memory at a batch size of " << request.batch_size << ":\n";
    const plan usual = plan_for<sgd>(model, request, purpose::train);
    print_memory("training with sgd", usual);
    print_memory("training with adam", plan_for<adam>(model, request, purpose::train));
    print_memory("prediction", plan_for<sgd>(model, request, purpose::predict));
    if (!usual.error().empty() && request.memory_budget > 0)
        throw std::runtime_error(path + ": " + printable(usual.error(), 1000));
    if (request.plan) std::cout << '\n' << usual;
}

} // namespace

void add_inspect(CLI::App& program) {
    const auto request = std::make_shared<inspect_request>();
    CLI::App& command = *program.add_subcommand(
        "inspect", "Lists a model file's layers, parameters and training memory, or all that is not supported");
    command.add_option("model", request->model, "A .tflite, .circle or .onnx file, or an nnpackage folder")->required();
    command.add_option("--batch-size,--batch_size,--batch", request->batch_size, "For the memory")
        ->check(CLI::Range(1, 1 << 24))
        ->capture_default_str();
    command.add_option("--memory-budget", request->memory_budget, "The most for training, such as 180MiB")
        ->transform(CLI::AsSizeValue(true));
    command.add_flag("--plan", request->plan, "Also lists each step of training with mse and sgd");
    command.add_flag("--graphviz", request->graphviz, "Prints those steps for Graphviz, and nothing else");
    add_import_flags(command, request->options);
    command.callback([request] { inspect(*request); });
}

} // namespace ingrain::cli
