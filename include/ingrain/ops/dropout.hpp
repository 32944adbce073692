/// Dropout. A mask depends on the seed, the step, the layer and the position as written, and on nothing else.
#pragma once

#include <ingrain/base/random.hpp>
#include <ingrain/ops/axes.hpp>
#include <ingrain/ops/comparisons.hpp>

#include <cstdint>

namespace ingrain {

/// The options of a random mask's node.
struct masking {
    std::uint32_t threshold = 0; ///< An element is kept if its random bits are not below this.
    std::uint32_t ordinal = 0;   ///< Tells the masks of one model apart.
};

namespace ops {

struct random_mask {
    static constexpr std::string_view name = "random_mask";
};

} // namespace ops

template <> struct registry<id_of<ops::random_mask>> : registered<ops::random_mask> {};

namespace detail {

constexpr bool require_rate(graph& g, double rate) {
    return g.require(0 <= rate && rate < 1, "the rate must be at least 0 and below 1");
}

constexpr masking next_masking(graph& g, double rate) {
    return {static_cast<std::uint32_t>(rate * 0x1p32), internals::tables(g).random_masks++};
}

constexpr tensor dropped(tensor x, const masking& options, double kept_factor) {
    return where(x.graph().apply<ops::random_mask>({}, {x.shape(), dtype::boolean}, options), x * kept_factor, 0.0);
}

} // namespace detail

/// In training, sets each element to 0 with probability `rate` and divides the others by 1 - rate. Otherwise x.
constexpr tensor dropout(tensor x, double rate) {
    graph& g = x.graph();
    const graph::layer scope(g, "dropout");
    if (!detail::require_real(x) || !detail::require_rate(g, rate)) return g.nothing();
    if (!g.training() || rate == 0) return x;
    return detail::dropped(x, detail::next_masking(g, rate), 1 / (1 - rate));
}

} // namespace ingrain
