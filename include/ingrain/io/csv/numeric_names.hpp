/// Tells numbers that name columns, such as pandas' 0, 1, 2, years or wavelengths, from the numbers of a sample.
#pragma once

#include <ingrain/io/csv/survey.hpp>

#include <set>

namespace ingrain::detail::csv {

enum class likeness : std::uint8_t {
    sample,
    labels, ///< A 0 above whole numbers, or 0,1 above zeros and ones: so pandas heads labels, and so labels begin.
    names,
};

/// One row beside the samples below it, in the columns where all have numbers.
class numeric_names {
public:
    numeric_names(const survey& seen, std::size_t at) {
        const row& first = seen.rows[at];
        std::vector<std::size_t> columns;
        for (std::size_t column = 0; column < std::min(first.cells.size(), seen.usual.size()); ++column)
            if (seen.usual[column] == 'n' && is_numeral(first.cells[column])) columns.push_back(column);
        const auto values_of = [&](const row& each) {
            numbers values;
            for (const std::size_t column : columns) values.push_back(any_number(each.cells[column]).value_or(0));
            return values;
        };
        const auto marks_in = [&](const row& each) {
            return static_cast<std::size_t>(std::ranges::count_if(columns, [&](std::size_t column) {
                return each.cells[column].find_first_of(".,") != std::string::npos;
            }));
        };
        first_ = values_of(first);
        whole_ = marks_in(first) == 0;
        for (const row* each : seen.samples_below(at)) {
            below_.push_back(values_of(*each));
            marks_below_ += marks_in(*each);
        }
    }

    likeness judge() const {
        if (first_.empty() || below_.empty() || std::set(first_.begin(), first_.end()).size() < first_.size())
            return likeness::sample;
        if (whole_ && first_[0] == 0 && (first_.size() == 1 || even_step(first_) == 1))
            return could_be_labels() ? likeness::labels : likeness::names;
        return years() || far_off() || alone_in_order() ? likeness::names : likeness::sample;
    }

private:
    using numbers = std::vector<double>;

    static bool is_numeral(const std::string& cell) {
        return cell.find_first_of("0123456789") != std::string::npos && is_number(cell);
    }

    static bool in_order(const numbers& values) {
        return std::ranges::adjacent_find(values, std::greater_equal{}) == values.end() ||
               std::ranges::adjacent_find(values, std::less_equal{}) == values.end();
    }

    /// From each value to the next, or 0 if that varies.
    static double even_step(const numbers& values) {
        const double step = values.size() > 1 ? values[1] - values[0] : 0;
        for (std::size_t at = 2; at < values.size(); ++at)
            if (std::abs(values[at] - values[at - 1] - step) > 1e-6 * std::abs(step)) return 0;
        return step;
    }

    /// Whether it holds for at least half of the samples.
    bool common(std::predicate<const numbers&> auto holds) const {
        return 2 * static_cast<std::size_t>(std::ranges::count_if(below_, holds)) >= below_.size();
    }

    bool could_be_labels() const {
        const auto binary = [](const numbers& each) {
            return each[0] * (each[0] - 1) == 0 && each[1] * (each[1] - 1) == 0;
        };
        return marks_below_ == 0 && (first_.size() == 1 || (first_.size() == 2 && std::ranges::all_of(below_, binary)));
    }

    bool years() const {
        const auto all_years = [](const numbers& each) {
            return std::ranges::all_of(each, [](double value) { return value >= 1900 && value <= 2100; });
        };
        return whole_ && first_.size() > 1 && all_years(first_) && !common(all_years);
    }

    /// How many of the values lie further from their column's range than so many times its width.
    std::size_t beyond(double widths) const {
        std::size_t count = 0;
        for (std::size_t at = 0; at < first_.size(); ++at) {
            numbers column;
            for (const numbers& each : below_) column.push_back(each[at]);
            const auto [least, most] = std::ranges::minmax(column);
            if (std::max(least - first_[at], first_[at] - most) > widths * std::max(most - least, 1.0)) ++count;
        }
        return count;
    }

    /// A few samples say little about the range of a column.
    bool far_off() const {
        return below_.size() > 1 && first_.size() * below_.size() >= 6 &&
               2 * beyond(below_.size() < 8 || first_.size() == 1 ? 20 : 3) > first_.size();
    }

    /// Whether it rises or falls in a way that chance hardly explains, and the samples do not.
    bool alone_in_order() const {
        const std::size_t count = first_.size();
        if (count < 2 || !in_order(first_)) return false;
        if (whole_ && below_.size() > 1 && marks_below_ == count * below_.size()) return true;
        if (const double step = even_step(first_); step != 0 && count >= (step == 1 ? 3U : 4U))
            return !common([](const numbers& each) { return even_step(each) != 0; });
        return (count >= 7 || (count >= 3 && below_.size() >= 8 && beyond(0) == count)) && !common(in_order);
    }

    numbers first_;
    std::vector<numbers> below_;
    bool whole_ = false;          ///< Whether `first_` is written without decimal marks.
    std::size_t marks_below_ = 0; ///< The cells of `below_` that have one.
};

} // namespace ingrain::detail::csv
