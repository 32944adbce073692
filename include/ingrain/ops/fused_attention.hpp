/// The operation behind every form of attention: softmax(scale * query * transpose(key)) * value, with no tensor of
/// scores. Its backward pass keeps the operands, the result and two numbers for each query.
#pragma once

#include <ingrain/ir/signature.hpp>
#include <ingrain/ops/dropout.hpp>

#include <limits>

namespace ingrain {

/// The options of a fused attention's node.
struct attending {
    enum class sequences : int {
        stacked, ///< One for each index of the leading axes.
        packed,  ///< End to end along the batch.
        cached,  ///< One, of which the batch is the latest part, and whose keys and values are all in a cache.
    };
    /// What a query gives if its softmax is not a number.
    enum class undefined_rows : int {
        zeros_if_blind, ///< Zeros if it sees nothing, and otherwise NaN.
        zeros,
        not_a_number,
    };
    /// Its inputs. The last three may be absent, and the masks broadcast to [..., heads, queries, keys].
    enum slot : std::uint8_t { query, key, value, places, visible, bias };
    /// Stands for the result in `heads_inside`.
    static constexpr int result = 3;
    /// With `bias_hides`, a bias of this or less hides its key.
    static constexpr double hiding_bias = -1e30;

    sequences form = sequences::stacked;
    /// The operands that are [..., positions, heads, width]. The others are [..., heads, positions, width].
    positions heads_inside{};
    real_attribute scale = 1.0;
    int causal = 0;
    int window = 0;
    /// The score where `visible` is false. The bias is added to it, unless that comes first.
    real_attribute fill = -std::numeric_limits<double>::infinity();
    int bias_first = 0;
    int bias_hides = 0;
    undefined_rows undefined = undefined_rows::zeros_if_blind;
    masking dropout{};                ///< Of the weights, as ops::random_mask draws it for the scores' shape.
    real_attribute kept_factor = 1.0; ///< Of the weights that dropout keeps.

    /// Of a query whose powers of e add up to this.
    constexpr bool gives_zeros(double total) const {
        return undefined == undefined_rows::zeros ? !(total > 0)
                                                  : undefined == undefined_rows::zeros_if_blind && total == 0;
    }
};

namespace detail {

/// Where the rows of one of attention's operands lie, counted in rows.
struct head_rows {
    isize heads = 1, length = 1, width = 1;
    isize head_step = 1, token_step = 1;

    constexpr head_rows() = default;
    constexpr head_rows(const shape& extents, bool heads_inside)
        : heads(extents[heads_inside ? -2 : -3]), length(extents[heads_inside ? -3 : -2]), width(extents[-1]),
          head_step(heads_inside ? 1 : length), token_step(heads_inside ? heads : 1) {}

    constexpr isize row(isize stack, isize head, isize token) const {
        return stack * heads * length + head * head_step + token * token_step;
    }
    constexpr isize offset(isize stack, isize head, isize token) const { return row(stack, head, token) * width; }
    constexpr isize pitch() const { return token_step * width; }
};

/// Queries and keys that attend to each other, by their first token in the operands.
struct attended_sequence {
    isize first = 0, queries = 0, keys = 0;
    isize past = 0; ///< The place of the first query among the keys.
};

/// What every backend's kernel works out from a signature.
struct attention_geometry {
    attending options;
    head_rows query, key, value, result;
    shape stack;         ///< The leading axes.
    shape visible, bias; ///< Of the masks.

    constexpr attention_geometry() = default;
    constexpr explicit attention_geometry(const signature& s) : options(s.options.as<attending>()) {
        // A batch just before the positions counts sequences, and there is one head.
        const bool headless =
            options.form == attending::sequences::stacked && s.output().rank == 3 && s.output().batched;
        const auto seen = [headless](const shape& own) {
            if (!headless || own.rank < 3) return own;
            shape wider{own[0], 1, own[1], own[2]};
            wider.batched = own.batched;
            return wider;
        };
        const shape whole = seen(s.output());
        query = {seen(s.input(attending::query)), options.heads_inside.has(attending::query)};
        key = {seen(s.input(attending::key)), options.heads_inside.has(attending::key)};
        value = {seen(s.input(attending::value)), options.heads_inside.has(attending::value)};
        result = {whole, options.heads_inside.has(attending::result)};
        for (int axis = 0; axis < whole.rank - 3; ++axis) stack.append(whole[axis]);
        stack.batched = stack.rank > 0 && whole.batched;
        if (s.has_input(attending::visible)) visible = seen(s.input(attending::visible));
        if (s.has_input(attending::bias)) bias = seen(s.input(attending::bias));
    }

