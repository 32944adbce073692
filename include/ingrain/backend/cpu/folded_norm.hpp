/// The kernels of a batch norm that is folded into a 1x1 convolution. Only the covariance passes over the image. The
/// rest is as small as the weight, and is done in double: a filter's variance may be far below the terms of its sum.
#pragma once

#include <ingrain/backend/cpu/block_product.hpp>
#include <ingrain/backend/cpu/merged_axes.hpp>
#include <ingrain/ops/folded_norm.hpp>

#include <cmath>

namespace ingrain {
namespace detail::cpu {

struct folding {
    batched_count rows;
    isize channels = 1;
    isize filters = 1;
    double epsilon = 0; ///< Of product_moments.

    static constexpr folding of(const signature& s, double epsilon = 0) {
        const shape& x = s.input();
        return {{x.size() / x[-1], x.batched ? x[0] : 0}, x[-1], s.input(1)[0], epsilon};
    }

    template <std::floating_point Right> double dot(const float* left, const Right* right) const {
        double sum = 0;
        for (isize at = 0; at < channels; ++at) sum = simd::fma<double>(left[at], right[at], sum);
        return sum;
    }
};

/// for each chunk of the rows      a job, with totals in double
///   for each band of the chunk    staged less an anchor, which keeps the products from cancelling
///     add its transpose times itself, and its sum
/// for each filter: its moments, from the sum of the chunks
template <simd::value Value> struct product_moments_kernels {
    static constexpr folding prepare(const signature& s) { return folding::of(s, s.options.as<real_attribute>()); }
    static constexpr kernel_plan plan(const signature& s) {
        const isize channels = s.input()[-1], totals = totals_of(channels) * isize{sizeof(double)};
        return {"covariance", chunks * totals, totals + (band + channels + 2) * pitch_of(channels) * float_bytes,
                s.input().size() * channels / (2 * lanes)};
    }

    INGRAIN_INLINE static void forward(const kernel_call auto& c) {
        using op = ops::product_moments;
        const folding sizes = *prepared<prepare>(c);
        const isize rows = sizes.rows(c.samples);
        auto *const partials = static_cast<double*>(c.shared_scratch), *const totals =
                                                                           static_cast<double*>(c.thread_scratch);
        auto* const anchor = reinterpret_cast<float*>(totals + totals_of(sizes.channels));
        sum_chunks(input<0>(c).data, rows, sizes.channels, c.worker.share(chunks), partials, anchor);
        c.worker.sync();
        find_covariance(partials, rows, sizes.channels, anchor, totals);
        finish(sizes, static_cast<double>(rows), c.worker, totals, input<1>(c).data,
               {output<op::mean>(c).data, output<op::scale>(c).data, output<op::variance>(c).data,
                output<op::centre>(c).data, output<op::spread>(c).data});
    }

private:
    static constexpr isize lanes = simd::lanes<Value>, chunks = machine::jobs, band = 128;

    static constexpr isize pitch_of(isize channels) { return round_up(channels, lanes); }
    /// A row of products for each channel, and then a row of sums.
    static constexpr isize totals_of(isize channels) {
        return round_up((channels + 1) * pitch_of(channels), line_floats);
    }

    /// The anchor is the mean of four spread-out rows. The room for a band and its totals follows it.
    INGRAIN_NOINLINE static void sum_chunks(const float* x, isize rows, isize channels, interval mine, double* partials,
                                            float* anchor) {
        const isize pitch = pitch_of(channels);
        float *const staged = anchor + pitch, *const products = staged + band * pitch;
        simd::for_each_vector<Value>(channels, [&](isize at, isize count) INGRAIN_INLINE_LAMBDA {
            const auto row = [&](isize eighths) INGRAIN_INLINE_LAMBDA {
                return simd::load<Value>(x + rows * eighths / 8 * channels + at, count);
            };
            simd::store(anchor + at, ((row(1) + row(3)) + (row(5) + row(7))) * simd::splat<Value>(0.25));
        });
        for (isize chunk = mine.begin; chunk < mine.end; ++chunk) {
            double* const partial = partials + chunk * totals_of(channels);
            std::fill_n(partial, totals_of(channels), 0.0);
            const interval part = piece_of(rows, chunk, chunks);
            for (isize first = part.begin; first < part.end; first += band) {
                const isize depth = lesser(band, part.end - first);
                simd::for_each_vector<Value>(channels, [&](isize at, isize count) INGRAIN_INLINE_LAMBDA {
                    const Value origin = simd::load<Value>(anchor + at);
                    Value sum = simd::splat<Value>(0);
                    for (isize row = 0; row < depth; ++row) {
                        const Value offset = simd::load<Value>(x + (first + row) * channels + at, count) - origin;
                        simd::store(staged + row * pitch + at, offset);
                        sum = sum + offset;
                    }
                    simd::store(products + channels * pitch + at, sum);
                });
                block_product<Value>::multiply({staged, 1, pitch}, {staged, pitch}, {products, pitch}, channels, pitch,
                                               depth, false);
                for (isize at = 0; at < (channels + 1) * pitch; at += lanes)
                    for (isize lane = 0; lane < lanes; ++lane) partial[at + lane] += products[at + lane];
            }
        }
    }

    /// Leaves the covariance in the rows of products, and the mean in the row of sums.
    INGRAIN_NOINLINE static void find_covariance(const double* partials, isize rows, isize channels,
                                                 const float* anchor, double* totals) {
        const isize pitch = pitch_of(channels), size = totals_of(channels);
        for (isize at = 0; at < size; ++at) {
            double sum = 0;
            for (isize chunk = 0; chunk < chunks; ++chunk) sum += partials[chunk * size + at];
            totals[at] = sum / static_cast<double>(rows);
        }
        double* const mean = totals + channels * pitch;
        for (isize i = 0; i < channels; ++i)
            for (isize j = 0; j < channels; ++j)
                totals[i * pitch + j] = simd::fma(-mean[i], mean[j], totals[i * pitch + j]);
        for (isize i = 0; i < channels; ++i) mean[i] += anchor[i];
    }

    struct results {
        float *mean, *scale, *variance, *centre, *spread;
    };

    INGRAIN_NOINLINE static void finish(const folding& sizes, double rows, const worker& me, const double* covariance,
                                        const float* weight, const results& out) {
        const isize channels = sizes.channels, pitch = pitch_of(channels);
        const double* const centre = covariance + channels * pitch;
        for (isize i = 0; me.index == 0 && i < channels; ++i) out.centre[i] = static_cast<float>(centre[i]);
        const interval mine = me.share(sizes.filters);
        for (isize filter = mine.begin; filter < mine.end; ++filter) {
            const float* const w = weight + filter * channels;
            double variance = 0;
            for (isize i = 0; i < channels; ++i) {
                const double spread = sizes.dot(w, covariance + i * pitch);
                out.spread[filter * channels + i] = static_cast<float>(spread);
                variance = simd::fma<double>(w[i], spread, variance);
            }
            variance = simd::max(variance, 0.0);
            out.mean[filter] = static_cast<float>(sizes.dot(w, centre));
            out.scale[filter] = static_cast<float>(1 / std::sqrt(variance + sizes.epsilon));
            out.variance[filter] = static_cast<float>(variance * rows / (rows - 1));
        }
    }
};

struct fold_norm_kernels {
    static constexpr folding prepare(const signature& s) { return folding::of(s); }

