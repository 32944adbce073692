/// Dense layers and convolutions: which kernel serves each of the four things they compute.
#pragma once

#include <ingrain/backend/cpu/dense_gradient.hpp>
#include <ingrain/backend/cpu/dense_product.hpp>
#include <ingrain/backend/cpu/depthwise.hpp>
#include <ingrain/backend/cpu/reduce.hpp>
#include <ingrain/backend/cpu/winograd.hpp>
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
        return {as_image(x, layout_id::nhwc),
                as_image(y, layout_id::nhwc),
                options.window,
                options.groups,
                x.batched,
                has_prologue(s)};
    }
}

constexpr bool is_depthwise(const convolution_shape& s) {
    return s.groups > 1 && s.groups == s.in.channels && s.groups == s.out.channels;
}

enum class method : std::uint8_t {
    tiles,
    dense,
    winograd,
    depthwise,
    weight_tiles,
    weight_dense,
    weight_winograd,
    weight_depthwise,
    bias_sum,
};

constexpr method choose_method(const signature& s, const convolution_shape& extents, bool transposed,
                               const machine& m) {
    const bool of_weight = s.gradients.has(1);
    if (s.gradients.has(2)) return method::bias_sum;
    if (is_depthwise(extents)) return of_weight ? method::weight_depthwise : method::depthwise;
    if (winograd::pays(extents, m)) return of_weight ? method::weight_winograd : method::winograd;
    if (is_large_product(extents, panel_layout(panels_of(extents, transposed && !of_weight, m)), m))
        return of_weight ? method::weight_dense : method::dense;
    return of_weight ? method::weight_tiles : method::tiles;
}

/// Tiles stage their input once for each slab of the weight, so a prologue pays only if those are few.
constexpr bool prologue_pays(const convolution_shape& s, const machine& m) {
    const isize weights = isize{s.window.taps()} * s.in.channels * s.out.channels;
    return is_depthwise(s) || (s.groups == 1 && !winograd::pays(s, m) && !is_distant(weights) &&
                               weights <= s.in.samples * s.in.sample_size());
}

/// Only the plan of its method is filled in.
struct convolution_plan {
    cpu::method method = method::tiles;
    bool biased = false;
    correlation tiles{};
    dense_product dense{};
    winograd::correlation winograd{};
    depthwise_plan depthwise{};
    weight_gradient weight_tiles{};
    dense_gradient weight_dense{};
    winograd::weight_gradient weight_winograd{};
    reduction_plan bias_sum{};
};

/// Calls use(member of a convolution_plan, its value).
template <generic_lambda Use>
constexpr auto plan_method(const signature& s, const convolution_shape& extents, bool transposed, const machine& m,
                           const Use& use) {
    switch (choose_method(s, extents, transposed, m)) {
    case method::tiles: return use(&convolution_plan::tiles, plan_correlation(extents, transposed, m));
    case method::dense: return use(&convolution_plan::dense, plan_dense_product(extents, transposed, m));
    case method::winograd: return use(&convolution_plan::winograd, winograd::plan_correlation(extents, transposed, m));
    case method::depthwise: return use(&convolution_plan::depthwise, plan_depthwise(extents, transposed, false, m));
    case method::weight_tiles: return use(&convolution_plan::weight_tiles, plan_weight_gradient(extents, m));
    case method::weight_dense: return use(&convolution_plan::weight_dense, plan_dense_gradient(extents, m));
    case method::weight_winograd:
        return use(&convolution_plan::weight_winograd, winograd::plan_weight_gradient(extents, m));
    case method::weight_depthwise: return use(&convolution_plan::depthwise, plan_depthwise(extents, false, true, m));
    default: return use(&convolution_plan::bias_sum, plan_reduction<ops::sum>(s.output(), s.input(2), m));
    }
}

