/// Operations that only move elements.
#pragma once

#include <ingrain/backend/cpu/cpu.hpp>
#include <ingrain/backend/cpu/merged_axes.hpp>
#include <ingrain/ops/concat.hpp>
#include <ingrain/ops/pad.hpp>

#include <algorithm>

namespace ingrain {
namespace detail::cpu {

/// Copies runs: the last padded axis with all that follows it.
struct pad_kernels {
    struct pad_plan {
        pad_options options;
        shape from;
        shape to;
        int last = 0; ///< Never the batch, so that a run's length is constant.
        isize run = 1;
        isize shift = 0;
        interval copied{};
    };

    static constexpr kernel_plan plan(const signature& s) {
        return {.name = "copy runs", .cycles = s.output().size() / 4};
    }
    static constexpr pad_plan prepare(const signature& s) {
        pad_plan made{s.options.as<pad_options>(), s.input(), s.output(), s.output().batched ? 1 : 0};
        for (int axis = made.last; axis < made.to.rank; ++axis)
            if (made.options.before[axis] != 0 || made.options.after[axis] != 0) made.last = axis;
        made.run = made.to.size(made.last);
        made.shift = made.options.before[made.last] * made.to.size(made.last + 1);
        made.copied.begin = bounded(made.shift, 0, made.run);
        made.copied.end = bounded(made.shift + made.from.size(made.last), made.copied.begin, made.run);
        return made;
    }

    INGRAIN_INLINE static void forward(const kernel_call auto& c) {
        with_element_of<role::output, 0>(c, [&]<class Element>() INGRAIN_INLINE_LAMBDA {
            const auto p = prepared<prepare>(c);
            const Element* const x = input<0, Element>(c).data;
            const auto y = output<0, Element>(c);
            const auto filler = static_cast<Element>(static_cast<double>(p->options.value));
            const isize run = p->run, begin = p->copied.begin, end = p->copied.end, source_run = p->from.size(p->last);
            const interval rows = c.worker.share(y.shape.size() / run);
            for (isize row = rows.begin; row < rows.end; ++row) {
                isize source = 0, stride = source_run, rest = row;
                bool inside = begin < end;
                for_each_below(member<&pad_plan::last>(p), [&](int back) INGRAIN_INLINE_LAMBDA {
                    const int axis = p->last - 1 - back;
                    const isize index = rest % p->to.extents[axis] - p->options.before[axis];
                    inside = inside && 0 <= index && index < p->from.extents[axis];
                    source += index * stride;
                    stride *= p->from.extents[axis];
                    rest /= p->to.extents[axis];
                });
                Element* const target = y.data + row * run;
                std::fill_n(target, inside ? begin : run, filler);
                if (!inside) continue;
                std::copy_n(x + (source + begin - p->shift), end - begin, target + begin);
                std::fill_n(target + end, run - end, filler);
            }
        });
    }
};

/// Copies one run of each part for each row of the whole.
template <simd::value Value, bool Joins> struct part_kernels {
    struct parts_plan {
        batched_count rows;
        isize pitch = 0;
        int count = 0;
        isize runs[tensor_list::capacity]{};
    };

    static constexpr kernel_plan plan(const signature& s) {
        return {.name = "copy runs", .cycles = (Joins ? s.output() : s.input()).size() / 8};
    }
    static constexpr parts_plan prepare(const signature& s) {
        const int axis = s.options.words[0];
        const shape& whole = Joins ? s.output() : s.input();
        parts_plan made{{whole.size(0, axis), whole.batched ? whole[0] : 0},
                        whole.size(axis),
                        s.count(Joins ? role::input : role::output)};
        for (int part = 0; part < made.count; ++part)
            made.runs[part] = (Joins ? s.input(part) : s.output(part)).size(axis);
        return made;
    }

    INGRAIN_INLINE static void forward(const kernel_call auto& c) {
        with_element_of<role::input, 0>(c, [&]<class Element>() INGRAIN_INLINE_LAMBDA {
            const auto p = prepared<prepare>(c);
            const Element* inputs[tensor_list::capacity];
            Element* outputs[tensor_list::capacity];
            for_each_index<tensor_list::capacity>([&]<int At>() INGRAIN_INLINE_LAMBDA {
                inputs[At] = input<(Joins ? At : 0), Element>(c).data;
                outputs[At] = output<(Joins ? 0 : At), Element>(c).data;
            });
            const interval rows = c.worker.share(p->rows(c.samples));
            for (isize row = rows.begin; row < rows.end; ++row) {
                isize at = row * p->pitch;
                for_each_below(member<&parts_plan::count>(p), [&](int part) INGRAIN_INLINE_LAMBDA {
                    const isize run = p->runs[part], own = row * run;
                    if (Joins || outputs[part] != nullptr)
                        simd::copy<Value>(inputs[part] + (Joins ? own : at), outputs[part] + (Joins ? at : own), run);
                    at += run;
                });
            }
        });
    }
};

} // namespace detail::cpu

template <architecture Arch, layout_tag Layout>
struct trainable_op<ops::pad, backend::cpu<Arch>, Layout> : detail::cpu::pad_kernels {};

template <architecture Arch, layout_tag Layout>
struct trainable_op<ops::concat, backend::cpu<Arch>, Layout> : detail::cpu::part_kernels<simd::floats<Arch>, true> {};

template <architecture Arch, layout_tag Layout>
struct trainable_op<ops::split, backend::cpu<Arch>, Layout> : detail::cpu::part_kernels<simd::floats<Arch>, false> {};

} // namespace ingrain
