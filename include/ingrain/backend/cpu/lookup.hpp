/// Operations that choose elements by indices from the data.
#pragma once

#include <ingrain/backend/cpu/epilogue.hpp>
#include <ingrain/backend/cpu/merged_axes.hpp>
#include <ingrain/base/simd_memory.hpp>
#include <ingrain/ops/gather.hpp>
#include <ingrain/ops/pick.hpp>

#include <algorithm>

namespace ingrain {
namespace detail::cpu {

template <simd::value Value> struct pick_kernels {
    struct pick_plan {
        pick_options options;
        axis_split split;
    };
    static constexpr pick_plan prepare(const signature& s) {
        const auto options = s.options.as<pick_options>();
        return {options, split_at(s.input(), options.axis)};
    }

    INGRAIN_INLINE static void forward(const kernel_call auto& c) {
        const float* const x = input<0>(c).data;
        float* const y = output<0>(c).data;
        for_each_label(c, [=](isize at, isize picked) INGRAIN_INLINE_LAMBDA { y[at] = picked < 0 ? 0 : x[picked]; });
    }
    INGRAIN_INLINE static void backward(const kernel_call auto& c) {
        const auto dx = input_gradient<0>(c);
        const float* const dy = output_gradient<0>(c).data;
        simd::fill<Value>(dx.data, dx.shape.size());
        for_each_label(c, [&](isize at, isize picked) INGRAIN_INLINE_LAMBDA {
            if (picked >= 0) dx.data[picked] = dy[at];
        });
    }

private:
    /// Calls visit(number of the label, position of the element that it picks or -1).
    template <callable<isize, isize> Visit>
    INGRAIN_INLINE static void for_each_label(const kernel_call auto& c, const Visit& visit) {
        const auto plan = prepared<prepare>(c);
        const auto labels = input<1, std::int32_t>(c);
        const isize extent = plan->split.extent, inner = plan->split.inner;
        for (isize at = 0, count = labels.shape.size(); at < count; ++at) {
            const isize label = labels.data[at];
            const bool ignored = plan->options.ignores(label), inside = 0 <= label && label < extent;
            if (!ignored && !inside) c.refuse_index("label", at, label, extent);
            visit(at, ignored || !inside ? -1
                      : inner == 1       ? at * extent + label
                                         : (at / inner * extent + label) * inner + at % inner);
        }
    }
};

struct gather_plan {
    batched_count outer;
    axis_split split;
    bool by_rows = false; ///< Whether this is the gradient of a table, and table_gradient makes it.
};

/// The gradient of a table of which whole rows were taken. Each row goes to the epilogue once, so an update that is
/// fused into it is the only pass over the table, and the gradient is never stored.
///
/// for each of this thread's rows     the positions that took it are a linked list, in order
///   for each vector: sum over the list, then the epilogue
template <simd::value Value> struct table_gradient {
    using value = Value;

    template <kernel_call Call, handle_of<gather_plan> Plan, result_sink Out>
    INGRAIN_INLINE static void run(const Call& c, Plan plan, Out& out, const std::int32_t* indices, isize positions,
                                   const float* dy) {
        const isize rows = plan->split.extent, width = plan->split.inner;
        const interval mine = c.worker.share(rows);
        auto* const first = static_cast<std::int32_t*>(c.shared_scratch);
        std::int32_t* const next = first + rows;
        std::fill(first + mine.begin, first + mine.end, -1);
        for (isize at = positions - 1; at >= 0; --at)
            if (mine.contains(indices[at])) next[at] = std::exchange(first[indices[at]], static_cast<std::int32_t>(at));

        INGRAIN_ROLLED
        for (isize row = mine.begin; row < mine.end; ++row)
            simd::for_each_vector<Value>(width,
                                         [&, head = first[row]](isize column, isize count) INGRAIN_INLINE_LAMBDA {
                                             Value sum = simd::splat<Value>(0);
                                             for (isize at = head; at >= 0; at = next[at])
                                                 sum = sum + simd::load<Value>(dy + at * width + column, count);
                                             out(sum, row * width, column, count);
                                         });
    }
};

template <simd::value Value> struct gather_kernels {
    static constexpr kernel_plan plan(const signature& s) {
        if (!prepare(s).by_rows) return {.name = "copy runs"};
        return {.name = "sum by row",
                .shared_scratch = (s.input()[0] + s.input(1).size()) * isize{sizeof(std::int32_t)},
                .cycles = (s.input().size() + 2 * s.output().size()) / simd::lanes<Value>,
                .fusion = fusion::flat};
    }
    static constexpr gather_plan prepare(const signature& s) {
        const axis_split split = split_at(s.input(), s.options.words[0]);
        constexpr isize least_width = 16; // Narrower rows gain less than their lists cost.
        return {{split.outer, s.input().batched && s.options.words[0] > 0 ? s.input()[0] : 0},
                split,
                s.backward() && s.options.words[0] == 0 && split.inner >= least_width};
    }

    INGRAIN_INLINE static void forward(const kernel_call auto& c) {
        with_element_of<role::output, 0>(c, [&]<class Element>() INGRAIN_INLINE_LAMBDA {
            const Element* const x = input<0, Element>(c).data;
            Element* const y = output<0, Element>(c).data;
            for_each_run(c, true, [=](isize at, isize source, isize size) INGRAIN_INLINE_LAMBDA {
                if (source >= 0)
                    simd::copy<Value>(x + source, y + at, size);
                else
                    std::fill_n(y + at, size, Element{});
            });
        });
    }

    INGRAIN_INLINE static void backward(const kernel_call auto& c) {
        const auto extents = prepared<prepare>(c);
        const float* const dy = output_gradient<0>(c).data;
        with_constant<false, true>(member<&gather_plan::by_rows>(extents), [&]<bool ByRows>() INGRAIN_INLINE_LAMBDA {
            if constexpr (ByRows) {
                const auto indices = input<1, std::int32_t>(c);
                drive<table_gradient<Value>>(c, extents, indices.data, indices.shape.size(), dy);
            } else {
                const auto dx = input_gradient<0>(c);
                simd::fill<Value>(dx.data, dx.shape.size());
                for_each_run(c, false, [&](isize at, isize source, isize size) INGRAIN_INLINE_LAMBDA {
                    simd::add_to<Value>(dy + at, dx.data + source, size);
                });
            }
        });
    }

private:
    /// Calls visit(start in the output, start in the input or -1, size).
    template <callable<isize, isize, isize> Visit>
    INGRAIN_INLINE static void for_each_run(const kernel_call auto& c, bool checks, const Visit& visit) {
        const auto extents = prepared<prepare>(c);
        const auto indices = input<1, std::int32_t>(c);
        const isize count = indices.shape.size(), extent = extents->split.extent, inner = extents->split.inner;
        for (isize row = 0, rows = extents->outer(c.samples); row < rows; ++row)
            for (isize position = 0; position < count; ++position) {
                const isize index = indices.data[position];
                const bool inside = !checks || (0 <= index && index < extent);
                if (!inside) c.refuse_index("index", position, index, extent);
                visit((row * count + position) * inner, inside ? (row * extent + index) * inner : -1, inner);
            }
    }
};

} // namespace detail::cpu

template <architecture Arch, layout_tag Layout>
struct trainable_op<ops::pick, backend::cpu<Arch>, Layout> : detail::cpu::pick_kernels<simd::floats<Arch>> {};

template <architecture Arch, layout_tag Layout>
struct trainable_op<ops::gather, backend::cpu<Arch>, Layout> : detail::cpu::gather_kernels<simd::floats<Arch>> {};

} // namespace ingrain
