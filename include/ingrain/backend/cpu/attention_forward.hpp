/// Attention's forward pass for one block of queries, and for one token.
#pragma once

#include <ingrain/backend/cpu/attention_block.hpp>

namespace ingrain::detail::cpu {

/// for each block of keys that the queries may see
///   scores = keys * queries
///   raise each query's largest score, and shrink its sums to match     the online softmax
///   sums += values * exp(scores - largest)
template <simd::value Value> struct forward_attention {
    using block = query_block<Value>;
    using product = block_product<Value>;
    static constexpr isize side = attention_side, lanes = simd::lanes<Value>;

    static constexpr isize scratch_rows(const attention_geometry& shapes, bool masked) {
        return block::scratch_rows(shapes, masked) + shapes.value.width + 2;
    }

    INGRAIN_NOINLINE static void run(const attention_call<float>& c, const query_group& group, interval rows) {
        scratch_cursor scratch{static_cast<float*>(c.thread_scratch)};
        block queries(c, group, rows, scratch);
        const isize width = c.value.width;
        float *const sums = scratch.take(width), *const largest = scratch.take(1), *const totals = scratch.take(1);
        // Finite, so that a block in which a query sees nothing gives it no NaN.
        simd::fill<Value>(largest, side, std::numeric_limits<float>::lowest());
        simd::fill<Value>(totals, side);

        const interval all = block::keys_of(c, group, rows);
        if (all.size() <= 0) simd::fill<Value>(sums, width * side);
        for (interval keys = block::block_from(all.begin, all); keys.size() > 0;
             keys = block::block_from(keys.end, all)) {
            const bool continues = keys.begin > all.begin;
            queries.score(keys);
            for (const auto& [own, seen] : queries.strips)
                for (isize lane = own.begin; lane < own.end; lane += lanes) {
                    const Value shrink = exponentiate(queries.scores + lane, seen, largest + lane, totals + lane);
                    for (isize at = lane; continues && at < width * side; at += side)
                        simd::store(sums + at, block::load(sums + at) * shrink);
                }
            if (c.options.dropout.threshold != 0) queries.drop(queries.scores, keys);
            queries.sum_over_keys(c.values, c.value, keys, queries.scores, sums, continues);
        }

        for (isize row = 0; row < queries.count; ++row) {
            totals[row] = c.options.gives_zeros(totals[row]) ? 0 : 1 / totals[row];
            if (c.totals == nullptr) continue;
            c.totals[2 * queries.result_rows[row]] = largest[row];
            c.totals[2 * queries.result_rows[row] + 1] = totals[row];
        }
        product::scatter_turned({sums, side}, totals, queries.count, width, c.results, queries.result_starts);
    }

private:
    /// Turns one vector of columns of the scores into weights. Returns the factor for what was summed before.
    INGRAIN_INLINE static Value exponentiate(float* scores, isize keys, float* largest, float* totals) {
        const Value before = block::load(largest);
        Value even = before, odd = block::load(scores + (keys - 1) * side);
        for (isize key = 0; key + 1 < keys; key += 2) {
            even = simd::max(even, block::load(scores + key * side));
            odd = simd::max(odd, block::load(scores + (key + 1) * side));
        }
        const Value top = simd::max(even, odd), shrink = simd::exp_of_negative(before - top);
        Value total = block::splat(0);
        for (isize key = 0; key < keys; ++key) {
            const Value weight = simd::exp_of_negative(block::load(scores + key * side) - top);
            simd::store(scores + key * side, weight);
            total = total + weight;
        }
        simd::store(largest, top);
        simd::store(totals, simd::fma(block::load(totals), shrink, total));
        return shrink;
    }
};

/// One token against a cache. Its few heads would leave most lanes of a block idle, so here the lanes run along the
/// width. Each key and value is read once for all the heads that share it.
template <simd::value Value> struct token_attention {
    static constexpr isize lanes = simd::lanes<Value>;

    static constexpr bool suits(const attention_geometry& shapes) {
        return shapes.options.form == attending::sequences::cached && shapes.key.width % lanes == 0 &&
               shapes.value.width % lanes == 0;
    }
    static constexpr isize scratch_floats(const attention_geometry& shapes) {
        return suits(shapes) ? shapes.group() * staggered(shapes.key.length) : 0;
    }

    INGRAIN_NOINLINE static void run(const attention_call<float>& c) {
        const interval mine = c.worker.share(c.query.heads), keys = c.keys_for(c.first_sequence(), 0);
        const pitched_matrix<float> weights{static_cast<float*>(c.thread_scratch), staggered(keys.size())};
        for (isize head = mine.begin, heads = 0; head < mine.end; head += heads) {
            const isize key_head = head / c.group();
            heads = lesser(mine.end, (key_head + 1) * c.group()) - head;
            score(c.queries + c.query.offset(0, head, 0), heads, c.keys + c.key.offset(0, key_head, keys.begin),
                  keys.size(), c.key.width, weights);
            for (isize row = 0; row < heads; ++row)
                softmax(weights.row(row), keys.size(), static_cast<float>(c.options.scale));
            block_product<Value>::multiply(
                {weights.data, weights.pitch, 1}, {c.values + c.value.offset(0, key_head, keys.begin), c.value.width},
                {c.results + c.result.offset(0, head, 0), c.value.width}, heads, c.value.width, keys.size(), false);
        }
    }

private:
    static constexpr auto plus = [](Value a, Value b) INGRAIN_INLINE_LAMBDA { return a + b; };

    /// Four keys at a time, so that their sums overlap.
    static void score(const float* queries, isize heads, const float* keys, isize count, isize width,
                      pitched_matrix<float> scores) {
        constexpr int together = 4;
        for (isize first = 0; first < count; first += together)
            for (isize head = 0; head < heads; ++head) {
                Value sums[together];
                for (Value& sum : sums) sum = simd::splat<Value>(0);
                for (isize at = 0; at < width; at += lanes) {
                    const Value query = simd::load<Value>(queries + head * width + at);
                    INGRAIN_UNROLL
                    for (int key = 0; key < together; ++key)
                        sums[key] = simd::fma(
                            query, simd::load<Value>(keys + lesser(first + key, count - 1) * width + at), sums[key]);
                }
                INGRAIN_UNROLL
                for (int key = 0; key < together; ++key)
                    simd::store(scores.row(head) + first + key, simd::across(sums[key], plus), 1);
            }
    }

    /// In place, on a row with room for whole vectors.
    static void softmax(float* row, isize count, float scale) {
        const Value hidden = simd::splat<Value>(-std::numeric_limits<float>::infinity());
        Value top = hidden, total = simd::splat<Value>(0);
        for (isize at = 0; at < count; at += lanes) {
            const Value scaled = simd::load<Value>(row + at) * simd::splat<Value>(scale);
            const Value score = simd::first_lanes(scaled, lesser(lanes, count - at), hidden);
            simd::store(row + at, score);
            top = simd::max(top, score);
        }
        top = simd::across(top, [](Value a, Value b) INGRAIN_INLINE_LAMBDA { return simd::max(a, b); });
        for (isize at = 0; at < count; at += lanes) {
            const Value weight = simd::exp_of_negative(simd::load<Value>(row + at) - top);
            simd::store(row + at, weight);
            total = total + weight;
        }
        const Value inverse = simd::splat<Value>(1) / simd::across(total, plus);
        for (isize at = 0; at < count; at += lanes) simd::store(row + at, simd::load<Value>(row + at) * inverse);
    }
};

} // namespace ingrain::detail::cpu
