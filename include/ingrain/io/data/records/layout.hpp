/// Finds the separator and the header of a table that may have no numbers to go by.
#pragma once

#include <ingrain/io/data/csv/table.hpp>
#include <ingrain/io/data/records/spelling.hpp>

namespace ingrain {

/// What is left unset is worked out from the file.
struct record_options {
    char separator = 0;
    char decimal = 0; ///< '.' or ','.
    std::optional<bool> header{};
    std::size_t skip_lines = 0;
    /// Whether an empty row between the others is nothing, or an error. Unset, it is nothing, but a lone "" in a table
    /// of one column is an empty cell.
    std::optional<bool> skip_empty_rows{};
    /// Names that are expected in the header, which help to find it and the separator.
    std::vector<std::string> wanted{};
    std::size_t memory_limit = default_memory_limit;
};

namespace detail::records {

/// The separator of a table of one column. No text has it.
inline constexpr char no_separator = '\0';

struct table_layout {
    char separator = no_separator;
    std::size_t first_line = 0;     ///< Of the rows.
    std::vector<std::string> names; ///< One for each cell of a row; empty where the file gives none.
    bool has_header = false;
};

inline std::size_t cells_written(const csv::row& each, char separator) {
    return separator == ' ' ? each.cells.size() : each.written;
}

/// The first rows as one separator cuts them, and which of them begins the table.
class candidate {
public:
    candidate(csv::survey seen, const record_options& chosen) : seen_(std::move(seen)), given_(chosen.separator != 0) {
        for (csv::row& each : seen_.rows)
            if (seen_.separator == ' ' && each.cells.size() > 1 && each.cells[0] == "#") {
                each.cells.erase(each.cells.begin());
                each.cells[0].insert(0, "# ");
            }
        std::map<std::size_t, std::size_t> counts;
        for (const csv::row& each : rows())
            if (const std::size_t best = counts[width_]; ++counts[count(each)] >= best) width_ = count(each);
        if (rows().empty()) return;
        if (chosen.header != false) find_wanted(chosen.wanted);
        if (matches_ == 0) pass_titles();
    }

    /// The larger the likelier, and {0, 0} if it is no table of several columns.
    std::pair<std::size_t, double> merit() const {
        if (rows().empty() || count(rows()[top_]) < 2) return {};
        const std::size_t below = rows().size() - top_;
        const auto fits = [&](const csv::row& each) { return count(each) == width_ && width_ > 1; };
        const auto alike = static_cast<double>(std::ranges::count_if(rows(), fits));
        const double share = (alike + 0.1) / static_cast<double>(rows().size() + (seen_.ending ? 0 : 1));
        const bool regular = alike >= 0.9 * static_cast<double>(below);
        if (given_) return {matches_, share};
        // Sentences have spaces and commas too.
        if (seen_.separator == ' ' && (!regular || 2 * number_columns().size() < width_ + 1)) return {};
        const bool prose = has_sentence(rows()[top_]) || rows()[top_].cells.back().ends_with('.');
        if (matches_ == 0 && top_ > 0 && (!regular || prose) && number_columns().empty()) return {};
        return {matches_, share};
    }

    /// Whether a wanted name stands alone on its line.
    bool names_one_column() const { return matches_ > 0 && count(rows()[top_]) == 1; }

    result<table_layout> layout(std::string_view path, const record_options& chosen) const {
        if (rows().empty()) return seen_.ending ? file_complaint(path, "it has no rows") : seen_.ending;
        const csv::row& top = rows()[top_];
        const std::optional<bool> header = chosen.header ? chosen.header : is_header();
        if (!header)
            return file_complaint(path, "line ", top.line, " may be a header or a sample; set the header option");
        table_layout found{seen_.separator, top.line + (*header ? 1 : 0), top.cells, *header};
        if (*header && omits_row_names(top_)) found.names.emplace(found.names.begin());
        // numpy.savetxt writes its header as a comment.
        if (*header && found.names[0].starts_with("# ") && !is_wanted(found.names[0], chosen.wanted))
            found.names[0].erase(0, 2);
        if (!*header) found.names.assign(top.cells.size(), "");
        if (const second_row second = *header ? judge_second(found.names) : second_row::sample;
            second == second_row::units)
            found.first_line = rows()[top_ + 1].line + 1;
        else if (second == second_row::doubtful)
            return file_complaint(path, "line ", rows()[top_ + 1].line, " has no number where the rows below do, ",
                                  "like units or more of the header; delete it or, if it is a sample, move it down");
        // A last column may lack its name, but a separator at the end of each line makes none.
        for (std::size_t at = top_; at < rows().size(); ++at)
            if (rows()[at].cells.size() > found.names.size() && count(rows()[at]) == count(top) &&
                seen_.separator != ' ')
                found.names.resize(rows()[at].cells.size());
        return found;
    }

private:
    enum class second_row : std::uint8_t { sample, units, doubtful };

