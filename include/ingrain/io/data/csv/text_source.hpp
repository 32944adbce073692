/// Reads a text file in pieces.
#pragma once

#include <ingrain/io/bytes/input_file.hpp>

#include <iconv.h>

namespace ingrain::detail::csv {

/// The text after the first lines, whatever those hold: in UTF-8 if it starts with a byte order mark, and otherwise as
/// it is.
class text_source {
public:
    text_source(const std::string& path, std::size_t skip_lines) : file_(path), lines_to_skip_(skip_lines) {}

    /// Empty at the end.
    result<std::string> next() {
        for (;;) {
            result<file_bytes> read = file_.read(input_file::chunk);
            if (!read) return status(read);
            const bool last = read.value().empty();
            std::string piece(as_text(read.value()));
            if (std::exchange(at_start_, false)) take_mark(piece);
            if (wide_ != nullptr && !narrow(piece, last))
                return file_.complaint("its UTF-16 text cannot be read; save it as UTF-8");
            drop_lines(piece);
            if (last || !piece.empty()) return piece;
        }
    }

private:
    void take_mark(std::string& piece) {
        if (piece.starts_with("\xff\xfe")) wide_ = "UTF-16LE";
        if (piece.starts_with("\xfe\xff")) wide_ = "UTF-16BE";
        piece.erase(0, wide_ != nullptr ? 2 : piece.starts_with("\xef\xbb\xbf") ? 3 : 0);
    }

    bool narrow(std::string& piece, bool last) {
        unconverted_ += piece;
        piece.resize(2 * unconverted_.size());
        char *from = unconverted_.data(), *to = piece.data();
        std::size_t left = unconverted_.size(), room = piece.size();
        if (iconv_t converter = iconv_open("UTF-8", wide_); reinterpret_cast<std::intptr_t>(converter) != -1) {
            iconv(converter, &from, &left, &to, &room);
            iconv_close(converter);
        }
        piece.resize(piece.size() - room);
        unconverted_.erase(0, unconverted_.size() - left);
        return left < (last ? 1U : 4U); // A piece may end inside a character of four bytes.
    }

    void drop_lines(std::string& piece) {
        std::size_t at = 0;
        for (; at < piece.size(); ++at) {
            const bool rest_of_ending = std::exchange(after_return_, false) && piece[at] == '\n';
            if (rest_of_ending) continue;
            if (lines_to_skip_ == 0) break;
            after_return_ = piece[at] == '\r';
            if (after_return_ || piece[at] == '\n') --lines_to_skip_;
        }
        piece.erase(0, at);
    }

    input_file file_;
    std::size_t lines_to_skip_;
    bool at_start_ = true;
    bool after_return_ = false;
    const char* wide_ = nullptr;
    std::string unconverted_;
};

} // namespace ingrain::detail::csv
