/// Reads JSONL as a table: a row for each line, and a column for each key that any line has. Needs nlohmann/json.
#pragma once

#include <ingrain/io/data/records/layout.hpp>
#include <ingrain/io/data/records/store.hpp>

#include <nlohmann/json.hpp>

namespace ingrain::detail::records {

/// Takes the events of nlohmann's SAX parser for one line after another. Each returns false to stop it.
class json_row {
public:
    std::vector<std::string> names, cells;
    message problem;

    bool null() { return add(""); }
    bool boolean(bool value) { return add(value ? "true" : "false"); }
    bool number_integer(std::int64_t value) { return add(std::to_string(value)); }
    bool number_unsigned(std::uint64_t value) { return add(std::to_string(value)); }
    bool number_float(double, std::string written) {
        std::ranges::replace(written, ',', '.'); // The parser puts in the locale's mark.
        return add(written);
    }
    bool string(const std::string& value) { return add(value); }
    bool binary(nlohmann::json::binary_t&) { return add(nested); }

    bool start_object(std::size_t) {
        if (depth_ > 0) return start_array(0);
        cells.clear();
        given_.assign(names.size(), false);
        depth_ = 1;
        return true;
    }
    bool start_array(std::size_t) { return add(nested) && ++depth_ > 0; }
    bool end_object() { return depth_-- > 0; }
    bool end_array() { return end_object(); }

    bool key(const std::string& label) {
        constexpr std::size_t most_keys = 1 << 14;
        if (depth_ > 1) return true;
        column_ = columns_.try_emplace(label, names.size()).first->second;
        if (column_ == most_keys) return refuse({"the file has more than ", most_keys, " different keys"});
        if (column_ == names.size()) names.push_back(label);
        given_.resize(names.size());
        if (given_[column_]) return refuse({"it has the key '", printable_name(label), "' twice"});
        given_[column_] = true;
        return true;
    }

    bool parse_error(std::size_t position, const std::string&, const nlohmann::json::exception&) {
        return refuse(
            {"it is not valid JSON at byte ", position, "; expected one whole object a line, as `jq -c` writes"});
    }

private:
    bool refuse(const message& cause) {
        problem = cause;
        return false;
    }

    bool add(std::string_view cell) {
        if (depth_ == 0) return refuse("it is not a JSON object; `jq -c '.[]'` turns an array into one object a line");
        if (depth_ > 1) return true;
        cells.resize(std::max(cells.size(), column_ + 1));
        cells[column_] = cell;
        return true;
    }

    std::map<std::string, std::size_t> columns_;
    std::vector<bool> given_;
    std::size_t depth_ = 0, column_ = 0;
};

inline bool opens_object(std::string_view start) {
    std::string signs;
    for (std::size_t at = 0; signs.size() < 3 && (at = start.find_first_not_of(" \t\r\n", at)) != start.npos;)
        signs += start[at++];
    return signs.starts_with("{\"") || signs == "{}{" || signs == "[{\"";
}

/// Whether it begins as a JSON object or an array of them does, or its second line does.
inline bool is_json(std::string_view start) {
    return opens_object(start) || opens_object(start.substr(std::min(start.find_first_of("\r\n"), start.size())));
}

/// Python's json module writes NaN for a missing number, which is not JSON.
inline std::string with_null_for_nan(std::string_view letters) {
    std::string mended;
    bool in_string = false, escaped = false;
    for (const char letter : letters) {
        in_string ^= letter == '"' && !escaped;
        escaped = letter == '\\' && !escaped;
        mended += letter;
        if (!in_string && mended.ends_with("NaN")) mended.replace(mended.size() - 3, 3, "null");
    }
    return mended;
}

/// `held` is what has been taken from `source`.
inline result<contents> read_json_lines(const std::string& path, const record_options& chosen, csv::text_source& source,
                                        std::string held) {
    row_writer writer(path, chosen.memory_limit);
    json_row row;
    std::size_t line = chosen.skip_lines + 1;
    const auto take = [&](std::string_view letters) -> status {
        if (letters = stripped(letters); letters.empty()) return {};
        if (status sound = check_utf8(path, line, letters); !sound) return sound;
        if (letters.find('\0') != letters.npos) return file_complaint(path, "line ", line, " has a zero byte");
        if (!nlohmann::json::sax_parse(with_null_for_nan(letters), &row))
            return file_complaint(path, "line ", line, ": ", row.problem);
        return writer.add(line, row.cells);
    };
    bool after_return = false;
    for (std::size_t searched = 0, more = 1;;) {
        std::size_t first = 0;
        for (std::size_t end = searched; end < held.size(); ++end) {
            const bool rest_of_ending = std::exchange(after_return, held[end] == '\r') && held[end] == '\n';
            if (held[end] != '\n' && held[end] != '\r') continue;
            if (status taken = take(std::string_view(held).substr(first, end - first)); !taken) return taken;
            first = end + 1;
            line += rest_of_ending ? 0 : 1;
        }
        searched = held.erase(0, first).size();
        if (more == 0) break;
        if (searched > csv::splitter::longest_row)
            return file_complaint(path, "line ", line, " has more than ", csv::splitter::longest_row, " bytes");
        result<std::string> piece = source.next();
        if (!piece) return status(piece);
        more = piece.value().size();
        held += more > 0 ? piece.value() : "\n";
    }
    if (row.names.empty()) return file_complaint(path, "its objects have no keys");
    return writer.finish({.names = std::move(row.names), .decimal = chosen.decimal, .json = true});
}

} // namespace ingrain::detail::records