/// The forward pass or the input gradient.
template <simd::value Value, kernel_call Call, handle_of<convolution_plan> Plan>
INGRAIN_INLINE void sweep_over(const Call& c, Plan plan, const float* source) {
    const float *const weight = input<1, float>(c).data, *const bias = input<2, float>(c).data;
    const auto biased = member<&convolution_plan::biased>(plan);
    with_constant<method::tiles, method::dense, method::winograd, method::depthwise>(
        member<&convolution_plan::method>(plan), [&]<method Chosen>() INGRAIN_INLINE_LAMBDA {
            if constexpr (Chosen == method::tiles)
                drive<correlate<Value>>(c, member<&convolution_plan::tiles>(plan), source, weight, bias, biased);
            else if constexpr (Chosen == method::dense)
                drive<multiply_dense<Value>>(c, member<&convolution_plan::dense>(plan), source, weight, bias, biased);
            else if constexpr (Chosen == method::winograd)
                drive<winograd::correlate<Value>>(c, member<&convolution_plan::winograd>(plan), source, weight, bias,
                                                  biased);
            else if constexpr (Chosen == method::depthwise)
                drive_depthwise<depthwise, Value>(c, member<&convolution_plan::depthwise>(plan), source, weight, bias,
                                                  biased);
        });
}

/// The gradient of the weight or of the bias. `in` and `out` belong to the two sides of the convolution.
template <simd::value Value, kernel_call Call, handle_of<convolution_plan> Plan>
INGRAIN_INLINE void sum_over(const Call& c, Plan plan, const float* in, const float* out) {
    with_constant<method::weight_tiles, method::weight_dense, method::weight_winograd, method::weight_depthwise,
                  method::bias_sum>(
        member<&convolution_plan::method>(plan), [&]<method Chosen>() INGRAIN_INLINE_LAMBDA {
            if constexpr (Chosen == method::weight_tiles)
                drive<sum_weight_gradient<Value>>(c, member<&convolution_plan::weight_tiles>(plan), in, out);
            else if constexpr (Chosen == method::weight_dense)
                drive<sum_dense_gradient<Value>>(c, member<&convolution_plan::weight_dense>(plan), in, out);
            else if constexpr (Chosen == method::weight_winograd)
                drive<winograd::sum_weight_gradient<Value>>(c, member<&convolution_plan::weight_winograd>(plan), in,
                                                            out);
            else if constexpr (Chosen == method::weight_depthwise)
                drive_depthwise<depthwise_weight_gradient, Value>(c, member<&convolution_plan::depthwise>(plan), in,
                                                                  out);
            else if constexpr (Chosen == method::bias_sum)
                drive<reduce<ops::sum, Value, 0>>(c, member<&convolution_plan::bias_sum>(plan),
                                                  std::array{output_gradient<0>(c).data});
        });
}

template <operation Op, simd::value Value> struct convolution_kernels {
    static constexpr kernel_plan plan(const signature& s) {
        const convolution_shape extents = convolution_shape_of<Op>(s);
        kernel_plan planned = plan_method(s, extents, s.backward() != reversed<Op>, m,
                                          [](auto /*member*/, const auto& made) { return made.summary(); });
        planned.prologue = std::same_as<Op, ops::conv2d> && !s.backward() && prologue_pays(extents, m);
        return planned;
    }
    static constexpr convolution_plan prepare(const signature& s) {
        const convolution_shape extents = convolution_shape_of<Op>(s);
        convolution_plan all{choose_method(s, extents, s.backward() != reversed<Op>, m),
                             !s.backward() && s.has_input(2)};
        plan_method(s, extents, s.backward() != reversed<Op>, m,
                    [&](auto part, const auto& made) { all.*part = made; });
        return all;
    }
    static constexpr packing weight_packing(const signature& s) {
        const convolution_shape extents = convolution_shape_of<Op>(s);
        return is_depthwise(extents) ? depthwise_packing(extents, m) : weight_packing_of(extents, m);
    }

    INGRAIN_INLINE static void forward(const kernel_call auto& c) {
        sweep_over<Value>(c, prepared<prepare>(c), input<0>(c).data);
    }

    INGRAIN_INLINE static void backward(const kernel_call auto& c) {
        const float *const x = input<0>(c).data, *const dy = output_gradient<0>(c).data;
        const auto chosen = prepared<prepare>(c);
        if (chosen->method < method::weight_tiles)
            sweep_over<Value>(c, chosen, dy);
        else
            sum_over<Value>(c, chosen, reversed<Op> ? dy : x, reversed<Op> ? x : dy);
    }

private:
    static constexpr machine m = machine_of<Value>;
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
