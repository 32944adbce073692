/// The kernels of a batch norm that is folded into a 1x1 convolution. Only the covariance passes over the image; the
/// rest is as small as the weight. Sums are in double, for a filter's variance may be far below the terms that make it.
#pragma once

#include <ingrain/backend/cpu/cpu.hpp>
#include <ingrain/backend/cpu/merged_axes.hpp>
#include <ingrain/ops/folded_norm.hpp>

#include <algorithm>
#include <cmath>
#include <cstring>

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

/// for each chunk of the rows      a job
///   for each band of the chunk    staged in double, less an anchor that keeps the products from cancelling
///     for each tile of the lower triangle: micro-kernel over the band
/// for each filter: its moments, from the sum of the chunks
template <simd::value Value> struct product_moments_kernels {
    static constexpr folding prepare(const signature& s) { return folding::of(s, s.options.as<real_attribute>()); }
    static constexpr kernel_plan plan(const signature& s) {
        const isize channels = s.input()[-1], pitch = pitch_of(channels);
        return {"covariance", chunks * totals_of(pitch) * double_bytes,
                greater(totals_of(pitch), band * pitch) * double_bytes, s.input().size() * channels / (2 * lanes)};
    }

    INGRAIN_INLINE static void forward(const kernel_call auto& c) {
        using op = ops::product_moments;
        const folding sizes = *prepared<prepare>(c);
        const image x{input<0>(c).data, sizes.rows(c.samples), sizes.channels};
        auto* const partials = static_cast<double*>(c.shared_scratch);
        auto* const own = static_cast<double*>(c.thread_scratch);
        sum_chunks(x, c.worker.share(chunks), partials, own);
        c.worker.sync();
        find_covariance(x, partials, own);
        finish(sizes, static_cast<double>(x.rows), c.worker, own, input<1>(c).data,
               {output<op::mean>(c).data, output<op::scale>(c).data, output<op::variance>(c).data,
                output<op::centre>(c).data, output<op::spread>(c).data});
    }

private:
    static constexpr isize lanes = simd::lanes<Value>, chunks = machine::jobs, band = 64, double_bytes = sizeof(double);
    static constexpr int tile_rows = 8, tile_columns = greater(1, lanes / 2);
    using doubles = typename simd::detail::plain_vector<double, tile_columns>::type;

    static constexpr isize pitch_of(isize channels) { return round_up(channels, greater(lanes, tile_rows)); }
    /// A row of products for each channel, and then a row of sums.
    static constexpr isize totals_of(isize pitch) { return (pitch + 1) * pitch; }

    struct image {
        const float* data;
        isize rows, channels;

        /// The mean of four spread-out rows.
        INGRAIN_INLINE Value anchor(isize channel, isize count) const {
            const auto row = [&](isize eighths) INGRAIN_INLINE_LAMBDA {
                return simd::load<Value>(data + rows * eighths / 8 * channels + channel, count);
            };
            return simd::settled(((row(1) + row(3)) + (row(5) + row(7))) * simd::splat<Value>(0.25));
        }
    };

    INGRAIN_INLINE static doubles load(const double* source) {
        doubles loaded;
        std::memcpy(&loaded, source, sizeof loaded);
        return loaded;
    }
    INGRAIN_INLINE static void add_to(double* target, doubles more) {
        const doubles sum = load(target) + more;
        std::memcpy(target, &sum, sizeof sum);
    }

    /// Adds to the tile of `totals` at (top, left) and, if it is the `lowest`, to the sums below. What is staged were
    /// floats, so the products are exact, whether or not the compiler fuses them with their sums.
    INGRAIN_INLINE static void add_tile(const double* staged, isize depth, isize pitch, isize top, isize left,
                                        bool lowest, double* totals) {
        doubles products[tile_rows]{}, sum{};
        INGRAIN_ROLLED
        for (const double* row = staged; row < staged + depth * pitch; row += pitch) {
            const doubles columns = load(row + left);
            sum += columns;
            INGRAIN_UNROLL
            for (int at = 0; at < tile_rows; ++at) products[at] += row[top + at] * columns;
        }
        INGRAIN_UNROLL
        for (int at = 0; at < tile_rows; ++at) add_to(totals + (top + at) * pitch + left, products[at]);
        if (lowest) add_to(totals + pitch * pitch + left, sum);
    }

    INGRAIN_NOINLINE static void sum_chunks(image x, interval mine, double* partials, double* staged) {
        const isize channels = x.channels, pitch = pitch_of(channels);
        std::fill_n(staged, band * pitch, 0.0);
        for (isize chunk = mine.begin; chunk < mine.end; ++chunk) {
            double* const totals = partials + chunk * totals_of(pitch);
            std::fill_n(totals, totals_of(pitch), 0.0);
            const interval part = piece_of(x.rows, chunk, chunks);
            for (isize first = part.begin; first < part.end; first += band) {
                const isize depth = lesser(band, part.end - first);
                simd::for_each_vector<Value>(channels, [&](isize at, isize count) INGRAIN_INLINE_LAMBDA {
                    const Value anchor = x.anchor(at, count);
                    for (isize row = 0; row < depth; ++row) {
                        float offsets[std::size_t{lanes}];
                        simd::store(offsets, simd::load<Value>(x.data + (first + row) * channels + at, count) - anchor);
                        for (isize lane = 0; lane < lanes; ++lane) staged[row * pitch + at + lane] = offsets[lane];
                    }
                });
                for (isize top = 0; top < channels; top += tile_rows)
                    for (isize left = 0; left < lesser(top + tile_rows, channels); left += tile_columns)
                        add_tile(staged, depth, pitch, top, left, top + tile_rows >= channels, totals);
            }
        }
    }

    /// Gives `totals` the covariance in its rows of products, and the mean in its row of sums.
    INGRAIN_NOINLINE static void find_covariance(image x, const double* partials, double* totals) {
        const isize pitch = pitch_of(x.channels);
        const auto mean_at = [&](isize at) {
            double sum = 0;
            for (isize chunk = 0; chunk < chunks; ++chunk) sum += partials[chunk * totals_of(pitch) + at];
            return sum / static_cast<double>(x.rows);
        };
        double* const mean = totals + pitch * pitch;
        for (isize i = 0; i < x.channels; ++i) {
            mean[i] = mean_at(pitch * pitch + i);
            for (isize j = 0; j <= i; ++j)
                totals[i * pitch + j] = totals[j * pitch + i] = simd::fma(-mean[i], mean[j], mean_at(i * pitch + j));
        }
        for (isize i = 0; i < x.channels; ++i) {
            float anchor = 0;
            simd::store(&anchor, x.anchor(i, 1), 1);
            mean[i] += anchor;
        }
    }

    struct results {
        float *mean, *scale, *variance, *centre, *spread;
    };

    INGRAIN_NOINLINE static void finish(const folding& sizes, double rows, const worker& me, const double* covariance,
                                        const float* weight, const results& out) {
        const isize channels = sizes.channels, pitch = pitch_of(channels);
        const double* const centre = covariance + pitch * pitch;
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
