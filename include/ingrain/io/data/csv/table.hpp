/// Works out from the start of a file how it is written: its separator, its header and where its numbers begin.
#pragma once

#include <ingrain/io/bytes/file_kind.hpp>
#include <ingrain/io/data/csv/header.hpp>
#include <ingrain/io/data/csv/text_source.hpp>

namespace ingrain::detail::csv {

struct table {
    char separator = ',';
    std::size_t first_line = 0; ///< After the header and the titles.
    std::size_t width = 0;
    bool labelled = false;          ///< Whether the first column holds text.
    std::vector<std::string> names; ///< Empty without a header.
    likeness first_sample = likeness::sample;
};

/// Enough of the text to survey, however long its lines. Sets `whole` if that is all of it.
inline result<std::string> start_of(text_source& source, bool& whole) {
    std::string start;
    for (std::size_t lines = 0; !whole && lines <= survey::most_rows && start.size() < splitter::longest_row;) {
        result<std::string> piece = source.next();
        if (!piece) return piece;
        whole = piece.value().empty();
        lines += static_cast<std::size_t>(
            std::max(std::ranges::count(piece.value(), '\n'), std::ranges::count(piece.value(), '\r')));
        start += piece.value();
    }
    return start;
}

/// `start` is the first of the text after the lines to skip, or if `whole` all of it.
inline result<table> find_table(std::string_view path, std::string_view start, bool whole, const csv_options& chosen) {
    if (const file_kind kind = kind_of(start.substr(0, telling_bytes));
        kind != file_kind::text && kind != file_kind::unknown)
        return wrong_kind(path, kind, "text");
    if (start.find('\0') != std::string_view::npos)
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
    const header_place header = header_search(seen, chosen).find();
    if (header.doubtful_line > 0)
        return file_complaint(
            path, "line ", header.doubtful_line,
            " may be a title, or a header above rows that begin with their names; set the header option");

    table found{seen.separator, 0, seen.usual.size(), seen.usual[0] == 't', {}, header.first_sample};
    if (!header.row) {
        const auto words_end =
            std::ranges::find_if_not(seen.rows, [&](const row& each) { return seen.only_words(each); });
        found.first_line = words_end == seen.rows.begin() ? 0 : words_end->line;
        return found;
    }
    const row& names = seen.rows[*header.row];
    found.first_line = seen.rows[*header.row + (header.has_units ? 1 : 0)].line + 1;
    found.names = names.cells;
    if (header.omits_row_names) found.names.emplace(found.names.begin());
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
    if (const std::optional<std::size_t> at = position_in(wanted, shape.width)) return *at;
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

} // namespace ingrain::detail::csv
