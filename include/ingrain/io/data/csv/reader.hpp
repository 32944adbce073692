/// Reads the numbers of a table.
#pragma once

#include <ingrain/io/data/csv/table.hpp>
#include <ingrain/io/data/file_dataset.hpp>

namespace ingrain::detail::csv {

/// What a first pass over a file may find out too late.
struct reading {
    char decimal = 0;      ///< Until a cell shows which it is, it is taken for a point.
    bool integers = false; ///< Whether the numbers are kept as such, since doubles would round some.
};

/// One pass over a file.
class reader {
public:
    reader(const std::string& path, const csv_options& chosen, reading known)
        : path_(path), chosen_(chosen), decimal_(known.decimal), integers_(known.integers),
          numbers_(path, chosen.memory_limit) {}

    status read() {
        text_source source(path_, chosen_.skip_lines);
        result<std::string> piece = read_start(source);
        if (!piece) return piece;
        splitter split(path_, table_.separator, chosen_.skip_lines, [this](const row& each) { return take(each); });
        for (; piece; piece = source.next())
            if (status fed = split.feed(piece.value()); !fed || piece.value().empty()) return fed;
        return piece;
    }

    /// How to read it again, if this pass got some cell wrong.
    std::optional<reading> correction() const {
        if (decimal_ == ',' && doubt_) return reading{',', false};
        if (!integers_ && all_whole_ && rounded_) return reading{decimal_, true};
        return std::nullopt;
    }

    likeness first_sample() const { return table_.first_sample; }

    result<array_file> finish() {
        if (samples_ == 0) return file_complaint(path_, "it has a header and no samples");
        if (!summary_) return summary_;
        // Where nothing else tells, 1.234 has a decimal point, except between the semicolons of those who write 1,5.
        if (decimal_ == 0 && doubt_ && (doubts_comma_ || table_.separator == ';')) return *doubt_;
        // Empty rows after the last sample move nothing.
        std::erase(rows_.gaps, samples_);
        if (rows_.gaps.empty()) rows_.gap = {};
        rows_.likely_header = table_.first_sample == likeness::names;
        rows_.headless = table_.names.empty() && !chosen_.header;
        return array_in(path_, numbers_.finish(),
                        {{integers_ ? stored_type::i64 : stored_type::f64}, {samples_, positions_.size()}},
                        std::move(rows_));
    }

private:
    result<std::string> read_start(text_source& source) {
        bool whole = false;
        result<std::string> first = start_of(source, whole);
        if (!first) return first;
        const std::string& start = first.value();
        result<table> found = find_table(path_, start, whole, chosen_);
        if (!found) return status(found);
        table_ = found.value();
        // Python's csv module on Windows ends each line twice, unless it is told otherwise.
        blank_is_a_row_ = table_.width == 1 && start.find("\r\r\n") == std::string::npos;
        result<std::vector<std::size_t>> positions = choose_columns(path_, table_, chosen_);
        if (!positions) return status(positions);
        positions_ = positions.value();
        return first;
    }

    /// A row that starts with # is still a sample if that begins a label, such as #17, in a column that is not read.
    bool could_be_sample(const row& each) const {
        if (!table_.labelled || each.cells[0] == "#" || each.cells[0].starts_with("# ")) return false;
        return std::ranges::all_of(positions_,
                                   [&](std::size_t at) { return at < each.cells.size() && is_number(each.cells[at]); });
    }

    status take(const row& each) {
        if (each.line < table_.first_line) return {};
        if (each.cells.empty()) return take_empty(each);
        if (is_comment(each) && !could_be_sample(each)) return {};
        if (chosen_.skip_empty_rows == false && !rows_.gap) return rows_.gap;
        if (samples_ == 0 && table_.first_sample != likeness::sample)
            rows_.header =
                file_complaint(path_, "line ", each.line, " may be a header or a sample; set the header option");
        if (each.cells.size() > table_.width)
            return file_complaint(path_, "line ", each.line, " has ", each.cells.size(), " cells, and the others ",
                                  table_.width);
        bytes_.clear();
        for (const std::size_t at : positions_)
            if (status added = add(each, at); !added) return added;
        ++samples_;
        note_summary(each);
        return numbers_.append(bytes_);
    }

    /// A last row that is called "Total", as no sample is, was worked out from the others.
    void note_summary(const row& each) {
        if (!summary_) summary_ = {};
        if (std::ranges::count(positions_, 0U) > 0) return;
        const std::string label = lower_case(each.cells[0]);
        if (is_summary_word(label) && summaries_.insert(label).second && samples_ > 2)
            summary_ = file_complaint(path_, "line ", each.line, " is called '", each.cells[0],
                                      "'; delete it or, if it is a sample, rename it");
    }

