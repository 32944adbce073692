#include "job.hpp"

#include "data.hpp"

#include <ingrain/io/model_outline.hpp>

#include <iostream>
#include <sstream>

namespace ingrain::cli {
namespace {

using method = training_settings::method;
using objective = training_settings::objective;

bool trains_something(const model_file& model) {
    return std::ranges::any_of(model.parameters(), [](const model_parameter& each) {
        return each.kind == parameter_kind::weight && !each.frozen;
    });
}

bool has_classes(const model_port& port) {
    return port.shape.has_axis(port.class_axis) && port.shape[port.class_axis] > 1;
}

bool ends_in_softmax(const model_port& port) {
    return port.activation == final_activation::softmax || port.activation == final_activation::log_softmax;
}

/// Whether each of these outputs is a softmax, its logarithm, or a mixture of several.
bool are_distributions(const model_file& model, std::uint64_t targeted) {
    for (std::size_t at = 0; const bool is_one : outputs_that_are_distributions(model))
        if ((targeted >> at++ & 1U) != 0 && !is_one) return false;
    return true;
}

/// C++ that defines `model`, the same for files that differ only in their names and weights.
std::string model_definition(const model_file& model) {
    std::string code;
    std::istringstream header(model.header());
    for (std::string line; std::getline(header, line);)
        if (!line.starts_with("//") && line != "#pragma once") code += line + '\n';
    return code;
}

} // namespace

training_job::training_job(train_request asked, std::optional<earlier_run> resumed, const model_source& source)
    : request(std::move(asked)), earlier(std::move(resumed)), model(source(request.import).value()) {
    choose_trainable(source);
    choose_targets();
    choose_loss();
    choose_optimizer();
    const training_settings stored = model.training().value_or(training_settings{});
    const int usual_epochs = request.data.raw_inputs.empty() ? 1 : 5;
    batch_size = request.batch_size.value_or(stored.batch_size > 0 ? stored.batch_size : 32);
    epochs = request.epochs.value_or(request.onert.epochs.value_or(stored.epochs > 0 ? stored.epochs : usual_epochs));
}

void training_job::choose_trainable(const model_source& source) {
    import_options narrowed = request.import;
    narrowed.train_last_operators = request.onert.trainable_operators.value_or(-1);
    if (const auto& stored = model.training(); stored && !stored->trainable_operators.empty() &&
                                               !request.onert.trainable_operators && narrowed.train_last < 0 &&
                                               narrowed.train.empty() && !narrowed.lora)
        narrowed.train_operators = stored->trainable_operators;
    if (narrowed.train_last_operators >= 0 || narrowed.train_operators) {
        model_file part = source(narrowed).value();
        changes_nothing = !trains_something(part);
        if (changes_nothing)
            std::cerr << "ingrain: none of the trainable operators has weights, so nothing will change\n";
        else
            model = std::move(part);
        request.import = narrowed;
    }
    if (!trains_something(model)) refuse(model.path(), ": it has no weights to train");
    const auto moves = [](const model_parameter& each) {
        return each.kind == parameter_kind::statistic && !each.frozen;
    };
    if (request.import.update_statistics && std::ranges::none_of(model.parameters(), moves))
        refuse(model.path(), ": --update-statistics would do nothing, since no batch norm trains; ",
               "an exporter may have folded them into the weights");
}

void training_job::choose_targets() {
    // An output of integers, such as an argmax beside the scores, takes no part in training.
    std::vector<model_port> reals;
    std::ranges::copy_if(model.outputs(), std::back_inserter(reals),
                         [](const model_port& port) { return port.element == dtype::real; });
    if (reals.empty())
        refuse(model.path(), ": its outputs are integers, which have no gradient; export it with its scores");

    if (model.outputs().size() > 64) refuse(model.path(), ": the program trains models of up to 64 outputs");

    std::vector<std::string>& expected = request.data.expected;
    if (!expected.empty()) require_one_each(expected.size(), reals, "--expected", "output");
    for (std::size_t at = 0, real = 0; at < model.outputs().size(); ++at) {
        if (model.outputs()[at].element != dtype::real || (!expected.empty() && expected[real++] == "none")) continue;
        targets.push_back(model.outputs()[at]);
        targeted |= std::uint64_t{1} << at;
    }
    std::erase(expected, "none");
    if (targets.empty()) refuse("--expected is none for every output, which leaves nothing to learn");
}

void training_job::choose_loss() {
    const auto& stored = model.training();
    loss_given = !request.loss.empty();
    if (request.loss == "binary-cross-entropy")
        loss = loss_kind::binary_cross_entropy;
    else if (loss_given)
        loss = request.loss == "mse" || request.loss == "1" ? loss_kind::mse : loss_kind::cross_entropy;
    else if (request.import.classes > 0)
        loss = loss_kind::cross_entropy;
    else if (stored || are_distributions(model, targeted))
        loss = stored && stored->loss == objective::mse ? loss_kind::mse : loss_kind::cross_entropy;
    else
        refuse("give --loss: mse, cross-entropy or binary-cross-entropy");
    request.loss = std::array{"mse", "cross-entropy", "binary-cross-entropy"}.at(static_cast<std::size_t>(loss));
    if (names_label() && loss != loss_kind::cross_entropy)
        refuse("--ignore-label is for the labels of cross-entropy, and the loss is ", request.loss);
    sums_samples = request.onert.reduction == 2 || (request.onert.reduction == 0 && stored && stored->sum_over_batch);

    for (const model_port& port : targets) {
        const std::string output = model.path() + ": output " + in_quotes(port.name) + ' ';
        if ((loss == loss_kind::cross_entropy || request.onert.metric == 0) && !has_classes(port))
            refuse(output, "is ", port.shape,
                   ", and cross-entropy and accuracy need a score for each class; use binary-cross-entropy");
        if (loss == loss_kind::binary_cross_entropy && ends_in_softmax(port))
            refuse(output, "ends in a softmax, and binary-cross-entropy needs logits or a sigmoid; use cross-entropy");
        if (loss != loss_kind::mse && !port.is_settled(loss == loss_kind::cross_entropy))
            refuse(output, "comes from a softmax or sigmoid but may leave 0 to 1; ",
                   "give --output-holds probabilities or --output-holds logits");
    }
    if (loss == loss_kind::mse && request.import.output_holds != output_kind::unstated && !earlier)
        refuse("--output-holds is for a cross-entropy, and the loss is mse");
    const auto classes_last = [](const model_port& port) {
        return port.shape.rank == 2 && port.shape.axis(port.class_axis) == 1;
    };
    measures_accuracy =
        request.onert.metric == 0 || (loss == loss_kind::cross_entropy && std::ranges::all_of(targets, classes_last));
}

void training_job::choose_optimizer() {
    const auto& stored = model.training();
    const bool from_file = request.optimizer.empty() && stored;
    optimizer = named_optimizer(from_file ? (stored->optimizer == method::sgd ? "1" : "2") : request.optimizer,
                                request.momentum > 0);
    if (stored && stored->learning_rate > 0) optimizer.settings["learning_rate"] = stored->learning_rate;
    if (stored && stored->optimizer == method::adam && optimizer.kind == "tensorflow_adam") {
        optimizer.settings["beta1"] = stored->beta1;
        optimizer.settings["beta2"] = stored->beta2;
        optimizer.settings["epsilon"] = stored->epsilon;
    }
    optimizer = completed_optimizer(optimizer, request, earlier);
    rate_given = request.learning_rate || earlier || (stored && stored->learning_rate > 0);
}

options training_job::as_options() const {
    return {.batch = batch_size,
            .reduction = sums_samples ? reduction::sum_of_sample_means : reduction::mean,
            .updates = clips() ? updates::deferred : updates::eager,
            .keep_outputs = measures_accuracy,
            .memory_budget = static_cast<isize>(std::min<std::uint64_t>(request.memory_budget, PTRDIFF_MAX)),
            .max_threads = most_threads(request.threads)};
}

std::vector<std::string> training_job::classifying_outputs() const {
    std::vector<std::string> names;
    if (measures_accuracy)
        for (const model_port& port : targets) names.push_back(model.outputs().size() > 1 ? port.name : "");
    return names;
}

std::string training_job::definitions() const {
    constexpr const char* losses[] = {"mse", "cli::marked_cross_entropy", "binary_cross_entropy"};
    return model_definition(model) +
           "\nusing loss = ingrain::cli::on_outputs<ingrain::" + losses[static_cast<int>(loss)] + ", " +
           std::to_string(targeted) + "U>;\n" + "using optimizer = ingrain::" + optimizer.kind + ";\n" +
           "constexpr auto reduction = ingrain::reduction::" + (sums_samples ? "sum_of_sample_means" : "mean") + ";\n";
}

training_settings training_job::as_settings() const {
    const bool adaptive = optimizer.kind == "adam" || optimizer.kind == "tensorflow_adam";
    if (model.format() == "onnx" || loss == loss_kind::binary_cross_entropy || (!adaptive && optimizer.kind != "sgd"))
        refuse("--export_circleplus is for a .circle model, mse or cross-entropy, and plain sgd or adam");
    const auto setting = [&](const char* label) { return static_cast<float>(optimizer.settings.at(label)); };
    training_settings made{.optimizer = adaptive ? method::adam : method::sgd,
                           .learning_rate = setting("learning_rate"),
                           .loss = loss == loss_kind::mse ? objective::mse : objective::cross_entropy,
                           .from_logits = loss != loss_kind::mse && !ends_in_softmax(targets[0]) &&
                                          !targets[0].holds_probabilities,
                           .sum_over_batch = sums_samples,
                           .epochs = epochs,
                           .batch_size = batch_size};
    if (adaptive)
        std::tie(made.beta1, made.beta2, made.epsilon) =
            std::tuple(setting("beta1"), setting("beta2"), setting("epsilon"));

    const import_options& chosen = request.import;
    const int count = operator_count(model);
    const std::vector<int> training = training_operators(model);
    int first = chosen.train_last_operators < 0 ? 0 : std::max(0, count - chosen.train_last_operators);
    if (chosen.train_last >= 0) first = training.empty() ? count : training.front();
    for (int position = first; position < count; ++position) made.trainable_operators.push_back(position);
    if (chosen.train_operators) made.trainable_operators = *chosen.train_operators;
    if (!chosen.train.empty() || !chosen.freeze.empty() || chosen.lora) made.trainable_operators = training;
    return made;
}

optimizer_record named_optimizer(const std::string& label, bool momentum) {
    if (label == "sgd" || label == "1")
        return momentum ? optimizer_record::of(sgd_momentum{}) : optimizer_record::of(sgd{});
    if (label == "2") return optimizer_record::of(tensorflow_adam{});
    return label == "adamw" ? optimizer_record::of(adamw{}) : optimizer_record::of(adam{});
}

optimizer_record completed_optimizer(optimizer_record optimizer, const train_request& request,
                                     const std::optional<earlier_run>& earlier) {
    // sgd and sgd_momentum are one name with and without --momentum.
    if (const optimizer_record* const kept = earlier ? &earlier->record.optimizer : nullptr;
        kept != nullptr && optimizer_like(*kept) &&
        (request.optimizer.empty() || kept->kind == optimizer.kind ||
         (optimizer.kind == "sgd" && kept->kind == "sgd_momentum" && !request.momentum)))
        optimizer = *kept;
    for (const auto& [label, flag, value] : {std::tuple{"learning_rate", "--learning-rate", request.learning_rate},
                                             {"momentum", "--momentum", request.momentum},
                                             {"epsilon", "--epsilon", request.epsilon},
                                             {"weight_decay", "--weight-decay", request.weight_decay}}) {
        if (value && optimizer.settings.contains(label))
            optimizer.settings[label] = *value;
        else if (value > 0)
            refuse(flag, " would do nothing, since ", optimizer.kind, " has no ", label, "; see --optimizer");
    }
    return optimizer;
}

std::optional<runtime::any_optimizer> optimizer_like(const optimizer_record& record) {
    const auto same_name = [](const auto& a, const auto& b) { return a.first == b.first; };
    for (runtime::any_optimizer each :
         std::array<runtime::any_optimizer, 6>{sgd{}, sgd_momentum{}, adam{}, adamw{}, tensorflow_adam{}, rmsprop{}}) {
        const optimizer_record own = optimizer_record::of(each);
        if (!own.same_kind(record) || !std::ranges::equal(own.settings, record.settings, same_name)) continue;
        record.apply_to(each);
        return each;
    }
    return std::nullopt;
}

} // namespace ingrain::cli
