/// Tells JSONL from plain text, and reads a file line by line.
#pragma once

#include <ingrain/io/bytes/file_kind.hpp>
#include <ingrain/io/bytes/letter_case.hpp>
#include <ingrain/text/jinja/strings.hpp>

namespace ingrain::detail::chat {

inline constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";

/// FNV-1a, in 64 bits.
class digest {
public:
    digest& add(std::string_view bytes) {
        for (const char byte : bytes) add_byte(static_cast<unsigned char>(byte));
        return *this;
    }
    void add(std::int32_t number) {
        for (unsigned shift = 0; shift < 32; shift += 8)
            add_byte((static_cast<std::uint32_t>(number) >> shift) & 0xffU);
    }
    std::uint64_t whole() const { return state_; }
    std::uint32_t folded() const { return static_cast<std::uint32_t>(state_ ^ (state_ >> 32U)); }

private:
    void add_byte(std::uint32_t byte) { state_ = (state_ ^ byte) * 1099511628211U; }
    std::uint64_t state_ = 14695981039346656037U;
};

/// A part of a file, with what shows that it is still the same.
struct file_part {
    std::uint64_t offset = 0;
    std::uint32_t size = 0, check = 0;

    static file_part of(std::uint64_t offset, std::string_view bytes) {
        return {offset, static_cast<std::uint32_t>(bytes.size()), digest().add(bytes).folded()};
    }

    result<std::string> read_again(const stored_file& file) const {
        if (std::cmp_equal(file.about().st_size, file.size())) {
            result<file_bytes> bytes = file.read(offset, size);
            if (!bytes) return status(bytes);
            if (of(offset, as_text(bytes.value())).check == check) return std::string(as_text(bytes.value()));
        }
        return file.complaint("it has changed since it was opened");
    }
};

/// Whether `letters` begins with these signs, whatever white space lies before and between them.
inline bool opens_with(std::string_view letters, std::string_view signs) {
    for (const char sign : signs) {
        const std::size_t at = letters.find_first_not_of(" \t\r\n");
        if (at == letters.npos || letters[at] != sign) return false;
        letters.remove_prefix(at + 1);
    }
    return true;
}

inline bool has_extension(std::string_view path, std::string_view extensions) {
    return jinja::is_among(lower_case(path.substr(std::min(path.rfind('.'), path.size()))), extensions);
}

inline bool is_named_as_json(std::string_view path) { return has_extension(path, " .jsonl .ndjson .jsonlines .json "); }

/// Whether half or more of the lines that are not blank begin as a JSON object does.
inline bool mostly_objects(std::string_view start) {
    int balance = 0;
    for (std::size_t at = 0, end = 0; (at = start.find_first_not_of(" \t\r\n", end)) != start.npos;) {
        end = start.find_first_of("\r\n", at);
        balance += opens_with(start.substr(at, end - at), "{\"") ? 1 : -1;
    }
    return balance >= 0 && start.find('{') != start.npos;
}

struct text_layout {
    bool json_lines;
    /// Past the byte order mark.
    std::uint64_t first;
};

/// A file is JSONL if its name or its first bytes say so. What is neither that nor plain text is refused.
inline result<text_layout> layout_of(const stored_file& file) {
    result<file_bytes> bytes = file.read(0, std::min<std::uint64_t>(file.size(), telling_bytes));
    if (!bytes) return status(bytes);
    std::string_view start = as_text(bytes.value());
    const file_kind kind = kind_of(start);
    if (kind == file_kind::gzip) return file.complaint("it is compressed with gzip; unpack it");
    if (kind == file_kind::packed) return file.complaint("it is compressed with bzip2, xz or zstd; unpack it");
    if (kind == file_kind::zip) return file.complaint("it is a zip archive; expected JSONL or plain text");
    if (kind == file_kind::foreign)
        return file.complaint("it is Parquet, Arrow, a pickle or the like; save it as JSONL or plain text");
    if (start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff"))
        return file.complaint("it is UTF-16 or UTF-32; save it as UTF-8");
    if (start.substr(0, 4).find('\0') != start.npos || kind == file_kind::npy)
        return file.complaint("it is binary, or UTF-16; expected JSONL or plain text in UTF-8");
    if (has_extension(file.path(), " .csv .tsv "))
        return file.complaint("its name says that it is a table; save it as JSONL, or name it .txt to take it as text");

    const std::size_t mark = start.starts_with(byte_order_mark) ? byte_order_mark.size() : 0;
    start.remove_prefix(mark);
    const bool named = is_named_as_json(file.path());
    if (opens_with(start, "[{\"") || (named && opens_with(start, "[")))
        return file.complaint(
            "line 1: it is a JSON array; expected JSONL, one object a line, which `jq -c '.[]'` makes");
    return text_layout{named || opens_with(start, "{\"") || mostly_objects(start), mark};
}

struct file_line {
    std::string_view letters;
    std::uint64_t offset, number;
};

/// Lines end with \n, \r\n or \r.
class line_reader {
public:
    line_reader(const stored_file& file, std::uint64_t first) : file_(file), offset_(first) {}

    /// The next line that is not blank, which lasts until the next call. Empty at the end.
    result<file_line> next() {
        for (std::size_t end = at_;;) {
            while (end < held_.size() && held_[end] != '\n' && held_[end] != '\r') ++end;
            if (end - at_ > most_bytes)
                return file_.complaint("line ", number_, ": it has more than ", most_bytes, " bytes");
            // The byte after a \r is needed too.
            if (const std::uint64_t unread = file_.size() - offset_ - held_.size();
                end + 1 >= held_.size() && unread > 0) {
                result<file_bytes> more = file_.read(offset_ + held_.size(), std::min<std::uint64_t>(unread, 1 << 16));
                if (!more) return status(more);
                held_.erase(0, at_).append(as_text(more.value()));
                offset_ += at_;
                end -= std::exchange(at_, 0);
                continue;
            }
            const std::string_view all = held_;
            if (at_ == all.size()) return file_line{};
            const file_line line{all.substr(at_, end - at_), offset_ + at_, number_++};
            at_ = end = std::min(end + (all.substr(end).starts_with("\r\n") ? 2 : 1), all.size());
            if (!jinja::stripped_left(line.letters).empty()) return line;
        }
    }

private:
    static constexpr std::size_t most_bytes = 1 << 26;
    const stored_file& file_;
    std::string held_;
    /// Of `held_` in the file.
    std::uint64_t offset_, number_ = 1;
    std::size_t at_ = 0;
};

} // namespace ingrain::detail::chat