    /// The query heads that share a key head.
    constexpr isize group() const { return query.heads / key.heads; }
    constexpr isize stacks(int samples) const { return stack.for_samples(samples).size(); }

    /// The sequence that starts at a token, which has no queries after the last one.
    constexpr attended_sequence sequence_at(isize first, const std::int32_t* places, int samples) const {
        if (options.form == attending::sequences::packed) {
            isize end = lesser(first + 1, samples);
            while (end < samples && places[end] != 0) ++end;
            return {first, end - first, end - first};
        }
        if (first > 0) return {};
        if (options.form == attending::sequences::cached) return {0, samples, isize{places[0]} + samples, places[0]};
        return {0, query.length, key.length};
    }

    /// The keys that a query's place lets it see, both counted within their sequence.
    constexpr interval keys_for(const attended_sequence& within, isize token) const {
        if (options.causal == 0) return {0, within.keys};
        const isize next = within.past + token + 1;
        return {options.window == 0 ? 0 : greater(0, next - options.window), lesser(next, within.keys)};
    }

    /// Where a mask has the first key of a query.
    constexpr isize mask_row(const shape& mask, isize index, isize head, isize token) const {
        isize row = (mask[-3] == 1 ? 0 : head) * mask[-2] + (mask[-2] == 1 ? 0 : token);
        isize step = isize{mask[-3]} * mask[-2];
        for (int axis = -1; axis >= 3 - mask.rank; --axis) {
            if (mask[axis - 3] > 1) row += index % stack[axis] * step;
            index /= stack[axis];
            step *= mask[axis - 3];
        }
        return row * mask[-1];
    }

    /// The place of a query's first weight in the tensor that dropout would see.
    constexpr std::uint32_t first_weight(isize index, isize head, isize token) const {
        return static_cast<std::uint32_t>((index * query.heads + head) * query.length + token) *
               static_cast<std::uint32_t>(key.length);
    }

    /// Of queries and keys that meet, at the largest batch and if it is one example.
    constexpr isize pairs() const {
        const isize seen = options.causal == 0  ? key.length
                           : options.window > 0 ? lesser(options.window, (key.length + 1) / 2)
                                                : (key.length + 1) / 2;
        return stack.size() * query.heads * query.length * seen;
    }
};

} // namespace detail

namespace ops {

/// Output 1 is each query's log-sum-exp in two parts, the largest score and 1 / sum(exp(score - largest)), since a mask
/// of -1e9 would round the second away from their sum.
struct attention {
    static constexpr std::string_view name = "attention";
    static constexpr bool skips_unused_outputs = true;
    static constexpr void derive(derivation& d) { d.by_kernel({0, 1, 2}, {positions::all(), positions::all()}); }
    static constexpr isize multiply_adds(const signature& s, layout_id /*order*/) {
        const detail::attention_geometry shapes(s);
        const isize width = shapes.query.width, value_width = shapes.value.width;
        return shapes.pairs() * (s.backward() ? 3 * width + 2 * value_width : width + value_width);
    }
};

} // namespace ops

template <> struct registry<id_of<ops::attention>> : registered<ops::attention> {};

namespace detail {

/// The inputs are in the order of attending::slot, and the caller has checked them.
constexpr tensor fused_attention(const tensor_list& inputs, const shape& result, const attending& options) {
    return inputs[0].graph().apply_many<ops::attention>(inputs, {{result}, {result.with(-1, 2)}}, options)[0];
}

/// 1 / sqrt(width) for a scale of 0.
constexpr double attention_scale(double scale, int width) { return scale != 0 ? scale : 1 / square_root(width); }

} // namespace detail
} // namespace ingrain
