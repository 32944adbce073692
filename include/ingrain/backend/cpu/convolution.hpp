/// Dense layers and convolutions: which kernel serves each of the four things they compute.
#pragma once

#include <ingrain/backend/cpu/depthwise.hpp>
#include <ingrain/backend/cpu/reduce.hpp>
#include <ingrain/backend/cpu/winograd_gradient.hpp>
#include <ingrain/ops/convolution.hpp>
#include <ingrain/ops/transposed_convolution.hpp>

namespace ingrain {
namespace detail::cpu {

/// A transposed convolution runs the kernels of the convolution from its output to its input.
template <operation Op> inline constexpr bool reversed = std::same_as<Op, ops::conv_transpose2d>;

template <operation Op> constexpr convolution_shape convolution_shape_of(const signature& s) {
    const shape &x = reversed<Op> ? s.output() : s.input(), &y = reversed<Op> ? s.input() : s.output();
    if constexpr (std::same_as<Op, ops::dense>) {
        const int samples = x.rank > 1 ? x[0] : 1, rows = static_cast<int>(x.size(1, x.rank - 1));
        return {{samples, rows, 1, x[-1]}, {samples, rows, 1, y[-1]}, {}, 1, x.batched};
    } else {
        const auto options = s.options.as<convolution>();
        return {as_image(x, layout_id::nhwc), as_image(y, layout_id::nhwc), options.window, options.groups, x.batched};
    }
}

constexpr bool is_depthwise(const convolution_shape& s) {
    return s.groups > 1 && s.groups == s.in.channels && s.groups == s.out.channels;
}

constexpr reduction_plan plan_bias_gradient(const signature& s, const machine& m) {
    return plan_reduction<ops::sum>(s.output(), s.input(2), m);
}

constexpr kernel_plan plan_convolution(const signature& s, const convolution_shape& extents, bool transposed,
                                       const machine& m) {
    if (s.gradients.has(2)) return kernel_plan_of(plan_bias_gradient(s, m));
    if (is_depthwise(extents) && s.gradients.has(1))
        return {"depthwise", depthwise_chunks(extents, m) * depthwise_packing(extents, m).size() * float_bytes, 0,
                depthwise_cycles(extents, m), fusion::flat};
    if (is_depthwise(extents)) return {"depthwise", 0, 0, depthwise_cycles(extents, m), fusion::rows};
    if (winograd::pays(extents, m) && s.gradients.has(1)) {
        const winograd::weight_gradient plan = winograd::plan_weight_gradient(extents, m);
        return {"winograd", plan.shared_floats() * float_bytes, plan.thread_floats() * float_bytes,
                plan.patches.cycles(plan.order), fusion::flat};
    }
    if (winograd::pays(extents, m)) {
        const winograd::correlation plan = winograd::plan_correlation(extents, transposed, m);
        return {"winograd", plan.shared_floats() * float_bytes, plan.thread_floats() * float_bytes,
                plan.patches.cycles(plan.panels), fusion::rows};
    }
    if (s.gradients.has(1)) {
        const weight_gradient plan = plan_weight_gradient(extents, m);
        return {"register tiles", plan.shared_floats() * float_bytes, plan.thread_floats() * float_bytes, plan.cycles,
                fusion::flat};
    }
    const correlation plan = plan_correlation(extents, transposed, m);
    return {"register tiles", 0, plan.scratch_floats() * float_bytes, plan.cycles, fusion::rows};
}

template <operation Op, simd::value Value> struct convolution_kernels {
    static constexpr kernel_plan plan(const signature& s) {
        return plan_convolution(s, convolution_shape_of<Op>(s), s.backward() != reversed<Op>, m);
    }
    static constexpr packing weight_packing(const signature& s) {
        const convolution_shape extents = convolution_shape_of<Op>(s);
        return is_depthwise(extents) ? depthwise_packing(extents, m) : weight_packing_of(extents, m);
    }

    template <kernel_call Call> INGRAIN_INLINE static void forward(const Call& c) {
        sweep_over<reversed<Op>, Call::signature.has_input(2)>(c, input<0>(c).data);
    }

    template <kernel_call Call> INGRAIN_INLINE static void backward(const Call& c) {
        constexpr convolution_shape extents = convolution_shape_of<Op>(Call::signature);
        const float* const dy = output_gradient<0>(c).data;
        [[maybe_unused]] const float* const in = reversed<Op> ? dy : input<0>(c).data;
        [[maybe_unused]] const float* const out = reversed<Op> ? input<0>(c).data : dy;
        if constexpr (Call::signature.gradients.has(0))
            sweep_over<!reversed<Op>, false>(c, dy);
        else if constexpr (Call::signature.gradients.has(2))
            reduce<ops::sum, Value, plan_bias_gradient(Call::signature, m)>(c, {dy}, std::integer_sequence<int, 0>{});
        else if constexpr (is_depthwise(extents))
            depthwise_weight_gradient<Value, extents.swept(false), depthwise_chunks(extents, m)>(c, in, out);
        else if constexpr (winograd::pays(extents, m))
            winograd::compute_weight_gradient<Value, winograd::plan_weight_gradient(extents, m)>(c, in, out);
        else
            compute_weight_gradient<Value, plan_weight_gradient(extents, m)>(c, in, out);
    }

private:
    static constexpr machine m = machine_of<Value>;

    template <bool Transposed, bool Biased, kernel_call Call>
    INGRAIN_INLINE static void sweep_over(const Call& c, const float* source) {
        constexpr convolution_shape extents = convolution_shape_of<Op>(Call::signature);
        if constexpr (is_depthwise(extents))
            depthwise<Value, extents.swept(Transposed), Biased>(c, source, input<1>(c).data, input<2>(c).data);
        else if constexpr (winograd::pays(extents, m))
            winograd::correlate<Value, winograd::plan_correlation(extents, Transposed, m), Biased>(
                c, source, input<1>(c).data, input<2>(c).data);
        else
            correlate<Value, plan_correlation(extents, Transposed, m), Biased>(c, source, input<1>(c).data,
                                                                               input<2>(c).data);
    }
};

} // namespace detail::cpu

template <architecture Arch, layout_tag Layout>
struct trainable_op<ops::dense, backend::cpu<Arch>, Layout>
    : detail::cpu::convolution_kernels<ops::dense, simd::floats<Arch>> {};

template <std::derived_from<ops::conv2d> Op, architecture Arch>
struct trainable_op<Op, backend::cpu<Arch>, layout::nhwc>
    : detail::cpu::convolution_kernels<ops::conv2d, simd::floats<Arch>> {};

template <architecture Arch>
struct trainable_op<ops::conv_transpose2d, backend::cpu<Arch>, layout::nhwc>
    : detail::cpu::convolution_kernels<ops::conv_transpose2d, simd::floats<Arch>> {};

} // namespace ingrain
