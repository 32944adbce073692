/// Tables of text cells: CSV, TSV or JSONL, gzipped or not. Needs nlohmann/json; link with libcsv, zlib and utf8proc.
#pragma once

#include <ingrain/io/data/records/delimited.hpp>
#include <ingrain/io/data/records/json_lines.hpp>
#include <ingrain/train/fingerprint.hpp>

namespace ingrain {

/// Opening reads and checks the whole file, and keeps 16 bytes a row beside the cells, which go to the disk past the
/// memory limit. Copies share them, and any threads may read at once.
class record_file {
public:
    /// Tells the format by content.
    static result<record_file> try_open(const std::string& path, const record_options& chosen = {}) {
        if (chosen.decimal != 0 && chosen.decimal != '.' && chosen.decimal != ',')
            return status(failure::invalid_argument, "the decimal mark must be '.' or ','");
        result<contents> made = read(path, chosen);
        if (!made) return status(made);
        return record_file(path, std::move(made).value());
    }
    static record_file open(const std::string& path, const record_options& chosen = {}) {
        return try_open(path, chosen).value();
    }

    const std::string& path() const { return all_->path; }
    std::size_t size() const { return all_->rows.size(); }
    /// Without the unnamed index columns at the start. Any other column that has no name is called by its position.
    const std::vector<std::string>& columns() const { return all_->names; }

    /// Its place in columns(). A name may be in any letter case. A position counts the file's columns from 0, index
    /// columns too, or from the end if it is negative.
    result<std::size_t> try_column(std::string_view name_or_position) const {
        result<std::size_t> named = try_column_named(name_or_position);
        const std::size_t hidden = all_->index_columns;
        const auto at =
            detail::csv::position_in(detail::records::stripped(name_or_position), hidden + columns().size());
        if (named.kind() != failure::unknown_name || !at) return named;
        if (*at >= hidden) return *at - hidden;
        return detail::file_complaint(path(), "column ", *at, " is an index without a name; choose another");
    }
    std::size_t column(std::string_view name_or_position) const { return try_column(name_or_position).value(); }

    /// The same, where a number is only a name.
    result<std::size_t> try_column_named(std::string_view label) const {
        std::vector<std::size_t> exact, alike;
        const auto [first, last] = all_->by_name.equal_range(detail::records::folded(label));
        for (auto each = first; each != last; ++each) {
            alike.push_back(each->second);
            if (columns()[each->second] == detail::records::stripped(label)) exact.push_back(each->second);
        }
        if (exact.size() == 1 || alike.size() == 1) return exact.size() == 1 ? exact[0] : alike[0];
        if (!alike.empty())
            return detail::file_complaint(path(), alike.size(), " columns are named '", detail::printable_name(label),
                                          "'; rename one");
        text<200> known;
        for (std::size_t at = 0; at < columns().size(); ++at) {
            known.append(at > 0 ? ", " : "", known.length > 110 ? "..." : detail::printable_name(columns()[at]).view());
            if (known.view().ends_with(", ...")) break;
        }
        return status(failure::unknown_name,
                      detail::file_complaint(path(), "it has no column '", detail::printable_name(label),
                                             "' among its ", columns().size(), ": ", known)
                          .message());
    }

    /// UTF-8. A CSV cell is without the spaces around it. JSON's numbers and booleans are as written, null or an absent
    /// key is empty, and a list or an object is refused.
    result<std::string> try_cell(std::size_t row, std::size_t column) const {
        result<std::vector<std::string>> one = try_cells(row, {&column, 1});
        if (!one) return status(one);
        return std::move(one.value()[0]);
    }
    std::string cell(std::size_t row, std::size_t column) const { return try_cell(row, column).value(); }

    /// Several cells of a row, in one read.
    result<std::vector<std::string>> try_cells(std::size_t row, std::span<const std::size_t> chosen) const {
        if (status inside = detail::check_indices({&row, 1}, size()); !inside) return inside;
        detail::file_bytes scratch;
        result<const unsigned char*> bytes = all_->view(row, scratch);
        if (!bytes) return status(bytes);
        std::vector<std::string> cells;
        cells.reserve(chosen.size());
        for (const std::size_t at : chosen) {
            if (at >= columns().size())
                return status(failure::out_of_range, "there is no column ", at, " among ", columns().size());
            if (cells.emplace_back(contents::cell_in(bytes.value(), at)) == detail::records::nested)
                return complaint(row, at, "it holds a list or an object; expected a text or a number");
        }
        return cells;
    }
    std::vector<std::string> cells(std::size_t row, std::span<const std::size_t> chosen) const {
        return try_cells(row, chosen).value();
    }