    const std::vector<csv::row>& rows() const { return seen_.rows; }
    std::size_t count(const csv::row& each) const { return cells_written(each, seen_.separator); }

    static bool is_wanted(const std::string& cell, const std::vector<std::string>& wanted) {
        return std::ranges::count(wanted, folded(cell), folded) > 0;
    }

    static bool has_sentence(const csv::row& each) {
        return std::ranges::any_of(each.cells, [](const std::string& cell) {
            const auto spaces = std::ranges::count(cell, ' ');
            return spaces > 3 || (spaces > 0 && (cell.ends_with('.') || cell.ends_with('!') || cell.ends_with('?')));
        });
    }

    /// The first row with the most of them, unless it stands alone above one that is as wide as the table.
    void find_wanted(const std::vector<std::string>& wanted) {
        std::set<std::string> sought;
        for (const std::string& each : wanted)
            if (!csv::integer_in(each)) sought.insert(folded(each));
        for (std::size_t at = 0; at < std::min<std::size_t>(rows().size(), 30) && !sought.empty(); ++at) {
            std::set<std::string> found;
            for (const std::string& cell : rows()[at].cells) {
                const std::string key = folded(cell);
                if (sought.contains(key)) found.insert(key);
                if (key.starts_with("# ") && sought.contains(key.substr(2))) found.insert(key.substr(2));
            }
            const bool wider =
                rows()[top_].cells.size() == 1 && rows()[at].cells.size() > 1 && count(rows()[at]) == width_;
            if (found.size() > matches_ || (found.size() == matches_ && matches_ > 0 && wider)) {
                matches_ = found.size();
                top_ = at;
            }
        }
    }

    /// A title has one cell, or is a comment, or fills at most half of a table's width.
    void pass_titles() {
        std::size_t filled = 0;
        for (const csv::row& each : rows())
            if (count(each) == width_) filled = std::max(filled, each.cells.size());
        const auto is_title = [&](std::size_t at) {
            const csv::row &each = rows()[at], &next = rows()[at + 1];
            if (omits_row_names(at)) return false;
            const bool apart = each.cells[0].starts_with("# ") || next.line > each.line + 1;
            if (each.cells.size() == 1 ? filled > 1 : 2 * each.cells.size() <= filled && width_ > 3) return true;
            if (apart && count(each) != width_ && count(next) == width_) return true;
            return apart && !seen_.usual.empty() && seen_.names_a_number(next) && seen_.only_words(next) &&
                   2 * seen_.samples_below(at).size() > rows().size();
        };
        while (top_ + 1 < rows().size() && is_title(top_)) ++top_;
    }

    /// R's write.table writes no cell above the numbers of the rows.
    bool omits_row_names(std::size_t header) const {
        if (rows()[header].cells.size() + 1 != width_ || count(rows()[header]) + 1 != width_ || width_ < 3)
            return false;
        std::set<std::string> seen;
        for (std::size_t at = header + 1; at < rows().size(); ++at)
            if (!csv::integer_in(rows()[at].cells[0]) || !seen.insert(rows()[at].cells[0]).second) return false;
        return seen.size() > 1;
    }

    /// Those in which most rows below the first have a number.
    std::vector<std::size_t> number_columns() const {
        std::vector<std::size_t> numbers(width_), found;
        for (std::size_t at = top_ + 1; at < rows().size(); ++at)
            for (std::size_t column = 0; column < std::min(width_, rows()[at].cells.size()); ++column)
                numbers[column] += csv::is_number(rows()[at].cells[column]) ? 1U : 0U;
        for (std::size_t column = 0; column < width_; ++column)
            if (2 * numbers[column] >= rows().size() - top_) found.push_back(column);
        return found;
    }

