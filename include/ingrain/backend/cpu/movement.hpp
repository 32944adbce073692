/// Operations that only move elements.
#pragma once

#include <ingrain/backend/cpu/cpu.hpp>
#include <ingrain/ops/pad.hpp>
#include <ingrain/ops/pick.hpp>

#include <algorithm>

namespace ingrain {

/// Copies runs: the last padded axis with all that follows it.
template <architecture Arch, layout_tag Layout> struct trainable_op<ops::pad, backend::cpu<Arch>, Layout> {
    static constexpr kernel_plan plan(const signature& s) {
        return {.name = "copy runs", .cycles = s.output().size() / 4};
    }

    template <kernel_call Call> INGRAIN_INLINE static void forward(const Call& c) {
        static constexpr auto options = Call::signature.options.template as<pad_options>();
        static constexpr shape from = Call::signature.input(), to = Call::signature.output();
        constexpr int last = last_padded(options, to);
        constexpr isize unit = to.size(last + 1), run = to.size(last), shift = options.before[last] * unit;
        constexpr isize begin = detail::bounded(shift, 0, run),
                        end = detail::bounded(shift + from.size(last), begin, run);

        const auto y = output<0>(c);
        const auto filler = static_cast<std::remove_pointer_t<decltype(y.data)>>(static_cast<double>(options.value));
        const interval rows = c.worker.share(y.shape.size() / run);
        for (isize row = rows.begin; row < rows.end; ++row) {
            isize source = 0, rest = row;
            bool inside = begin < end;
            INGRAIN_UNROLL
            for (int axis = last - 1; axis >= 0; --axis) {
                const isize index = rest % to.extents[axis] - options.before[axis];
                inside = inside && 0 <= index && index < from.extents[axis];
                source += index * from.size(axis + 1);
                rest /= to.extents[axis];
            }
            auto* const target = y.data + row * run;
            std::fill_n(target, inside ? begin : run, filler);
            if (!inside) continue;
            std::copy_n(input<0>(c).data + (source + begin - shift), end - begin, target + begin);
            std::fill_n(target + end, run - end, filler);
        }
    }

private:
    /// Never the batch, so that a run's length is constant.
    static constexpr int last_padded(const pad_options& options, const shape& to) {
        int last = to.batched ? 1 : 0;
        for (int axis = last; axis < to.rank; ++axis)
            if (options.before[axis] != 0 || options.after[axis] != 0) last = axis;
        return last;
    }
};

template <architecture Arch, layout_tag Layout> struct trainable_op<ops::pick, backend::cpu<Arch>, Layout> {
    template <kernel_call Call> INGRAIN_INLINE static void forward(const Call& c) {
        const auto y = output<0>(c);
        for (isize at = 0; at < y.shape.size(); ++at) {
            const isize picked = position(c, at);
            y.data[at] = picked < 0 ? 0 : input<0>(c).data[picked];
        }
    }
    template <kernel_call Call> INGRAIN_INLINE static void backward(const Call& c) {
        const auto dx = input_gradient<0>(c);
        const auto dy = output_gradient<0>(c);
        simd::fill<simd::floats<Arch>>(dx.data, dx.shape.size());
        for (isize at = 0; at < dy.shape.size(); ++at)
            if (const isize picked = position(c, at); picked >= 0) dx.data[picked] = dy.data[at];
    }

private:
    /// Of the element that label number `at` picks, or -1.
    template <kernel_call Call> INGRAIN_INLINE static isize position(const Call& c, isize at) {
        constexpr auto options = Call::signature.options.template as<pick_options>();
        constexpr axis_split split = split_at(Call::signature.input(), options.axis);
        const isize label = input<1>(c).data[at];
        if (options.ignores(label)) return -1;
        if (0 <= label && label < split.extent)
            return (at / split.inner * split.extent + label) * split.inner + at % split.inner;
        c.refuse_index("label", at, label, split.extent);
        return -1;
    }
};

} // namespace ingrain
