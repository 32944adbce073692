/// Decides what a column of a table is to a model: a number, a category, or nothing.
#pragma once

#include <ingrain/io/class_names.hpp>

#include <cfloat>

namespace ingrain::detail::records {

/// One column of a model's input, or for a category one for each of its values.
struct feature {
    std::string column;
    std::optional<class_names> categories{}; ///< An empty one stands for a missing value.
    float fill = 0;                          ///< Stands in for a missing number.
    float mean = 0;
    double deviation = 0;

    std::size_t width() const { return categories ? categories->size() : 1; }
};

/// The marks of a missing category. Words such as "none" and "unknown" are categories like any other.
inline constexpr std::string_view missing_marks[] = {"", "?", "na", "n/a", "#n/a", "<na>", "nan", "null"};

inline std::string_view category_in(std::string_view cell) {
    return std::ranges::count(missing_marks, lower_case(cell)) > 0 ? "" : cell;
}

/// Infinity is not missing, and not a number that a model can take either.
inline bool is_missing_number(std::string_view cell) {
    return csv::is_missing(cell) && lower_case(cell).find("inf") == std::string::npos;
}

inline bool fits_float(double value) { return std::abs(value) <= double{FLT_MAX} / 2; }

/// Why a cell that is not missing gives no input.
inline status not_a_number(const record_file& file, std::size_t row, std::size_t column, std::string_view remedy) {
    const result<double> value = file.try_number(row, column);
    if (value) return file.complaint(row, column, "the value is too large for float32");
    return status(value.kind(), value.message(), value.message().ends_with("number") ? remedy : "");
}

/// Welford's running mean and variance.
struct moments {
    double count = 0, mean = 0, squares = 0;

    void add(double value) {
        const double step = value - mean;
        mean += step / ++count;
        squares += step * (value - mean);
    }
    double deviation() const { return std::sqrt(squares / count); }
};

/// The kind of a column follows from all rows. Its statistics and categories come from those that train.
class column_survey {
public:
    static constexpr std::size_t most_categories = 256;

    column_survey(const record_file& file, std::size_t column) : file_(&file), column_(column) {}

    void add(std::size_t row, std::string_view cell, bool trains) {
        if (spellings_.size() < most_spellings || spellings_.contains(key_of(cell)))
            spellings_[key_of(cell)] += trains ? 1 : 0;
        else
            ++uncounted_;
        const std::optional<double> value = file_->number_in(cell);
        if (!value && is_missing_number(cell)) {
            ++missing_;
            return;
        }
        ++(value || csv::is_number(cell) ? numbers_ : words_);
        if (!value || !fits_float(*value)) {
            stray_ = stray_.value_or(row);
            dressed_ += csv::is_dressed_number(cell) && !csv::is_number(cell) ? 1U : 0U;
            return;
        }
        whole_ &= *value == std::trunc(*value);
        if (row > 0 && *value == last_ + 1) ++steps_;
        least_ = std::min(least_, last_ = *value);
        most_ = std::max(most_, last_);
        if (!trains) return;
        exact_.add(*value);
        rounded_.add(static_cast<float>(*value));
    }

    /// Nothing for a column that is left out. `alone` keeps a column that counts, unless it is named as an index is.
    result<std::optional<feature>> decide(bool alone, std::vector<std::string>& remarks) const {
        const auto left_out = [&](std::string_view why) {
            remarks.push_back(remark({"is left out: ", why}));
            return std::optional<feature>();
        };
        const std::size_t present = numbers_ + words_;
        if (present == 0 && spellings_.size() < 2) return left_out("it has no values");
        if (present > 0 && words_ == 0) {
            if (stray_) return not_a_number(*file_, *stray_, column_, "");
            if (is_counter(alone)) return left_out("it numbers the rows");
            if (exact_.count == 0) return left_out("it has no values in the rows that train");
            return std::optional(as_number(remarks));
        }
        // Rooms may be 1, 2 and "more", but measurements are not a category because some have a note in their place.
        const bool few_words = 10 * words_ < present || (words_ < 3 && numbers_ > words_) || 2 * dressed_ > words_;
        const bool unique = present > 3 && (distinct() >= present || (distinct() > 8 && 2 * distinct() > present));
        const bool measured = numbers_ > words_ && (!whole_ || distinct() > 20);
        if (stray_ && (few_words || (measured && (!unique || !whole_))))
            return not_a_number(*file_, *stray_, column_, "; mend it, empty it, or leave the column out");
        if (unique || uncounted_ > present / 2)
            return left_out("most of its values differ, as identifiers and free text do");
        return as_category(remarks);
    }

private:
    /// Bounds the memory of a survey.
    static constexpr std::size_t most_spellings = 2048, longest_spelling = 256;

