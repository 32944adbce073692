/// Nearest and bilinear resizing in NHWC, with vectors along the channels.
#pragma once

#include <ingrain/backend/cpu/instructions.hpp>
#include <ingrain/ops/resize.hpp>

namespace ingrain {

template <architecture Arch> struct trainable_op<ops::resize, backend::cpu<Arch>, layout::nhwc> {
    static constexpr kernel_plan plan(const signature& s) {
        return {.name = "pixels",
                .cycles = s.output().size() * 6 / simd::lanes<value>,
                .fusion = s.backward() ? fusion::none : fusion::rows};
    }

    template <kernel_call Call> INGRAIN_INLINE static void forward(const Call& c) {
        const interval rows = c.worker.share(isize{output<0>(c).shape[0]} * out<Call>.height);
        for_each_vector<Call>(rows,
                              [&](const corners& from, isize pixel, isize channel, isize count) INGRAIN_INLINE_LAMBDA {
                                  const float* const x = input<0>(c).data + channel;
                                  value sum = simd::load<value>(x + from.at[0], count);
                                  if constexpr (corner_count<Call> > 1) sum = sum * simd::splat<value>(from.share[0]);
                                  INGRAIN_UNROLL
                                  for (int corner = 1; corner < corner_count<Call>; ++corner)
                                      sum = simd::fma(simd::load<value>(x + from.at[corner], count),
                                                      simd::splat<value>(from.share[corner]), sum);
                                  detail::cpu::deliver(c, sum, pixel, channel, count);
                              });
    }

    /// Scatters, so threads take whole images.
    template <kernel_call Call> INGRAIN_INLINE static void backward(const Call& c) {
        const interval images = c.worker.share(output<0>(c).shape[0]);
        float* const dx = input_gradient<0>(c).data;
        simd::fill<value>(dx + images.begin * in<Call>.sample_size(), images.size() * in<Call>.sample_size());
        const interval rows{images.begin * out<Call>.height, images.end * out<Call>.height};
        for_each_vector<Call>(
            rows, [&](const corners& from, isize pixel, isize channel, isize count) INGRAIN_INLINE_LAMBDA {
                const value dy = simd::load<value>(output_gradient<0>(c).data + pixel + channel, count);
                INGRAIN_UNROLL
                for (int corner = 0; corner < corner_count<Call>; ++corner) {
                    float* const target = dx + from.at[corner] + channel;
                    simd::store(target,
                                simd::fma(dy, simd::splat<value>(from.share[corner]), simd::load<value>(target, count)),
                                count);
                }
            });
    }

private:
    using value = simd::floats<Arch>;

    struct corners {
        isize at[4];
        double share[4];
    };

    template <kernel_call Call> static constexpr auto rule = Call::signature.options.template as<resizing>();
    template <kernel_call Call> static constexpr int corner_count = rule<Call>.bilinear != 0 ? 4 : 1;
    template <kernel_call Call> static constexpr image_extents in = as_image(Call::signature.input(), layout_id::nhwc);
    template <kernel_call Call>
    static constexpr image_extents out = as_image(Call::signature.output(), layout_id::nhwc);

    /// Calls body(corners, start of the output pixel, channel, count) over these rows, counted through all images.
    template <kernel_call Call, detail::callable<const corners&, isize, isize, isize> Body>
    INGRAIN_INLINE static void for_each_vector(interval rows, const Body& body) {
        constexpr isize height = out<Call>.height, width = out<Call>.width, channels = in<Call>.channels;
        for (isize row = rows.begin; row < rows.end; ++row) {
            const resizing::source y = rule<Call>.source_of(row % height, height, in<Call>.height);
            const auto at = [row](isize down, isize across) INGRAIN_INLINE_LAMBDA {
                return ((row / height * in<Call>.height + down) * in<Call>.width + across) * channels;
            };
            for (isize column = 0; column < width; ++column) {
                const resizing::source x = rule<Call>.source_of(column, width, in<Call>.width);
                const corners from{{at(y.low, x.low), at(y.low, x.high), at(y.high, x.low), at(y.high, x.high)},
                                   {(1 - y.share) * (1 - x.share), (1 - y.share) * x.share, y.share * (1 - x.share),
                                    y.share * x.share}};
                simd::for_each_vector<value>(channels, [&](isize channel, isize count) INGRAIN_INLINE_LAMBDA {
                    body(from, (row * width + column) * channels, channel, count);
                });
            }
        }
    }
};

} // namespace ingrain
