/// An operation's options, in a form that any node can hold.
#pragma once

#include <ingrain/base/sizes.hpp>

#include <array>
#include <bit>
#include <cstdint>
#include <type_traits>

namespace ingrain {

/// A double that can sit among attributes and in template arguments.
struct real_attribute {
    std::uint32_t low = 0;
    std::uint32_t high = 0;

    constexpr real_attribute() = default;
    constexpr real_attribute(double value)
        : low(static_cast<std::uint32_t>(std::bit_cast<std::uint64_t>(value))),
          high(static_cast<std::uint32_t>(std::bit_cast<std::uint64_t>(value) >> 32U)) {}
    constexpr operator double() const { return std::bit_cast<double>(std::uint64_t{high} << 32U | low); }
};

/// A struct of at most sixteen ints, a real_attribute counting as two. Padding would not survive constant evaluation.
template <class Options>
concept attribute_struct =
    std::has_unique_object_representations_v<Options> && sizeof(Options) % sizeof(int) == 0 && sizeof(Options) <= 64;

struct attributes {
    int words[16]{};

    constexpr attributes() = default;
    template <attribute_struct Options> constexpr attributes(const Options& options) {
        int* next = words;
        for (const int word : std::bit_cast<std::array<int, sizeof(Options) / sizeof(int)>>(options)) *next++ = word;
    }

    template <attribute_struct Options> constexpr Options as() const {
        std::array<int, sizeof(Options) / sizeof(int)> part{};
        const int* next = words;
        for (int& word : part) word = *next++;
        return std::bit_cast<Options>(part);
    }
};

} // namespace ingrain
