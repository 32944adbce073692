/// What `predict` and `evaluate` share: a model file, run over its inputs batch by batch.
#pragma once

#include "import_flags.hpp"
#include "named/given_data.hpp"
#include "named/tables.hpp"
#include "named/train.hpp"
#include "prebuilt_engine.hpp"
#include "trainer/flags.hpp"
#include "trainer/safeguards.hpp"

#include <ingrain/prebuilt.hpp>

namespace ingrain::cli {

inline void add_inference_flags(CLI::App& command, train_request& request) {
    command.add_option("model", request.model, "A .tflite, .circle or .onnx file, or an nnpackage")->required();
    command.add_option("--batch-size", request.batch_size, "By default 32")->check(CLI::Range(1, most_samples));
    add_threads_flag(command, request.threads);
    const std::vector<CLI::Option*> known = command.get_options();
    add_import_flags(command, request.import);
    // The others would do nothing here, or give the scores of an untrained head.
    for (CLI::Option* flag : command.get_options())
        if (const std::string label = flag->get_name();
            std::ranges::count(known, flag) == 0 && label != "--shape" && label != "--max-trips")
            command.remove_option(flag);
    add_input_flags(command, request.data);
    add_named_flags(command, request.named, false);
    command.add_option("--max-length", request.language.max_length, "Longer texts are cut to this many tokens")
        ->check(CLI::Range(2, 1 << 24));
}

class inference {
public:
    /// Each output's values for the samples from `first` on.
    using listener =
        std::function<void(std::size_t first, std::size_t count, const std::vector<std::vector<double>>& results)>;

    /// The request must outlive it.
    inference(const train_request& request, bool with_targets)
        : request_(request), model_(read(request.import).value()) {
        if (is_named_data(request, &model_))
            inputs_ = named_.emplace(request, &model_, with_targets).open_inputs(model_);
        else
            inputs_ = std::make_unique<array_source>(request.data, model_);
        model_ = at_shapes(model_, std::bind_front(&inference::read, this), request.import, inputs_->shapes()).value();
    }

    const model_file& model() const { return model_; }
    const input_source& inputs() const { return *inputs_; }
    /// Absent for arrays and numbers.
    const std::optional<given_data>& named() const { return named_; }

    void run(const listener& heard) const {
        const std::size_t size = inputs_->size(),
                          most = std::min(static_cast<std::size_t>(request_.batch_size.value_or(32)), size);
        require_separable(size, most);
        const auto predict =
            prebuilt_predictions(model_, static_cast<int>(most), request_.threads, inputs_->by_length());
        const auto batch_from = [&](std::size_t first) {
            std::vector<std::size_t> indices(std::min(most, size - std::min(first, size)));
            std::iota(indices.begin(), indices.end(), first);
            return indices;
        };
        catch_stop_signals();
        std::vector<std::vector<double>> results(model_.outputs().size());
        for (std::size_t first = 0; first < size; first += most) {
            if (const int ending = stop_status(); ending != 0) throw CLI::RuntimeError(ending);
            const std::vector<std::size_t> indices = batch_from(first);
            predict(*inputs_, indices, batch_from(first + most), results);
            heard(first, indices.size(), results);
        }
    }

private:
    result<model_file> read(import_options chosen) const {
        chosen.train_last = 0; // Quantised weights that cannot train need no rounding in each call.
        return prebuilt::try_read_model(request_.model, chosen);
    }

    void require_separable(std::size_t size, std::size_t most) const {
        if (size <= most) return;
        if (model_.mixes_samples() && !request_.batch_size)
            refuse(model_.path(), ": its result for a sample depends on the others in the batch; give --batch-size ",
                   size, " to take all together, or a smaller one to take them in groups");
        for (const model_port& port : model_.outputs())
            if (!port.shape.batched)
                refuse(model_.path(), ": output ", in_quotes(port.name),
                       " has no batch axis, so --batch-size must take all ", size, " samples");
    }

    const train_request& request_;
    model_file model_;
    std::optional<given_data> named_;
    std::unique_ptr<input_source> inputs_;
};

} // namespace ingrain::cli
