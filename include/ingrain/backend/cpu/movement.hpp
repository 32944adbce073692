/// Operations that only move elements.
#pragma once

#include <ingrain/backend/cpu/cpu.hpp>
#include <ingrain/ops/concat.hpp>
#include <ingrain/ops/pad.hpp>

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

/// Copies one run of each part for each row of the whole.
template <class Op, architecture Arch, layout_tag Layout>
    requires std::same_as<Op, ops::concat> || std::same_as<Op, ops::split>
struct trainable_op<Op, backend::cpu<Arch>, Layout> {
    static constexpr kernel_plan plan(const signature& s) {
        return {.name = "copy runs", .cycles = (joins ? s.output() : s.input()).size() / 8};
    }

    template <kernel_call Call> INGRAIN_INLINE static void forward(const Call& c) {
        constexpr int axis = Call::signature.options.words[0];
        constexpr isize pitch = (joins ? Call::signature.output() : Call::signature.input()).size(axis);
        const interval rows = c.worker.share(input<0>(c).shape.size(0, axis));
        for (isize row = rows.begin; row < rows.end; ++row) {
            isize at = row * pitch;
            detail::for_each_index<Call::signature.count(joins ? role::input : role::output)>(
                [&]<int Part>() INGRAIN_INLINE_LAMBDA {
                    constexpr isize run =
                        (joins ? Call::signature.input(Part) : Call::signature.output(Part)).size(axis);
                    if constexpr (joins)
                        simd::copy<simd::floats<Arch>>(input<Part>(c).data + row * run, output<0>(c).data + at, run);
                    else if constexpr (Call::signature.uses(role::output, Part))
                        simd::copy<simd::floats<Arch>>(input<0>(c).data + at, output<Part>(c).data + row * run, run);
                    at += run;
                });
        }
    }

private:
    static constexpr bool joins = std::same_as<Op, ops::concat>;
};

} // namespace ingrain