    /// What the row below the header is. It is units if it has words of its own above several columns of numbers, and
    /// the header has the wanted names and one for each of those columns.
    second_row judge_second(const std::vector<std::string>& names) const {
        if (width_ < 2 || rows().size() < top_ + 5 || rows()[top_ + 1].cells == rows()[top_].cells)
            return second_row::sample;
        const csv::row& second = rows()[top_ + 1];
        std::size_t words = 0;
        bool named = matches_ > 0;
        for (const std::size_t column : number_columns()) {
            const std::string cell(csv::cell_of(second, column));
            named &= column < names.size() && !names[column].empty();
            if (csv::is_missing(cell)) continue;
            const auto repeats = [&](const csv::row& each) { return csv::cell_of(each, column) == cell; };
            if (csv::is_dressed_number(cell) || csv::is_number(cell) || csv::is_spoilt_number(cell) ||
                std::ranges::any_of(std::span(rows()).subspan(top_ + 2), repeats))
                return second_row::sample;
            ++words;
        }
        if (words > 0) return words > 1 && named ? second_row::units : second_row::doubtful;
        const auto is_dash = [](const std::string& cell) { return cell.find_first_not_of('-') == std::string::npos; };
        return std::ranges::all_of(second.cells, is_dash) && std::ranges::count(second.cells, "-") > 0
                   ? second_row::doubtful
                   : second_row::sample;
    }

    /// Nothing if the first row could be either.
    std::optional<bool> is_header() const {
        const csv::row& top = rows()[top_];
        if (matches_ > 0 || omits_row_names(top_)) return true;
        std::size_t numbers = 0, words = 0;
        for (const std::size_t column : number_columns()) {
            const std::string_view cell = csv::cell_of(top, column);
            if (!csv::is_missing(cell)) ++(csv::is_number(cell) ? numbers : words);
        }
        if (words > numbers) return true;
        if (numbers > 0) {
            const bool like_names = csv::numeric_names(seen_, top_).judge() == csv::likeness::names;
            if (like_names && (words > 0 || top.cells[0].empty())) return true;
            return like_names || words > 0 ? std::nullopt : std::optional(false);
        }
        // A label comes again further down, and a name does not, unless with the whole header.
        for (std::size_t at = top_ + 1; at < rows().size(); ++at)
            for (std::size_t column = 0; column < top.cells.size() && rows()[at].cells != top.cells; ++column)
                if (!top.cells[column].empty() && csv::cell_of(rows()[at], column) == top.cells[column])
                    return std::nullopt;
        return has_sentence(top) ? std::nullopt : std::optional(true);
    }

    csv::survey seen_;
    bool given_;            ///< Whether the options name the separator.
    std::size_t width_ = 0; ///< Of most rows.
    std::size_t top_ = 0;
    std::size_t matches_ = 0; ///< The wanted names in that row.
};

/// `start` is the first of the text after the lines to skip, or if `whole` all of it. Sets `separator` even if it
/// fails.
inline result<table_layout> find_layout(std::string_view path, std::string_view start, bool whole,
                                        const record_options& chosen, csv::quoting quotes, char& separator) {
    std::string separators = chosen.separator != 0 ? std::string(1, chosen.separator) : "\t;|, ";
    std::size_t skipped = chosen.skip_lines;
    if (const std::size_t end = start.find_first_of("\r\n"); end < 16) {
        std::string first = lower_case(start.substr(0, end));
        std::erase(first, '"');
        if (first.starts_with("sep=") && first.size() > 4) { // Excel's.
            if (chosen.separator == 0) separators = first.substr(4, 1);
            start.remove_prefix(end + (start.substr(end).starts_with("\r\n") ? 2 : 1));
            ++skipped;
        }
    }
    const auto cut_at = [&](char each) { return candidate({path, start, whole, each, skipped, quotes}, chosen); };
    candidate best = cut_at(separator = no_separator);
    const bool alone = best.names_one_column();
    for (const char each : separators) {
        if (separators.size() > 1 && (each == chosen.decimal || (each == ' ' && separator != no_separator))) continue;
        candidate next = cut_at(each);
        if (next.merit() > best.merit() && (!alone || next.merit().first > 0)) {
            best = std::move(next);
            separator = each;
        }
    }
    return best.layout(path, chosen);
}

} // namespace detail::records
} // namespace ingrain
