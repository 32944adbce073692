/// Cuts text into rows of cells, with libcsv.
#pragma once

#include <ingrain/io/input_file.hpp>

#include <csv.h>
#include <iconv.h>

#include <functional>

namespace ingrain::detail::csv {

struct row {
    std::size_t line = 1;           ///< Where it starts, counted from 1.
    std::vector<std::string> cells; ///< Without the spaces around each, and without the empty ones at the end.
};

/// A text file in pieces of UTF-8, if it starts with a byte order mark, and otherwise as it is.
class text_source {
public:
    explicit text_source(const std::string& path) : file_(path) {}

    /// Empty at the end.
    result<std::string> next() {
        result<file_bytes> read = file_.read(input_file::chunk);
        if (!read) return status(read);
        std::string piece(as_text(read.value()));
        if (std::exchange(at_start_, false)) take_mark(piece);
        return wide_ == nullptr ? std::move(piece) : narrowed(piece);
    }

private:
    void take_mark(std::string& piece) {
        if (piece.starts_with("\xff\xfe")) wide_ = "UCS-2LE";
        if (piece.starts_with("\xfe\xff")) wide_ = "UCS-2BE";
        piece.erase(0, wide_ != nullptr ? 2 : piece.starts_with("\xef\xbb\xbf") ? 3 : 0);
    }

    result<std::string> narrowed(std::string& piece) const {
        std::string narrow(2 * piece.size(), '\0');
        char *from = piece.data(), *to = narrow.data();
        std::size_t left = piece.size(), room = narrow.size();
        if (iconv_t converter = iconv_open("UTF-8", wide_); reinterpret_cast<std::intptr_t>(converter) != -1) {
            iconv(converter, &from, &left, &to, &room);
            iconv_close(converter);
        }
        if (left > 0) return file_.complaint("its UTF-16 text cannot be read; save it as UTF-8");
        return narrow.substr(0, narrow.size() - room);
    }

    input_file file_;
    bool at_start_ = true;
    const char* wide_ = nullptr;
};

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

/// Hands on each row that is not empty. A separator of ' ' stands for any run of spaces.
class splitter {
public:
    static constexpr std::size_t longest_row = std::size_t{64} << 20U;

    splitter(std::string_view path, char separator, std::function<status(const row&)> take)
        : path_(path), separator_(separator), take_(std::move(take)) {
        csv_init(&parser_, CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL);
        csv_set_delim(&parser_, static_cast<unsigned char>(separator));
        csv_set_blk_size(&parser_, 4096);
    }
    splitter(const splitter&) = delete;
    splitter& operator=(const splitter&) = delete;
    ~splitter() { csv_free(&parser_); }

    /// Takes the next piece of the text, or an empty one at its end. Returns the first failure so far.
    status feed(std::string_view piece) {
        row_bytes_ += piece.size();
        const bool sound = piece.empty()
                               ? csv_fini(&parser_, on_cell, on_row, this) == 0
                               : csv_parse(&parser_, piece.data(), piece.size(), on_cell, on_row, this) == piece.size();
        if (state_ && !sound)
            return file_complaint(path_, "line ", row_.line, " has a quotation mark that is stray or never closed");
        if (state_ && row_bytes_ > longest_row)
            return file_complaint(path_, "line ", row_.line, " has more than ", longest_row, " bytes");
        return state_;
    }

private:
    static void on_cell(void* letters, std::size_t size, void* owner) {
        splitter& self = *static_cast<splitter*>(owner);
        const std::string_view cell(static_cast<const char*>(letters), size);
        self.inner_lines_ += static_cast<std::size_t>(std::ranges::count(cell, '\n'));
        if (size > 0 || self.separator_ != ' ') self.row_.cells.emplace_back(trimmed(cell));
    }

    static void on_row(int ending, void* owner) { static_cast<splitter*>(owner)->finish_row(ending); }

    void finish_row(int ending) {
        const bool rest_of_ending = std::exchange(last_ending_, ending) == '\r' && ending == '\n' && row_.cells.empty();
        while (!row_.cells.empty() && row_.cells.back().empty()) row_.cells.pop_back();
        if (state_ && !row_.cells.empty()) state_ = take_(row_);
        row_.line += std::exchange(inner_lines_, 0) + (rest_of_ending ? 0 : 1);
        row_.cells.clear();
        row_bytes_ = 0;
    }

    std::string_view path_;
    char separator_;
    std::function<status(const row&)> take_;
    csv_parser parser_{};
    row row_;
    std::size_t row_bytes_ = 0;
    std::size_t inner_lines_ = 0;
    int last_ending_ = 0;
    status state_;
};

} // namespace ingrain::detail::csv
