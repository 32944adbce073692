/// Moving images between layouts, and weights between storage orders.
#pragma once

#include <ingrain/backend/builtin/builtin.hpp>
#include <ingrain/backend/builtin/transpose.hpp>
#include <ingrain/ops/permute.hpp>

#include <algorithm>

namespace ingrain {

/// NHWC to NCHW, the reverse, or a copy. `Extents` is the shape in `From`; its first extent is replaced by `samples`.
/// Source and target do not overlap.
template <backend_tag Backend, layout_tag From, layout_tag To> struct permute {
    template <shape Extents, std::copyable Element>
    INGRAIN_INLINE static void forward(const Element* source, Element* target, isize samples, const worker& self = {}) {
        constexpr isize size = Extents.size(1), channels = Extents[detail::channel_axis(Extents.rank, From::id)];
        constexpr isize rows = From::id == layout_id::nchw ? channels : size / channels;
        if constexpr (From::id == To::id || rows == 1 || rows == size) {
            const interval part = self.share(samples * size);
            std::copy(source + part.begin, source + part.end, target + part.begin);
        } else {
            using vector = simd::floats<typename Backend::architecture_type>;
            detail::transpose_matrices<vector, rows, size / rows>(source, target, samples, self);
        }
    }

    /// The inverse permutation: from the target's gradient to the source's.
    template <shape Extents, std::copyable Element>
    INGRAIN_INLINE static void backward(const Element* target_gradient, Element* source_gradient, isize samples,
                                        const worker& self = {}) {
        constexpr shape moved = From::id == To::id ? Extents : detail::moved_shape(Extents, From::id);
        permute<Backend, To, From>::template forward<moved>(target_gradient, source_gradient, samples, self);
    }
};

/// Runs over the node's lists of sources and targets, skipping a target that nothing reads and a gradient that is
/// absent.
template <architecture Arch, layout_tag Layout> struct trainable_op<ops::permute, backend::builtin<Arch>, Layout> {
    static constexpr kernel_plan plan(const signature& s) {
        const auto [from, to] = s.options.as<permutation>();
        return {.name = from == to                                  ? "copy"
                        : from == static_cast<int>(layout_id::nhwc) ? "nhwc to nchw"
                                                                    : "nchw to nhwc",
                .cycles = s.input().size() / 4};
    }

    template <kernel_call Call> INGRAIN_INLINE static void forward(const Call& c) {
        detail::for_each_index<tensor_list::capacity>([&]<int At>() INGRAIN_INLINE_LAMBDA {
            if constexpr (Call::signature.uses(role::output, At))
                kernel<Call>::template forward<shape{Call::signature.input(At)}>(input<At>(c).data, output<At>(c).data,
                                                                                 input<At>(c).shape[0], c.worker);
        });
    }

    template <kernel_call Call> INGRAIN_INLINE static void backward(const Call& c) {
        detail::for_each_index<tensor_list::capacity>([&]<int At>() INGRAIN_INLINE_LAMBDA {
            if constexpr (Call::signature.uses(role::input_gradient, At))
                kernel<Call>::template backward<shape{Call::signature.input(At)}>(
                    output_gradient<At>(c).data, input_gradient<At>(c).data, input<At>(c).shape[0], c.worker);
        });
    }

private:
    template <kernel_call Call> static constexpr auto options = Call::signature.options.template as<permutation>();
    template <kernel_call Call>
    using kernel = permute<backend::builtin<Arch>, detail::layout_of<static_cast<layout_id>(options<Call>.from)>,
                           detail::layout_of<static_cast<layout_id>(options<Call>.to)>>;
};

template <architecture Arch, layout_tag Layout> struct trainable_op<ops::repack, backend::builtin<Arch>, Layout> {
    template <kernel_call Call> INGRAIN_INLINE static void forward(const Call& c) {
        constexpr auto orders = Call::signature.options.template as<repacking>();
        constexpr packing packed = orders.to.plain() ? orders.from : orders.to;
        const auto* source = input<0>(c).data;
        auto* target = output<0>(c).data;
        using vector = simd::floats<Arch>;
        if constexpr (packed.taps * packed.groups == 1 && packed.lanes == simd::lanes<vector> &&
                      std::same_as<typename Call::scalar, float>) {
            for (isize index = 0; index < packed.panels(); ++index) { // each panel is the transpose of some rows
                const isize start = packed.panel_start(0, index), width = packed.panel_width(index);
                const isize rows = detail::lesser(width, packed.outputs - index * packed.panel);
                if constexpr (orders.to.plain())
                    simd::transpose_matrix<vector>(source + start, width, target + start, packed.inputs, packed.inputs,
                                                   rows, packed.inputs);
                else
                    simd::transpose_matrix<vector>(source + start, packed.inputs, target + start, width, rows,
                                                   packed.inputs, width);
            }
        } else {
            if constexpr (!orders.to.plain()) std::fill_n(target, packed.size(), typename Call::scalar{});
            for (isize at = 0; at < packed.outputs * packed.depth(); ++at)
                target[orders.to.position(at)] = source[orders.from.position(at)];
        }
    }
};

} // namespace ingrain
