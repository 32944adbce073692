#include "flags.hpp"

#include "../import_flags.hpp"

#include <filesystem>

namespace ingrain::cli {
namespace {

constexpr int most_epochs = 1 << 30;

/// Unlike CLI::Range, it refuses NaN.
CLI::Validator number_below(double limit, const std::string& described) {
    const auto check = [=](const std::string& given) {
        const double value = std::strtod(given.c_str(), nullptr);
        return value >= 0 && value < limit ? "" : given + " is not " + described;
    };
    return {check, ""};
}

void add_split_flag(CLI::App& app, train_request& request, bool on_tail) {
    const auto set = [&request, on_tail](double share) {
        request.validation_split = share;
        request.validates_on_tail = on_tail;
    };
    app.add_option_function<double>(on_tail ? "--validation_split" : "--validation-split", set,
                                    on_tail ? "The share of the samples, at the end, to validate on"
                                            : "The share of the samples to validate on, drawn by the seed and by class")
        ->check(number_below(1, "at least 0 and below 1"));
}

void add_method_flags(CLI::App& app, train_request& request) {
    app.option_defaults()->group("Training");
    const CLI::Validator amount = number_below(1e30, "a finite number from 0 up");
    app.add_option("--loss", request.loss, "A final softmax, log-softmax or sigmoid is fused into it")
        ->transform(CLI::IsMember({"mse", "cross-entropy", "binary-cross-entropy", "1", "2"}, CLI::ignore_case));
    app.add_option("--ignore-label", request.ignore_label, "A label that counts for nothing; by default -100");
    app.add_option("--optimizer", request.optimizer,
                   "By default adam, and adamw for a language model; 1 and 2 are onert's SGD and Adam")
        ->transform(CLI::IsMember({"sgd", "adam", "adamw", "1", "2"}, CLI::ignore_case));
    app.add_option("--learning-rate,--learning_rate", request.learning_rate,
                   "By default 0.001, less for trained layers that this would harm, and 0.0002 for a language model")
        ->check(amount);
    app.add_option("--schedule", request.schedule, "linear and cosine take the rate to 0 at the end of the last epoch")
        ->transform(CLI::IsMember({"constant", "linear", "cosine"}, CLI::ignore_case));
    app.add_option("--warm-up", request.warm_up, "Steps over which the rate first rises from 0")
        ->type_name("STEPS")
        ->check(CLI::Range(0, INT_MAX));
    app.add_option("--max-gradient-norm", request.max_gradient_norm, "Scales larger gradients down to it; 0 for none")
        ->check(amount);
    app.add_option("--momentum", request.momentum, "For sgd")->check(amount);
    app.add_option("--epsilon", request.epsilon, "For adam and adamw")->check(amount);
    app.add_option("--weight-decay", request.weight_decay, "By default 0.01 for adamw, and otherwise 0")->check(amount);
    app.add_option("--batch-size,--batch_size", request.batch_size, "By default 32, and 8 for a language model")
        ->check(CLI::Range(1, most_samples));
    app.add_option("--epochs", request.epochs, "In all, those in the checkpoint included")
        ->check(CLI::Range(1, most_epochs));
    app.add_flag_callback(
        "--no-shuffle", [&request] { request.shuffle = false; }, "Keep the files' order, and validate on their end");
    app.add_flag_callback(
           "--shuffle", [&request] { request.shuffle = true; }, "Undo the --no-shuffle of a checkpoint or a trainer")
        ->excludes("--no-shuffle");
    add_split_flag(app, request, false);
    app.add_option("--seed", request.seed, "For shuffling, the validation split and dropout");
    add_threads_flag(app, request.threads);
}

void add_result_flags(CLI::App& app, train_request& request) {
    app.option_defaults()->group("Results");
    app.add_option("--export", request.target, "Where to write the model with its new weights");
    app.add_option("--checkpoint", request.checkpoint,
                   "Resumed from if it exists; saved after each epoch and on Ctrl-C");
    app.add_option("--history", request.history, "Where to write each epoch's readings, as CSV");
    app.add_option("--curve", request.curve, "Where to draw the losses, as SVG");
    app.add_flag("--json", request.json, "Print a line of JSON for each epoch, and nothing else");
}

void add_onert_flags(CLI::App& app, train_request& request) {
    app.option_defaults()->group("As in onert_train");
    onert_request& onert = request.onert;
    app.add_option("--load_input-raw", request.data.raw_inputs, "Or --load_input:raw: float32, one input after another")
        ->excludes("--input");
    app.add_option("--load_expected-raw", request.data.raw_expected, "Or --load_expected:raw")->excludes("--expected");
    app.add_option("--epoch", onert.epochs, "On top of those in --checkpoint, which is then only read")
        ->check(CLI::Range(1, most_epochs))
        ->excludes("--epochs");
    add_split_flag(app, request, true);
    app.get_option("--validation_split")->excludes("--validation-split");
    app.add_option("--loss_reduction_type", onert.reduction, "1 averages over the batch, 2 sums")
        ->check(CLI::Range(1, 2));
    app.add_option("--num_of_trainable_ops", onert.trainable_operators, "The last operators that train; -1 is all")
        ->check(CLI::Range(-1, INT_MAX))
        ->excludes("--train-last");
    app.add_option("--metric", onert.metric, "0 is accuracy")->check(CLI::Range(-1, 0));
    app.add_option("--export_checkpoint", onert.export_checkpoint, "Where to save checkpoints");
    app.add_option("--export_circle", onert.export_circle, "As --export");
    app.add_option("--export_circleplus", onert.export_circleplus, "The same, with this run's settings in the file");
    // These two tune only onert's own reports.
    app.add_option("-v,--verbose_level")->group("");
    app.add_flag("-m,--mem_poll")->group("");
}

} // namespace

std::vector<std::string> arguments_of(int argc, const char* const* argv) {
    std::vector<std::string> reversed;
    for (int at = argc - 1; at > 0; --at)
        if (std::string& each = reversed.emplace_back(argv[at]);
            each.starts_with("--load_input:raw") || each.starts_with("--load_expected:raw"))
            each[each.find(':')] = '-';
    return reversed;
}

void add_input_flags(CLI::App& app, data_request& data) {
    app.option_defaults()->group("Data");
    const auto take = [&data](const std::vector<std::string>& all) {
        data.inputs = all;
        data.input_names.assign(all.size(), "");
        for (std::size_t at = 0; at < all.size(); ++at) {
            const std::size_t equals = all[at].find('=');
            std::error_code unread;
            if (equals == std::string::npos || std::filesystem::exists(all[at], unread)) continue;
            data.input_names[at] = all[at].substr(0, equals);
            data.inputs[at].erase(0, equals + 1);
        }
    };
    app.add_option_function<std::vector<std::string>>(
           "--input", take,
           "A .npy, IDX, CSV or raw file, once for each input, which NAME=FILE names; or photos, or JSONL")
        ->allow_extra_args(false);
    app.add_option("--input-scale", data.input_scale, "A factor for the real inputs")
        ->check(number_below(1e30, "a finite number from 0 up"));
    app.add_option("--input-columns", data.input_columns, "Names or positions, with commas between them")
        ->delimiter(',')
        ->allow_extra_args(false);
    app.add_option("--separator", data.separator, "CSV: detected by default")
        ->check(CLI::IsMember({",", ";", "|", "tab", "space"}));
    app.add_option("--decimal", data.decimal, "CSV: the decimal mark; detected by default")
        ->check(CLI::IsMember({".", ","}));
    app.add_option("--header", data.header, "CSV: yes or no; detected by default");
    app.add_option("--skip-lines", data.skip_lines, "CSV: lines to pass over at the top");
    app.add_flag("--skip-empty-rows", data.skip_empty_rows, "CSV: a row of empty cells is no sample");
}

void add_expected_flags(CLI::App& app, data_request& data) {
    app.option_defaults()->group("Data");
    app.add_option("--expected", data.expected, "Labels, values in the output's shape, or none; once for each output")
        ->allow_extra_args(false);
    app.add_option("--expected-columns", data.expected_columns,
                   "What is to be learnt: columns of --expected, or else of --input")
        ->delimiter(',')
        ->allow_extra_args(false);
}

void add_threads_flag(CLI::App& app, int& threads) {
    app.add_option("--threads", threads, "By default one for each core, up to 8")->check(CLI::Range(0, 256));
}

void add_training_flags(CLI::App& app, train_request& request) {
    add_input_flags(app, request.data);
    add_expected_flags(app, request.data);
    app.option_defaults()->group("Model");
    add_import_flags(app, request.import);
    add_method_flags(app, request);
    add_result_flags(app, request);
    add_onert_flags(app, request);
}

} // namespace ingrain::cli
