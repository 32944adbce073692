/// Finds the header among the first rows of a table. Above it are titles.
#pragma once

#include <ingrain/io/bytes/byte_store.hpp>
#include <ingrain/io/data/csv/numeric_names.hpp>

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
    /// Whether a row of empty cells between the samples is nothing, or a sample whose values are missing and so an
    /// error. Unset, it is nothing, unless that would pair the wrong rows in from_files.
    std::optional<bool> skip_empty_rows{};
    /// Whether a first line of numbers that looks like a header is read for now, for line_up to settle or refuse.
    bool defer_header = false;
};

namespace detail::csv {

struct header_place {
    std::optional<std::size_t> row{}; ///< In the survey.
    bool omits_row_names = false;     ///< It has no cell for the first column, as R's write.table writes it.
    bool has_units = false;           ///< In the row below it.
    std::size_t doubtful_line = 0;    ///< One that may be such a header, or a title.
    likeness first_sample = likeness::sample;
};

/// Such as "5 kg" or "about 5".
inline bool is_spoilt_number(const std::string& cell) {
    const bool wide_digit = cell.starts_with("\xef\xbc"); // As East Asian keyboards type them.
    return wide_digit || is_number(cell.substr(0, cell.find(' '))) || is_number(cell.substr(cell.rfind(' ') + 1));
}

class header_search {
public:
    header_search(const survey& seen, const csv_options& chosen)
        : seen_(seen), rows_(seen.rows), chosen_(chosen), width_(seen.usual.size()) {
        while (pattern_of(rows_[body_]) != seen.usual) ++body_;
        while (first_ < body_ && (rows_[first_].cells.size() < width_ || is_comment(rows_[first_]))) ++first_;
    }

    header_place find() const {
        if (chosen_.header == false) return {};
        for (std::size_t at = body_; at-- > 0;)
            if (rows_[at].cells.size() >= width_ && (seen_.only_words(rows_[at]) || is_pandas_with_index(rows_[at])))
                return among_words(at);

        const row& first = rows_[first_];
        const likeness looks = numeric_names(seen_, first_).judge();
        const bool unlike_samples = first.cells[0].empty() || seen_.names_a_number(first);
        if (has_chosen_name(first) || (looks != likeness::sample && unlike_samples)) return {first_};
        const header_place above = first_ > 0 ? find_short(first_ - 1) : header_place{};
        if (above.doubtful_line > 0 || (above.row && (above.omits_row_names || looks != likeness::names))) return above;
        if (chosen_.header == true) return {first_};
        return {.first_sample = seen_.names_a_number(first) || quoted_alone(first_) ? likeness::names : looks};
    }

private:
    /// pandas calls unnamed columns 0, 1, 2 and so on, and leaves the name of its index empty.
    static bool is_pandas_with_index(const row& each) {
        for (std::size_t at = 0; at < each.cells.size(); ++at)
            if (each.cells[at] != (at == 0 ? "" : std::to_string(at - 1))) return false;
        return true;
    }

    bool has_chosen_name(const row& each) const {
        for (const auto* list : {&chosen_.columns, &chosen_.without})
            for (const std::string& wanted : *list)
                if (!position_in(wanted, width_) &&
                    std::ranges::count(each.cells, lower_case(trimmed(wanted)), lower_case) > 0)
                    return true;
        return false;
    }

    bool is_spoilt_sample(const row& each) const {
        for (std::size_t at = 0; at < width_; ++at)
            if (seen_.usual[at] == 'n' && !is_spoilt_number(each.cells[at])) return false;
        return true;
    }

    /// Of two rows of words the last is the header, unless it is a spoilt sample or the other has the chosen names.
    header_place among_words(std::size_t last) const {
        if (last == 0 || has_chosen_name(rows_[last])) return {last};
        const row& above = rows_[last - 1];
        if (above.cells.size() < width_ || above.line + 1 < rows_[last].line || is_comment(above)) return {last};
        if (is_spoilt_sample(rows_[last])) return among_words(last - 1);
        return has_chosen_name(above) ? header_place{.row = last - 1, .has_units = true} : header_place{last};
    }

    /// R and Python can quote all that is text, and leave numbers bare. A number with a comma in it needs its quotes.
    bool quoted_alone(std::size_t at) const {
        const std::vector<const row*> below = seen_.samples_below(at);
        return seen_.usual[0] == 'n' && rows_[at].cells[0].find_first_of(", ") == std::string::npos && !below.empty() &&
               seen_.begins_quoted(rows_[at]) && !seen_.begins_quoted(*below.front()) &&
               !seen_.begins_quoted(*below.back());
    }

    /// A row that has fewer cells than the samples is a title, unless something shows it to be their header.
    header_place find_short(std::size_t at) const {
        const row& above = rows_[at];
        if (is_comment(above)) return {};
        const bool words = seen_.only_words(above), several = above.cells.size() > 1;
        const bool asked = has_chosen_name(above) || (chosen_.header == true && several);
        if (above.written >= width_ && seen_.separator != ' ') // Its last cells are empty.
            return words && asked ? header_place{at} : header_place{};

        std::set<std::string> labels;
        bool are_labels = true, counting = true;
        const std::vector<const row*> below = seen_.samples_below(at);
        for (const row* each : below) {
            const std::string& label = each->cells[0];
            are_labels &= labels.insert(label).second &&
                          (seen_.usual[0] == 't' || label.find_first_not_of("0123456789") == std::string::npos);
            counting &= label == std::to_string(labels.size() - (below[0]->cells[0] == "0" ? 1 : 0));
        }
        const bool shown =
            seen_.begins_quoted(*below[0]) ||
            (words && ((several && (counting || seen_.usual[0] == 't')) || (counting && chosen_.header == true)));
        if (above.cells.size() + 1 == width_ && are_labels) {
            if (shown || asked) return {at, true};
            if (words && several && below.size() > 2) return {.doubtful_line = above.line};
        }
        // Which of the columns it names is unknown, but a sample must not be taken in its place.
        if (!words || chosen_.header != true || !several || seen_.separator == ' ') return {};
        return {at};
    }

    const survey& seen_;
    const std::vector<row>& rows_;
    const csv_options& chosen_;
    std::size_t width_;
    std::size_t body_ = 0;  ///< The first row that is like most.
    std::size_t first_ = 0; ///< The first that is as wide, and no comment.
};

} // namespace detail::csv
} // namespace ingrain
