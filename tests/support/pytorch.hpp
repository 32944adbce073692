/// Holds a trainer to a run that PyTorch recorded. tests/fixtures/record.py lists what a run holds.
#pragma once

#include "support/fixture.hpp"
#include "support/trainers.hpp"

namespace support {

namespace ig = ingrain;

#ifdef INGRAIN_TEST_REFERENCE
using tested_backend = ig::backend::reference;
#else
using tested_backend = ig::backend::cpu<>;
#endif

/// Under these options a step's outputs and gradients can be compared too.
template <int Batch = 3, ig::reduction Reduction = ig::reduction::mean>
inline constexpr ig::options observed{.batch = Batch,
                                      .reduction = Reduction,
                                      .updates = ig::updates::deferred,
                                      .keep_outputs = true,
                                      .kernels = ig::kernel_calls::shared};

inline std::string key(std::string_view folder, std::string_view name) {
    return std::string(folder).append("/").append(name);
}

/// Calls use(inputs..., targets...) with one batch of a run. The run-time executor takes them as one range.
template <bool WithTargets = true, class Trainer>
auto with_batch(const Trainer& trainer, const fixture& batch, auto use) {
    const auto& ports = ports_of(trainer);
    std::vector<numbers> data;
    for (std::size_t at = 0; at < ports.input_count; ++at)
        data.push_back(batch[key("input", ports.input_info(at).name)]);
    for (std::size_t at = 0; at < ports.target_count && WithTargets; ++at)
        data.push_back(batch[key("target", ports.target_info(at).name)]);
    if constexpr (ig::detail::compiled_owner<Trainer>) {
        using counts = typename Trainer::executors_type;
        return [&]<std::size_t... At>(std::index_sequence<At...>) {
            return use(data[At]...);
        }(std::make_index_sequence<counts::input_count + (WithTargets ? counts::target_count : 0)>{});
    } else {
        return use(data);
    }
}

/// Gives the trainer PyTorch's first values. Both must have the same parameters, in the same shapes.
void start_from(auto& trainer, const fixture& run) {
    const fixture start = run.under("start");
    REQUIRE(trainer.parameters().size() == start.size());
    for (const ig::parameter_info& each : trainer.parameters()) {
        const std::string name(each.name);
        trainer.set_parameter(name, start[name]);
        start.check_tensor(name, trainer.parameter(name));
    }
}

/// Compares read(name) with each tensor in `expected`, all of which must be parameters.
void check_parameters(const auto& trainer, const fixture& expected, auto read) {
    std::size_t compared = 0;
    for (const ig::parameter_info& each : trainer.parameters()) {
        const std::string name(each.name);
        if (!expected.has(name)) continue;
        expected.check_tensor(name, read(name));
        ++compared;
    }
    CHECK(compared == expected.size());
}

/// Of the trainer's last call.
void check_outputs(const auto& trainer, const fixture& expected) {
    REQUIRE(expected.size() == ports_of(trainer).output_count);
    for (std::size_t at = 0; at < expected.size(); ++at)
        expected.check_tensor(std::string(ports_of(trainer).output_info(at).name), output_of(trainer, at));
}

/// Repeats the run: each step's loss, the first step's single losses and, as far as the options keep them, its outputs
/// and gradients, and every parameter after the last step. The trainer is new, with the run's optimizer settings.
template <class Trainer> void check_training(Trainer& trainer, const fixture& run) {
    constexpr const ig::options& chosen = recipe_of<Trainer>::options;
    const auto& ports = ports_of(trainer);
    start_from(trainer, run);
    for (std::size_t step = 0; step < run["losses"].size(); ++step) {
        CAPTURE(step);
        const double loss = with_batch(trainer, run.under(std::to_string(step)),
                                       [&](const auto&... data) { return trainer.train(data...); });
        check_close("the total loss", {loss}, {run["losses"][step]}, 1e-4);
        if (step > 0) continue;
        for (std::size_t at = 0; at < ports.loss_count; ++at)
            run.check(key("loss", ports.loss_info(at).name), {trainer.loss(at)});
        if constexpr (chosen.keep_outputs) check_outputs(trainer, run.under("output"));
        if constexpr (chosen.updates == ig::updates::deferred)
            check_parameters(trainer, run.under("gradient"), [&](const auto& name) { return trainer.gradient(name); });
    }
    check_parameters(trainer, run.under("trained"), [&](const auto& name) { return trainer.parameter(name); });
}

/// After check_training: the outputs in evaluation mode.
void check_prediction(auto& trainer, const fixture& run) {
    with_batch<false>(trainer, run.under("last"), [&](const auto&... inputs) { trainer.predict(inputs...); });
    check_outputs(trainer, run.under("predicted"));
}

/// For a model with its own losses, recorded with the default batches and plain SGD.
template <class Model, class Backend, class Layout = ig::layout::nhwc>
void check_cases(const std::string& name, double learning_rate = 0.01) {
    support::trainer<Model, ig::own_losses, ig::sgd, observed<>, Backend, Layout> trainer(
        {.optimizer = {learning_rate}});
    check_training(trainer, fixture(name));
}

} // namespace support
