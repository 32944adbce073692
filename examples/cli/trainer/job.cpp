#include "job.hpp"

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

detail::optimizer_record named_optimizer(const std::string& label, bool momentum) {
    if (label == "sgd" || label == "1") return momentum ? detail::record_of(sgd_momentum{}) : detail::record_of(sgd{});
    if (label == "2") return detail::record_of(tensorflow_adam{});
    return label == "adamw" ? detail::record_of(adamw{}) : detail::record_of(adam{});
}

} // namespace

training_job::training_job(train_request asked, const model_source& source)
    : request(std::move(asked)), model(source(request.import).value()) {
    choose_trainable(source);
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
    if (const auto& stored = model.training();
        stored && !stored->trainable_operators.empty() && !request.onert.trainable_operators && narrowed.train_last < 0)
        narrowed.train_operators = stored->trainable_operators;
    if (narrowed.train_last_operators >= 0 || narrowed.train_operators) {
        // onert runs a model in which nothing trains. Here that is the whole model at a learning rate of 0.
        model_file part = source(narrowed).value();
        frozen_ = !trains_something(part);
        if (frozen_)
            std::cerr << "ingrain: none of the trainable operators has weights, so nothing will change\n";
        else
            model = std::move(part);
        request.import = narrowed;
    }
    if (!trains_something(model)) refuse(model.path(), ": it has no weights to train");
}

void training_job::choose_loss() {
    std::ranges::copy_if(model.outputs(), std::back_inserter(targets),
                         [](const model_port& port) { return port.element == dtype::real; });
    if (targets.empty())
        refuse(model.path(), ": its outputs are integers, which have no gradient; export it with its scores");

    const auto& stored = model.training();
    if (request.loss == "binary-cross-entropy")
        loss = loss_kind::binary_cross_entropy;
    else if (!request.loss.empty())
        loss = request.loss == "mse" || request.loss == "1" ? loss_kind::mse : loss_kind::cross_entropy;
    else if (stored || std::ranges::all_of(targets, ends_in_softmax))
        loss = stored && stored->loss == objective::mse ? loss_kind::mse : loss_kind::cross_entropy;
    else
        refuse("give --loss: mse, cross-entropy or binary-cross-entropy");
    sums_samples = request.onert.reduction == 2 || (request.onert.reduction == 0 && stored && stored->sum_over_batch);

    for (const model_port& port : targets) {
        const text<160> output{model.path(), ": output '", detail::printable_name(port.name), "' "};
        if ((loss == loss_kind::cross_entropy || request.onert.metric == 0) && !has_classes(port))
            refuse(output, "is ", port.shape,
                   ", and cross-entropy and accuracy need a score for each class; use binary-cross-entropy");
        if (loss == loss_kind::binary_cross_entropy && ends_in_softmax(port))
            refuse(output, "ends in a softmax, and binary-cross-entropy needs logits or a sigmoid; use cross-entropy");
    }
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
    for (const auto& [label, value] : {std::pair{"learning_rate", frozen_ ? 0 : request.learning_rate},
                                       {"momentum", request.momentum},
                                       {"epsilon", request.epsilon},
                                       {"weight_decay", request.weight_decay}}) {
        if (value && optimizer.settings.contains(label))
            optimizer.settings[label] = given_settings[label] = *value;
        else if (value > 0)
            std::cerr << "ingrain: " << optimizer.kind << " has no " << label << ", so that flag does nothing\n";
    }
}

std::string training_job::definitions() const {
    constexpr const char* losses[] = {"mse", "soft_cross_entropy", "binary_cross_entropy"};
    return model_definition(model) + "\nusing loss = ingrain::" + losses[static_cast<int>(loss)] + ";\n" +
           "using optimizer = ingrain::" + optimizer.kind + ";\n" +
           "constexpr auto reduction = ingrain::reduction::" + (sums_samples ? "sum_of_sample_means" : "mean") + ";\n";
}

training_settings training_job::as_settings() const {
    const bool adaptive = optimizer.kind == "adam" || optimizer.kind == "tensorflow_adam";
    if (model.format() == "onnx" || loss == loss_kind::binary_cross_entropy || (!adaptive && optimizer.kind != "sgd"))
        refuse("--export_circleplus is for a .circle model, mse or cross-entropy, and plain sgd or adam");
    const auto setting = [&](const char* label) { return static_cast<float>(optimizer.settings.at(label)); };
    training_settings made{.optimizer = adaptive ? method::adam : method::sgd,
                           .learning_rate = frozen_ ? static_cast<float>(request.learning_rate.value_or(0))
                                                    : setting("learning_rate"),
                           .loss = loss == loss_kind::mse ? objective::mse : objective::cross_entropy,
                           .from_logits = loss != loss_kind::mse && !ends_in_softmax(targets[0]),
                           .sum_over_batch = sums_samples,
                           .epochs = epochs,
                           .batch_size = batch_size};
    if (adaptive)
        std::tie(made.beta1, made.beta2, made.epsilon) =
            std::tuple(setting("beta1"), setting("beta2"), setting("epsilon"));

    const detail::importing::description& inside = detail::importing::file_access::model(model);
    const import_options& chosen = request.import;
    int first = chosen.train_last_operators < 0 ? 0 : std::max(0, inside.operators - chosen.train_last_operators);
    if (chosen.train_last >= 0) {
        first = inside.operators;
        for (const auto& each : inside.parameters)
            if (each.kind == parameter_kind::weight && !each.frozen)
                for (const int position : each.operators) first = std::min(first, position);
    }
    for (int position = first; position < inside.operators; ++position) made.trainable_operators.push_back(position);
    if (chosen.train_operators) made.trainable_operators = *chosen.train_operators;
    return made;
}

std::string model_definition(const model_file& model) {
    std::string code;
    std::istringstream header(model.header());
    for (std::string line; std::getline(header, line);)
        if (!line.starts_with("//") && line != "#pragma once") code += line + '\n';
    return code;
}

} // namespace ingrain::cli
