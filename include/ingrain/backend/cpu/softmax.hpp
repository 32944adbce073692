/// Softmax and its logarithm, along any axis.
#pragma once

#include <ingrain/backend/cpu/lines.hpp>
#include <ingrain/ops/softmax.hpp>

#include <limits>

namespace ingrain {

template <std::derived_from<ops::softmax> Op, architecture Arch, layout_tag Layout>
struct trainable_op<Op, backend::cpu<Arch>, Layout> {
    static constexpr kernel_plan plan(const signature& s) {
        return {.name = "lines", .cycles = s.input().size() * 20 / simd::lanes<value>};
    }

    INGRAIN_INLINE static void forward(const kernel_call auto& c) {
        const float* const x = input<0>(c).data;
        float* const y = output<0>(c).data;
        for_each_line(c, [=](const auto line) INGRAIN_INLINE_LAMBDA {
            const value largest = line.fold(
                simd::splat<value>(-std::numeric_limits<float>::infinity()),
                [](value a, value b) INGRAIN_INLINE_LAMBDA { return simd::max(a, b); },
                [=](isize at, isize count) INGRAIN_INLINE_LAMBDA { return simd::load<value>(x + at, count); });
            const value total = line.sum([=](isize at, isize count) INGRAIN_INLINE_LAMBDA {
                const value power = simd::exp(simd::load<value>(x + at, count) - largest);
                if constexpr (!Op::logarithm) simd::store(y + at, power, count);
                return power;
            });
            const value scale = Op::logarithm ? simd::log(total) : simd::one_like(total) / total;
            line.each([=](isize at, isize count) INGRAIN_INLINE_LAMBDA {
                simd::store(y + at,
                            Op::logarithm ? simd::load<value>(x + at, count) - largest - scale
                                          : simd::load<value>(y + at, count) * scale,
                            count);
            });
        });
    }

    INGRAIN_INLINE static void backward(const kernel_call auto& c) {
        const float* const y = output<0>(c).data;
        const float* const dy = output_gradient<0>(c).data;
        float* const dx = input_gradient<0>(c).data;
        const auto result_at = [y](isize at, isize count)
                                   INGRAIN_INLINE_LAMBDA { return Op::kept(simd::load<value>(y + at, count)); };
        for_each_line(c, [=](const auto line) INGRAIN_INLINE_LAMBDA {
            const value total = line.sum([=](isize at, isize count) INGRAIN_INLINE_LAMBDA {
                const value above = simd::load<value>(dy + at, count);
                return Op::logarithm ? above : simd::settled(above * result_at(at, count));
            });
            line.each([=](isize at, isize count) INGRAIN_INLINE_LAMBDA {
                const value result = result_at(at, count), above = simd::load<value>(dy + at, count);
                simd::store(dx + at,
                            Op::logarithm ? simd::fma(simd::exp(result), -total, above) : result * (above - total),
                            count);
            });
        });
    }

private:
    using value = simd::floats<Arch>;

    template <kernel_call Call, detail::generic_lambda Body>
    INGRAIN_INLINE static void for_each_line(const Call& c, const Body& body) {
        constexpr int axis = Call::signature.options.words[0];
        constexpr axis_split split = split_at(Call::signature.input(), axis);
        constexpr isize most = Call::signature.input().batched ? Call::signature.input()[0] : 0;
        detail::cpu::for_each_line<value, split.extent, split.inner>(
            most == 0 ? split.outer : split.outer / detail::greater(most, 1) * c.samples, c.worker, body);
    }
};

} // namespace ingrain