    INGRAIN_INLINE static void forward(const kernel_call auto& c) {
        using op = ops::fold_norm;
        const folding sizes = *prepared<prepare>(c);
        for (isize filter = 0; filter < sizes.filters; ++filter) {
            const float* const w = input<op::weight>(c).data + filter * sizes.channels;
            float* const folded = output<0>(c).data + filter * sizes.channels;
            const float gain = input<op::factor>(c).data[filter] * input<op::scale>(c).data[filter];
            for (isize i = 0; i < sizes.channels; ++i) folded[i] = w[i] * gain;
            output<1>(c).data[filter] =
                static_cast<float>(input<op::offset>(c).data[filter] - sizes.dot(folded, input<op::centre>(c).data));
        }
    }
};

/// With gain = factor * scale, the folded weight is gain * w and the folded bias is offset - gain * w . centre.
struct fold_norm_gradient_kernels {
    static constexpr folding prepare(const signature& s) { return folding::of(s); }
    static constexpr kernel_plan plan(const signature& s) {
        const isize channels = s.input()[-1];
        return {.shared_scratch = (channels + 1) * channels * isize{sizeof(double)}};
    }

    INGRAIN_INLINE static void forward(const kernel_call auto& c) {
        using op = ops::fold_norm;
        using own = ops::fold_norm_gradient;
        const folding sizes = *prepared<prepare>(c);
        run(sizes, static_cast<double>(sizes.rows(c.samples)),
            {input<op::weight>(c).data, input<op::factor>(c).data, input<op::scale>(c).data, input<op::centre>(c).data,
             input<op::spread>(c).data, input<own::weight_gradient>(c).data, input<own::bias_gradient>(c).data},
            {output<0>(c).data, output<1>(c).data, output<2>(c).data, output<3>(c).data},
            static_cast<double*>(c.shared_scratch));
    }

private:
    struct operands {
        const float *weight, *factor, *scale, *centre, *spread, *weight_gradient, *bias_gradient;
    };
    struct results {
        float *weight_gradient, *factor_gradient, *weight, *bias;
    };

