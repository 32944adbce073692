/// A random graph as a model that trains, with its loss and its data.
#pragma once

#include "support/random_graph.hpp"
#include "support/runtime_trainers.hpp"
#include "support/trainers.hpp"

namespace support {

constexpr void build_random(ig::graph& g, std::uint64_t seed) {
    dice random(seed);
    random_graph(g, random).build();
}

template <std::uint64_t Seed> struct random_model {
    static constexpr void build(ig::graph& g) { build_random(g, Seed); }
};

/// Needs no target, so the number of outputs does not matter.
struct bounded {
    static constexpr ig::tensor of(const ig::prediction& output) {
        return output.reduce(ig::sqrt(ig::square(output.value + 0.5) + 1));
    }
};

numbers random_input(const auto& learner, int samples, std::uint64_t seed) {
    const ig::detail::random_stream random(seed);
    numbers x(static_cast<std::size_t>(ports_of(learner).input_info(0).shape.for_samples(samples).size()));
    for (std::size_t at = 0; at < x.size(); ++at) x[at] = random.normal(at);
    return x;
}

/// How far the parameters have moved from `start`.
numbers change_in(const auto& learner, numbers start) {
    std::ranges::transform(weights_of(learner), start, start.begin(), std::minus{});
    return start;
}

/// Both executors must take the same steps but for rounding: a full batch and then a single sample. Their plans may
/// differ, since g++ evaluates a call's arguments in another order at run time than in a constant.
template <std::uint64_t Seed, ig::options Options> void check_executors_agree() {
    CAPTURE(Seed);
    constexpr ig::sgd_momentum descent{.learning_rate = 0.125};
    ig::trainer<random_model<Seed>, bounded, ig::sgd_momentum, Options> inlined({.optimizer = descent, .threads = 2});
    ig::runtime::trainer<> planned(random_model<Seed>::build,
                                   {.loss = bounded{}, .options = Options, .optimizer = descent, .threads = 2});
    const numbers start = weights_of(inlined);
    CHECK(same_bits(weights_of(planned), start));
    for (const int samples : {Options.batch, 1}) {
        const numbers x = random_input(planned, samples, Seed);
        check_close("loss", {planned.train(x)}, {inlined.train(x)}, 1e-5);
        check_close("change", change_in(planned, start), change_in(inlined, start), 1e-4);
    }
}

} // namespace support
