/// The border between a compiled model and the rest of the program, which is the same for every model.
#pragma once

#include <ingrain/io/weights/trainer_state.hpp>
#include <ingrain/train/callbacks.hpp>

#include <memory>

namespace ingrain::cli {

/// Data with a column for each of the model's inputs, then for each target.
class samples {
public:
    virtual ~samples() = default;
    virtual std::size_t size() const = 0;
    virtual status gather(std::size_t column, std::span<const std::size_t> indices,
                          std::vector<float>& values) const = 0;
    virtual status gather(std::size_t column, std::span<const std::size_t> indices,
                          std::vector<std::int32_t>& values) const = 0;
};

/// Hears how a fit goes.
class observer {
public:
    virtual ~observer() = default;
    /// Before each batch. `step` counts those before it, and the `factors` are in the order of the weights' table.
    virtual void set_rates(std::int64_t step, double& rate, std::span<tuning> factors) const = 0;
    virtual status batch_done(fit_run& run) = 0;
    virtual status epoch_done(fit_run& run) = 0;
    virtual status fit_done(fit_run& run) = 0;
};

class training_engine {
public:
    virtual ~training_engine() = default;
    virtual detail::weights<float> weights() const = 0;
    virtual detail::trainer_state state() const = 0;
    virtual void restore(const detail::trainer_state& state) = 0;
    /// `validation` may be empty.
    virtual result<fit_state> fit(const samples& training, const samples& validation, const fit_options& chosen,
                                  observer& listener) = 0;
};

class predicting_engine {
public:
    virtual ~predicting_engine() = default;
    virtual detail::weights<float> weights() const = 0;
    /// Each of `outputs` has the size of the result.
    virtual status predict(const samples& data, std::span<const std::size_t> indices,
                           std::span<std::vector<double>> outputs) = 0;
};

/// What a compiled model exports, as `ingrain_engine`.
template <std::destructible Engine> struct engine_entry {
    std::unique_ptr<Engine> (*create)(int threads);
    /// Tells apart the standard libraries, and the releases of ingrain, that cannot share these types.
    std::size_t library_mark = sizeof(detail::trainer_state) + sizeof(detail::placed_parameter) +
                               sizeof(detail::memory) + sizeof(fit_options) + sizeof(fit_run);
};

template <std::destructible Engine> engine_entry(std::unique_ptr<Engine> (*)(int)) -> engine_entry<Engine>;

} // namespace ingrain::cli
