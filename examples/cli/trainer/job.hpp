/// A request to train, completed from the model file and the defaults.
#pragma once

#include "request.hpp"

#include <ingrain/io/checkpoint/optimizer_record.hpp>
#include <ingrain/io/imported_model.hpp>

namespace ingrain::cli {

enum class loss_kind : std::uint8_t { mse, cross_entropy, binary_cross_entropy };

/// Reads the model, from its path or from the bytes that a standalone trainer carries.
using model_source = std::function<result<model_file>(const import_options&)>;

struct training_job {
    training_job(train_request asked, const model_source& source);

    train_request request;
    model_file model;
    std::vector<model_port> targets; ///< The outputs that have a loss.
    loss_kind loss = loss_kind::mse;
    bool sums_samples = false;
    bool measures_accuracy = false;
    detail::optimizer_record optimizer;
    std::map<std::string, double> given_settings; ///< Of the optimizer: those that a checkpoint does not override.
    int batch_size = 0;
    int epochs = 0;

    /// C++ that defines `model`, `loss`, `optimizer` and `reduction`: what a compiled trainer cannot change.
    std::string definitions() const;
    /// For a circle+ file.
    training_settings as_settings() const;

private:
    void choose_trainable(const model_source& source);
    void choose_loss();
    void choose_optimizer();

    bool frozen_ = false;
};

/// C++ that defines `model`, the same for files that differ only in their names and weights.
std::string model_definition(const model_file& model);

} // namespace ingrain::cli
