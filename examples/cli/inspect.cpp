#include "commands.hpp"
#include "import_flags.hpp"
#include "trainer/dynamic_axes.hpp"

#include <ingrain/io/model_outline.hpp>
#include <ingrain/prebuilt.hpp>

#include <iomanip>
#include <iostream>
#include <ranges>

namespace ingrain::cli {
namespace {

struct inspect_request {
    std::string model;
    int batch_size = 32;
    std::uint64_t memory_budget = 0;
    bool plan = false;
    bool graphviz = false;
    import_options options;
};

using table_row = std::array<std::string, 5>;

void print_table(const std::vector<table_row>& rows) {
    std::array<std::size_t, std::tuple_size_v<table_row>> widths{};
    for (const table_row& each : rows)
        for (std::size_t column = 0; column < each.size(); ++column)
            widths[column] = std::max(widths[column], each[column].size() + 2);
    for (const table_row& each : rows) {
        std::string line;
        for (std::size_t column = 0; column < each.size(); ++column)
            line.append(each[column]).append(widths[column] - each[column].size(), ' ');
        std::cout << line.erase(line.find_last_not_of(' ') + 1) << '\n';
    }
}

table_row row_of(const model_operation& each) {
    table_row line{each.layer, std::string(2 * static_cast<std::size_t>(each.depth), ' ') + each.builder,
                   std::string(text<96>{each.result}.view())};
    if (each.layer.empty()) return line;
    line[3] = each.held ? "" : each.weights > 0 ? std::to_string(each.weights) : "shared";
    line[4] = each.held ? "held" : each.trains ? "yes" : "no";
    return line;
}

void print_layers(const model_file& model) {
    std::vector<table_row> rows{{"layer", "operation", "result", "parameters", "trains"}};
    std::ranges::transform(operations_of(model), std::back_inserter(rows), row_of);
    std::cout << '\n';
    print_table(rows);
    isize all = 0, training = 0;
    std::vector<std::string> held;
    for (const model_parameter& each : model.parameters()) {
        if (each.held) held.push_back(each.name);
        if (each.kind != parameter_kind::weight) continue;
        all += each.shape.size();
        training += each.frozen ? 0 : each.shape.size();
    }
    std::cout << '\n' << all << " parameters, of which " << training << " train\n";
    if (!held.empty()) std::cout << "held fixed, unless --train names them: " << joined(held) << '\n';
}

/// Memory depends little on the loss, so the mean squared error of each real output stands for any.
void attach_any_loss(graph& g, std::span<const prediction> outputs) {
    for (const prediction& output : outputs)
        if (output.value.element() == dtype::real) g.loss(output.name, mse::of(output));
}

plan plan_for(const model_file& model, const inspect_request& request, const runtime::any_optimizer& rule,
              purpose use) {
    options chosen{.batch = request.batch_size};
    if (use == purpose::train)
        chosen.memory_budget = static_cast<isize>(std::min<std::uint64_t>(request.memory_budget, PTRDIFF_MAX));
    return runtime::plan_of<backend::prebuilt>(model, {.loss = &attach_any_loss, .options = chosen, .optimizer = rule},
                                               use);
}

void print_port(std::string_view kind, const model_port& port) {
    std::cout << kind << in_quotes(port.name) << ": " << text<16>{port.element}.view() << ' ' << declared_shape(port);
    if (!port.dynamic_axes.empty()) std::cout << ", below as " << text<96>{port.shape}.view();
    if (const auto& range = port.quantized_range)
        std::cout << ", quantised from " << range->first << " to " << range->second;
    std::cout << (port.holds_probabilities ? ", probabilities\n" : "\n");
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

void print_metadata(const model_metadata& known) {
    constexpr std::size_t most_names = 6;
    if (!known.classes.empty()) {
        std::vector<std::string> shown;
        for (const std::string& label : known.classes | std::views::take(most_names)) shown.push_back(in_quotes(label));
        if (known.classes.size() > most_names) shown.emplace_back("...");
        std::cout << known.classes.size() << " classes: " << joined(shown) << '\n';
    }
    if (known.pixels) {
        std::cout << "pixels from 0 to 1: mean";
        for (const double each : known.pixels->mean) std::cout << ' ' << each;
        std::cout << ", deviation";
        for (const double each : known.pixels->deviation) std::cout << ' ' << each;
        std::cout << '\n';
    }
    if (known.bgr.value_or(false)) std::cout << "channels: blue, green, red\n";
}

/// With only those operators training that its own settings name, unless a flag chooses others.
model_survey survey_of(const inspect_request& request) {
    model_survey found = prebuilt::try_survey_model(request.model, request.options).value();
    if (!found.model || request.options.train_last >= 0 || !request.options.train.empty() || request.options.lora)
        return found;
    const std::optional<training_settings>& stored = found.model->training();
    if (!stored || stored->trainable_operators.empty()) return found;
    import_options narrowed = request.options;
    narrowed.train_operators = stored->trainable_operators;
    return prebuilt::try_survey_model(request.model, narrowed).value();
}

void inspect(const inspect_request& request) {
    const model_survey found = survey_of(request);
    if (request.graphviz && found.model) {
        const plan drawn = plan_for(*found.model, request, sgd{}, purpose::train);
        if (!drawn.error().empty()) refuse(found.path, ": ", printable(drawn.error(), 1000));
        std::cout << to_graphviz(drawn);
        return;
    }
    std::cout << found.path << ": " << found.format << ", " << found.operators << " operators\n";
    for (const model_port& port : found.inputs) print_port("input  ", port);
    // The list may be longer than a refusal's message.
    if (!found.model)
        throw std::runtime_error(found.path + ": it has unsupported operators:\n  " + joined(found.lacking, "\n  "));
    const model_file& model = *found.model;
    for (const model_port& port : model.outputs()) print_port("output ", port);
    print_metadata(model.metadata());
    if (model.training()) print_training(*model.training());
    print_layers(model);
    std::cout << "memory at a batch size of " << request.batch_size << ":\n";
    const plan usual = plan_for(model, request, sgd{}, purpose::train);
    print_memory("training with sgd", usual);
    print_memory("training with adam", plan_for(model, request, adam{}, purpose::train));
    print_memory("prediction", plan_for(model, request, sgd{}, purpose::predict));
    if (!usual.error().empty() && request.memory_budget > 0) refuse(found.path, ": ", printable(usual.error(), 1000));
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
