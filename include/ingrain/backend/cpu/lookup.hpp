/// Operations that choose elements by indices from the data.
#pragma once

#include <ingrain/backend/cpu/cpu.hpp>
#include <ingrain/base/simd_memory.hpp>
#include <ingrain/ops/gather.hpp>
#include <ingrain/ops/pick.hpp>

#include <algorithm>

namespace ingrain {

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

template <architecture Arch, layout_tag Layout> struct trainable_op<ops::gather, backend::cpu<Arch>, Layout> {
    static constexpr kernel_plan plan(const signature& /*unused*/) { return {.name = "copy runs"}; }

    template <kernel_call Call> INGRAIN_INLINE static void forward(const Call& c) {
        for_each_run(c, [&](isize at, isize source, isize size) INGRAIN_INLINE_LAMBDA {
            auto* const target = output<0>(c).data + at;
            if (source >= 0)
                simd::copy<value>(input<0>(c).data + source, target, size);
            else
                std::fill_n(target, size, std::remove_pointer_t<decltype(target)>{});
        });
    }

    template <kernel_call Call> INGRAIN_INLINE static void backward(const Call& c) {
        const auto dx = input_gradient<0>(c);
        simd::fill<value>(dx.data, dx.shape.size());
        for_each_run(c, [&](isize at, isize source, isize size) INGRAIN_INLINE_LAMBDA {
            simd::add_to<value>(output_gradient<0>(c).data + at, dx.data + source, size);
        });
    }

private:
    using value = simd::floats<Arch>;

    /// Calls visit(start in the output, start in the input or -1, size).
    template <kernel_call Call, detail::callable<isize, isize, isize> Visit>
    INGRAIN_INLINE static void for_each_run(const Call& c, const Visit& visit) {
        constexpr int axis = Call::signature.options.words[0];
        constexpr axis_split split = split_at(Call::signature.input(), axis);
        const isize outer = input<0>(c).shape.size(0, axis), count = input<1>(c).shape.size();
        for (isize row = 0; row < outer; ++row)
            for (isize position = 0; position < count; ++position) {
                const isize index = input<1>(c).data[position];
                const bool inside = Call::signature.backward() || (0 <= index && index < split.extent);
                if (!inside) c.refuse_index("index", position, index, split.extent);
                visit((row * count + position) * split.inner, inside ? (row * split.extent + index) * split.inner : -1,
                      split.inner);
            }
    }
};

} // namespace ingrain
