/// Works out from the start of a file how it is written: its separator, its header and where its numbers begin.
#pragma once

#include <ingrain/io/byte_store.hpp>
#include <ingrain/io/csv/numbers.hpp>
#include <ingrain/io/csv/rows.hpp>

#include <map>

namespace ingrain {

/// What is left unset is worked out from the file.
struct csv_options {
    /// The columns to read, in that order: each a name from the header, in any letter case, or a position counted from
    /// 0, or from the end if it is negative. Empty is all of them, but for first ones that the header leaves unnamed.
    std::vector<std::string> columns{};
    std::vector<std::string> without{}; ///< Columns to leave out, named in the same way.
    char separator = 0;
    char decimal = 0; ///< '.' or ','.
    std::optional<bool> header{};
    std::size_t skip_lines = 0;
    std::size_t memory_limit = default_memory_limit;
};

namespace detail::csv {

struct table {
    char separator = ',';
    std::size_t first_line = 0; ///< Of the numbers.
    std::size_t width = 0;
    bool labelled = false;          ///< Whether the first column holds text.
    std::vector<std::string> names; ///< Empty without a header.
};

inline bool is_comment(const row& each) { return each.cells[0].starts_with('#') && !is_missing(each.cells[0]); }

/// A letter for each cell: 'n' for a number, '-' for a missing value and 't' for other text.
inline std::string pattern_of(const row& each) {
    std::string pattern;
    for (const std::string& cell : each.cells) pattern += is_number(cell) ? 'n' : is_missing(cell) ? '-' : 't';
    return pattern;
}

/// As in a title or a header.
inline bool only_words(const row& each) {
    const std::string pattern = pattern_of(each);
    return pattern.find('n') == std::string::npos && pattern.find('t') != std::string::npos;
}

/// The first rows, as one separator cuts them.
struct survey {
    static constexpr std::size_t most_rows = 100;

    char separator;
    std::vector<row> rows;
    std::string usual;     ///< The commonest pattern that has a number in it.
    std::size_t votes = 0; ///< The rows in which this separator parts a number from something.
    status ending;

