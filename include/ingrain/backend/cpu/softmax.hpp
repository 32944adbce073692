/// Softmax and its logarithm, along any axis.
#pragma once

#include <ingrain/backend/cpu/lines.hpp>
#include <ingrain/ops/softmax.hpp>

#include <limits>

namespace ingrain {
namespace detail::cpu {

template <std::derived_from<ops::softmax> Op, simd::value Value> struct softmax_kernels {
    static constexpr line_plan prepare(const signature& s) { return plan_lines(s.input(), s.options.words[0]); }
    static constexpr kernel_plan plan(const signature& s) {
        return {.name = "lines", .cycles = s.input().size() * 20 / simd::lanes<Value>};
    }

    INGRAIN_INLINE static void forward(const kernel_call auto& c) {
        const float* const x = input<0>(c).data;
        float* const y = output<0>(c).data;
        for_each_line<Value>(c, prepared<prepare>(c), [=](const auto line) INGRAIN_INLINE_LAMBDA {
            const Value largest = line.fold(
                simd::splat<Value>(-std::numeric_limits<float>::infinity()),
                [](Value a, Value b) INGRAIN_INLINE_LAMBDA { return simd::max(a, b); },
                [=](isize at, isize count) INGRAIN_INLINE_LAMBDA { return simd::load<Value>(x + at, count); });
            const Value total = line.sum([=](isize at, isize count) INGRAIN_INLINE_LAMBDA {
                const Value power = simd::exp(simd::load<Value>(x + at, count) - largest);
                if constexpr (!Op::logarithm) simd::store(y + at, power, count);
                return power;
            });
            const Value scale = Op::logarithm ? simd::log(total) : simd::one_like(total) / total;
            line.each([=](isize at, isize count) INGRAIN_INLINE_LAMBDA {
                simd::store(y + at,
                            Op::logarithm ? simd::load<Value>(x + at, count) - largest - scale
                                          : simd::load<Value>(y + at, count) * scale,
                            count);
            });
        });
    }

    INGRAIN_INLINE static void backward(const kernel_call auto& c) {
        const float* const y = output<0>(c).data;
        const float* const dy = output_gradient<0>(c).data;
        float* const dx = input_gradient<0>(c).data;
        const auto result_at = [y](isize at, isize count)
                                   INGRAIN_INLINE_LAMBDA { return Op::kept(simd::load<Value>(y + at, count)); };
        for_each_line<Value>(c, prepared<prepare>(c), [=](const auto line) INGRAIN_INLINE_LAMBDA {
            const Value total = line.sum([=](isize at, isize count) INGRAIN_INLINE_LAMBDA {
                const Value above = simd::load<Value>(dy + at, count);
                return Op::logarithm ? above : simd::settled(above * result_at(at, count));
            });
            line.each([=](isize at, isize count) INGRAIN_INLINE_LAMBDA {
                const Value result = result_at(at, count), above = simd::load<Value>(dy + at, count);
                simd::store(dx + at,
                            Op::logarithm ? simd::fma(simd::exp(result), -total, above) : result * (above - total),
                            count);
            });
        });
    }
};

} // namespace detail::cpu

template <std::derived_from<ops::softmax> Op, architecture Arch, layout_tag Layout>
struct trainable_op<Op, backend::cpu<Arch>, Layout> : detail::cpu::softmax_kernels<Op, simd::floats<Arch>> {};

} // namespace ingrain
