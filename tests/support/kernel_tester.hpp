/// Runs one model on a cpu backend and on the reference backend, and compares outputs and every gradient.
#pragma once

#include "support/aligned_bytes.hpp"
#include "support/cases.hpp"
#include "support/trainers.hpp"

namespace support {

template <int Batch>
inline constexpr ig::options swept{.batch = Batch,
                                   .updates = ig::updates::deferred,
                                   .keep_outputs = true,
                                   .max_threads = 3,
                                   .kernels = ig::kernel_calls::shared};

template <int Batch>
inline constexpr ig::options swept_exactly{.batch = Batch,
                                           .updates = ig::updates::deferred,
                                           .keep_outputs = true,
                                           .precision = ig::precision::float64,
                                           .kernels = ig::kernel_calls::shared};

using named_numbers = std::vector<std::pair<std::string, numbers>>;

/// After accumulate(): each output, the gradient of each weight, and each other parameter.
named_numbers results_of(const auto& learner) {
    named_numbers all;
    for (std::size_t at = 0; at < ports_of(learner).output_count; ++at)
        all.emplace_back(ports_of(learner).output_info(at).name, flat(output_of(learner, at)));
    for (const ig::parameter_info& each : learner.parameters())
        all.emplace_back(each.name, flat(each.kind == ig::parameter_kind::weight ? learner.gradient(each.name)
                                                                                 : learner.parameter(each.name)));
    return all;
}

inline void check_results(const named_numbers& shared, const named_numbers& alone, const named_numbers& exact) {
    constexpr double rounding = 2e-5;
    REQUIRE(shared.size() == exact.size());
    for (std::size_t at = 0; at < exact.size(); ++at) {
        INFO(exact[at].first);
        check_close(shared[at].first, shared[at].second, exact[at].second, rounding);
        CHECK(same_bits(shared[at].second, alone[at].second));
    }
}

/// Takes a trainer of a model made of `cases`, under the options `swept`. Compares at the largest batch and at smaller
/// ones, with the workspace full of NaN before each step. One thread must give the bits that three do.
template <class Fast> void check_kernels_of() {
    using model = typename recipe_of<Fast>::model_type;
    constexpr int batch = recipe_of<Fast>::options.batch;
    for (const int samples : {batch, (batch + 1) / 2, 1}) {
        CAPTURE(samples);
        // New trainers start new gradient sums. So would update(), at the price of compiling its kernels.
        Fast alone({.seed = 7, .threads = 1});
        aligned_bytes workspace(alone.bytes(ig::region::workspace));
        Fast fast({.seed = 7, .threads = 3, .buffers = {.workspace = workspace.span()}});
        trainer<model, ig::own_losses, ig::sgd, swept_exactly<batch>, ig::backend::reference> oracle({.seed = 7});
        for (const ig::parameter_info& each : fast.parameters())
            oracle.set_parameter(each.name, fast.parameter(each.name));

        workspace.poison();
        fast.accumulate(cases::input(samples));
        alone.accumulate(cases::input(samples));
        oracle.accumulate(cases::input(samples));
        check_results(results_of(fast), results_of(alone), results_of(oracle));
        CHECK(workspace.guard_intact());
    }
}

template <class Model, int Batch, class Layout = ig::layout::nhwc> void check_kernels() {
    check_kernels_of<trainer<Model, ig::own_losses, ig::sgd, swept<Batch>, ig::backend::cpu<>, Layout>>();
}

/// For a model that depends on the lanes of a vector. The library's are not known until it runs.
template <template <int> class Model, int Batch> void check_kernels_by_lanes() {
#ifdef INGRAIN_TEST_LIBRARY
    const std::string_view vectors = ig::prebuilt::vectors();
    if (vectors == "sse2") return check_kernels<Model<4>, Batch>();
    if (vectors == "avx2") return check_kernels<Model<8>, Batch>();
    if (vectors == "avx512") return check_kernels<Model<16>, Batch>();
#endif
    check_kernels<Model<ig::simd::lanes<ig::simd::floats<ig::arch::native>>>, Batch>();
}

} // namespace support
