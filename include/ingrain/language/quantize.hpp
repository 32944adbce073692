/// Turns a model's frozen matrices into ggml's blocks as they are read.
#pragma once

#include <ingrain/base/plan_handle.hpp>
#include <ingrain/base/simd_shuffle.hpp>
#include <ingrain/base/simd_widen.hpp>
#include <ingrain/io/bytes/stored_numbers.hpp>
#include <ingrain/language/folder/weight_files.hpp>

namespace ingrain {

enum class weight_precision : std::uint8_t {
    as_stored,
    int8, ///< q8_0.
    int4, ///< q4_0, but q8_0 for the embedding and the head.
};

/// How a language model holds its frozen weights, and multiplies by them.
struct weight_options {
    weight_precision weights = weight_precision::as_stored;
    product_arithmetic arithmetic = product_arithmetic::float32;
};

/// The type that a weight gets. It keeps its own unless it is a matrix of floats whose rows are whole blocks.
inline weight_type type_under(weight_precision chosen, const stored_tensor& weight, bool is_embedding_or_head) {
    const weight_type own = weight.type.value_or(weight_type::float32);
    if (chosen == weight_precision::as_stored || block_size_of(own) > 1 || weight.shape.size() != 2 ||
        weight.shape[1] % 32 != 0)
        return own;
    return chosen == weight_precision::int8 || is_embedding_or_head ? weight_type::q8_0 : weight_type::q4_0;
}

namespace detail {

/// Writes the nearest float16, and returns whether that is finite.
inline bool put_float16(float value, std::byte* target) {
    const std::uint16_t half = narrow_float16(value);
    std::memcpy(target, &half, sizeof half);
    return std::abs(value) < 65520;
}

/// One block of q8_0 or q4_0, with the bits that ggml gives it. Fails if its scale would not be finite.
template <simd::value Value = simd::floats<arch::native>>
bool quantize_block(weight_type type, const float* x, std::byte* block) {
    constexpr isize size = 32, lanes = simd::lanes<Value>;
    Value most = simd::splat<Value>(0), poison = most;
    for (isize at = 0; at < size; at += lanes) {
        const Value each = simd::load<Value>(x + at);
        most = simd::max(simd::abs(each), most);
        poison = simd::select(simd::is_nan(each), each, poison);
    }
    float largest = 0, nan = 0;
    simd::store(&largest, simd::across(most, [](Value a, Value b) { return simd::max(a, b); }), 1);
    simd::store(&nan, simd::across(poison, std::plus{}), 1);
    if (std::isnan(nan)) return false;

    // In q4_0 the first of the largest elements becomes -8, whatever its sign.
    const bool bytes = type == weight_type::q8_0;
    const float scale =
        bytes ? largest / 127 : *std::find_if(x, x + size, [=](float each) { return std::abs(each) == largest; }) / -8;
    if (!put_float16(scale, block)) return false;
    const Value inverse = simd::splat<Value>(std::isnormal(scale) ? 1 / scale : 0);
    std::int32_t codes[size];
    for (isize at = 0; at < size; at += lanes) {
        const Value scaled = simd::settled(simd::load<Value>(x + at) * inverse);
        simd::store(codes + at, scaled + (bytes ? scaled : simd::splat<Value>(8.5)));
    }
    // Twice an element, cut to a whole number, tells which way it rounds.
    for (isize at = 0; bytes && at < size; ++at) block[2 + at] = static_cast<std::byte>(codes[at] - codes[at] / 2);
    for (isize at = 0; !bytes && at < size / 2; ++at)
        block[2 + at] = static_cast<std::byte>(std::min(codes[at], 15) | std::min(codes[at + size / 2], 15) << 4);
    return true;
}

} // namespace detail

/// The bytes of a matrix of floats as q8_0 or q4_0, equal to those of ggml. `after_part` follows every few MiB that it
/// has read.
template <std::invocable Listener = void(*)()>
result<std::vector<std::byte>>
try_quantize(const stored_tensor& matrix, weight_type type, const Listener& after_part = [] {}) {
    using vector = simd::floats<arch::native>;
    constexpr isize size = 32, part = isize{1} << 20U;
    if (type != weight_type::q8_0 && type != weight_type::q4_0)
        return status(failure::invalid_argument, "weights are quantised only to q8_0 or q4_0");
    if (!matrix.type || block_size_of(*matrix.type) > 1 || matrix.shape.size() != 2 || matrix.shape[1] % size != 0 ||
        std::ssize(matrix.bytes) != bytes_of(*matrix.type, static_cast<isize>(matrix.shape[0] * matrix.shape[1])))
        return status(failure::invalid_argument,
                      "only a matrix of floats whose rows are a multiple of 32 is quantised");
    const weight_type from = *matrix.type;
    const auto count = static_cast<isize>(matrix.shape[0] * matrix.shape[1]);
    std::vector<std::byte> blocks(static_cast<std::size_t>(bytes_of(type, count)));
    for (isize first = 0; first < count; first += size) {
        float x[size];
        detail::with_constant<weight_type::float32, weight_type::bfloat16, weight_type::float16>(
            from, [&]<weight_type From>() {
                for (isize at = 0; at < size; at += simd::lanes<vector>)
                    simd::store(x + at, simd::widen<vector, From>(matrix.bytes.data() + bytes_of(From, first + at)));
            });
        if (!detail::quantize_block(type, x, blocks.data() + bytes_of(type, first)))
            return status(failure::not_finite, "its row ", first / static_cast<isize>(matrix.shape[1]),
                          " has a value that is not finite, or too large to quantise");
        if ((first + size) % part == 0 || first + size == count) after_part();
    }
    return blocks;
}

namespace detail {

/// What a model reads in place of one of its files' weights.
struct held_weight {
    weight_type type = weight_type::float32;
    std::vector<std::byte> bytes;
};

/// A weight that keeps its type is copied, since reading it would make the pages around it resident.
template <std::invocable Release>
result<held_weight> hold(const stored_tensor& weight, weight_type type, const Release& release) {
    if (type != weight.type) {
        result<std::vector<std::byte>> blocks = try_quantize(weight, type, release);
        if (!blocks) return status(blocks);
        return held_weight{type, std::move(blocks).value()};
    }
    held_weight copy{type, {weight.bytes.begin(), weight.bytes.end()}};
    release();
    return copy;
}

} // namespace detail
} // namespace ingrain
