/// Attention in blocks, after FlashAttention: the scores of one pair of blocks are all that ever exists.
///
/// for each key head of each stack     whole ones to each thread; those left over are shared by a crew each
///   for each sequence                 blocks start with it, so its bits do not depend on what it is packed with
///     for each block of queries
///       for each block of keys that their places let them see
#pragma once

#include <ingrain/backend/cpu/attention_backward.hpp>
#include <ingrain/backend/cpu/attention_forward.hpp>

namespace ingrain {
namespace detail::cpu {

template <simd::value Value> struct attention_kernels {
    static constexpr attention_geometry prepare(const signature& s) { return attention_geometry(s); }
    static constexpr kernel_plan plan(const signature& s) {
        const attention_geometry shapes(s);
        const bool masked =
            s.has_input(attending::visible) || s.has_input(attending::bias) || shapes.options.dropout.threshold != 0;
        const isize rows = s.backward() ? backward_attention<Value>::scratch_rows(shapes, masked)
                                        : forward_attention<Value>::scratch_rows(shapes, masked);
        const isize work = ops::attention::multiply_adds(s, layout_id::none) + 24 * shapes.pairs();
        return {.name = "flash",
                .thread_scratch =
                    greater(rows * attention_side, token_attention<Value>::scratch_floats(shapes)) * float_bytes,
                .cycles = work / (isize{2} * simd::lanes<Value>)};
    }

    INGRAIN_INLINE static void forward(const kernel_call auto& c) {
        run(attention_call<float>::forward(c, *prepared<prepare>(c)));
    }
    INGRAIN_INLINE static void backward(const kernel_call auto& c) {
        run(attention_call<float>::backward(c, *prepared<prepare>(c)));
    }

private:
    INGRAIN_NOINLINE static void run(const attention_call<float>& c) {
        if (!c.accepted()) return;
        if (c.samples == 1 && token_attention<Value>::suits(c)) return token_attention<Value>::run(c);
        const isize units = c.stacks(c.samples) * c.key.heads, threads = c.worker.count, left = units % threads;
        const interval whole = c.worker.share(units - left);
        for (isize unit = whole.begin; unit < whole.end; ++unit) {
            prefetch_queue ahead;
            if (unit + 1 < whole.end) queue_first_blocks(c, unit + 1, ahead);
            run_key_head(c, unit, {}, &ahead);
        }
        for (isize at = 0; at < left; ++at)
            if (const interval crew = piece_of(threads, at, left); crew.contains(c.worker.index))
                run_key_head(c, units - left + at, {c.worker.index - crew.begin, crew.size()}, nullptr);
    }

    /// A head's rows lie far apart, and a short sequence does too little with them to wait for each.
    static void queue_first_blocks(const attention_call<float>& c, isize unit, prefetch_queue& ahead) {
        const auto add = [&](const head_rows& rows, std::initializer_list<const float*> matrices) {
            const isize start = rows.offset(unit / c.key.heads, unit % c.key.heads * (rows.heads / c.key.heads), 0);
            for (const float* const matrix : matrices)
                ahead.add(matrix, start, lesser(rows.length, attention_side), rows.width, rows.pitch());
        };
        add(c.query, {c.queries, c.query_gradients});
        add(c.key, {c.keys, c.key_gradients});
        add(c.value, {c.values, c.value_gradients});
        add(c.result, {c.results, c.kept_results, c.result_gradients});
    }

    INGRAIN_NOINLINE static void run_key_head(const attention_call<float>& c, isize unit, crew_place me,
                                              prefetch_queue* ahead) {
        query_group group{unit / c.key.heads, unit % c.key.heads, c.first_sequence(), ahead};
        for (isize turn = 0; group.sequence.queries > 0; group.sequence = c.sequence_after(group.sequence)) {
            if (c.result_gradients != nullptr) {
                backward_attention<Value>::run(c, group, me, turn);
                turn += divide_up(group.sequence.queries, attention_side);
                continue;
            }
            const isize rows = group.sequence.queries * c.group();
            for (isize first = 0; first < rows; first += attention_side)
                if (me.owns(turn++))
                    forward_attention<Value>::run(c, group, {first, lesser(rows, first + attention_side)});
        }
    }
};

} // namespace detail::cpu

template <architecture Arch, layout_tag Layout>
struct trainable_op<ops::attention, backend::cpu<Arch>, Layout> : detail::cpu::attention_kernels<simd::floats<Arch>> {};

template <architecture Arch, layout_tag Layout>
struct trainable_op<ops::write_cache, backend::cpu<Arch>, Layout> : detail::cache_writer {};

} // namespace ingrain
