/// The border between a trainer, of either executor, and the rest of the program.
#pragma once

#include <ingrain/ingrain.hpp>
#include <ingrain/io/checkpoint.hpp>

#include <memory>

namespace ingrain::cli {

/// Data with a column for each of the model's inputs, then for each target.
class samples {
public:
    virtual ~samples() = default;
    virtual std::size_t size() const = 0;
    /// Whether a sample differs from one epoch to the next.
    virtual bool varies() const { return false; }
    /// That of each column. Those that are not real are gathered as integers.
    virtual std::vector<dtype> elements() const = 0;
    virtual status gather(std::size_t column, std::span<const std::size_t> indices,
                          std::vector<float>& values) const = 0;
    virtual status gather(std::size_t column, std::span<const std::size_t> indices,
                          std::vector<std::int32_t>& values) const = 0;

    /// As in a `dataset`: `gather` for samples that vary, and a hint of what comes next.
    virtual status gather_in(std::optional<int> /*epoch*/, std::size_t column, std::span<const std::size_t> indices,
                             std::vector<float>& values) const {
        return gather(column, indices, values);
    }
    virtual void expect(std::span<const std::size_t> /*indices*/, std::optional<int> /*epoch*/) const {}
};

/// Hears how a fit goes.
class observer {
public:
    virtual ~observer() = default;
    /// Before each batch: returns its learning rate. `step` counts those before it.
    virtual double begin_step(std::int64_t step) = 0;
    virtual status batch_done(fit_run& run) = 0;
    virtual status epoch_done(fit_run& run) = 0;
    virtual status fit_done(fit_run& run) = 0;
};

/// Each member does what the library's function of that name does, and throws unless it returns a status.
class training_engine {
public:
    virtual ~training_engine() = default;

    virtual std::vector<parameter_info> parameters() const = 0;
    virtual array<float> parameter(std::string_view label) const = 0;
    virtual std::span<float> stored_values(std::string_view label) = 0;
    virtual void clear_optimizer_state() = 0;

    virtual trainer_state state() const = 0;
    virtual void restore_state(const trainer_state& state) = 0;
    virtual status save_run(const std::string& path, const run_record& run) const = 0;
    virtual run_record load_run(const std::string& path) = 0;

    /// `validation` may be empty.
    virtual result<fit_state> fit(const samples& training, const samples& validation, const fit_options& chosen,
                                  observer& listener) = 0;
};

} // namespace ingrain::cli
