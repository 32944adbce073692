/// How reading a model file stops, and the limits that stop it. These exceptions never leave the importer.
#pragma once

#include <ingrain/base/status.hpp>
#include <ingrain/ir/shape.hpp>

#include <algorithm>
#include <string>
#include <vector>

namespace ingrain::detail::importing {

inline constexpr std::int64_t most_file_bytes = 0x7fffffff;
inline constexpr std::int64_t most_elements = std::int64_t{1} << 28; ///< Of one tensor.
inline constexpr std::int64_t most_window = 1 << 14;                 ///< Of a kernel, stride, dilation or padding.
inline constexpr int most_trips = 4096;                              ///< Of a counted loop.
inline constexpr int most_nesting = 4;                               ///< Of branches and loops.
inline constexpr std::size_t most_ports = 64;                        ///< Inputs, and likewise outputs.
inline constexpr std::size_t most_name_bytes = 100;

// A fuzzer's build is a hundred times slower, so it stops sooner.
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
inline constexpr int most_operations = 1000, folding_allowance = 1 << 17;
inline constexpr std::size_t most_attempts = 2;
#else
inline constexpr int most_operations = 100'000;   ///< Each trip of a loop that is followed counts.
inline constexpr int folding_allowance = 1 << 24; ///< Elements, besides a multiple of those in the file.
inline constexpr std::size_t most_attempts = 16;  ///< At extents for dynamic axes.
#endif

/// The file is corrupt or beyond a limit.
struct refusal {
    std::string cause;
    bool located = false; ///< Whether the cause names its operator.
};

/// The file is sound, but uses something that ingrain lacks.
struct shortfall {
    std::string cause;
};

/// Text from a file, made safe for a terminal: each control character, and each byte beyond ASCII, becomes \xNN.
inline std::string printable(std::string_view raw, std::size_t most = most_name_bytes) {
    std::string safe;
    for (const char letter : raw.substr(0, most)) {
        const auto code = static_cast<unsigned char>(letter);
        constexpr std::string_view digits = "0123456789abcdef";
        safe += ' ' <= code && code <= '~' ? std::string{letter}
                                           : std::string{'\\', 'x', digits[code / 16U], digits[code % 16U]};
    }
    return raw.size() > most ? safe + "..." : safe;
}

inline std::string in_quotes(std::string_view raw) { return "'" + printable(raw) + "'"; }

/// Extents, axes or indices.
using dims = std::vector<std::int64_t>;

inline std::string joined(const std::vector<std::string>& parts, std::string_view between = ", ") {
    std::string whole;
    for (const std::string& part : parts) whole.append(&part == parts.data() ? "" : between).append(part);
    return whole;
}

inline std::string listed(const dims& numbers) {
    std::vector<std::string> parts;
    for (const std::int64_t number : numbers) parts.push_back(std::to_string(number));
    return joined(parts);
}

template <class Part>
concept cause_part = text_part<Part> || std::same_as<Part, dims>;

template <cause_part Part> std::string worded(const Part& part) {
    if constexpr (std::same_as<Part, dims>)
        return "[" + listed(part) + "]";
    else
        return message{part}.c_str();
}

/// A part of a cause, not yet put into words. There are hundreds of causes, and this keeps the code for each small.
struct phrase {
    template <cause_part Part>
    phrase(const Part& part)
        : part_(&part), word_([](const void* held) { return worded(*static_cast<const Part*>(held)); }) {}
    phrase(const char* letters) : part_(letters), word_(as_it_is) {}

    static std::string all(std::initializer_list<phrase> parts) {
        std::string whole;
        for (const phrase& each : parts) whole += each.word_(each.part_);
        return whole;
    }

private:
    static std::string as_it_is(const void* letters) { return static_cast<const char*>(letters); }

    const void* part_;
    std::string (*word_)(const void*);
};

[[noreturn]] inline void stop(std::initializer_list<phrase> cause) { throw refusal{phrase::all(cause)}; }
[[noreturn]] inline void skip(std::initializer_list<phrase> cause) { throw shortfall{phrase::all(cause)}; }

template <cause_part... Parts> [[noreturn]] void refuse(const Parts&... cause) { stop({cause...}); }
template <cause_part... Parts> [[noreturn]] void unsupported(const Parts&... cause) { skip({cause...}); }
template <cause_part... Parts> void require(bool holds, const Parts&... cause) {
    if (!holds) stop({cause...});
}

} // namespace ingrain::detail::importing
