/// The fused head and cross-entropy. As in flash attention, a running maximum lets one pass over the classes give both
/// the softmax's divisor and its mean of the weight's rows.
///
/// for each block of the rows that count      threads share out the rows
///   for each chunk of classes
///     logits = x * transpose(chunk)
///     move each row's maximum and total; the logits become powers
///     means += powers * chunk
#pragma once

#include <ingrain/backend/cpu/stored.hpp>
#include <ingrain/ops/head.hpp>

#include <limits>

namespace ingrain {
namespace detail::cpu {

template <simd::value Value> class head_kernels {
    using panels = stored_panels<Value>;
    static constexpr isize width = panels::width, chunk = 128, most_rows = 48 * panels::tile_rows;

    using rounded_rows = typename panels::rounded_rows;

    static constexpr isize panel_floats(isize features) { return panels::panel_floats(greater(features, most_rows)); }

    /// What does not depend on the executor.
    struct operands {
        const float* x;
        const std::byte* weight;
        const std::int32_t* labels;
        head_form form;
        isize rows, classes, features;
        isize capacity; ///< Rows of a block.

        bool counts(isize row) const {
            return labels[row] != form.ignored && 0 <= labels[row] && labels[row] < classes;
        }
        stored_matrix matrix(bool transposed) const { return {weight, form.type, features, transposed}; }
    };

    /// Some of the rows that count, and a thread's scratch.
    struct block {
        block(const operands& in, void* scratch)
            : logits(static_cast<float*>(scratch)), sums(logits + in.capacity * chunk),
              means(sums + in.capacity * width), panel(means + in.capacity * round_up(in.features, width)) {
            if (in.form.arithmetic != product_arithmetic::integer) return;
            rounded_x = {panel + panel_floats(in.features), in.capacity};
            rounded_powers = {rounded_x.data + rounded_rows::floats(in.capacity, in.features), in.capacity};
        }

        /// Takes up to `most` rows from `next` on, and moves that past them.
        void take(const operands& in, isize& next, isize most) {
            for (size = 0; size < most && next < in.rows; ++next)
                if (in.counts(next)) rows[size++] = next;
            for (isize row = 0; row < size && rounded_x.data != nullptr; ++row)
                rounded_x.set(row, in.x + rows[row] * in.features, in.matrix(true), in.features);
        }

        float *logits, *sums;
        float* means; ///< [panels, capacity, width].
        float* panel;
        rounded_rows rounded_x{}, rounded_powers{};
        isize size = 0;
        isize rows[most_rows]{};
    };

public:
    static constexpr kernel_plan plan(const signature& s) {
        const isize features = s.input()[-1], capacity = capacity_for(s);
        const bool integer = s.options.as<head_form>().arithmetic == product_arithmetic::integer;
        const isize rounded =
            integer ? rounded_rows::floats(capacity, features) + rounded_rows::floats(capacity, chunk) : 0;
        return {integer ? "integer chunks of classes" : "chunks of classes", 0,
                (capacity * (chunk + width + round_up(features, width)) + panel_floats(features) + rounded) *
                    float_bytes,
                ops::head_cross_entropy::multiply_adds(s, layout_id::none) / (2 * panels::lanes)};
    }

    static void forward(const kernel_call auto& c) {
        sum_losses(c, operands_of(c), output<0>(c).data, output<1>(c).data, output<2>(c).data);
    }
    static void backward(const kernel_call auto& c) {
        sum_weight_gradient(c, operands_of(c), output<2>(c).data, output_gradient<0>(c).data,
                            input_gradient<1>(c).data);
    }

private:
    static constexpr isize capacity_for(const signature& s) {
        return round_up(lesser(s.output().size(), most_rows), 16);
    }

    static operands operands_of(const kernel_call auto& c) {
        const auto labels = input<2, std::int32_t>(c);
        const shape& weight = c.signature.input(1);
        return {input<0>(c).data,    input_bytes<1>(c), labels.data, c.signature.options.template as<head_form>(),
                labels.shape.size(), weight[0],         weight[1],   capacity_for(c.signature)};
    }

    static interval part_of(isize first, isize size, isize end) { return {first, lesser(first + size, end)}; }

    /// own.logits[row, chunk], for these classes.
    static void make_logits(const operands& in, const block& own, interval classes) {
        const interval depth{0, in.features};
        for (isize first = classes.begin; first < classes.end; first += width)
            panels::multiply(
                in.x, [&](isize row) { return own.rows[row] * in.features; }, 1, own.size, in.matrix(true),
                {depth, part_of(first, width, classes.end)}, {depth, {first + width, first + 2 * width}}, own.panel,
                own.sums,
                [&](interval done) {
                    for (isize row = done.begin; row < done.end; ++row)
                        simd::copy<Value>(own.sums + row * width, own.logits + row * chunk + first - classes.begin,
                                          width);
                },
                own.rounded_x);
    }

    /// Turns logits into exp(logit - largest), and returns their sum.
    static float exponentiate(float* logits, isize size, float largest) {
        const Value zero = simd::splat<Value>(0);
        Value total = zero;
        simd::for_each_vector<Value>(size, [&](isize at, isize count) INGRAIN_INLINE_LAMBDA {
            const Value powers = simd::exp(simd::load<Value>(logits + at) - simd::splat<Value>(largest));
            simd::store(logits + at, powers);
            total = total + simd::first_lanes(powers, count, zero);
        });
        return first_lane(simd::across(total, std::plus{}));
    }

    static float largest_of(const float* logits, isize size, float so_far) {
        Value largest = simd::splat<Value>(so_far);
        simd::for_each_vector<Value>(size, [&](isize at, isize count) INGRAIN_INLINE_LAMBDA {
            largest = simd::max(largest, simd::first_lanes(simd::load<Value>(logits + at), count, largest));
        });
        return first_lane(simd::across(largest, [](Value a, Value b) { return simd::max(a, b); }));
    }

    static float first_lane(Value x) {
        float first = 0;
        simd::store(&first, x, 1);
        return first;
    }

    static void scale(float* values, isize size, float factor) {
        simd::for_each_vector<Value>(size, [=](isize at, isize count) INGRAIN_INLINE_LAMBDA {
            simd::store(values + at, simd::load<Value>(values + at, count) * simd::splat<Value>(factor), count);
        });
    }

    /// `slopes` and `logarithms` may be null.
    INGRAIN_NOINLINE static void sum_losses(const call_state& c, const operands& in, float* losses, float* slopes,
                                            float* logarithms) {
        isize counted = 0;
        for (isize row = 0; row < in.rows; ++row) counted += in.counts(row) ? 1 : 0;
        for (isize row = 0; row < in.rows && c.worker.index == 0; ++row) {
            if (in.counts(row)) continue;
            if (in.labels[row] != in.form.ignored) c.refuse_index("label", row, in.labels[row], in.classes);
            if (losses != nullptr) losses[row] = 0;
            if (logarithms != nullptr) logarithms[row] = 0;
            if (slopes != nullptr) simd::fill<Value>(slopes + row * in.features, in.features);
        }
        const interval share = c.worker.share(counted);
        isize next = 0;
        for (isize passed = 0; passed < share.begin; ++next) passed += in.counts(next) ? 1 : 0;
        block own(in, c.thread_scratch);
        for (isize at = 0, blocks = divide_up(share.size(), in.capacity); at < blocks; ++at) {
            own.take(in, next, piece_of(share.size(), at, blocks).size());
            sum_block(in, own, losses, slopes, logarithms);
        }
    }

    static void sum_block(const operands& in, const block& own, float* losses, float* slopes, float* logarithms) {
        struct running {
            float largest = std::numeric_limits<float>::lowest(), picked = 0;
            double total = 0;
        } states[most_rows];
        const auto mean_of = [&](isize row, isize first) { return own.means + first * in.capacity + row * width; };
        const isize wanted = slopes == nullptr ? 0 : in.features;
        for (isize first = 0; first < wanted; first += width) simd::fill<Value>(mean_of(0, first), own.size * width);

        for (isize start = 0; start < in.classes; start += chunk) {
            const interval classes = part_of(start, chunk, in.classes);
            make_logits(in, own, classes);
            for (isize row = 0; row < own.size; ++row) {
                running& state = states[row];
                float* const logits = own.logits + row * chunk;
                if (const isize label = in.labels[own.rows[row]]; classes.contains(label))
                    state.picked = logits[label - start];
                const float before = std::exchange(state.largest, largest_of(logits, classes.size(), state.largest));
                if (start > 0 && state.largest > before) {
                    const float fade = std::exp(before - state.largest);
                    state.total *= double{fade};
                    for (isize first = 0; first < wanted; first += width) scale(mean_of(row, first), width, fade);
                }
                state.total += double{exponentiate(logits, classes.size(), state.largest)};
                if (wanted > 0 && own.rounded_powers.data != nullptr)
                    own.rounded_powers.set(row, logits, in.matrix(false), classes.size());
            }
            // A chunk is summed apart, or its many small terms would vanish beside the sum so far.
            for (isize first = 0; first < wanted; first += width)
                panels::multiply(
                    own.logits, [](isize row) { return row * chunk; }, 1, own.size, in.matrix(false),
                    {classes, part_of(first, width, wanted)}, {}, own.panel, own.sums,
                    [&](interval done) {
                        simd::add_to<Value>(own.sums + done.begin * width, mean_of(done.begin, first),
                                            done.size() * width);
                    },
                    own.rounded_powers);
        }

        for (isize row = 0; row < own.size; ++row) {
            const auto [largest, picked, total] = states[row];
            const isize place = own.rows[row];
            if (losses != nullptr) losses[place] = static_cast<float>(std::log(total) + double{largest - picked});
            if (logarithms != nullptr) logarithms[place] = static_cast<float>(std::log(total) + double{largest});
            if (slopes == nullptr) continue;
            float* const slope = slopes + place * in.features;
            widen_run<Value>(in.form.type, in.matrix(false).at(in.labels[place], 0), in.features, slope);
            const auto share = simd::splat<Value>(1 / total);
            simd::for_each_vector<Value>(in.features, [&](isize at, isize count) INGRAIN_INLINE_LAMBDA {
                const Value mean = simd::load<Value>(mean_of(row, at - at % width) + at % width);
                simd::store(slope + at, simd::fma(mean, share, -simd::load<Value>(slope + at, count)), count);
            });
        }
    }

    /// Threads share out the chunks, and make their logits again.
    INGRAIN_NOINLINE static void sum_weight_gradient(const call_state& c, const operands& in, const float* logarithms,
                                                     const float* above, float* gradient) {
        block own(in, c.thread_scratch);
        const interval chunks = c.worker.share(divide_up(in.classes, chunk));
        for (isize start = chunks.begin * chunk; start < chunks.end * chunk; start += chunk) {
            const interval classes = part_of(start, chunk, in.classes);
            simd::fill<Value>(gradient + start * in.features, classes.size() * in.features);
            for (isize next = 0; own.take(in, next, in.capacity), own.size > 0;) {
                make_logits(in, own, classes);
                for (isize row = 0; row < own.size; ++row) {
                    const isize place = own.rows[row], label = in.labels[place];
                    float* const logits = own.logits + row * chunk;
                    exponentiate(logits, classes.size(), logarithms[place]);
                    if (classes.contains(label)) logits[label - start] -= 1;
                    scale(logits, classes.size(), above[place]);
                    simd::copy<Value>(in.x + place * in.features, own.means + row * in.features, in.features);
                }
                add_gradient(in, own, classes, gradient);
            }
        }
    }

    /// gradient[classes] += transpose(own.logits) * own.means, where those hold the logits' gradients and the rows of
    /// x.
    static void add_gradient(const operands& in, const block& own, interval classes, float* gradient) {
        const stored_matrix rows{reinterpret_cast<const std::byte*>(own.means), weight_type::float32, in.features};
        for (isize first = 0; first < in.features; first += width)
            for (isize top = 0; top < classes.size(); top += in.capacity) {
                const interval part = part_of(first, width, in.features);
                panels::multiply(
                    own.logits + top, [](isize row) { return row; }, chunk, lesser(in.capacity, classes.size() - top),
                    rows, {{0, own.size}, part}, {}, own.panel, own.sums,
                    [&](interval done) {
                        for (isize row = done.begin; row < done.end; ++row)
                            simd::add_to<Value>(own.sums + row * width,
                                                gradient + (classes.begin + top + row) * in.features + first,
                                                part.size());
                    });
            }
    }
};

} // namespace detail::cpu

template <architecture Arch, layout_tag Layout>
struct trainable_op<ops::head_cross_entropy, backend::cpu<Arch>, Layout>
    : detail::cpu::head_kernels<simd::floats<Arch>> {};

} // namespace ingrain
