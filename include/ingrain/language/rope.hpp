/// The angles of rotary position embeddings.
#pragma once

#include <ingrain/ops/all.hpp>

#include <array>
#include <numbers>

namespace ingrain {

/// How a context is stretched: which pairs turn `factor` times slower than they did in pretraining.
enum class rope_scaling : std::uint8_t {
    linear,        ///< All of them.
    by_wavelength, ///< Llama 3: those that make fewer than `slow` turns in `context`, and none above `fast`.
    by_pair,       ///< YaRN: those from pair `slow` on, and none below `fast`.
};

struct rope_options {
    double theta = 10000;
    rope_scaling scaling = rope_scaling::linear;
    double factor = 1;
    double slow = 0;
    double fast = 0;
    double context = 0;
    double amplitude = 1;              ///< A factor on the sines and cosines.
    std::array<float, 128> divisors{}; ///< Of each pair's frequency, after all that; 0 is none. GGUF has Llama 3's so.
};

/// What `rotary` takes.
struct rope_angles {
    tensor cos;
    tensor sin;
};

namespace detail {

/// Of a number from 1 up, by bisection: std::pow cannot run at compile time.
constexpr double root_of(double value, int degree) {
    double low = 1, high = value;
    for (int round = 0; round < 128; ++round) {
        const double middle = (low + high) / 2;
        double power = 1;
        for (int times = 0; times < degree && power <= value; ++times) power *= middle;
        (power <= value ? low : high) = middle;
    }
    return low;
}

/// From 0 for a pair that keeps its frequency to 1 for one that is slowed in full.
constexpr double slowed_share(const rope_options& rope, int pair, double frequency) {
    if (rope.scaling == rope_scaling::linear) return 1;
    const double place =
        rope.scaling == rope_scaling::by_pair ? pair : rope.context * frequency / (2 * std::numbers::pi);
    return std::clamp((place - rope.fast) / (rope.slow - rope.fast), 0.0, 1.0);
}

} // namespace detail

/// For integer `positions` [tokens] and heads of this width: pair i turns by theta^(-2i / width) a position. Makes the
/// constant `label` [width / 2], of those frequencies.
constexpr rope_angles angles_at(tensor positions, const name& label, int width, const rope_options& rope) {
    graph& g = positions.graph();
    const graph::layer scope(g, "rope", label);
    if (!g.require(width > 0 && width % 2 == 0, "heads have a width of ", width, "; it must be even") ||
        !g.require(rope.theta >= 1 && rope.factor > 0, "theta must be at least 1, and factor positive"))
        return {g.nothing(), g.nothing()};
    const double ratio = detail::root_of(rope.theta, width / 2);
    detail::list<double> frequencies;
    for (double period = 1; frequencies.size() < width / 2; period *= ratio) {
        // Rounded where transformers rounds, since a far position magnifies the last bit.
        const double own = 1 / static_cast<float>(period), slowed = detail::slowed_share(rope, frequencies.size(), own);
        const auto pair = static_cast<std::size_t>(frequencies.size());
        const double divisor = pair < rope.divisors.size() && rope.divisors[pair] > 0 ? double{rope.divisors[pair]} : 1;
        frequencies.add((own * (1 - slowed) + own / rope.factor * slowed) / divisor);
    }
    const tensor angles =
        reshape(cast(positions, dtype::real), positions.shape().batched ? shape{batch, 1} : shape{-1, 1}) *
        g.constant(label, {width / 2}, {frequencies.begin(), frequencies.end()});
    if (rope.amplitude == 1) return {cos(angles), sin(angles)};
    return {cos(angles) * rope.amplitude, sin(angles) * rope.amplitude};
}

} // namespace ingrain