    /// Spreadsheets save an empty row as they save one whose values are all missing.
    status take_empty(const row& each) {
        const bool has_cells = table_.separator == ' ' ? each.written == table_.width : each.written > 0;
        if (chosen_.skip_empty_rows == true || (!has_cells && !blank_is_a_row_)) return {};
        if (rows_.gaps.empty())
            rows_.gap = file_complaint(path_, "line ", each.line,
                                       " is an empty row or a sample whose values are missing; "
                                       "fill it in, or set the skip_empty_rows option");
        rows_.gaps.push_back(samples_);
        // A lone "" is how pandas keeps a missing value from being taken for an empty row.
        return table_.width == 1 && each.written == 1 ? rows_.gap : status{};
    }

    void keep(std::string_view cell, double value) {
        const std::optional<std::int64_t> large = std::abs(value) >= 0x1p53 ? integer_in(cell) : std::nullopt;
        const bool whole = large || (std::abs(value) < 0x1p53 && value == std::trunc(value));
        all_whole_ &= whole;
        rounded_ |= large.has_value();
        if (integers_ && whole)
            append_little_endian<std::int64_t>(std::array{large ? *large : static_cast<std::int64_t>(value)}, bytes_);
        else
            append_little_endian<double>(std::array{value}, bytes_);
    }

    status add(const row& each, std::size_t at) {
        const std::string_view cell = cell_of(each, at);
        std::optional<double> value = number_in(cell, decimal_ == 0 ? '.' : decimal_);
        if (decimal_ == 0 && cell.find_first_of(".,") != std::string_view::npos) {
            const std::optional<double> other = number_in(cell, ',');
            if (value.has_value() != other.has_value()) decimal_ = value ? '.' : ',';
            const bool comma = cell.find(',') != std::string_view::npos;
            if (value && other && (!doubt_ || (comma && !doubts_comma_))) {
                doubt_ =
                    complaint(each, at, {"'", cell, "' may have a decimal mark or thousands; set the decimal option"});
                doubts_comma_ = comma;
            }
            if (!value) value = other;
        }
        if (value) {
            keep(cell, *value);
            return {};
        }
        if (cell.empty()) return complaint(each, at, "the value is missing");
        return complaint(each, at,
                         {"'", printable_name(cell),
                          is_number(cell)    ? "' has another decimal mark than the rest"
                          : is_missing(cell) ? "' marks a missing value"
                                             : "' is not a number; mend it, or choose the columns to read"});
    }

    status complaint(const row& each, std::size_t at, const message& cause) const {
        const text<90> column = at < table_.names.size() ? text<90>{"column '", printable_name(table_.names[at]), "'"}
                                                         : text<90>{"cell ", at + 1};
        const bool may_be_header = samples_ == 0 && table_.names.empty() && !chosen_.header &&
                                   (table_.first_sample == likeness::names || cell_of(each, at).empty());
        return file_complaint(path_, "line ", each.line, ", ", column, ": ", cause,
                              may_be_header ? ". If that line is a header, set the header option" : "");
    }

    const std::string& path_;
    const csv_options& chosen_;
    char decimal_;
    bool integers_;
    std::optional<status> doubt_; ///< About a cell that had two readings.
    bool doubts_comma_ = false;
    table table_;
    std::vector<std::size_t> positions_;
    std::size_t samples_ = 0;
    bool blank_is_a_row_ = false;
    row_doubts rows_;
    status summary_; ///< A failure while the last row is one.
    std::set<std::string> summaries_;
    bool all_whole_ = true;
    bool rounded_ = false;
    file_bytes bytes_;
    byte_spool numbers_;
};

/// A first sample that may be a header is read if the options tolerate that, and the doubt stays with the file.
inline result<array_file> open(const std::string& path, const csv_options& chosen) {
    const likeness tolerated = chosen.defer_header ? likeness::names : likeness::labels;
    if (chosen.decimal != 0 && chosen.decimal != '.' && chosen.decimal != ',')
        return status(failure::invalid_argument, "the decimal mark must be '.' or ','");
    for (reading known{chosen.decimal};;) {
        reader pass(path, chosen, known);
        if (status read = pass.read(); !read) return read;
        if (const std::optional<reading> better = pass.correction()) {
            known = *better;
            continue;
        }
        result<array_file> file = pass.finish();
        if (file && pass.first_sample() > tolerated) return file_rows::doubts(file.value()).header;
        return file;
    }
}

} // namespace ingrain::detail::csv
