/// Frozen weights that stay where they lie, in the type that they are stored in.
#pragma once

#include <ingrain/base/weight_type.hpp>
#include <ingrain/ir/signature.hpp>
#include <ingrain/ops/producers.hpp>

namespace ingrain {

/// The options of a node that reads a stored weight.
struct stored_form {
    weight_type type = weight_type::float32;
    int transposed = 0; ///< For a product: whether the weight is [outputs, inputs].
    product_arithmetic arithmetic = product_arithmetic::float32;
};

namespace ops {

/// y = x, as reals.
struct widen {
    static constexpr std::string_view name = "widen";
};

/// y[..., o] = sum_i x[..., i] * weight[i, o], or weight[o, i] if it is transposed.
struct stored_product {
    static constexpr std::string_view name = "stored_product";
    static constexpr isize multiply_adds(const signature& s, layout_id /*order*/) {
        return s.output().size() * s.input()[-1];
    }
    static constexpr void derive(derivation& d) {
        const auto [type, transposed, arithmetic] = d.options<stored_form>();
        d.set(0, d.graph().apply<stored_product>({d.output_gradient(), d.input(1)}, d.input(0).type(),
                                                 stored_form{type, 1 - transposed, arithmetic}));
    }
};

/// y[i, column] = table[indices[i], column].
struct stored_gather {
    static constexpr std::string_view name = "stored_gather";
};

} // namespace ops

template <> struct registry<id_of<ops::widen>> : registered<ops::widen> {};
template <> struct registry<id_of<ops::stored_product>> : registered<ops::stored_product> {};
template <> struct registry<id_of<ops::stored_gather>> : registered<ops::stored_gather> {};

/// For the run-time executor: a frozen weight that is read from `bytes`, row-major and at any address, which must
/// outlive the trainer. `dense`, `matmul`, `gather` and `head_cross_entropy` widen a matrix a panel at a time; any
/// other operation has all of it widened in each call. It is no parameter, so no checkpoint holds it, but it counts in
/// `memory_bytes` and in a budget.
inline tensor stored_weight(graph& g, const shape& extents, weight_type type, std::span<const std::byte> bytes,
                            product_arithmetic arithmetic = product_arithmetic::float32) {
    const graph::layer scope(g, "stored_weight");
    if (!g.require(!extents.batched, "it cannot have a batch axis")) return g.nothing();
    if (const isize block = block_size_of(type), row = extents.rank > 0 ? extents[-1] : 1;
        !g.require(row % block == 0, "the rows of ", extents, " are no whole number of this type's blocks of ", block))
        return g.nothing();
    detail::program& p = detail::internals::tables(g);
    const int source = p.add_tensor({.shape = extents,
                                     .element = dtype::byte,
                                     .storage = detail::storage::outside,
                                     .offset = reinterpret_cast<isize>(bytes.data())});
    const tensor values = g.apply<ops::widen>({tensor{g, source}}, {extents}, stored_form{type, 0, arithmetic});
    if (!values || !g.require(std::ssize(bytes) == bytes_of(type, extents.size()), extents, " takes ",
                              bytes_of(type, extents.size()), " bytes in this type, and ", bytes.size(), " are given"))
        return g.nothing();
    p.stored_bytes += std::ssize(bytes);
    return values;
}

namespace detail {

/// What a matrix from stored_weight is read from. For any other tensor, `bytes` is absent.
struct stored_source {
    tensor bytes;
    weight_type type = weight_type::float32;
    product_arithmetic arithmetic = product_arithmetic::float32;

    constexpr explicit stored_source(tensor weight) {
        if (internals::tables(weight.graph()).stored_bytes == 0 || weight.rank() != 2) return;
        if (const producer last(weight); last.is<ops::widen>()) {
            bytes = last.input();
            type = last.options<stored_form>().type;
            arithmetic = last.options<stored_form>().arithmetic;
        }
    }

    constexpr tensor multiply(tensor x, bool transposed) const {
        return x.graph().apply<ops::stored_product>({x, bytes}, {x.shape().with(-1, bytes.extent(transposed ? 0 : 1))},
                                                    stored_form{type, transposed ? 1 : 0, arithmetic});
    }
};

} // namespace detail
} // namespace ingrain
