/// Attention's backward pass for one block of queries.
///
/// for each block of keys that the queries may see
///   weights = exp(keys * queries - largest) / total
///   slopes = weights * (values * dy - sum(dy * y))
///   d query += keys * slopes                              if this thread owns the queries
///   d key += slopes * queries, d value += weights * dy    if it owns the keys
///
/// Threads that share a key head own its blocks in turn. A pair of blocks with two owners is worked out by both, which
/// takes seven products in place of five. But each sum has one writer and one order, for any number of threads.
#pragma once

#include <ingrain/backend/cpu/attention_block.hpp>

namespace ingrain::detail::cpu {

/// A thread's place among those that share a key head.
struct crew_place {
    isize index = 0, count = 1;

    /// Turns go there and back, since under a causal mask the work of a block grows with its number.
    bool owns(isize turn) const {
        if (count == 1) return true;
        const isize place = turn % (2 * count);
        return lesser(place, 2 * count - 1 - place) == index;
    }
};

template <simd::value Value> class backward_attention {
    using block = query_block<Value>;
    using product = block_product<Value>;
    static constexpr isize side = attention_side, lanes = simd::lanes<Value>;

public:
    static constexpr isize scratch_rows(const attention_geometry& shapes, bool masked) {
        return block::scratch_rows(shapes, masked) + side + 3 + shapes.key.width + shapes.value.width +
               pitch_for(shapes.key.width) + pitch_for(shapes.value.width);
    }

    /// All of a group. Its first block of tokens has this turn.
    INGRAIN_NOINLINE static void run(const attention_call<float>& c, const query_group& group, crew_place me,
                                     isize turn) {
        const attended_sequence& sequence = group.sequence;
        for (isize key = 0; key < sequence.keys; ++key) {
            if (!me.owns(turn + key / side)) continue;
            for (const auto& [sums, rows] : {std::pair{c.key_gradients, &c.key}, {c.value_gradients, &c.value}})
                if (sums != nullptr)
                    simd::fill<Value>(sums + rows->offset(group.stack, group.key_head, sequence.first + key),
                                      rows->width);
        }
        const isize count = sequence.queries * c.group();
        for (isize first = 0; first < count; first += side) {
            const interval rows{first, lesser(count, first + side)}, all = block::keys_of(c, group, rows);
            const bool owns_queries = c.query_gradients != nullptr && me.owns(turn + first / c.group() / side);
            bool needed = owns_queries;
            for (isize index = all.begin / side; !needed && index * side < all.end; ++index)
                needed = me.owns(turn + index);
            if (!needed) continue;
            backward_attention pass(c, group, rows, {static_cast<float*>(c.thread_scratch)});
            if (owns_queries) simd::fill<Value>(pass.query_sums_, c.key.width * side);
            for (interval keys = block::block_from(all.begin, all); keys.size() > 0;
                 keys = block::block_from(keys.end, all))
                if (const bool owns_keys = me.owns(turn + keys.begin / side); owns_queries || owns_keys)
                    pass.add(keys, owns_queries, owns_keys);
            if (owns_queries) pass.store_queries();
        }
    }

private:
    /// Of rows that a micro-kernel walks down.
    static constexpr isize pitch_for(isize width) { return width <= side ? round_up(width, lanes) : staggered(width); }

    INGRAIN_NOINLINE backward_attention(const attention_call<float>& c, const query_group& group, interval rows,
                                        scratch_cursor scratch)
        : c_(c), queries_(c, group, rows, scratch), slopes_(scratch.take(side)), largest_(scratch.take(1)),
          inverses_(scratch.take(1)), means_(scratch.take(1)), query_sums_(scratch.take(c.key.width)),
          dy_turned_(scratch.take(c.value.width)),
          query_rows_{scratch.take(pitch_for(c.key.width)), pitch_for(c.key.width)},
          dy_rows_{scratch.take(pitch_for(c.value.width)), pitch_for(c.value.width)} {
        simd::fill<Value>(largest_, 3 * side);
        const Value scale = block::splat(static_cast<float>(c.options.scale));
        for (isize row = 0; row < queries_.count; ++row) {
            largest_[row] = c.kept_totals[2 * queries_.result_rows[row]];
            inverses_[row] = c.kept_totals[2 * queries_.result_rows[row] + 1];
            const float* const query = c.queries + queries_.query_starts[row];
            simd::for_each_vector<Value>(c.key.width, [&](isize at, isize count) INGRAIN_INLINE_LAMBDA {
                simd::store(query_rows_.row(row) + at, simd::load<Value>(query + at, count) * scale);
            });
            const isize start = queries_.result_starts[row];
            Value mean = block::splat(0);
            simd::for_each_vector<Value>(c.value.width, [&](isize at, isize count) INGRAIN_INLINE_LAMBDA {
                const Value dy = simd::load<Value>(c.result_gradients + start + at, count);
                simd::store(dy_rows_.row(row) + at, dy);
                mean = simd::fma(dy, simd::load<Value>(c.kept_results + start + at, count), mean);
            });
            simd::store(means_ + row, simd::across(mean, [](Value a, Value b) INGRAIN_INLINE_LAMBDA { return a + b; }),
                        1);
        }
        product::gather_turned(c.result_gradients, queries_.result_starts, queries_.count, c.value.width, 1,
                               {dy_turned_, side});
    }

    INGRAIN_NOINLINE void add(interval keys, bool to_queries, bool to_keys) {
        const bool drops = c_.options.dropout.threshold != 0;
        float *const weights = queries_.scores, *const slopes = slopes_;
        queries_.score(keys);
        queries_.multiply_by_keys(c_.values, c_.value, keys, dy_turned_, slopes);
        if (drops) queries_.drop(slopes, keys);
        for (const auto& [own, seen] : queries_.strips)
            for (isize lane = own.begin; lane < own.end; lane += lanes) {
                const Value largest = block::load(largest_ + lane), inverse = block::load(inverses_ + lane);
                const Value mean = block::load(means_ + lane), zero = block::splat(0);
                for (isize at = lane; at < seen * side; at += side) {
                    const Value power = simd::exp_of_negative(block::load(weights + at) - largest);
                    const Value weight = simd::select(inverse == zero, zero, power * inverse);
                    simd::store(weights + at, weight);
                    simd::store(slopes + at, weight * (block::load(slopes + at) - mean));
                }
            }
        if (drops) queries_.drop(weights, keys, true);
        // A score that was replaced by a finite one may have a weight, but passes no gradient.
        if (c_.visibles != nullptr && c_.options.fill > -std::numeric_limits<double>::infinity())
            queries_.replace_invisible(slopes, keys, 0);

        if (to_queries) queries_.sum_over_keys(c_.keys, c_.key, keys, slopes, query_sums_, true);
        if (to_keys && c_.key_gradients != nullptr)
            queries_.sum_over_queries(c_.key_gradients, c_.key, keys, slopes, query_rows_);
        if (to_keys && c_.value_gradients != nullptr)
            queries_.sum_over_queries(c_.value_gradients, c_.value, keys, weights, dy_rows_);
    }

    void store_queries() {
        float* const factors = means_;
        simd::fill<Value>(factors, side, static_cast<float>(c_.options.scale));
        product::scatter_turned({query_sums_, side}, factors, queries_.count, c_.key.width, c_.query_gradients,
                                queries_.query_starts);
    }

    const attention_call<float>& c_;
    block queries_;
    float *slopes_, *largest_, *inverses_, *means_, *query_sums_, *dy_turned_;
    pitched_matrix<float> query_rows_, dy_rows_;
};

} // namespace ingrain::detail::cpu
