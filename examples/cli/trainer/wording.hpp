/// Names and numbers as messages show them.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace ingrain::cli {

/// Text from a file, made safe for a terminal: each control character, and each byte beyond ASCII, becomes \xNN.
inline std::string printable(std::string_view raw, std::size_t most = 100) {
    constexpr std::string_view digits = "0123456789abcdef";
    std::string safe;
    for (const char letter : raw.substr(0, most))
        if (const auto code = static_cast<unsigned char>(letter); ' ' <= code && code <= '~')
            safe += letter;
        else
            safe += {'\\', 'x', digits[code / 16U], digits[code % 16U]};
    return raw.size() > most ? safe + "..." : safe;
}

inline std::string in_quotes(std::string_view raw) { return "'" + printable(raw) + "'"; }

inline std::string joined(const std::vector<std::string>& parts, std::string_view between = ", ") {
    std::string whole;
    for (const std::string& part : parts) whole.append(&part == parts.data() ? "" : between).append(part);
    return whole;
}

/// The first and the last, where there are more than `most`.
inline std::string some_of(const std::vector<std::string>& names, std::size_t most) {
    std::string listed;
    for (std::size_t at = 0; at < names.size(); ++at)
        if (at < most / 2 || at + most / 2 >= names.size())
            listed += (at > 0 ? ", " : "") + printable(names[at]);
        else if (at == most / 2)
            listed += ", ...";
    return listed;
}

/// Such as "[7, 28, 28]".
inline std::string in_brackets(std::span<const std::size_t> extents) {
    std::vector<std::string> parts;
    for (const std::size_t extent : extents) parts.push_back(std::to_string(extent));
    return "[" + joined(parts) + "]";
}

inline std::string lower_case(std::string_view letters) {
    std::string lowered(letters);
    for (char& letter : lowered)
        if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
    return lowered;
}

} // namespace ingrain::cli
