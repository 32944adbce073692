/// Counter-based random numbers: a value depends on its seed and position alone, so the thread count, the order of
/// evaluation and a resumed run cannot change it.
#pragma once

#include <ingrain/base/sizes.hpp>

#include <cmath>
#include <concepts>
#include <cstdint>
#include <numbers>

namespace ingrain::detail {

class random_stream {
public:
    constexpr explicit random_stream(std::uint64_t seed) : key_(mix(seed + golden)) {}

    /// An independent stream, one for each label.
    constexpr random_stream split(std::uint64_t label) const { return random_stream(mix(key_) ^ mix(label + golden)); }

    constexpr std::uint64_t bits(std::uint64_t position) const { return mix(key_ + position * golden); }

    /// Cheaper bits, for a std::uint32_t or a vector of them: two rounds of MurmurHash3's finaliser, each with a half
    /// of the key.
    template <std::copyable Words> INGRAIN_INLINE constexpr Words narrow_bits(Words position) const {
        return narrow_mix(narrow_mix(position + static_cast<std::uint32_t>(key_)) ^
                          static_cast<std::uint32_t>(key_ >> 32U));
    }

    /// In [0, 1).
    constexpr double uniform(std::uint64_t position) const {
        return static_cast<double>(bits(position) >> 11U) * 0x1p-53;
    }

    /// Mean 0 and deviation 1, by the Box-Muller transform.
    double normal(std::uint64_t position) const {
        const double radius = std::sqrt(-2 * std::log(1 - uniform(2 * position)));
        return radius * std::cos(2 * std::numbers::pi * uniform(2 * position + 1));
    }

private:
    // The increment and the output function of SplitMix64.
    static constexpr std::uint64_t golden = 0x9e3779b97f4a7c15U;
    static constexpr std::uint64_t mix(std::uint64_t z) {
        z = (z ^ (z >> 30U)) * 0xbf58476d1ce4e5b9U;
        z = (z ^ (z >> 27U)) * 0x94d049bb133111ebU;
        return z ^ (z >> 31U);
    }

    template <std::copyable Words> INGRAIN_INLINE static constexpr Words narrow_mix(Words z) {
        z = (z ^ (z >> 16U)) * 0x85ebca6bU;
        z = (z ^ (z >> 13U)) * 0xc2b2ae35U;
        return z ^ (z >> 16U);
    }

    std::uint64_t key_;
};

} // namespace ingrain::detail
