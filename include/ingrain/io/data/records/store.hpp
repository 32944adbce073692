/// Rows of text cells, in memory while they are few. Each is its number of cells, where each ends, and their letters.
#pragma once

#include <ingrain/io/bytes/byte_store.hpp>
#include <ingrain/io/data/records/spelling.hpp>

#include <cstring>

namespace ingrain::detail::records {

/// Stands for a list or an object of JSON. It is not UTF-8, so no text equals it.
inline constexpr std::string_view nested = "\xff";

struct row_place {
    std::uint64_t end;
    std::size_t line;
};

/// What a reader makes of a file.
struct contents {
    std::vector<std::string> names{};
    std::size_t index_columns = 0; ///< Those before `names` in the file, which are not kept.
    std::vector<row_place> rows{};
    byte_store cells{file_bytes{}};
    char decimal = 0;            ///< 0 if no cell shows it.
    bool point_is_likely = true; ///< Whether 1.234 then has a decimal point.
    bool json = false;

    /// The bytes of a row, for cell_in.
    result<const unsigned char*> view(std::size_t row, file_bytes& scratch) const {
        const std::uint64_t first = row == 0 ? 0 : rows[row - 1].end;
        return cells.view(first, static_cast<std::size_t>(rows[row].end - first), scratch);
    }

    static std::string_view cell_in(const unsigned char* row, std::size_t column) {
        const auto number = [row](std::size_t at) {
            std::uint32_t value = 0;
            std::memcpy(&value, row + sizeof value * at, sizeof value);
            return std::size_t{value};
        };
        if (column >= number(0)) return {};
        const std::size_t first = column == 0 ? 0 : number(column);
        return as_text({row + sizeof(std::uint32_t) * (1 + number(0)) + first, number(column + 1) - first});
    }
};

inline status check_utf8(std::string_view path, std::size_t line, std::string_view letters) {
    if (is_utf8(letters)) return {};
    return file_complaint(path, "line ", line,
                          " is not UTF-8, but perhaps Windows-1252; save the file as UTF-8 (in Excel, 'CSV UTF-8')");
}

class row_writer {
public:
    row_writer(const std::string& path, std::size_t memory_limit) : spool_(path, memory_limit) {}

    std::size_t size() const { return rows_.size(); }

    status add(std::size_t line, std::span<const std::string> cells) {
        ends_.assign(1, static_cast<std::uint32_t>(cells.size()));
        letters_.clear();
        for (const std::string& cell : cells) {
            letters_.insert(letters_.end(), cell.begin(), cell.end());
            ends_.push_back(static_cast<std::uint32_t>(letters_.size()));
            vote(cell);
        }
        const auto* const ends = reinterpret_cast<const unsigned char*>(ends_.data());
        status outcome = spool_.append({ends, ends_.size() * sizeof(std::uint32_t)});
        if (outcome) outcome = spool_.append(letters_);
        rows_.push_back({spool_.size(), line});
        return outcome;
    }

    result<contents> finish(contents made) {
        result<byte_store> cells = spool_.finish();
        if (!cells) return status(cells);
        made.cells = std::move(cells).value();
        made.rows = std::move(rows_);
        if (made.decimal == 0 && points_ + commas_ > 0) made.decimal = commas_ > points_ ? ',' : '.';
        return made;
    }

private:
    /// A number that has one reading shows the decimal mark.
    void vote(std::string_view cell) {
        if (cell.size() > 40 || cell.find_first_of(".,") == std::string_view::npos) return;
        const bool point = csv::number_in(cell, '.').has_value(), comma = csv::number_in(cell, ',').has_value();
        if (point != comma) ++(point ? points_ : commas_);
    }

    byte_spool spool_;
    std::vector<row_place> rows_;
    std::vector<std::uint32_t> ends_;
    file_bytes letters_;
    std::size_t points_ = 0, commas_ = 0;
};

} // namespace ingrain::detail::records
