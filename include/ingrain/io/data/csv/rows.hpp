/// Cuts text into rows of cells, with libcsv.
#pragma once

#include <ingrain/io/bytes/stored_file.hpp>

#include <csv.h>

#include <functional>

namespace ingrain::detail::csv {

struct row {
    std::size_t line = 1;           ///< Where it starts, counted from 1.
    std::vector<std::string> cells; ///< Without the spaces around each, and without the empty ones at the end.
    std::size_t written = 0;        ///< The cells, with those at the end. 0 for a blank line.
};

inline std::string_view cell_of(const row& each, std::size_t at) {
    return at < each.cells.size() ? std::string_view(each.cells[at]) : "";
}

inline std::string_view trimmed(std::string_view cell) {
    for (std::size_t before = 0; before != cell.size();) {
        before = cell.size();
        for (const std::string_view space : {" ", "\t", "\xc2\xa0", "\x1a"}) {
            if (cell.starts_with(space)) cell.remove_prefix(space.size());
            if (cell.ends_with(space)) cell.remove_suffix(space.size());
        }
    }
    return cell;
}

enum class quoting : std::uint8_t {
    strict,
    lenient, ///< In a cell that does not begin with one, a quotation mark is a letter, as it is for Python.
    none,
};

/// Hands on each row. A separator of ' ' stands for any run of spaces.
class splitter {
public:
    static constexpr std::size_t longest_row = std::size_t{64} << 20U;

    /// Lines are numbered as in the file, of which `skipped_lines` come before the text.
    splitter(std::string_view path, char separator, std::size_t skipped_lines, std::function<status(const row&)> take,
             quoting quotes = quoting::strict)
        : path_(path), separator_(separator), quotes_(quotes), take_(std::move(take)), row_{skipped_lines + 1, {}, 0} {
        csv_init(&parser_, rules);
        if (quotes == quoting::none) csv_set_quote(&parser_, 0);
        csv_set_delim(&parser_, static_cast<unsigned char>(separator));
        csv_set_blk_size(&parser_, 4096);
    }
    splitter(const splitter&) = delete;
    splitter& operator=(const splitter&) = delete;
    ~splitter() { csv_free(&parser_); }

    /// Takes the next piece of the text, or an empty one at its end. Returns the first failure so far.
    status feed(std::string_view piece) {
        row_bytes_ += piece.size();
        const bool sound = piece.empty() ? csv_fini(&parser_, on_cell, on_row, this) == 0 : parse(piece);
        misquoted_ = state_ && !sound;
        if (misquoted_)
            return file_complaint(path_, "line ", row_.line, " has a quotation mark that is stray or never closed");
        if (state_ && row_bytes_ > longest_row)
            return file_complaint(path_, "line ", row_.line, " has more than ", longest_row, " bytes");
        return state_;
    }

    /// Whether that failure was a quotation mark's.
    bool misquoted() const { return misquoted_; }

private:
    static constexpr unsigned char rules = CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL;

    bool parse(std::string_view piece) {
        for (;;) {
            piece.remove_prefix(csv_parse(&parser_, piece.data(), piece.size(), on_cell, on_row, this));
            if (piece.empty() || quotes_ != quoting::lenient || parser_.quoted != 0) return piece.empty();
            csv_set_opts(&parser_, CSV_REPALL_NL);
            if (csv_parse(&parser_, piece.data(), 1, on_cell, on_row, this) != 1) return false;
            csv_set_opts(&parser_, rules);
            piece.remove_prefix(1);
        }
    }

    static void on_cell(void* letters, std::size_t size, void* owner) {
        splitter& self = *static_cast<splitter*>(owner);
        const std::string_view cell(static_cast<const char*>(letters), size);
        self.inner_lines_ += static_cast<std::size_t>(std::ranges::count(cell, '\n'));
        ++self.row_.written;
        if (size > 0 || self.separator_ != ' ') self.row_.cells.emplace_back(trimmed(cell));
    }

    static void on_row(int ending, void* owner) { static_cast<splitter*>(owner)->finish_row(ending); }

    void finish_row(int ending) {
        const bool rest_of_ending = std::exchange(last_ending_, ending) == '\r' && ending == '\n' && row_.written == 0;
        while (!row_.cells.empty() && row_.cells.back().empty()) row_.cells.pop_back();
        if (state_ && !rest_of_ending) state_ = take_(row_);
        row_.line += std::exchange(inner_lines_, 0) + (rest_of_ending ? 0 : 1);
        row_.cells.clear();
        row_.written = row_bytes_ = 0;
    }

    std::string_view path_;
    char separator_;
    quoting quotes_;
    bool misquoted_ = false;
    std::function<status(const row&)> take_;
    csv_parser parser_{};
    row row_;
    std::size_t row_bytes_ = 0;
    std::size_t inner_lines_ = 0;
    int last_ending_ = 0;
    status state_;
};

} // namespace ingrain::detail::csv
