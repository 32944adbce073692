/// Text of fixed capacity: built without allocating, at compile time or run time, and usable as a template argument.
#pragma once

#include <ingrain/base/sizes.hpp>

#include <concepts>
#include <cstdint>
#include <string_view>

namespace ingrain {

/// Something text can be made of: a string, a letter, an integer, or a value whose describe() returns text.
template <class Part>
concept text_part =
    std::same_as<std::remove_extent_t<Part>, char> || std::convertible_to<const Part&, std::string_view> ||
    std::integral<Part> || requires(const Part& part) { std::string_view(describe(part)); };

/// Its parts, joined: text<32>{"block", 2, ".conv"} is "block2.conv". What does not fit is cut off.
template <int Capacity> struct text {
    char letters[static_cast<std::size_t>(Capacity) + 1]{};
    int length = 0;
    bool cut = false;

    static constexpr int capacity = Capacity;

    constexpr text() = default;
    template <text_part... Parts> constexpr text(const Parts&... parts) { append(parts...); }

    template <text_part... Parts> constexpr void append(const Parts&... parts) { (append_part(parts), ...); }

    constexpr bool empty() const { return length == 0; }
    constexpr const char* c_str() const { return letters; }
    constexpr std::string_view view() const { return {letters, static_cast<std::size_t>(length)}; }
    constexpr operator std::string_view() const { return view(); }

private:
    template <text_part Part>
        requires(!std::is_array_v<Part>)
    constexpr void append_part(const Part& part) {
        if constexpr (std::convertible_to<const Part&, std::string_view>) {
            append_letters(part);
        } else if constexpr (std::same_as<Part, char>) {
            append_letters({&part, 1});
        } else if constexpr (std::unsigned_integral<Part>) {
            append_digits(part);
        } else if constexpr (std::integral<Part>) {
            if (part < 0) append_letters("-");
            append_digits(part < 0 ? 0 - static_cast<std::uint64_t>(part) : static_cast<std::uint64_t>(part));
        } else {
            append_letters(describe(part));
        }
    }
    /// One function for the literals of all lengths.
    INGRAIN_NOINLINE constexpr void append_part(const char* part) { append_letters(part); }

    INGRAIN_NOINLINE constexpr void append_letters(std::string_view part) {
        const auto room = static_cast<std::size_t>(Capacity - length);
        cut = cut || part.size() > room;
        const char* next = part.data();
        for (auto left = part.size() < room ? part.size() : room; left > 0; --left) letters[length++] = *next++;
    }
    INGRAIN_NOINLINE constexpr void append_digits(std::uint64_t value) {
        if (value >= 10) append_digits(value / 10);
        const char digit = static_cast<char>('0' + value % 10);
        append_letters({&digit, 1});
    }
};

/// The name of a layer, parameter, input or output.
using name = text<120>;

namespace detail {

/// What went wrong, for people.
using message = text<320>;

/// FNV-1a.
constexpr std::uint32_t hash(std::string_view letters) {
    std::uint32_t result = 2166136261U;
    for (const char letter : letters) result = (result ^ static_cast<unsigned char>(letter)) * 16777619U;
    return result;
}

} // namespace detail
} // namespace ingrain
