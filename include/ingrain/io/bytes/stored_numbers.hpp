/// Numbers as files hold them, in any of the usual types and either byte order.
#pragma once

#include <ingrain/base/xtensor.hpp>
#include <ingrain/io/bytes/stored_file.hpp>

#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

namespace ingrain::detail {

enum class stored_type : std::uint8_t { u8, i8, u16, i16, u32, i32, u64, i64, f16, bf16, f32, f64 };

struct number_format {
    stored_type type = stored_type::f32;
    std::endian order = std::endian::little;

    constexpr std::size_t bytes() const {
        constexpr std::size_t each[] = {1, 1, 2, 2, 4, 4, 8, 8, 2, 2, 4, 8};
        return each[static_cast<std::size_t>(type)];
    }
    constexpr bool real() const { return type >= stored_type::f16; }
};

/// Sizes of files and arrays, in row-major order.
using extent_list = std::vector<std::size_t>;

inline text<96> describe_list(std::span<const std::size_t> extents) {
    text<96> described{"["};
    for (std::size_t axis = 0; axis < extents.size(); ++axis) described.append(axis > 0 ? ", " : "", extents[axis]);
    described.append("]");
    return described;
}

/// `unit` times the product of the extents, or nothing if that, or the same without its zeros, is too large to address.
inline std::optional<std::size_t> checked_size(std::span<const std::size_t> extents, std::size_t unit = 1) {
    for (const std::size_t extent : extents) {
        if (extent > 0 && unit > std::size_t{std::numeric_limits<isize>::max()} / extent) return std::nullopt;
        unit *= std::max<std::size_t>(extent, 1);
    }
    return std::ranges::count(extents, 0U) > 0 ? 0 : unit;
}

template <number Stored> Stored load_number(const unsigned char* first, std::endian order) {
    std::array<unsigned char, sizeof(Stored)> bytes{};
    std::memcpy(bytes.data(), first, bytes.size());
    if (order != std::endian::native) std::ranges::reverse(bytes);
    return std::bit_cast<Stored>(bytes);
}

template <number Value> void append_little_endian(std::span<const Value> values, file_bytes& target) {
    const auto* const first = reinterpret_cast<const unsigned char*>(values.data());
    auto next = target.insert(target.end(), first, first + values.size_bytes());
    if constexpr (std::endian::native != std::endian::little)
        for (; next != target.end(); next += sizeof(Value)) std::reverse(next, next + sizeof(Value));
}

/// IEEE 754's binary16: a sign, five bits of exponent and ten of fraction.
inline float widen_half(std::uint16_t bits) {
    const std::uint32_t exponent = bits >> 10U & 31U, fraction = bits & 1023U;
    const float size = exponent == 0
                           ? static_cast<float>(fraction) * 0x1p-24F
                           : std::bit_cast<float>((exponent == 31 ? 255 : exponent + 112) << 23U | fraction << 13U);
    return bits >> 15U != 0 ? -size : size;
}

/// The nearest binary16, and the even one of two.
inline std::uint16_t narrow_float16(float value) {
    const float size = std::abs(value);
    const std::uint32_t bits = std::bit_cast<std::uint32_t>(size), odd = bits >> 13U & 1U;
    const std::uint32_t half = std::isnan(value) ? 0x7e00U
                               : size >= 65520   ? 0x7c00U
                               : size < 0x1p-14F ? static_cast<std::uint32_t>(std::nearbyint(size * 0x1p24F))
                                                 : (bits - (112U << 23U) + 0xfffU + odd) >> 13U;
    return static_cast<std::uint16_t>(std::signbit(value) ? half | 0x8000U : half);
}

inline float widen_brain_half(std::uint16_t bits) { return std::bit_cast<float>(std::uint32_t{bits} << 16U); }

/// Whether a Value holds it: exactly if that is an integer, and otherwise without overflow.
template <number Value, number Stored> bool holds(Stored value) {
    using limits = std::numeric_limits<Value>;
    if constexpr (std::floating_point<Value> && std::floating_point<Stored> && sizeof(Value) < sizeof(Stored))
        return !std::isfinite(value) || std::abs(value) <= limits::max();
    else if constexpr (std::floating_point<Value>)
        return true;
    else if constexpr (std::integral<Stored>)
        return std::cmp_greater_equal(value, +limits::min()) && std::cmp_less_equal(value, +limits::max());
    else
        return value >= static_cast<double>(limits::min()) && value < static_cast<double>(limits::max()) + 1 &&
               value == std::trunc(value);
}

template <number Stored, number Value, std::invocable<Stored> Widen = std::identity>
std::size_t decode_as(const unsigned char* source, std::endian order, std::span<Value> target, Widen widen = {}) {
    if (std::same_as<Stored, Value> && std::same_as<Widen, std::identity> && order == std::endian::native) {
        if (!target.empty()) std::memcpy(target.data(), source, target.size_bytes());
        return target.size();
    }
    for (std::size_t at = 0; at < target.size(); ++at) {
        const auto value = widen(load_number<Stored>(source + at * sizeof(Stored), order));
        if (!holds<Value>(value)) return at;
        target[at] = static_cast<Value>(value);
    }
    return target.size();
}

/// Fills `target` up to the first number that a Value cannot hold, and returns how many came before that.
template <number Value>
std::size_t decode_numbers(const unsigned char* source, number_format format, std::span<Value> target) {
    switch (format.type) {
    case stored_type::u8: return decode_as<std::uint8_t>(source, format.order, target);
    case stored_type::i8: return decode_as<std::int8_t>(source, format.order, target);
    case stored_type::u16: return decode_as<std::uint16_t>(source, format.order, target);
    case stored_type::i16: return decode_as<std::int16_t>(source, format.order, target);
    case stored_type::u32: return decode_as<std::uint32_t>(source, format.order, target);
    case stored_type::i32: return decode_as<std::int32_t>(source, format.order, target);
    case stored_type::u64: return decode_as<std::uint64_t>(source, format.order, target);
    case stored_type::i64: return decode_as<std::int64_t>(source, format.order, target);
    case stored_type::f16: return decode_as<std::uint16_t>(source, format.order, target, widen_half);
    case stored_type::bf16: return decode_as<std::uint16_t>(source, format.order, target, widen_brain_half);
    case stored_type::f32: return decode_as<float>(source, format.order, target);
    case stored_type::f64: return decode_as<double>(source, format.order, target);
    }
    return 0;
}

} // namespace ingrain::detail
