/// Runs one model on a cpu backend and on the reference backend, and compares outputs and every gradient.
#pragma once

#include "support/aligned_bytes.hpp"
#include "support/cases.hpp"
#include "support/compare.hpp"

#include <ingrain/ingrain.hpp>

namespace support {

/// Takes a model made of `cases`. Compares at the largest batch and at smaller ones, with the workspace full of NaN
/// before each step. One thread must give the bits that three do.
template <class Model, int Batch, class Backend = ig::backend::cpu<>, class Layout = ig::layout::nhwc>
void check_kernels() {
    constexpr ig::options tested{.batch = Batch,
                                 .updates = ig::updates::deferred,
                                 .keep_outputs = true,
                                 .max_threads = 3,
                                 .kernels = ig::kernel_calls::shared};
    constexpr ig::options exact{.batch = Batch,
                                .updates = ig::updates::deferred,
                                .keep_outputs = true,
                                .precision = ig::precision::float64,
                                .kernels = ig::kernel_calls::shared};
    using fast_trainer = ig::trainer<Model, ig::own_losses, ig::sgd, tested, Backend, Layout>;
    using executors = typename fast_trainer::executors_type;
    constexpr double rounding = 2e-5;

    for (const int samples : {Batch, (Batch + 1) / 2, 1}) {
        CAPTURE(samples);
        // New trainers start new gradient sums. So would update(), at the price of compiling its kernels.
        aligned_bytes workspace(fast_trainer::bytes(ig::region::workspace));
        fast_trainer fast({.seed = 7, .threads = 3, .buffers = {.workspace = workspace.span()}});
        fast_trainer alone({.seed = 7, .threads = 1});
        ig::trainer<Model, ig::own_losses, ig::sgd, exact, ig::backend::reference> oracle({.seed = 7});
        for (const ig::parameter_info& each : fast.parameters())
            oracle.set_parameter(each.name, fast.parameter(each.name));

        workspace.poison();
        fast.accumulate(cases::input(samples));
        alone.accumulate(cases::input(samples));
        oracle.accumulate(cases::input(samples));
        const auto compare = [&](std::string_view what, const auto& read) {
            INFO(what);
            check_close(what, flat(read(fast)), flat(read(oracle)), rounding);
            CHECK(same_bits(flat(read(fast)), flat(read(alone))));
        };
        ig::detail::for_each_index<static_cast<int>(executors::output_count)>([&]<int At>() {
            compare(executors::output_info(At).name, [](const auto& each) { return each.template output<At>(); });
        });
        for (const ig::parameter_info& info : fast.parameters())
            compare(info.name, [&](const auto& each) {
                return info.kind == ig::parameter_kind::weight ? each.gradient(info.name) : each.parameter(info.name);
            });
    }
}

} // namespace support