    survey(std::string_view path, std::string_view start, bool whole, char cut_at, std::size_t skip_lines)
        : separator(cut_at) {
        splitter split(path, separator, skip_lines, [&](const row& each) {
            if (rows.size() < most_rows) rows.push_back(each);
            return status{};
        });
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
};

/// pandas calls unnamed columns 0, 1, 2 and so on, and leaves the name of its index empty.
inline bool counts_from_zero(const row& each, std::size_t first) {
    for (std::size_t at = 0; at < each.cells.size(); ++at)
        if (each.cells[at] != (at < first ? "" : std::to_string(at - first))) return false;
    return each.cells.size() > 1;
}

/// The position of the header among the rows, or their count if there is none. Above it are titles.
inline result<std::size_t> find_header(std::string_view path, const survey& seen, std::optional<bool> wanted) {
    const std::vector<row>& rows = seen.rows;
    std::size_t body = 0;
    while (pattern_of(rows[body]) != seen.usual) ++body;
    for (std::size_t at = body; at-- > 0;) {
        if (wanted != false && rows[at].cells.size() >= seen.usual.size() &&
            (only_words(rows[at]) || counts_from_zero(rows[at], 1)))
            return at;
    }
    if (wanted == true) { // The first that could be one, so that no sample is taken for a title.
        std::size_t at = 0;
        while (at < body && rows[at].cells.size() < seen.usual.size()) ++at;
        return at;
    }
    const auto whole_number = [](const std::string& cell) { return cell.find_first_of(".,") == std::string::npos; };
    if (!wanted && counts_from_zero(rows[body], 0) && body + 1 < rows.size() &&
        std::ranges::none_of(rows[body + 1].cells, whole_number))
        return file_complaint(path, "line ", rows[body].line,
                              " counts from 0, so it may be a header or a sample; set the header option");
    return rows.size();
}

/// `start` is the first of the text after the lines to skip, or if `whole` all of it.
inline result<table> find_table(std::string_view path, std::string_view start, bool whole, const csv_options& chosen) {
    if (start.starts_with("PK\3\4") || start.find('\0') != std::string_view::npos)
        return file_complaint(path, "it is not text; save it as CSV in UTF-8");
    std::optional<survey> best;
    // A tie goes to the separator that is least likely to stand inside a cell.
    for (const char separator : chosen.separator != 0 ? std::string(1, chosen.separator) : "\t;|, ") {
        if (separator == chosen.decimal && chosen.separator == 0) continue;
        survey next(path, start, whole, separator, chosen.skip_lines);
        if (!best || next.votes > best->votes || (best->usual.empty() && (separator == ',' || !next.usual.empty())))
            best = std::move(next);
    }
    const survey& seen = *best;
    if (seen.usual.empty()) return seen.ending ? file_complaint(path, "its first lines have no numbers") : seen.ending;
    result<std::size_t> header = find_header(path, seen, chosen.header);
    if (!header) return status(header);

    table found{seen.separator, 0, seen.usual.size(), seen.usual[0] == 't', {}};
    if (header.value() == seen.rows.size()) {
        found.first_line = std::ranges::find_if_not(seen.rows, only_words)->line;
        return found;
    }
    const row& names = seen.rows[header.value()];
    found.first_line = names.line + 1;
    found.names = names.cells;
    // numpy.savetxt writes its header as a comment.
    if (is_comment(names)) found.names[0] = std::string(trimmed(std::string_view(names.cells[0]).substr(1)));
    if (is_comment(names) && found.names[0].empty() && seen.separator == ' ') found.names.erase(found.names.begin());
    if (found.names.size() > found.width && (is_comment(names) || seen.separator == ' '))
        found.names.clear();
    else
        found.width = std::max(found.width, found.names.size());
    return found;
}

inline result<std::size_t> find_column(std::string_view path, const table& shape, const std::string& wanted) {
    std::vector<std::size_t> exact, alike;
    text<120> known;
    for (std::size_t at = 0; at < shape.names.size(); ++at) {
        if (shape.names[at] == wanted) exact.push_back(at);
        if (lower_case(shape.names[at]) == lower_case(trimmed(wanted))) alike.push_back(at);
        known.append(at > 0 ? ", " : ": ", printable_name(shape.names[at]));
    }
    if (exact.size() == 1 || alike.size() == 1) return exact.size() == 1 ? exact[0] : alike[0];
    if (!alike.empty()) return file_complaint(path, alike.size(), " columns are named '", wanted, "'; give a position");
    const auto width = static_cast<double>(shape.width);
    if (const std::optional<double> at = plain_number(wanted);
        at && *at == std::trunc(*at) && -width <= *at && *at < width)
        return static_cast<std::size_t>(*at < 0 ? *at + width : *at);
    return file_complaint(path, "it has no column '", wanted, "' among its ", shape.width, known);
}

inline result<std::vector<std::size_t>> choose_columns(std::string_view path, const table& shape,
                                                       const csv_options& chosen) {
    std::vector<std::size_t> positions;
    for (std::size_t at = 0; at < shape.width && chosen.columns.empty(); ++at)
        if (!positions.empty() || at >= shape.names.size() || !shape.names[at].empty()) positions.push_back(at);
    for (const auto* list : {&chosen.columns, &chosen.without})
        for (const std::string& wanted : *list) {
            result<std::size_t> found = find_column(path, shape, wanted);
            if (!found) return status(found);
            if (list == &chosen.columns)
                positions.push_back(found.value());
            else
                std::erase(positions, found.value());
        }
    if (positions.empty()) return file_complaint(path, "no column is left to read");
    return positions;
}

} // namespace detail::csv
} // namespace ingrain
