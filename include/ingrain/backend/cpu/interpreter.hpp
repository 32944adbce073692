/// Runs a node's elementwise instructions from a table, each over a block of vectors that stays in the first-level
/// cache. It gives the bits that instructions.hpp gives.
#pragma once

#include <ingrain/backend/cpu/instructions.hpp>
#include <ingrain/backend/instruction_forms.hpp>

#include <array>

namespace ingrain::detail {

/// Vector i of an operand starts at base[offsets[i]].
struct block_operand {
    void* base;
    const std::int32_t* offsets;
};

struct instruction_block {
    const instruction* step;
    const block_operand* operands; ///< By position in the signature.
    isize size;                    ///< In vectors.
    const std::uint8_t* counts;    ///< The valid lanes of each.
    const void* rule;
    unsigned scattered; ///< The operands whose vectors do not follow each other.
};

namespace cpu {

template <simd::value Value> using lane_of = std::conditional_t<simd::batch<Value>, float, Value>;

/// Calls body(i, address of the result, address of each argument...) for each vector of a block.
template <simd::value Value, int... At, generic_lambda Body>
INGRAIN_INLINE void for_each_in_block(const instruction_block& block, std::integer_sequence<int, At...> /*arguments*/,
                                      const Body& body) {
    const block_operand result = block.operands[block.step->result];
    const block_operand arguments[] = {block.operands[block.step->arguments[At]]...};
    if constexpr (simd::batch<Value> && sizeof...(At) > 2) // Here the offsets would double the loads.
        if ((block.scattered & (1U << block.step->result | ((1U << block.step->arguments[At]) | ...))) == 0) {
            for (isize i = 0, size = block.size; i < size; ++i)
                body(i, static_cast<float*>(result.base) + i * simd::lanes<Value>,
                     static_cast<float*>(arguments[At].base) + i * simd::lanes<Value>...);
            return;
        }
    const auto address = [](const block_operand& of, isize i)
                             INGRAIN_INLINE_LAMBDA { return static_cast<lane_of<Value>*>(of.base) + of.offsets[i]; };
    for (isize i = 0, size = block.size; i < size; ++i) body(i, address(result, i), address(arguments[At], i)...);
}

template <elementwise_operation Op, int GradientOf, int Arguments, simd::value Value>
INGRAIN_NOINLINE bool evaluate_block(const instruction_block& block) {
    bool finite = true;
    for_each_in_block<Value>(
        block, std::make_integer_sequence<int, Arguments>{},
        [&]([[maybe_unused]] isize i, auto* y, const auto* x, const auto*... others) INGRAIN_INLINE_LAMBDA {
            Value result = evaluate<Op, GradientOf>(simd::load<Value>(x), simd::load<Value>(others)...);
            if constexpr (std::same_as<Op, ops::track>)
                if (!is_finite(simd::first_lanes(result, block.counts[i], simd::splat<Value>(0)))) {
                    result = simd::load<Value>(x);
                    finite = false;
                }
            simd::store(y, result);
        });
    return finite;
}

template <copyable Rule, int Slots, simd::value Value>
INGRAIN_NOINLINE bool update_block(const instruction_block& block) {
    const Rule rule = *static_cast<const Rule*>(block.rule);
    const std::uint8_t* const counts = block.counts;
    bool finite = true;
    for_each_in_block<Value>(
        block, std::make_integer_sequence<int, Slots + 2>{},
        [&](isize i, auto* /*weight*/, const auto* gradient, auto*... lasting) INGRAIN_INLINE_LAMBDA {
            [&](auto... next) INGRAIN_INLINE_LAMBDA {
                rule(simd::load<Value>(gradient), next...);
                if (is_finite(simd::first_lanes((next + ...), counts[i], simd::splat<Value>(0)))) [[likely]]
                    (simd::store(lasting, next), ...);
                else
                    finite = false;
            }(simd::load<Value>(lasting)...);
        });
    return finite;
}

/// Where a block lies in an operand: vector i starts at element start + offsets[i], or is that element in every lane.
struct block_place {
    isize start;
    const std::int32_t* offsets;
    bool repeats;
    bool recurs = false; ///< Whether blocks of the same start are alike, so that one copy serves them all.
};

/// Each operand of a block is either used where it lies, or staged in a buffer: if it must be converted or repeated, if
/// it is never stored, or if the block has partial vectors.
template <simd::value Value> class interpreter {
    using lane = lane_of<Value>;
    static constexpr isize lanes = simd::lanes<Value>;

public:
    /// The most vectors in a block.
    static constexpr isize capacity = lesser(128, 2048 / sizeof(Value));
    template <copyable Item> using per_vector = std::array<Item, static_cast<std::size_t>(capacity)>;

    template <copyable Item, isize First, isize Step>
    static constexpr per_vector<Item> series = [] {
        per_vector<Item> all{};
        for (isize at = 0; Item & item : all) item = static_cast<Item>(First + at++ * Step);
        return all;
    }();
    static constexpr const std::int32_t* consecutive = series<std::int32_t, 0, lanes>.data();
    static constexpr const std::int32_t* constant = series<std::int32_t, 0, 0>.data();
    static constexpr const per_vector<std::uint8_t>& whole = series<std::uint8_t, lanes, 0>;

    /// A value that the kernel itself supplies goes into its `buffer`.
    INGRAIN_NOINLINE explicit interpreter(const runtime_call<float>& c) : c_(c), flow_(c.instructions.flow) {
        if constexpr (std::same_as<lane, float>) in_place_ = c.instructions.in_place;
        for_each_position(c.instructions.used.bits, [&](int at) { operands_[at] = {buffer(at), consecutive}; });
        for_each_position(c.instructions.scalars.bits, [&](int at) {
            stage_in(at, {0, constant, true}, 1, whole.data());
            const Value scalar = simd::load<Value>(buffer(at));
            for (isize i = 1; i < capacity; ++i) simd::store(buffer(at) + i * lanes, scalar);
        });
    }

    lane* buffer(int position) { return buffers_[position]; }

    /// `counts` is null if all `size` vectors are whole. locate(position) gives an operand's block_place.
    template <callable<int> Locate> void run(isize size, const std::uint8_t* counts, const Locate& locate) {
        const std::uint8_t* const valid = counts != nullptr ? counts : whole.data();
        staged_ = scattered_ = direct_ = 0;
        for_each_position(c_.instructions.in_memory.bits, [&](int at) {
            const block_place place = locate(at);
            if (place.recurs && !flow_.stored.has(at)) {
                if (kept_.has(at) && kept_from_[at] == place.start && size <= kept_size_[at]) return;
                kept_.bits |= positions{at}.bits;
                kept_from_[at] = place.start;
                kept_size_[at] = size;
                return stage_in(at, place, size, valid);
            }
            if (counts == nullptr && in_place_.has(at) && !place.repeats) {
                direct_ |= positions{at}.bits;
                if (place.offsets != consecutive) scattered_ |= positions{at}.bits;
                operands_[at] = {static_cast<lane*>(c_.operands[at]) + place.start, place.offsets};
                return;
            }
            staged_ |= positions{at}.bits;
            operands_[at] = {buffer(at), consecutive};
            if (flow_.loaded.has(at)) stage_in(at, place, size, valid);
        });
        apply(size, valid);
        for_each_position(staged_ & flow_.stored.bits, [&](int at) { stage_out(at, locate(at), size, valid); });
    }

    /// Whether `run_on` may follow the last block.
    bool staged_nothing() const { return staged_ == 0; }

    /// A block like the last, in which each operand that does not recur lies step_of(position) further on.
    template <callable<int> Step> INGRAIN_INLINE void run_on(isize size, const Step& step_of) {
        for_each_position(direct_,
                          [&](int at) { operands_[at].base = static_cast<lane*>(operands_[at].base) + step_of(at); });
        apply(size, whole.data());
    }

private:
    INGRAIN_INLINE void apply(isize size, const std::uint8_t* valid) {
        instruction_block block{c_.signature.instructions.begin(), operands_, size, valid, c_.rule.state, scattered_};
        for (int at = 0; at < c_.signature.instructions.count; ++at, ++block.step)
            if (!c_.code[at](block)) c_.refuse_update();
    }

    template <callable<int> Visit> INGRAIN_INLINE static void for_each_position(unsigned bits, const Visit& visit) {
        for (; bits != 0; bits &= bits - 1) visit(std::countr_zero(bits));
    }

    INGRAIN_NOINLINE void stage_in(int at, block_place from, isize size, const std::uint8_t* counts) {
        lane* const target = buffer(at);
        with_element_type<float>(c_.signature.operands[at].element, [&]<class Element>() {
            const Element* const source = static_cast<const Element*>(c_.operands[at]) + from.start;
            for (isize i = 0; i < size; ++i) {
                const Element* const first = source + from.offsets[i];
                simd::store(target + i * lanes, from.repeats         ? simd::splat<Value>(*first)
                                                : counts[i] == lanes ? simd::load<Value>(first)
                                                                     : simd::load<Value>(first, counts[i]));
            }
        });
    }

    INGRAIN_NOINLINE void stage_out(int at, block_place to, isize size, const std::uint8_t* counts) {
        const lane* const source = buffer(at);
        with_element_type<float>(c_.signature.operands[at].element, [&]<class Element>() {
            Element* const target = static_cast<Element*>(c_.operands[at]) + to.start;
            for (isize i = 0; i < size; ++i) {
                const Value value = simd::load<Value>(source + i * lanes);
                if (!simd::fits<Element>(value)) c_.refuse_integer();
                counts[i] == lanes ? simd::store(target + to.offsets[i], value)
                                   : simd::store(target + to.offsets[i], value, counts[i]);
            }
        });
    }

    // A cache line apart, so that no two buffers fall into the same sets.
    alignas(memory_alignment) lane buffers_[max_operands][capacity * lanes + memory_alignment / sizeof(lane)];
    const runtime_call<float>& c_;
    traffic flow_;
    positions in_place_;
    block_operand operands_[max_operands];
    unsigned staged_ = 0, scattered_ = 0, direct_ = 0; ///< Of the last block.
    positions kept_;                                   ///< Those that recur, and whose buffers hold a block.
    isize kept_from_[max_operands], kept_size_[max_operands];
};

} // namespace cpu
} // namespace ingrain::detail
