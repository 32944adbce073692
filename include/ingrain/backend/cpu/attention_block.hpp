/// A block of attention's queries, and their scores against a block of keys.
///
/// Scores are held as [keys, queries], with a query in each lane. So the softmax needs no sum across lanes, and the
/// micro-kernel reads keys and values where they lie. The heads that share a key head are neighbouring lanes, so a
/// block spans few tokens and little of it is above the diagonal.
#pragma once

#include <ingrain/backend/attention_call.hpp>
#include <ingrain/backend/cpu/block_product.hpp>

namespace ingrain::detail::cpu {

/// The most queries, and the most keys, in a block; and the pitch of every matrix with a query in each column.
inline constexpr isize attention_side = 64;

/// The queries that share a key head, in one sequence. Its rows count tokens, and within a token the heads.
struct query_group {
    isize stack = 0, key_head = 0;
    attended_sequence sequence;
    prefetch_queue* ahead = nullptr; ///< What the next group starts with.
};

/// Some neighbouring queries of a block, whose places hide from them all but the first `keys` of a block of keys.
struct query_strip {
    interval lanes;
    isize keys = 0;
};

/// Hands out a thread's scratch.
struct scratch_cursor {
    float* next;

    float* take(isize rows) { return std::exchange(next, next + rows * attention_side); }
};

template <simd::value Value> class query_block {
    using product = block_product<Value>;
    static constexpr isize side = attention_side, lanes = simd::lanes<Value>, strip_lanes = greater(16, 2 * lanes);
    static constexpr float hidden = -std::numeric_limits<float>::infinity();

public:
    /// Of `side` floats each.
    static constexpr isize scratch_rows(const attention_geometry& shapes, bool masked) {
        return shapes.query.width + side + (masked ? side : 0);
    }
    static bool is_masked(const attention_call<float>& c) {
        return c.visibles != nullptr || c.biases != nullptr || c.options.dropout.threshold != 0;
    }

    /// The keys that any of these rows may see.
    static interval keys_of(const attention_geometry& shapes, const query_group& group, interval rows) {
        return {shapes.keys_for(group.sequence, rows.begin / shapes.group()).begin,
                shapes.keys_for(group.sequence, (rows.end - 1) / shapes.group()).end};
    }
    /// The block of keys from one on: blocks end on multiples of `side`.
    static interval block_from(isize key, interval all) { return {key, lesser(all.end, (key / side + 1) * side)}; }

    INGRAIN_NOINLINE query_block(const attention_call<float>& c, const query_group& group, interval rows,
                                 scratch_cursor& scratch)
        : count(rows.size()), padded(round_up(count, lanes)), scores(scratch.take(side)), c_(c), group_(group),
          queries_(scratch.take(c.query.width)), mask_(scratch.take(is_masked(c) ? side : 0)),
          first_token_(rows.begin / c.group()), last_token_((rows.end - 1) / c.group()) {
        const isize heads = c.group(), first = group.sequence.first;
        for (isize row = 0, token = first_token_, within = rows.begin % heads; row < count; ++row) {
            const isize head = group.key_head * heads + within;
            query_starts[row] = c.query.offset(group.stack, head, first + token);
            result_rows[row] = c.result.row(group.stack, head, first + token);
            result_starts[row] = result_rows[row] * c.result.width;
            tokens_[row] = static_cast<float>(token - first_token_);
            first_weights_[row] = c.first_weight(group.stack, head, token);
            if (c.visibles != nullptr) visible_starts_[row] = mask_start(c.visible, head, token);
            if (c.biases != nullptr) bias_starts_[row] = mask_start(c.bias, head, token);
            if (++within == heads) within = 0, ++token;
        }
        product::gather_turned(c.queries, query_starts, count, c.query.width, static_cast<float>(c.options.scale),
                               {queries_, side});
    }

    /// Where a key's row starts in the keys, the values or their gradients.
    isize start_of(const head_rows& rows, isize key) const {
        return rows.offset(group_.stack, group_.key_head, group_.sequence.first + key);
    }

    /// block[key, query] = rows[key, :] * turned[:, query], within the strips.
    void multiply_by_keys(const float* matrix, const head_rows& rows, interval keys, const float* turned,
                          float* block) const {
        for (const auto& [own, seen] : strips)
            product::multiply({matrix + start_of(rows, keys.begin), rows.pitch(), 1}, {turned + own.begin, side},
                              {block + own.begin, side}, seen, own.size(), rows.width, false, group_.ahead);
    }

    /// sums[:, query] = the sum over the keys of its strip of rows[key, :] * block[key, query], added if `adds`.
    void sum_over_keys(const float* matrix, const head_rows& rows, interval keys, const float* block, float* sums,
                       bool adds) const {
        for (const auto& [own, seen] : strips)
            product::multiply({matrix + start_of(rows, keys.begin), 1, rows.pitch()}, {block + own.begin, side},
                              {sums + own.begin, side}, rows.width, own.size(), seen, adds, group_.ahead);
    }

    /// matrix[key, :] += the sum over the strips that reach the key of block[key, query] * factors[query, :].
    void sum_over_queries(float* matrix, const head_rows& rows, interval keys, const float* block,
                          pitched_matrix<float> factors) const {
        for (isize key = 0; const auto& [own, seen] : strips) {
            product::multiply({block + key * side + own.begin, side, 1}, {factors.row(own.begin), factors.pitch},
                              {matrix + start_of(rows, keys.begin + key), rows.pitch()}, seen - key, rows.width,
                              count - own.begin, true, group_.ahead);
            key = seen;
        }
    }

    /// Sets `strips`, and fills `scores` within them, masks included. Nothing may use what a block holds outside them.
    INGRAIN_NOINLINE void score(interval keys) {
        cut_strips(keys);
        multiply_by_keys(c_.keys, c_.key, keys, queries_, scores);
        if (c_.biases != nullptr && c_.options.bias_first != 0) add_bias(keys);
        if (c_.visibles != nullptr) replace_invisible(scores, keys, static_cast<float>(c_.options.fill));
        if (c_.biases != nullptr && c_.options.bias_first == 0) add_bias(keys);
        if (c_.options.causal != 0) hide_by_place(keys);
    }

    INGRAIN_NOINLINE void replace_invisible(float* block, interval keys, float replacement) {
        load_mask(c_.visibles, c_.visible, visible_starts_, keys);
        for_each_vector(keys, [=, mask = mask_](isize at, isize /*lane*/) INGRAIN_INLINE_LAMBDA {
            simd::store(block + at, simd::select(load(mask + at) == splat(0), splat(replacement), load(block + at)));
        });
    }

    /// Applies dropout to a block of weights or of their gradients. With `again`, as it last did.
    INGRAIN_NOINLINE void drop(float* block, interval keys, bool again = false) {
        if (!again) draw(keys);
        for_each_vector(keys, [=, mask = mask_](isize at, isize /*lane*/) INGRAIN_INLINE_LAMBDA {
            simd::store(block + at, load(block + at) * load(mask + at));
        });
    }

    /// Calls body(offset, lane) for each vector of a block.
    template <callable<isize, isize> Body> INGRAIN_INLINE void for_each_vector(interval keys, const Body& body) const {
        const isize end = keys.size() * side, width = padded;
        for (isize row = 0; row < end; row += side) {
            INGRAIN_ROLLED
            for (isize lane = 0; lane < width; lane += lanes) body(row + lane, lane);
        }
    }

    INGRAIN_INLINE static Value load(const float* source) { return simd::load<Value>(source); }
    INGRAIN_INLINE static Value splat(float number) { return simd::splat<Value>(number); }

    isize count, padded;
    float* scores;
    small_list<query_strip, side / strip_lanes> strips; ///< Each sees more keys than the one before.
    isize query_starts[side], result_rows[side], result_starts[side];

private:
    /// So that little is computed above the diagonal. Every strip gets a key, though that may be hidden.
    void cut_strips(interval keys) {
        strips = {};
        for (isize lane = 0; lane < padded; lane += strip_lanes) {
            const isize end = lesser(padded, lane + strip_lanes);
            const isize token = first_token_ + static_cast<isize>(tokens_[lesser(end, count) - 1]);
            const isize seen = bounded(c_.keys_for(group_.sequence, token).end - keys.begin, 1, keys.size());
            if (strips.empty() || strips[strips.size() - 1].keys < seen)
                strips.add({{lane, end}, seen});
            else
                strips[strips.size() - 1].lanes.end = end;
        }
    }

    /// Its leading axes are worked through once a block.
    isize mask_start(const shape& mask, isize head, isize token) {
        isize& base = &mask == &c_.bias ? bias_base_ : visible_base_;
        if (base < 0) base = c_.mask_row(mask, group_.stack, 0, 0);
        return base + ((mask[-3] == 1 ? 0 : head) * mask[-2] + (mask[-2] == 1 ? 0 : token)) * mask[-1];
    }

    template <simd::detail::element Element>
    void load_mask(const Element* mask, const shape& extents, const isize* starts, interval keys) {
        if (extents[-2] == 1 && (extents[-3] == 1 || c_.group() == 1)) {
            for (isize key = 0; key < keys.size(); ++key)
                simd::fill<Value>(mask_ + key * side, padded,
                                  static_cast<float>(mask[starts[0] + (extents[-1] == 1 ? 0 : keys.begin + key)]));
        } else if (extents[-1] == 1) {
            product::gather_turned(mask, starts, count, 1, 1, {mask_, side});
            for (isize key = 1; key < keys.size(); ++key) simd::copy<Value>(mask_, mask_ + key * side, padded);
        } else {
            product::gather_turned(mask + keys.begin, starts, count, keys.size(), 1, {mask_, side});
        }
    }

    INGRAIN_NOINLINE void add_bias(interval keys) {
        load_mask(c_.biases, c_.bias, bias_starts_, keys);
        // No number is at most NaN.
        const Value limit = splat(c_.options.bias_hides != 0 ? static_cast<float>(attending::hiding_bias)
                                                             : std::numeric_limits<float>::quiet_NaN());
        for_each_vector(keys, [=, block = scores, mask = mask_](isize at, isize /*lane*/) INGRAIN_INLINE_LAMBDA {
            const Value bias = load(mask + at);
            simd::store(block + at, simd::select(bias <= limit, splat(hidden), load(block + at) + bias));
        });
    }

    void hide_by_place(interval keys) {
        const attended_sequence& within = group_.sequence;
        const interval seen_by_all{c_.keys_for(within, last_token_).begin, c_.keys_for(within, first_token_).end};
        for (isize key = keys.begin; key < keys.end; ++key) {
            if (seen_by_all.contains(key)) continue;
            // The tokens that see it, counted from the block's first.
            const isize from = key - within.past - first_token_;
            const Value first = splat(static_cast<float>(from));
            const Value end = splat(static_cast<float>(c_.options.window == 0 ? side : from + c_.options.window));
            float* const row = scores + (key - keys.begin) * side;
            for (isize lane = 0; lane < padded; lane += lanes) {
                const Value token = load(tokens_ + lane);
                simd::store(row + lane,
                            simd::select((token >= first) && (token < end), load(row + lane), splat(hidden)));
            }
        }
    }

    void draw(interval keys) {
        using words = typename simd::detail::plain_vector<std::uint32_t, lanes>::type;
        const random_stream stream = c_.random.split(c_.options.dropout.ordinal);
        const std::uint32_t threshold = c_.options.dropout.threshold;
        const auto factor = std::bit_cast<std::uint32_t>(static_cast<float>(c_.options.kept_factor));
        for_each_vector(keys, [&, mask = mask_](isize at, isize lane) INGRAIN_INLINE_LAMBDA {
            words places;
            std::memcpy(&places, first_weights_ + lane, sizeof(places));
            const words bits = stream.narrow_bits(places + static_cast<std::uint32_t>(keys.begin + at / side));
            const words factors = __builtin_convertvector(bits >= threshold, words) & factor;
            std::memcpy(mask + at, &factors, sizeof(factors));
        });
    }

    const attention_call<float>& c_;
    query_group group_;
    float *queries_, *mask_;
    isize first_token_, last_token_;
    float tokens_[side]{};
    std::uint32_t first_weights_[side]{};
    isize visible_base_ = -1, bias_base_ = -1;
    isize visible_starts_[side], bias_starts_[side];
};

} // namespace ingrain::detail::cpu