    /// By the file's decimal mark; true is 1 and false is 0. Nothing for 1,234 if no cell shows which mark that is.
    std::optional<double> number_in(std::string_view cell) const {
        namespace csv = detail::csv;
        cell = detail::records::stripped(cell);
        if (const auto plain = all_->json ? csv::plain_number(cell) : std::nullopt) return plain;
        if (all_->decimal != 0) return csv::number_in(cell, all_->decimal);
        const bool open = cell.find_first_of(all_->point_is_likely ? "," : ".,") != std::string_view::npos;
        return open ? std::nullopt : csv::number_in(cell, '.');
    }

    /// The number in a cell, or why it has none.
    result<double> try_number(std::size_t row, std::size_t column) const {
        result<std::string> found = try_cell(row, column);
        if (!found) return status(found);
        const std::string_view letters = detail::records::stripped(found.value());
        if (const std::optional<double> value = number_in(letters)) return *value;
        if (letters.empty()) return complaint(row, column, "the value is missing");
        return complaint(row, column, "'", detail::printable_name(letters),
                         !detail::csv::is_number(letters) ? "' is not a number"
                         : all_->decimal == 0
                             ? "' may have a decimal mark or thousands; set the decimal option"
                             : "' has another decimal mark than the rest; mend it, or set the decimal option");
    }
    double number(std::size_t row, std::size_t column) const { return try_number(row, column).value(); }

    /// The line on which a row begins, from 1.
    std::size_t line(std::size_t row) const {
        detail::check_indices({&row, 1}, size()).check();
        return all_->rows[row].line;
    }

    /// A failure that names the file, and the line and column of a cell that it has.
    template <text_part... Parts> status complaint(std::size_t row, std::size_t column, const Parts&... cause) const {
        return detail::file_complaint(path(), "line ", line(row), ", column '",
                                      detail::printable_name(columns()[column]), "': ", cause...);
    }

    /// Of the texts in those columns. 0 if they cannot be read.
    std::uint64_t fingerprint(std::span<const std::size_t> chosen) const {
        ingrain::fingerprint made;
        for (std::size_t row = 0; row < size(); ++row) {
            result<std::vector<std::string>> found = try_cells(row, chosen);
            if (!found) return 0;
            for (const std::string& each : found.value()) {
                made.add_bits(each.size());
                for (const char letter : each) made.add_bits(static_cast<unsigned char>(letter));
            }
        }
        return made.value();
    }

private:
    using contents = detail::records::contents;

    struct shared : contents {
        std::string path;
        std::multimap<std::string, std::size_t> by_name{};
    };

    record_file(const std::string& source, contents found) {
        shared made{std::move(found), source};
        for (std::size_t at = 0; at < made.names.size(); ++at)
            made.by_name.emplace(detail::records::folded(made.names[at]), at);
        all_ = std::make_shared<const shared>(std::move(made));
    }

    static result<contents> read(const std::string& path, const record_options& chosen) {
        using detail::csv::quoting;
        for (quoting quotes = quoting::lenient;; quotes = quoting::none) {
            detail::csv::text_source source(path, chosen.skip_lines);
            bool whole = false;
            result<std::string> first = detail::csv::start_of(source, whole);
            if (!first) return status(first);
            std::string& start = first.value();
            if (const file_kind kind = detail::kind_of(std::string_view(start).substr(0, detail::telling_bytes));
                kind != file_kind::text && kind != file_kind::unknown)
                return detail::wrong_kind(path, kind, "CSV or JSONL");
            if (start.find('\0') != std::string::npos)
                return detail::file_complaint(path,
                                              "it has a zero byte, as binary files and UTF-16 do; save it as UTF-8");
            if (detail::records::is_json(start))
                return detail::records::read_json_lines(path, chosen, source, std::move(start));
            detail::records::delimited_reader pass(path, chosen, quotes);
            result<contents> made = pass.read(source, std::move(start), whole);
            // A pipe cannot be read twice.
            if (quotes == quoting::none || !pass.may_be_unquoted() || !detail::stored_file::open(path)) return made;
        }
    }

    std::shared_ptr<const shared> all_;
};

} // namespace ingrain
