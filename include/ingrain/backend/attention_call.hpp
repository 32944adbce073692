/// What the attention kernels of all backends share: their operands, the check of positions, and the cache.
#pragma once

#include <ingrain/backend/contract.hpp>
#include <ingrain/ops/token_attention.hpp>

#include <cstring>

namespace ingrain::detail {

/// Whether the call's positions count up by one: from 0 in each example or, with a capacity, within that. If they do
/// not, the call is refused.
inline bool accept_places(const call_state& c, const std::int32_t* places, isize capacity) {
    for (isize at = 0; at < c.samples; ++at) {
        const isize place = places[at], next = at > 0 ? isize{places[at - 1]} + 1 : 0;
        if (capacity > 0 && (place < 0 || place >= capacity))
            c.refuse_index("place in the cache", at, place, capacity);
        else if (capacity > 0 && at > 0 && place != next)
            c.refuse_order("since the tokens of a call continue one sequence", at, place, next);
        else if (capacity == 0 && place != 0 && place != next)
            c.refuse_order("since each example counts up from 0", at, place, next);
        else
            continue;
        return false;
    }
    return true;
}

/// A call of ops::attention, in a form that does not depend on the executor. What it lacks is null.
template <std::floating_point Scalar> struct attention_call : call_state, attention_geometry {
    const Scalar *queries, *keys, *values;
    const std::int32_t* places;
    const std::uint8_t* visibles;
    const Scalar* biases;
    Scalar *results = nullptr, *totals = nullptr; ///< The two outputs, going forward.
    const Scalar *kept_results = nullptr, *kept_totals = nullptr, *result_gradients = nullptr;
    Scalar *query_gradients = nullptr, *key_gradients = nullptr, *value_gradients = nullptr;

    template <kernel_call Call> static attention_call forward(const Call& c, const attention_geometry& shapes) {
        attention_call made(c, shapes);
        made.results = output<0>(c).data;
        if (c.signature.uses(role::output, 1)) made.totals = output<1>(c).data;
        return made;
    }
    template <kernel_call Call> static attention_call backward(const Call& c, const attention_geometry& shapes) {
        attention_call made(c, shapes);
        made.kept_results = output<0>(c).data;
        made.kept_totals = output<1>(c).data;
        made.result_gradients = output_gradient<0>(c).data;
        made.query_gradients = input_gradient<attending::query, Scalar>(c).data;
        made.key_gradients = input_gradient<attending::key, Scalar>(c).data;
        made.value_gradients = input_gradient<attending::value, Scalar>(c).data;
        return made;
    }

    bool accepted() const {
        return places == nullptr ||
               accept_places(*this, places, options.form == attending::sequences::cached ? key.length : 0);
    }
    attended_sequence first_sequence() const { return sequence_at(0, places, samples); }
    attended_sequence sequence_after(const attended_sequence& last) const {
        return sequence_at(last.first + last.queries, places, samples);
    }

private:
    template <kernel_call Call>
    attention_call(const Call& c, const attention_geometry& shapes)
        : call_state(c), attention_geometry(shapes), queries(input<attending::query>(c).data),
          keys(input<attending::key>(c).data), values(input<attending::value>(c).data),
          places(input<attending::places, std::int32_t>(c).data),
          visibles(input<attending::visible, std::uint8_t>(c).data), biases(input<attending::bias, Scalar>(c).data) {}
};

/// ops::write_cache, which only copies.
struct cache_writer {
    static void forward(const kernel_call auto& c) {
        const auto x = input<0>(c);
        const auto cache = output<0>(c);
        const std::int32_t* const places = input<1, std::int32_t>(c).data;
        const isize heads = cache.shape[0], capacity = cache.shape[1], width = cache.shape[2];
        if (!accept_places(c, places, capacity)) return;
        for (isize token = 0; token < c.samples; ++token)
            for (isize head = 0; head < heads; ++head)
                std::memcpy(cache.data + (head * capacity + places[token]) * width,
                            x.data + (token * heads + head) * width, static_cast<std::size_t>(width) * sizeof(*x.data));
    }
};

} // namespace ingrain::detail
