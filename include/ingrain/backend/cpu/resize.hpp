/// Nearest and bilinear resizing in NHWC, with vectors along the channels.
#pragma once

#include <ingrain/backend/cpu/epilogue.hpp>
#include <ingrain/ops/resize.hpp>

namespace ingrain {
namespace detail::cpu {

struct resize_plan {
    resizing rule;
    image_extents in;
    image_extents out;
    int corners = 1; ///< The inputs that an output blends.
};

template <simd::value Value> struct resize_kernels {
    using value = Value;

    static constexpr kernel_plan plan(const signature& s) {
        return {.name = "pixels",
                .cycles = s.output().size() * 6 / simd::lanes<Value>,
                .fusion = s.backward() ? fusion::none : fusion::rows};
    }
    static constexpr resize_plan prepare(const signature& s) {
        const auto rule = s.options.as<resizing>();
        return {rule, as_image(s.input(), layout_id::nhwc), as_image(s.output(), layout_id::nhwc),
                rule.bilinear != 0 ? 4 : 1};
    }

    INGRAIN_INLINE static void forward(const kernel_call auto& c) { drive<resize_kernels>(c, prepared<prepare>(c)); }

    template <kernel_call Call, handle_of<resize_plan> Plan, result_sink Out>
    INGRAIN_INLINE static void run(const Call& c, Plan plan, Out& out) {
        const auto x = input<0>(c);
        const auto blend = [&](const corners& from, isize pixel, isize channel, isize count) INGRAIN_INLINE_LAMBDA {
            Value sum = simd::load<Value>(x.data + from.at[0] + channel, count);
            if (plan->corners > 1) {
                sum = sum * simd::splat<Value>(from.share[0]);
                INGRAIN_UNROLL
                for (int corner = 1; corner < 4; ++corner)
                    sum = simd::fma(simd::load<Value>(x.data + from.at[corner] + channel, count),
                                    simd::splat<Value>(from.share[corner]), sum);
            }
            out(sum, pixel, channel, count);
        };
        for_each_vector(plan, c.worker.share(isize{x.shape[0]} * plan->out.height), blend);
    }

    /// Scatters, so threads take whole images.
    INGRAIN_INLINE static void backward(const kernel_call auto& c) {
        const auto extents = prepared<prepare>(c);
        const auto dy = output_gradient<0>(c);
        float* const dx = input_gradient<0>(c).data;
        const interval images = c.worker.share(dy.shape[0]);
        const isize size = extents->in.sample_size();
        simd::fill<Value>(dx + images.begin * size, images.size() * size);
        const auto scatter = [&](const corners& from, isize pixel, isize channel, isize count) INGRAIN_INLINE_LAMBDA {
            const Value above = simd::load<Value>(dy.data + pixel + channel, count);
            for_each_below(member<&resize_plan::corners>(extents), [&](int corner) INGRAIN_INLINE_LAMBDA {
                float* const target = dx + from.at[corner] + channel;
                simd::store(target,
                            simd::fma(above, simd::splat<Value>(from.share[corner]), simd::load<Value>(target, count)),
                            count);
            });
        };
        for_each_vector(extents, {images.begin * extents->out.height, images.end * extents->out.height}, scatter);
    }

private:
    struct corners {
        isize at[4];
        double share[4];
    };

    /// Calls body(corners, start of the output pixel, channel, count) over these rows, counted through all images.
    template <handle_of<resize_plan> Plan, callable<const corners&, isize, isize, isize> Body>
    INGRAIN_INLINE static void for_each_vector(Plan plan, interval rows, const Body& body) {
        const isize height = plan->out.height, width = plan->out.width, channels = plan->in.channels;
        for (isize row = rows.begin; row < rows.end; ++row) {
            const resizing::source y = plan->rule.source_of(row % height, height, plan->in.height);
            const isize top = row / height * plan->in.height;
            const auto at = [=](isize down, isize across)
                                INGRAIN_INLINE_LAMBDA { return ((top + down) * plan->in.width + across) * channels; };
            for (isize column = 0; column < width; ++column) {
                const resizing::source x = plan->rule.source_of(column, width, plan->in.width);
                const corners from{{at(y.low, x.low), at(y.low, x.high), at(y.high, x.low), at(y.high, x.high)},
                                   {(1 - y.share) * (1 - x.share), (1 - y.share) * x.share, y.share * (1 - x.share),
                                    y.share * x.share}};
                simd::for_each_vector<Value>(channels, [&](isize channel, isize count) INGRAIN_INLINE_LAMBDA {
                    body(from, (row * width + column) * channels, channel, count);
                });
            }
        }
    }
};

} // namespace detail::cpu

template <architecture Arch>
struct trainable_op<ops::resize, backend::cpu<Arch>, layout::nhwc> : detail::cpu::resize_kernels<simd::floats<Arch>> {};

} // namespace ingrain