    /// `sums` is for twice the gradient of the covariance, and then for that of the centre.
    INGRAIN_NOINLINE static void run(const folding& sizes, double rows, const operands& in, const results& out,
                                     double* sums) {
        const isize channels = sizes.channels;
        double* const of_centre = sums + channels * channels;
        std::fill_n(sums, (channels + 1) * channels, 0.0);
        for (isize filter = 0, row = 0; filter < sizes.filters; ++filter, row += channels) {
            const float *const w = in.weight + row, *const above = in.weight_gradient + row;
            const double scale = in.scale[filter], gain = in.factor[filter] * scale, of_bias = in.bias_gradient[filter];
            const double of_gain = simd::fma(-of_bias, sizes.dot(w, in.centre), sizes.dot(w, above));
            const double of_variance = -of_gain * gain * scale * scale; // twice over
            out.factor_gradient[filter] = static_cast<float>(of_gain * scale);
            for (isize i = 0; i < channels; ++i) {
                const double centred = simd::fma<double>(-of_bias, in.centre[i], above[i]), along = of_variance * w[i];
                out.weight_gradient[row + i] =
                    static_cast<float>(simd::fma(gain, centred, of_variance * in.spread[row + i]));
                of_centre[i] = simd::fma<double>(-gain * of_bias, w[i], of_centre[i]);
                for (isize j = 0; j <= i; ++j)
                    sums[i * channels + j] = simd::fma<double>(along, w[j], sums[i * channels + j]);
            }
        }
        for (isize i = 0; i < channels; ++i)
            for (isize j = 0; j <= i; ++j)
                out.weight[i * channels + j] = out.weight[j * channels + i] =
                    static_cast<float>(sums[i * channels + j] / rows);
        for (isize i = 0; i < channels; ++i)
            out.bias[i] = static_cast<float>(of_centre[i] / rows - sizes.dot(out.weight + i * channels, in.centre));
    }
};

} // namespace detail::cpu

template <architecture Arch, layout_tag Layout>
struct trainable_op<ops::product_moments, backend::cpu<Arch>, Layout>
    : detail::cpu::product_moments_kernels<simd::floats<Arch>> {};

template <architecture Arch, layout_tag Layout>
struct trainable_op<ops::fold_norm, backend::cpu<Arch>, Layout> : detail::cpu::fold_norm_kernels {};

template <architecture Arch, layout_tag Layout>
struct trainable_op<ops::fold_norm_gradient, backend::cpu<Arch>, Layout> : detail::cpu::fold_norm_gradient_kernels {};

} // namespace ingrain
