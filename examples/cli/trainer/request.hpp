/// What the command line asks for. What it leaves unset comes from a checkpoint or the model file, or is a default.
#pragma once

#include "wording.hpp"

#include <ingrain/ingrain.hpp>
#include <ingrain/io/model_settings.hpp>

namespace ingrain::cli {

template <text_part... Parts> [[noreturn]] void refuse(const Parts&... cause) {
    throw error(failure::invalid_argument, text<1024>{cause...}.c_str());
}

/// For options::max_threads, given --threads. Any count up to the default has the same plan.
inline int most_threads(int threads) { return std::max(threads, options{}.max_threads); }

struct data_request {
    std::vector<std::string> inputs;
    std::vector<std::string> input_names; ///< For each of those: the model's input that it names, or nothing.
    std::vector<std::string> expected;
    std::string raw_inputs; ///< One file for all inputs, as onert has it.
    std::string raw_expected;
    std::optional<double> input_scale;

    std::vector<std::string> input_columns;
    std::vector<std::string> expected_columns;
    std::string separator;
    std::string decimal;
    std::optional<bool> header;
    std::optional<std::size_t> skip_lines;
    bool skip_empty_rows = false;
};

/// The flags that only onert_train has.
struct onert_request {
    std::optional<int> epochs;
    int reduction = 0;
    std::optional<int> trainable_operators;
    int metric = -1;
    std::string export_checkpoint;
    std::string export_circle;
    std::string export_circleplus;
};

/// The flags that only a language model takes.
struct weight_request {
    std::string precision, arithmetic;
};

struct language_request {
    std::optional<int> max_length;
    std::string adapter;
    bool merge = false;
    weight_request weights;
};

/// The flags for photos and texts, and what a run on named data keeps in its checkpoint.
struct named_request {
    std::string pixels;
    std::vector<double> mean, deviation;
    std::optional<double> crop;
    bool augment = false;
    std::string tokenizer;

    std::vector<std::string> classes;
    std::string table; ///< The encoding of a table that got a model of its own.

    bool has_photo_flags() const { return !pixels.empty() || !mean.empty() || crop || augment; }
    bool has_flags() const { return has_photo_flags() || !tokenizer.empty() || !classes.empty(); }
};

struct train_request {
    std::string model;
    import_options import;
    data_request data;

    std::string loss;
    std::string optimizer;
    std::optional<double> learning_rate;
    std::optional<double> momentum;
    std::optional<double> epsilon;
    std::optional<double> weight_decay;
    std::optional<int> batch_size;
    std::optional<int> epochs;
    std::optional<int> ignore_label;
    std::string schedule;
    std::optional<std::int64_t> warm_up;
    std::optional<double> max_gradient_norm;
    std::optional<bool> shuffle;
    std::optional<double> validation_split;
    bool validates_on_tail = false;
    std::optional<std::uint64_t> seed;
    int threads = 0;
    std::uint64_t memory_budget = 0;

    std::string checkpoint;
    std::string target;
    std::string history;
    std::string curve;
    bool json = false;
    onert_request onert;
    language_request language;
    named_request named;

    /// With onert's flags for epochs or saving, `checkpoint` is only read.
    bool starts_from_checkpoint() const { return onert.epochs || !onert.export_checkpoint.empty(); }
    /// Whether the epochs come on top of the checkpoint's own.
    bool adds_epochs() const { return starts_from_checkpoint() && !epochs; }
    const std::string& saved_checkpoint() const {
        return starts_from_checkpoint() ? onert.export_checkpoint : checkpoint;
    }
    bool exports() const { return !(target + onert.export_circle + onert.export_circleplus).empty(); }
    bool keeps_weights() const { return exports() || !saved_checkpoint().empty(); }
};

} // namespace ingrain::cli
