/// Changes of storage order. Lowering inserts these; each one's gradient is its inverse.
#pragma once

#include <ingrain/ir/derivation.hpp>

namespace ingrain {

/// The options of a permute's node.
struct permutation {
    int from = 0; ///< A layout_id.
    int to = 0;
};

/// The options of a repack's node. One of the two is plain.
struct repacking {
    packing from;
    packing to;
};

namespace ops {

/// Each input, from one layout into another. The backward kernel is the inverse, for the gradients that exist.
struct permute : detail::builtin_operation {
    static constexpr std::string_view name = "permute";
    static constexpr bool skips_unused_outputs = true;
    static constexpr void derive(derivation& d) {
        positions present;
        for (int at = 0; d.input(at); ++at)
            if (d.output_gradient(at)) present.bits |= positions{at}.bits;
        d.by_kernel(present);
    }
};

/// A weight, between PyTorch's order and a backend's packed order. Only shared and computed weights need it.
struct repack : detail::builtin_operation {
    static constexpr std::string_view name = "repack";
    static constexpr void derive(derivation& d) {
        const auto forward = d.options<repacking>();
        d.set(0,
              d.graph().apply<repack>({d.output_gradient()}, d.input(0).type(), repacking{forward.to, forward.from}));
    }
};

} // namespace ops

template <> struct registry<id_of<ops::permute>> : registered<ops::permute> {};
template <> struct registry<id_of<ops::repack>> : registered<ops::repack> {};

namespace detail {

/// x, read as an image in layout `from`, in layout `to`.
constexpr tensor permuted(tensor x, layout_id from, layout_id to) {
    const tensor y =
        x.graph().apply<ops::permute>({x}, {from == to ? x.shape() : moved_shape(x.shape(), from), x.element()},
                                      permutation{static_cast<int>(from), static_cast<int>(to)});
    if (y) internals::tables(x.graph()).tensors[y.id()].layout = to;
    return y;
}

} // namespace detail

/// The image x with its axes in another order; what follows is written in that layout.
constexpr tensor to_layout(tensor x, layout_id order) {
    const graph::layer scope(x.graph(), "to_layout");
    if (!x.graph().require(x.rank() >= 3, "its input ", x.shape(), " is no image") ||
        !x.graph().require(order != layout_id::none, "the layout must be nhwc or nchw"))
        return x.graph().nothing();
    return detail::permuted(x, x.layout(), order);
}

} // namespace ingrain
