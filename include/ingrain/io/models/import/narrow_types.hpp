/// The types of a file that hold less than ingrain's float32 and 32-bit integers, or no negative numbers.
#pragma once

#include <ingrain/io/models/import/elementwise.hpp>

namespace ingrain::detail::importing {

/// x as a cast to one of those types leaves it: an integer wraps around, and a real is rounded. Weights stay as they
/// are, so that they train, and so do probabilities, which a loss looks through.
inline value narrowed(const value& x, stored_type type) {
    using enum stored_type;
    if (type == f16 || type == bf16) {
        if ((x.is_constant() && x.size() > 1) || x.in().activation_calls.contains(x.source)) return x;
        return elementwise(type == f16 ? "round_to_float16" : "round_to_bfloat16", {x});
    }
    if (type == u32 || type == u64) {
        // A negative one wraps to beyond 32 bits, which is an error.
        const value negative = cast(binary("less", x, 0.0), dtype::integer);
        if (negative.is_constant() && std::ranges::count(negative.numbers_at(), 1.0) > 0)
            unsupported("an integer beyond 32 bits");
        return negative.is_constant() ? x : x + negative * 0x1p16 * 0x1p16;
    }
    if (type != u8 && type != i8 && type != u16 && type != i16) return x;
    const double span = type == u8 || type == i8 ? 0x1p8 : 0x1p16;
    value wrapped = floor_mod(x, x.in().scalar(span, dtype::integer));
    if (type == u8 || type == u16) return wrapped;
    return wrapped - cast(binary("greater_equal", wrapped, span / 2), dtype::integer) * span;
}

/// float64 is among them, since it is computed in float32.
inline std::optional<stored_type> if_narrow(stored_type type) {
    using enum stored_type;
    return type == i32 || type == i64 || type == f32 ? std::nullopt : std::optional(type);
}

/// The same integers. Where `rounded` says that float32 may have rounded one that float64 holds, the call fails.
inline value unless_rounded(const value& integers, const value& rounded) {
    if (!rounded.is_constant()) return integers + cast(if_taken(rounded, 0), dtype::integer) * 0x1p16 * 0x1p16;
    if (std::ranges::count(rounded.numbers_at(), 1.0) > 0) unsupported("an integer beyond 24 bits in float64");
    return integers;
}

inline value cast_exactly(const value& x, dtype element, std::optional<stored_type> type) {
    if (x.element == dtype::integer && type == stored_type::f64)
        return cast(unless_rounded(x, binary("greater", elementwise("abs", {x}), 0x1p24)), element);
    if (x.narrow_type == stored_type::f64 && element == dtype::integer)
        return unless_rounded(cast(x, element), binary("greater_equal", elementwise("abs", {x}), 0x1p24));
    return cast(x, element);
}

/// Cast to a type of the file, which is `type` if that is narrow.
inline value converted(const value& x, dtype element, std::optional<stored_type> type) {
    value y = cast_exactly(x, element, type);
    if (type && element != dtype::boolean && x.element != dtype::boolean && x.narrow_type != type)
        y = narrowed(y, *type);
    y.narrow_type = type;
    return y;
}

} // namespace ingrain::detail::importing
