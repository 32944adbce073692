/// Moving images between layouts, and weights between storage orders.
#pragma once

#include <ingrain/backend/builtin/builtin.hpp>
#include <ingrain/backend/builtin/transpose.hpp>
#include <ingrain/ops/permute.hpp>

#include <algorithm>

namespace ingrain {
namespace detail {

/// What moving one sample of these extents, which are in `from`, comes to. A single row means a copy.
constexpr transposition transposition_of(const shape& extents, layout_id from, layout_id to) {
    const isize size = extents.size(1), channels = extents[channel_axis(extents.rank, from)];
    const isize rows = from == to ? 1 : from == layout_id::nchw ? channels : size / channels;
    return {rows, size / rows};
}

template <simd::value Value, handle_of<transposition> Matrix, std::copyable Element>
INGRAIN_INLINE void move_samples(Matrix m, const Element* source, Element* target, isize samples, const worker& self) {
    if constexpr (constant_handle<Matrix>) {
        if constexpr (Matrix::source::value.across > 1)
            return transpose_matrices<Value>(m, source, target, samples, self);
    } else if (m->across > 1) {
        return transpose_matrices<Value>(m, source, target, samples, self);
    }
    const interval part = self.share(samples * m->along);
    std::copy(source + part.begin, source + part.end, target + part.begin);
}

template <shape Extents, layout_id From, layout_id To> struct constant_transposition {
    static constexpr transposition value = transposition_of(Extents, From, To);
};

/// Runs over the node's lists of sources and targets, skipping a target that nothing reads and a gradient that is
/// absent.
template <simd::value Value> struct permute_kernels {
    static constexpr kernel_plan plan(const signature& s) {
        const auto [from, to] = s.options.as<permutation>();
        return {.name = from == to                                  ? "copy"
                        : from == static_cast<int>(layout_id::nhwc) ? "nhwc to nchw"
                                                                    : "nchw to nhwc",
                .cycles = s.input().size() / 4};
    }

    template <kernel_call Call> INGRAIN_INLINE static void forward(const Call& c) {
        if constexpr (constant_call<Call>) {
            for_each_index<Call::signature.count(role::input)>([&]<int At>() INGRAIN_INLINE_LAMBDA {
                if constexpr (constexpr move each = move_of(Call::signature, At); each.used)
                    move_samples<Value>(constant_plan<constant_move<Call, At>>{}, operand_data<each.source>(c),
                                        operand_data<each.target>(c), input<At>(c).shape[0], c.worker);
            });
        } else {
            for (int at = 0; at < c.signature.count(role::input); ++at)
                if (const move each = move_of(c.signature, at); each.used)
                    with_element_type<typename Call::scalar>(
                        c.signature.operands[each.source].element, [&]<class Element>() {
                            move_samples<Value>(&each.matrix, static_cast<const Element*>(c.operands[each.source]),
                                                static_cast<Element*>(c.operands[each.target]),
                                                c.signature.input(at).for_samples(c.samples)[0], c.worker);
                        });
        }
    }
    INGRAIN_INLINE static void backward(const kernel_call auto& c) { forward(c); }

private:
    struct move {
        bool used;
        int source;
        int target;
        transposition matrix;
    };

    static constexpr move move_of(const signature& s, int at) {
        const auto [from, to] = s.options.as<permutation>();
        const transposition there =
            transposition_of(s.input(at), static_cast<layout_id>(from), static_cast<layout_id>(to));
        if (!s.backward()) return {s.uses(role::output, at), s.find(role::input, at), s.find(role::output, at), there};
        return {s.uses(role::input_gradient, at),
                s.find(role::output_gradient, at),
                s.find(role::input_gradient, at),
                {there.columns, there.rows}};
    }

    template <constant_call Call, int At> struct constant_move {
        static constexpr transposition value = move_of(Call::signature, At).matrix;
    };
};

template <simd::value Value> struct repack_kernels {
    static constexpr repacking prepare(const signature& s) { return s.options.as<repacking>(); }

    template <kernel_call Call> INGRAIN_INLINE static void forward(const Call& c) {
        const auto orders = prepared<prepare>(c);
        const bool packs = !orders->to.plain();
        const packing& packed = packs ? orders->to : orders->from;
        const auto* const source = input<0>(c).data;
        auto* const target = output<0>(c).data;
        if constexpr (std::same_as<typename Call::scalar, float>)
            if (packed.taps * packed.groups == 1 && packed.lanes == simd::lanes<Value>) {
                for (isize index = 0; index < packed.panels(); ++index) { // each panel is the transpose of some rows
                    const isize start = packed.panel_start(0, index), width = packed.panel_width(index);
                    const isize rows = lesser(width, packed.outputs - index * packed.panel), inputs = packed.inputs;
                    simd::transpose_matrix<Value>(source + start, packs ? inputs : width, target + start,
                                                  packs ? width : inputs, packs ? rows : inputs, packs ? inputs : rows,
                                                  packs ? width : inputs);
                }
                return;
            }
        if (packs) std::fill_n(target, packed.size(), typename Call::scalar{});
        for (isize at = 0; at < packed.outputs * packed.depth(); ++at)
            target[orders->to.position(at)] = source[orders->from.position(at)];
    }
};

} // namespace detail

/// NHWC to NCHW, the reverse, or a copy. `Extents` is the shape in `From`; its first extent is replaced by `samples`.
/// Source and target do not overlap.
template <backend_tag Backend, layout_tag From, layout_tag To> struct permute {
    template <shape Extents, std::copyable Element>
    INGRAIN_INLINE static void forward(const Element* source, Element* target, isize samples, const worker& self = {}) {
        detail::move_samples<simd::floats<typename Backend::architecture_type>>(
            detail::constant_plan<detail::constant_transposition<Extents, From::id, To::id>>{}, source, target, samples,
            self);
    }

    /// The inverse permutation: from the target's gradient to the source's.
    template <shape Extents, std::copyable Element>
    INGRAIN_INLINE static void backward(const Element* target_gradient, Element* source_gradient, isize samples,
                                        const worker& self = {}) {
        constexpr shape moved = From::id == To::id ? Extents : detail::moved_shape(Extents, From::id);
        permute<Backend, To, From>::template forward<moved>(target_gradient, source_gradient, samples, self);
    }
};

template <architecture Arch, layout_tag Layout>
struct trainable_op<ops::permute, backend::builtin<Arch>, Layout> : detail::permute_kernels<simd::floats<Arch>> {};

template <architecture Arch, layout_tag Layout>
struct trainable_op<ops::repack, backend::builtin<Arch>, Layout> : detail::repack_kernels<simd::floats<Arch>> {};

} // namespace ingrain
