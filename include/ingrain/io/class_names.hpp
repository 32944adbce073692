/// Classes that are named by words or numbers. Needs what records.hpp does.
#pragma once

#include <ingrain/io/records.hpp>

namespace ingrain {
namespace detail::records {

/// Such as -1, +1 or 2.0.
inline std::optional<double> label_number(std::string_view label) {
    return csv::plain_number(label.substr(label.starts_with('+') && !label.starts_with("+-") ? 1 : 0));
}

/// The same for 1 and 1.0, and exact for integers that a double would round.
inline std::optional<std::pair<double, std::int64_t>> label_value(std::string_view label) {
    const std::optional<double> value = label_number(label);
    if (!value) return std::nullopt;
    return std::pair{*value, std::abs(*value) < 0x1p53 ? 0 : csv::integer_in(label).value_or(0)};
}

} // namespace detail::records

class class_names {
public:
    /// How often each spelling occurs.
    using label_counts = std::map<std::string, std::size_t>;

    class_names() = default;

    /// A stored list, in its order.
    explicit class_names(std::vector<std::string> stored) : names_(std::move(stored)) {
        for (std::size_t at = 0; at < names_.size(); ++at) {
            const std::string plain = detail::records::composed(names_[at]);
            const auto index = static_cast<int>(at);
            if (!exact_.emplace(plain, index).second) continue;
            case_matters_ |= !any_case_.emplace(detail::records::folded(plain), index).second;
            if (const auto value = detail::records::label_value(plain))
                if (const auto [found, fresh] = by_value_.emplace(*value, index); !fresh) found->second.reset();
        }
    }

    /// The distinct labels without the spaces around them, sorted by value if all are numbers and otherwise by bytes.
    /// Spellings of one number, or that differ in letter case or Unicode composition, are one class under the
    /// commonest. But case counts if nothing else parts the labels, or if one of one or two letters, other than "no",
    /// has a second spelling at least a quarter as common as its first, as a and A have among handwritten letters.
    static result<class_names> try_of(std::span<const std::string> labels) {
        label_counts counts;
        for (std::size_t at = 0; at < labels.size(); ++at) {
            const std::string_view label = detail::records::stripped(labels[at]);
            if (label.empty()) return status(failure::invalid_argument, "label ", at + 1, " is empty");
            if (!detail::records::is_utf8(label))
                return status(failure::invalid_argument, "label ", at + 1, " is not UTF-8");
            ++counts[std::string(label)];
        }
        if (counts.empty()) return status(failure::invalid_argument, "there are no labels");
        return of_counts(counts);
    }
    static class_names of(std::span<const std::string> labels) { return try_of(labels).value(); }

    /// The same from labels that have been trimmed and counted.
    static class_names of_counts(const label_counts& counts) {
        namespace records = detail::records;
        const auto is_number = [](const auto& each) { return records::label_number(each.first).has_value(); };
        const bool numbers = std::ranges::all_of(counts, is_number);
        label_counts classes = merged(counts, [](const std::string& each) { return records::composed(each); });
        if (numbers)
            classes = merged(classes, records::label_value);
        else if (!case_is_meant(classes))
            classes = merged(classes, records::folded);
        std::vector<std::string> sorted;
        for (const auto& each : classes) sorted.push_back(each.first);
        if (numbers) std::ranges::sort(sorted, {}, records::label_value);
        return class_names(std::move(sorted));
    }

    const std::vector<std::string>& names() const { return names_; }
    std::size_t size() const { return names_.size(); }

    /// In any spelling that try_of would merge. Case counts if two of the names differ in nothing else.
    std::optional<int> index_of(std::string_view label) const {
        const std::string plain = detail::records::composed(label);
        if (const auto found = exact_.find(plain); found != exact_.end()) return found->second;
        if (const auto value = detail::records::label_value(plain))
            if (const auto found = by_value_.find(*value); found != by_value_.end()) return found->second;
        const auto found = any_case_.find(detail::records::folded(plain));
        return found == any_case_.end() || case_matters_ ? std::nullopt : std::optional(found->second);
    }

private:
    /// Spellings with one key become the commonest of them.
    template <std::invocable<const std::string&> Key>
    static label_counts merged(const label_counts& counts, Key key_of) {
        struct group {
            std::string spelling;
            std::size_t most = 0, total = 0;
        };
        std::map<std::invoke_result_t<Key, const std::string&>, group> groups;
        for (const auto& [spelling, count] : counts) {
            group& each = groups[key_of(spelling)];
            if (count > each.most) each = {spelling, count, each.total};
            each.total += count;
        }
        label_counts fewer;
        for (const auto& each : groups) fewer[each.second.spelling] = each.second.total;
        return fewer;
    }

    static bool case_is_meant(const label_counts& counts) {
        std::map<std::string, std::vector<std::size_t>> groups;
        for (const auto& [spelling, count] : counts) groups[detail::records::folded(spelling)].push_back(count);
        const auto starts_letter = [](char byte) { return (static_cast<unsigned char>(byte) & 0xc0U) != 0x80U; };
        for (auto& [label, each] : groups) {
            if (each.size() < 2 || label == "no" || std::ranges::count_if(label, starts_letter) > 2) continue;
            std::ranges::sort(each, std::greater{});
            if (4 * each[1] >= each[0]) return true;
        }
        return groups.size() == 1;
    }

    std::vector<std::string> names_;
    std::map<std::string, int> exact_, any_case_;
    std::map<std::pair<double, std::int64_t>, std::optional<int>> by_value_; ///< Nothing for a value that two have.
    bool case_matters_ = false;
};

/// A label for each row, trimmed. An empty one is refused by its line, and so is a mark such as NA among numbers.
inline result<std::vector<std::string>> try_labels_in(const record_file& file, std::size_t column) {
    std::vector<std::string> labels;
    labels.reserve(file.size());
    std::optional<std::size_t> marked;
    std::size_t numbers = 0, words = 0;
    for (std::size_t row = 0; row < file.size(); ++row) {
        result<std::string> cell = file.try_cell(row, column);
        if (!cell) return status(cell);
        const std::string& label = labels.emplace_back(detail::records::stripped(cell.value()));
        if (label.empty()) return file.complaint(row, column, "the label is empty; fill it in, or delete the row");
        if (detail::csv::is_missing(label))
            marked = marked.value_or(row);
        else
            ++(detail::records::label_number(label) ? numbers : words);
    }
    if (marked && numbers > 0 && words == 0)
        return file.complaint(*marked, column, "'", detail::printable_name(labels[*marked]),
                              "' marks a missing label; fill it in, or delete the row");
    return labels;
}

inline std::vector<std::string> labels_in(const record_file& file, std::size_t column) {
    return try_labels_in(file, column).value();
}

/// A text as a cell of a CSV file. An apostrophe goes before what a spreadsheet would take for a formula.
inline std::string csv_cell(std::string_view letters) {
    const std::string_view bare = letters.substr(std::min(letters.find_first_not_of(' '), letters.size()));
    const bool formula = bare.find_first_of("=+-@\t\r") == 0 && !detail::records::label_number(bare);
    const bool quoted = letters.find_first_of(",;\"\t\r\n") != std::string_view::npos || letters.starts_with(' ') ||
                        letters.ends_with(' ');
    std::string cell = std::string(quoted ? "\"" : "") + (formula ? "'" : "");
    for (const char letter : letters) cell.append(letter == '"' ? 2 : 1, letter);
    return quoted ? cell + '"' : cell;
}

} // namespace ingrain
