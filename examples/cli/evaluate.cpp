#include "commands.hpp"
#include "inference.hpp"
#include "named/targets.hpp"
#include "scores.hpp"

namespace ingrain::cli {
namespace {

/// Fills the targets of some samples, in the output's shape.
using target_source = std::function<void(std::span<const std::size_t>, std::vector<float>&)>;

/// Whether the output is scores of classes, where --loss or the model says.
std::optional<bool> is_classifier(const train_request& request, const model_file& model, const model_port& output) {
    if (!request.loss.empty()) return request.loss != "mse";
    if (!model.metadata().classes.empty() || model.metadata().notes.contains(note::targets))
        return !model.metadata().classes.empty();
    if (output.activation == final_activation::softmax || output.activation == final_activation::log_softmax)
        return true;
    return std::nullopt;
}

void evaluate_model(const train_request& request) {
    const inference job(request, true);
    const model_file& model = job.model();
    const auto is_real = [](const model_port& port) { return port.element == dtype::real && port.shape.batched; };
    if (std::ranges::count_if(model.outputs(), is_real) != 1)
        refuse(model.path(), ": evaluate takes a model with one output of scores or values");
    const auto position =
        static_cast<std::size_t>(std::ranges::find_if(model.outputs(), is_real) - model.outputs().begin());
    const model_port& output = model.outputs()[position];
    const std::size_t width = product_of(sample_of(output));
    const auto classes = output.shape.rank > 1 ? static_cast<std::size_t>(output.shape[output.class_axis]) : 1;
    const std::vector<std::string> names = class_names_of(model, std::max<std::size_t>(classes, 2));
    std::optional<bool> classifies = is_classifier(request, model, output);

    target_source targets;
    if (job.named()) {
        if (!classifies) classifies = job.named()->target_columns().size() < classes;
        const named_targets all =
            *classifies ? named_targets::of_classes(*job.named(), names) : named_targets::of_numbers(*job.named());
        if (all.width != width)
            refuse(model.path(), ": its output is ", output.shape, ", and the targets have ", all.width,
                   " values a sample");
        all.require_size(job.inputs().size(), *job.named());
        targets = [all](std::span<const std::size_t> indices, std::vector<float>& values) {
            all.gather(indices, values);
        };
    } else {
        const auto files = std::make_shared<file_samples>(request.data, model.inputs());
        files->add_targets(request.data, {output}, classifies != false && classes > 1,
                           request.ignore_label.value_or(padding_label));
        if (!classifies && !files->has_labels())
            refuse("give --loss: mse, or cross-entropy if the output is scores of classes");
        if (!classifies) classifies = true;
        if (*classifies) files->require_probabilities();
        if (files->size() != job.inputs().size())
            refuse("the first row of ", request.data.inputs[0], " has two readings; give --header yes or --header no");
        targets = [files, last = model.inputs().size()](std::span<const std::size_t> indices,
                                                        std::vector<float>& values) {
            files->gather(last, indices, values).check();
        };
    }

    class_scores_sum by_class(output, names);
    error_sum errors;
    const auto inner = output.shape.rank > 1
                           ? static_cast<std::size_t>(output.shape.size(output.shape.axis(output.class_axis) + 1))
                           : 1;
    std::vector<float> wanted;
    job.run([&](std::size_t first, std::size_t count, const std::vector<std::vector<double>>& results) {
        std::vector<std::size_t> indices(count);
        std::iota(indices.begin(), indices.end(), first);
        targets(indices, wanted);
        const std::vector<double>& found = results[position];
        for (std::size_t at = 0; at < found.size() && !*classifies; ++at) errors.add(found[at], wanted[at]);
        for (std::size_t place = 0; place < found.size() / classes && *classifies; ++place) {
            std::vector<double> scores, target;
            for (std::size_t each = 0; each < classes; ++each) {
                const std::size_t at = (place / inner * classes + each) * inner + place % inner;
                scores.push_back(found[at]);
                target.push_back(wanted[at]);
            }
            by_class.add(scores, std::move(target));
        }
    });
    *classifies ? by_class.print(request.json) : errors.print(job.inputs().size(), request.json);
}

} // namespace

void add_evaluate(CLI::App& program) {
    const auto request = std::make_shared<train_request>();
    CLI::App& command =
        *program.add_subcommand("evaluate", "Print a model's loss, its accuracy for each class and a confusion matrix");
    command.add_option("--loss", request->loss, "Where the model does not tell")
        ->transform(CLI::IsMember({"mse", "cross-entropy"}, CLI::ignore_case));
    command.add_option("--ignore-label", request->ignore_label, "A label that counts for nothing; by default -100");
    command.add_flag("--json", request->json, "Print one line of JSON");
    add_inference_flags(command, *request);
    add_expected_flags(command, request->data);
    command.callback([=] { evaluate_model(*request); });
}

} // namespace ingrain::cli