    static std::string key_of(std::string_view cell) {
        if (cell.size() <= longest_spelling) return std::string(category_in(cell));
        return std::string(nested) + std::to_string(hash(cell));
    }

    const std::string& label() const { return file_->columns()[column_]; }
    std::string remark(const message& what) const {
        return std::string(message{"column '", printable_name(label()), "' ", what}.view());
    }
    /// At most, of the values that are not missing.
    std::size_t distinct() const { return spellings_.size() - spellings_.count("") + uncounted_; }

    bool has_index_name() const {
        constexpr std::string_view names[] = {"id", "index", "idx", "row", "row_number", "rownames",
                                              "no", "no.",   "nr",  "#",   "level_0"};
        const std::string lower = lower_case(label());
        return std::ranges::count(names, lower) > 0 || lower.ends_with("_id") || lower.ends_with(" id") ||
               label().ends_with("Id") || label().ends_with("ID") || lower.starts_with("id_");
    }

    bool is_counter(bool alone) const {
        const auto rows = static_cast<double>(numbers_);
        if (!whole_ || numbers_ < 4 || most_ - least_ + 1 < 0.9 * rows) return false;
        if (has_index_name() && 10 * distinct() >= 9 * numbers_) return true;
        const bool years = least_ >= 1800 && most_ <= 2200;
        const bool shuffled = distinct() == numbers_ && most_ - least_ + 1 == rows;
        return !alone && !years && numbers_ >= 10 && (shuffled || 10 * steps_ >= 9 * (numbers_ - 1));
    }

    /// Scales what the model will see, which is rounded to float32.
    feature as_number(std::vector<std::string>& remarks) const {
        const auto mean = static_cast<float>(rounded_.mean);
        if (missing_ > 0)
            remarks.push_back(
                remark({"lacks ", missing_, missing_ == 1 ? " value" : " values", "; its mean stands in"}));
        if (exact_.squares == 0)
            remarks.push_back(remark("is constant, so the model ignores it"));
        else if (std::abs(exact_.mean) * double{FLT_EPSILON} > exact_.deviation() / 16)
            remarks.push_back(
                remark("varies too little for its size, and float32 blurs it; subtract a constant from it"));
        return {label(), {}, mean, mean, rounded_.deviation()};
    }

    std::optional<feature> as_category(std::vector<std::string>& remarks) const {
        std::vector<std::pair<std::size_t, std::string>> ranked;
        for (const auto& [spelling, count] : spellings_)
            if (count > 0 && !spelling.starts_with(nested)) ranked.emplace_back(count, spelling);
        if (ranked.empty()) {
            remarks.push_back(remark("is left out: the rows that train have no short values in it"));
            return std::nullopt;
        }
        std::ranges::sort(ranked, std::greater{});
        const bool cut = ranked.size() > most_categories;
        if (cut) ranked.resize(most_categories);
        class_names::label_counts counts;
        for (const auto& [count, spelling] : ranked) counts[spelling] = count;
        feature made{label(), class_names::of_counts(counts)};
        remarks.push_back(
            remark({"is a category of ", made.width(), made.width() == 1 ? " value" : " values",
                    cut ? ", the commonest" : "", counts.contains("") ? ", one of them for a missing one" : ""}));
        return made;
    }

    const record_file* file_;
    std::size_t column_;
    class_names::label_counts spellings_; ///< Of all rows, with their counts in those that train.
    std::size_t uncounted_ = 0;           ///< The cells that `spellings_` had no room for.
    std::size_t numbers_ = 0, words_ = 0, missing_ = 0, dressed_ = 0;
    std::optional<std::size_t> stray_; ///< The first row with something that cannot go in as a number.
    bool whole_ = true;
    std::size_t steps_ = 0; ///< The numbers that are one more than the last.
    double last_ = 0, least_ = DBL_MAX, most_ = -DBL_MAX;
    moments exact_, rounded_;
};

} // namespace ingrain::detail::records
