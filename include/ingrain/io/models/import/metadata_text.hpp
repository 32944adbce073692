/// The text in a file's metadata: lists of class names and of numbers, as JSON or as Python prints them.
#pragma once

#include <ingrain/io/model_metadata.hpp>
#include <ingrain/io/models/import/dims.hpp>

#include <nlohmann/json.hpp>

#include <charconv>
#include <cmath>

namespace ingrain::detail::importing {

inline constexpr std::string_view note_prefix = "ingrain.";
inline constexpr std::size_t most_list_bytes = 1 << 24;

inline bool is_utf8(std::string_view letters) {
    try {
        return !nlohmann::json(letters).dump().empty();
    } catch (const nlohmann::json::type_error&) {
        return false;
    }
}

/// Python's text for a list, a tuple or a dict, as JSON.
inline std::string python_as_json(std::string_view source) {
    std::string made;
    char quote = 0;
    for (std::size_t next = 0; next < source.size(); ++next) {
        const char letter = source[next];
        if (quote != 0 && letter == '\\' && next + 1 < source.size()) {
            const char escaped = source[++next];
            made += escaped == '\'' ? "'" : escaped == 'x' ? "\\u00" : std::string{'\\', escaped};
        } else if (quote != 0 ? letter == quote : letter == '\'' || letter == '"') {
            quote = quote != 0 ? '\0' : letter;
            made += '"';
        } else if (quote != 0) {
            made += letter == '"' ? "\\\"" : std::string{letter};
        } else if (letter == ':') {
            const std::size_t key = made.find_last_not_of("0123456789") + 1;
            if (key < made.size()) made.insert(key, 1, '"') += '"';
            made += ':';
        } else {
            if (letter == ')' && made.ends_with(',')) made.pop_back();
            made += letter == '(' ? '[' : letter == ')' ? ']' : letter;
        }
    }
    return made;
}

/// Discarded if it is neither.
inline nlohmann::json parse_list(std::string_view source) {
    if (source.size() > most_list_bytes) source = {};
    nlohmann::json parsed = nlohmann::json::parse(source, nullptr, false);
    if (parsed.is_discarded()) parsed = nlohmann::json::parse(python_as_json(source), nullptr, false);
    return parsed;
}

/// Lines as they are, or other parts without the blanks around them. None if it is no UTF-8.
inline std::vector<std::string> split_names(std::string_view source, char separator) {
    std::vector<std::string> names;
    if (source.size() > most_list_bytes || !is_utf8(source)) return names;
    if (source.starts_with("\xef\xbb\xbf")) source.remove_prefix(3);
    source = source.substr(0, source.find_last_not_of("\r\n") + 1);
    for (std::size_t start = 0, end = 0; start < source.size(); start = end + 1) {
        end = std::min(source.find(separator, start), source.size());
        std::string_view part = source.substr(start, end - start);
        const std::string_view blanks = separator == '\n' ? "\r" : " \t\r";
        part = part.substr(0, part.find_last_not_of(blanks) + 1);
        names.emplace_back(part.substr(std::min(part.find_first_not_of(blanks), part.size())));
    }
    return names;
}

/// From a list, a map from index to name or from name to index, lines, or words between commas. None if it is damaged.
inline std::vector<std::string> names_in(std::string_view source) {
    const nlohmann::json parsed = parse_list(source);
    if (!parsed.is_structured()) {
        if (source.starts_with('[') || source.starts_with('{')) return {};
        std::vector<std::string> names = split_names(source, '\n');
        if (names.size() < 2) names = split_names(source, ',');
        return names.size() < 2 ? std::vector<std::string>{} : names;
    }
    std::map<std::size_t, std::string> by_index;
    for (const auto& [key, given] : parsed.items()) {
        std::size_t index = 0;
        const char* const end = key.data() + key.size();
        if (given.is_string() && std::from_chars(key.data(), end, index).ptr == end)
            by_index[index] = given.get<std::string>();
        else if (given.is_number_unsigned())
            by_index[parsed.is_object() ? given.get<std::size_t>() : by_index.size()] =
                parsed.is_object() ? key : given.dump();
    }
    std::vector<std::string> names;
    for (auto& [index, label] : by_index)
        if (index == names.size()) names.push_back(std::move(label));
    return names.size() == parsed.size() ? names : std::vector<std::string>{};
}

/// From a list, numbers between commas, or one number. None if it is damaged.
inline std::vector<double> reals_in(std::string_view source) {
    const bool listed = source.starts_with('[') || source.starts_with('(');
    const nlohmann::json parsed = parse_list(listed ? std::string(source) : "[" + std::string(source) + "]");
    const auto is_number = [](const nlohmann::json& each) { return each.is_number(); };
    if (!parsed.is_array() || !std::all_of(parsed.begin(), parsed.end(), is_number)) return {};
    return parsed.get<std::vector<double>>();
}

inline bool is_sound(const pixel_scaling& pixels) {
    const auto& [mean, deviation] = pixels;
    return !mean.empty() && !deviation.empty() &&
           (mean.size() == deviation.size() || mean.size() == 1 || deviation.size() == 1) &&
           std::ranges::all_of(mean, [](double each) { return std::abs(each) < 1e30; }) &&
           std::ranges::all_of(deviation, [](double each) { return 1e-30 < each && each < 1e30; });
}

/// Refuses what would not read back.
inline void require_sound(const model_metadata& given) {
    for (const std::string& label : given.classes)
        require(is_utf8(label), "the class name ", in_quotes(label), " is not UTF-8");
    for (const auto& [key, content] : given.notes)
        require(is_utf8(key) && is_utf8(content), "the note ", in_quotes(key), " is not UTF-8");
    require(!given.pixels || is_sound(*given.pixels),
            "the scaling of pixels needs finite means and positive deviations: one of each, or one for each channel");
}

} // namespace ingrain::detail::importing
