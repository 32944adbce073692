/// A request to train, completed from its checkpoint, the model file and the defaults.
#pragma once

#include "dynamic_axes.hpp"
#include "resume.hpp"

namespace ingrain::cli {

enum class loss_kind : std::uint8_t { mse, cross_entropy, binary_cross_entropy };

struct training_job {
    /// `resumed` is what take_up_checkpoint made of the request.
    training_job(train_request asked, std::optional<earlier_run> resumed, const model_source& source);

    train_request request;
    std::optional<earlier_run> earlier;
    model_file model;
    std::vector<model_port> targets; ///< The outputs that have a loss.
    std::uint64_t targeted = 0;      ///< The same, as a bit for each output.
    loss_kind loss = loss_kind::mse;
    bool loss_given = false;
    bool sums_samples = false;
    bool measures_accuracy = false;
    optimizer_record optimizer;
    bool rate_given = false;      ///< By a flag, the file or a checkpoint.
    bool changes_nothing = false; ///< onert runs a model in which nothing trains. Here all of it does, at a rate of 0.
    bool by_length = false;       ///< Whether the inputs are padded texts, of which those of like length run together.
    /// Whether the defaults are those of a few epochs of fine-tuning: a warm-up, and step limits that do not grow.
    bool tunes_briefly = false;
    int batch_size = 0;
    int epochs = 0;

    /// Whether --ignore-label is given, and not just kept in the checkpoint.
    bool names_label() const { return request.ignore_label && !(earlier && earlier->supplies_label); }
    bool clips() const { return request.max_gradient_norm > 0; }

    options as_options() const;
    /// Those whose accuracy is measured, as ingrain::accuracy names them.
    std::vector<std::string> classifying_outputs() const;
    /// C++ that defines `model`, `loss`, `optimizer` and `reduction`: what a compiled trainer cannot change.
    std::string definitions() const;
    /// For a circle+ file.
    training_settings as_settings() const;

private:
    void choose_trainable(const model_source& source);
    void choose_targets();
    void choose_loss();
    void choose_optimizer();
};

/// By a value of --optimizer.
optimizer_record named_optimizer(const std::string& label, bool momentum);

/// With the checkpoint's settings, if its run had that kind, and then those of the flags.
optimizer_record completed_optimizer(optimizer_record optimizer, const train_request& request,
                                     const std::optional<earlier_run>& earlier);

/// Nothing unless it is one of the library's. C++ may have written a checkpoint of any other.
std::optional<runtime::any_optimizer> optimizer_like(const optimizer_record& record);

} // namespace ingrain::cli
