/// Tables of numbers in text, as programs and spreadsheets save them, gzipped or not. Link with libcsv and zlib.
#pragma once

#include <ingrain/io/array_file.hpp>
#include <ingrain/io/csv/table.hpp>
#include <ingrain/io/csv/text_source.hpp>

namespace ingrain {
namespace detail::csv {

/// One pass over a file. Until a cell shows which the decimal mark is, it takes it for a point.
class reader {
public:
    reader(const std::string& path, const csv_options& chosen, char decimal)
        : path_(path), chosen_(chosen), decimal_(decimal), numbers_(path, chosen.memory_limit) {}

    status read() {
        text_source source(path_, chosen_.skip_lines);
        result<std::string> piece = read_start(source);
        if (!piece) return piece;
        splitter split(path_, table_.separator, chosen_.skip_lines, [this](const row& each) { return take(each); });
        for (; piece; piece = source.next())
            if (status fed = split.feed(piece.value()); !fed || piece.value().empty()) return fed;
        return piece;
    }

    /// Whether a cell was read with a point before another showed that the mark is a comma.
    bool misread() const { return decimal_ == ',' && doubt_; }

    result<array_file> finish() {
        if (samples_ == 0) return file_complaint(path_, "it has a header and no samples");
        // Where nothing says otherwise, 1.234 has a decimal point, except between the semicolons of those who write
        // 1,5.
        if (decimal_ == 0 && doubt_ && (doubts_comma_ || table_.separator == ';')) return *doubt_;
        return array_in(path_, numbers_.finish(), {{stored_type::f64}, {samples_, positions_.size()}});
    }

private:
    /// Enough of the text to survey, however long its lines.
    result<std::string> read_start(text_source& source) {
        std::string start;
        bool whole = false;
        for (std::size_t lines = 0; !whole && lines <= survey::most_rows && start.size() < splitter::longest_row;) {
            result<std::string> piece = source.next();
            if (!piece) return piece;
            whole = piece.value().empty();
            lines += static_cast<std::size_t>(
                std::max(std::ranges::count(piece.value(), '\n'), std::ranges::count(piece.value(), '\r')));
            start += piece.value();
        }
        result<table> found = find_table(path_, start, whole, chosen_);
        if (!found) return status(found);
        table_ = found.value();
        result<std::vector<std::size_t>> positions = choose_columns(path_, table_, chosen_);
        if (!positions) return status(positions);
        positions_ = positions.value();
        return start;
    }

    /// A row that starts with # is still a sample if that begins a label, such as #17, in a column that is not read.
    bool could_be_sample(const row& each) const {
        if (!table_.labelled || each.cells[0] == "#" || each.cells[0].starts_with("# ")) return false;
        return std::ranges::all_of(positions_,
                                   [&](std::size_t at) { return at < each.cells.size() && is_number(each.cells[at]); });
    }

    status take(const row& each) {
        if (each.line < table_.first_line || (is_comment(each) && !could_be_sample(each))) return {};
        if (each.cells.size() > table_.width)
            return file_complaint(path_, "line ", each.line, " has ", each.cells.size(), " cells, and the others ",
                                  table_.width);
        values_.clear();
        for (const std::size_t at : positions_)
            if (status added = add(each, at); !added) return added;
        bytes_.clear();
        append_little_endian<double>(values_, bytes_);
        ++samples_;
        return numbers_.append(bytes_);
    }

    status add(const row& each, std::size_t at) {
        const std::string_view cell = at < each.cells.size() ? std::string_view(each.cells[at]) : "";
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
            values_.push_back(*value);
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
        return file_complaint(path_, "line ", each.line, ", ", column, ": ", cause);
    }

    const std::string& path_;
    const csv_options& chosen_;
    char decimal_;
    std::optional<status> doubt_; ///< About a cell that had two readings.
    bool doubts_comma_ = false;
    table table_;
    std::vector<std::size_t> positions_;
    std::size_t samples_ = 0;
    std::vector<double> values_;
    file_bytes bytes_;
    byte_spool numbers_;
};

} // namespace detail::csv

/// The chosen columns, as [samples, columns]. Every one of their cells must be a finite number, true or false.
inline result<array_file> try_open_csv(const std::string& path, const csv_options& chosen = {}) {
    if (chosen.decimal != 0 && chosen.decimal != '.' && chosen.decimal != ',')
        return status(failure::invalid_argument, "the decimal mark must be '.' or ','");
    for (char decimal = chosen.decimal;; decimal = ',') {
        detail::csv::reader pass(path, chosen, decimal);
        if (status read = pass.read(); !read) return read;
        if (!pass.misread()) return pass.finish();
    }
}

inline array_file open_csv(const std::string& path, const csv_options& chosen = {}) {
    return try_open_csv(path, chosen).value();
}

template <number Value> result<array<Value>> try_read_csv(const std::string& path, const csv_options& chosen = {}) {
    return detail::read_all<Value>(try_open_csv(path, chosen));
}

template <number Value> array<Value> read_csv(const std::string& path, const csv_options& chosen = {}) {
    return try_read_csv<Value>(path, chosen).value();
}

} // namespace ingrain
