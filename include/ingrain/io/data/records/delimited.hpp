/// Reads the cells of a CSV or TSV file as text.
#pragma once

#include <ingrain/io/data/records/layout.hpp>
#include <ingrain/io/data/records/store.hpp>

namespace ingrain::detail::records {

/// One pass over a file.
class delimited_reader {
public:
    delimited_reader(const std::string& path, const record_options& chosen, csv::quoting quotes)
        : path_(path), chosen_(chosen), quotes_(quotes), writer_(path, chosen.memory_limit) {}

    /// `start` is what has been taken from `source`.
    result<contents> read(csv::text_source& source, std::string start, bool whole) {
        result<table_layout> found = find_layout(path_, start, whole, chosen_, quotes_, layout_.separator);
        misquoted_ = found.message().ends_with("never closed");
        if (!found) return status(found);
        layout_ = std::move(found).value();
        if (status named = take_names(); !named) return named;
        csv::splitter split(
            path_, layout_.separator, chosen_.skip_lines, [this](const csv::row& each) { return take(each); }, quotes_);
        for (result<std::string> piece = std::move(start);; piece = source.next()) {
            if (!piece) return status(piece);
            if (piece.value().find('\0') != std::string::npos)
                return file_complaint(path_, "it has a zero byte, as binary files and UTF-16 do; save it as UTF-8");
            const status fed = split.feed(piece.value());
            misquoted_ = split.misquoted();
            if (!fed) return fed;
            if (piece.value().empty()) break;
        }
        if (writer_.size() == 0) return file_complaint(path_, "it has a header and no rows");
        if (!summary_) return summary_;
        made_.decimal = chosen_.decimal;
        made_.point_is_likely = layout_.separator != ';';
        return writer_.finish(std::move(made_));
    }

    /// Lines of sentences, alone or between tabs, are often written without any quoting.
    bool may_be_unquoted() const {
        return misquoted_ && !spans_lines_ && (layout_.separator == '\t' || layout_.separator == no_separator);
    }

private:
    status take_names() {
        const std::vector<std::string>& names = layout_.names;
        // pandas calls its own index "Unnamed: 0" once it has read it back.
        const auto is_index = [](const std::string& each) { return each.empty() || each.starts_with("Unnamed: 0"); };
        std::size_t& first = made_.index_columns;
        while (layout_.has_header && first + 1 < names.size() && is_index(names[first])) ++first;
        for (std::size_t at = first; at < names.size(); ++at) {
            if (status sound = check_utf8(path_, layout_.first_line - 1, names[at]); !sound) return sound;
            made_.names.push_back(names[at].empty() ? std::to_string(at) : names[at]);
        }
        return made_.names.empty() ? file_complaint(path_, "its header has no names") : status{};
    }

    status take(const csv::row& each) {
        if (each.line < layout_.first_line) return {};
        const std::size_t width = layout_.names.size(), written = cells_written(each, layout_.separator);
        const bool empty_cell = width == 1 && written == 1 && !chosen_.skip_empty_rows;
        if (each.cells.empty() && !empty_cell) {
            if (gap_ == 0 && (written > 0 || width == 1)) gap_ = each.line;
            return {};
        }
        if (gap_ > 0 && chosen_.skip_empty_rows == false)
            return file_complaint(path_, "line ", gap_, " is an empty row or a sample whose values are missing; ",
                                  "fill it in, or set the skip_empty_rows option");
        // Files that were joined keep their headers.
        if (layout_.has_header && width > 1 && each.cells == layout_.names) return {};
        if (written < width || each.cells.size() > width)
            return file_complaint(path_, "line ", each.line, " has ", written, written == 1 ? " cell" : " cells",
                                  ", and the ", layout_.has_header ? "header " : "first row ", width,
                                  written > width ? "; put quotation marks around a cell that holds the separator"
                                                  : "");
        cells_.clear();
        for (std::size_t at = made_.index_columns; at < each.cells.size(); ++at) {
            if (status sound = check_utf8(path_, each.line, each.cells[at]); !sound) return sound;
            cells_.push_back(with_plain_breaks(each.cells[at]));
        }
        note_summary(each);
        return writer_.add(each.line, cells_);
    }

    /// A text is the same whichever system saved it.
    std::string with_plain_breaks(const std::string& cell) {
        if (cell.find_first_of("\r\n") == std::string::npos) return cell;
        spans_lines_ |= layout_.separator == no_separator || cell.find(layout_.separator) == std::string::npos;
        std::string plain;
        for (std::size_t at = 0; at < cell.size(); ++at)
            if (cell[at] != '\r' || cell[at + 1] != '\n') plain += cell[at] == '\r' ? '\n' : cell[at];
        return plain;
    }

    /// A last row of numbers that is called "Total", as no other is, was worked out from the others.
    void note_summary(const csv::row& each) {
        if (!summary_) summary_ = {};
        if (each.cells.size() < 3 || !csv::is_summary_word(each.cells[0])) return;
        if (summaries_.insert(lower_case(each.cells[0])).second && writer_.size() > 1 &&
            std::ranges::any_of(each.cells, csv::is_number))
            summary_ = file_complaint(path_, "line ", each.line, " is called '", each.cells[0],
                                      "'; delete it or, if it is a sample, rename it");
    }

    const std::string& path_;
    const record_options& chosen_;
    csv::quoting quotes_;
    table_layout layout_;
    contents made_;
    row_writer writer_;
    std::vector<std::string> cells_;
    std::size_t gap_ = 0; ///< The line of the first empty row.
    bool misquoted_ = false;
    bool spans_lines_ = false; ///< Whether some cell does, which shows that the file has quoting.
    status summary_;           ///< A failure while the last row is one.
    std::set<std::string> summaries_;
};

} // namespace ingrain::detail::records
