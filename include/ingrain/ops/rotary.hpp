/// Rotary position embedding.
#pragma once

#include <ingrain/ops/arithmetic.hpp>
#include <ingrain/ops/axes.hpp>

namespace ingrain {

struct rotary_options {
    /// Pairs element 2i with 2i + 1, as GPT-J does. Otherwise i with i + width / 2, as Hugging Face's rotate_half does.
    bool interleaved = false;
};

/// The options of a rotary embedding's node.
struct rotation {
    int interleaved = 0;
    int direction = 1; ///< -1 turns back.
};

namespace ops {

/// Each pair (a, b) becomes (a cos - b sin, b cos + a sin). The tables repeat if they have fewer rows than x. The
/// gradient is the opposite rotation.
struct rotary {
    static constexpr std::string_view name = "rotary";
    static constexpr void derive(derivation& d) {
        graph& g = d.graph();
        if (!g.require(!d.wanted(1) && !d.wanted(2),
                       "no gradient reaches its cos and sin; pass them through stop_gradient"))
            return;
        const auto [interleaved, direction] = d.options<rotation>();
        d.set(0, g.apply<rotary>({d.output_gradient(), d.input(1), d.input(2)}, d.input(0).type(),
                                 rotation{interleaved, -direction}));
    }
};

} // namespace ops

template <> struct registry<id_of<ops::rotary>> : registered<ops::rotary> {};

/// Turns each pair of elements of x [..., heads, width] by its angle. `cos` and `sin` broadcast to [..., width / 2]:
/// all heads share them.
constexpr tensor rotary(tensor x, tensor cos, tensor sin, const rotary_options& options = {}) {
    graph& g = x.graph();
    const graph::layer scope(g, "rotary");
    const shape from = x.shape(), table = cos.shape();
    if (!detail::require_real(x) || !detail::require_real(cos) || !detail::require_real(sin) ||
        !g.require(from.rank >= (from.batched ? 3 : 2) && from[-1] % 2 == 0, "its input is ", from,
                   "; expected [..., heads, width] with an even width"))
        return g.nothing();
    shape angles;
    angles.batched = from.batched;
    for (int axis = 0; axis < from.rank - 2; ++axis) angles.append(from[axis]);
    angles.append(from[-1] / 2);
    if (shape whole = angles; !g.require(table == sin.shape() && table[-1] == angles[-1] &&
                                             detail::broadcast_into(whole, table) && whole == angles,
                                         "cos ", table, " and sin ", sin.shape(), " do not fit its input ", from,
                                         "; they need one shape, which broadcasts to ", angles))
        return g.nothing();
    bool repeats = true;
    for (int axis = 0; axis < table.rank; ++axis)
        repeats = repeats && (table[axis] == angles[axis - table.rank] || table.size(0, axis + 1) == 1);
    return g.apply<ops::rotary>(
        {x, repeats ? cos : broadcast_to(cos, angles), repeats ? sin : broadcast_to(sin, angles)}, x.type(),
        rotation{options.interleaved ? 1 : 0});
}

} // namespace ingrain
