/// The first rows of a table, and what their cells look like.
#pragma once

#include <ingrain/io/data/csv/numbers.hpp>
#include <ingrain/io/data/csv/rows.hpp>

#include <map>

namespace ingrain::detail::csv {

inline bool is_comment(const row& each) { return each.cells[0].starts_with('#') && !is_missing(each.cells[0]); }

/// A letter for each cell: 'n' for a number, '-' for a missing value and 't' for other text.
inline std::string pattern_of(const row& each) {
    std::string pattern;
    for (const std::string& cell : each.cells) pattern += is_number(cell) ? 'n' : is_missing(cell) ? '-' : 't';
    return pattern;
}

/// The first rows that are not empty, as one separator cuts them.
struct survey {
    static constexpr std::size_t most_rows = 100;

    std::string_view start;
    char separator;
    std::size_t skipped; ///< The lines before `start`.
    std::vector<row> rows;
    std::string usual;     ///< The commonest pattern that has a number in it.
    std::size_t votes = 0; ///< The rows in which this separator parts a number from something.
    status ending;

    survey(std::string_view path, std::string_view letters, bool whole, char cut_at, std::size_t skip_lines,
           quoting quotes = quoting::strict)
        : start(letters), separator(cut_at), skipped(skip_lines) {
        splitter split(
            path, separator, skip_lines,
            [&](const row& each) {
                if (rows.size() < most_rows && !each.cells.empty()) rows.push_back(each);
                return status{};
            },
            quotes);
        constexpr std::size_t step = 4096;
        for (std::size_t at = 0; ending && at < start.size() && rows.size() < most_rows; at += step)
            ending = split.feed(start.substr(at, step));
        if (ending && whole && rows.size() < most_rows) ending = split.feed({});

        std::map<std::string, std::size_t> counts;
        for (const row& each : rows) {
            const std::string pattern = pattern_of(each);
            if (pattern.find('n') == std::string::npos) continue;
            if (const std::size_t best = counts[usual]; ++counts[pattern] >= best) usual = pattern;
            // A comma also has the vote of a lone number, so that a title cannot choose the separator of one column.
            votes += pattern.size() > 1 || separator == ',' ? 1U : 0U;
        }
    }

    bool begins_quoted(const row& each) const {
        std::string_view rest = start;
        for (std::size_t line = skipped + 1; line < each.line; ++line) {
            rest.remove_prefix(std::min(rest.find_first_of("\r\n"), rest.size()));
            rest.remove_prefix(rest.starts_with("\r\n") ? 2 : std::min<std::size_t>(rest.size(), 1));
        }
        return rest.starts_with('"');
    }

    /// Whether it has text where the samples have a number.
    bool names_a_number(const row& each) const {
        const std::string pattern = pattern_of(each);
        for (std::size_t at = 0; at < std::min(pattern.size(), usual.size()); ++at)
            if (pattern[at] == 't' && usual[at] == 'n') return true;
        return false;
    }

    /// Whether it has a number in brackets, or with a currency, wherever it has text and the samples a number.
    bool is_dressed_sample(const row& each) const {
        const std::string pattern = pattern_of(each);
        for (std::size_t at = 0; at < std::min(pattern.size(), usual.size()); ++at)
            if (pattern[at] == 't' && usual[at] == 'n' && !is_dressed_number(each.cells[at])) return false;
        return pattern.size() == usual.size() && names_a_number(each);
    }

    /// As in a title or a header. A label beside missing values is a sample.
    bool only_words(const row& each) const {
        const std::string pattern = pattern_of(each);
        if (pattern.find('n') != std::string::npos || pattern.find('t') == std::string::npos) return false;
        if (is_dressed_sample(each)) return false;
        const bool has_holes = pattern.size() < usual.size() || pattern.find('-') != std::string::npos;
        return each.written < usual.size() || !has_holes || names_a_number(each);
    }

    /// The rows after that one which are like most.
    std::vector<const row*> samples_below(std::size_t at) const {
        std::vector<const row*> below;
        while (++at < rows.size())
            if (pattern_of(rows[at]) == usual) below.push_back(&rows[at]);
        return below;
    }
};

} // namespace ingrain::detail::csv
