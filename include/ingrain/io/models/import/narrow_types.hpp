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

inline std::optional<stored_type> if_narrow(stored_type type) {
    using enum stored_type;
    return type == i32 || type == i64 || type == f32 || type == f64 ? std::nullopt : std::optional(type);
}

/// Cast to a type of the file, which is `type` if that is narrow.
inline value converted(const value& x, dtype element, std::optional<stored_type> type) {
    value y = cast(x, element);
    if (type && element != dtype::boolean && x.element != dtype::boolean && x.narrow_type != type)
        y = narrowed(y, *type);
    y.narrow_type = type;
    return y;
}

} // namespace ingrain::detail::importing
