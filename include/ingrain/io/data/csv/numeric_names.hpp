/// Tells numbers that name columns, such as pandas' 0, 1, 2, years or wavelengths, from the numbers of a sample.
#pragma once

#include <ingrain/io/data/csv/survey.hpp>

#include <set>

namespace ingrain::detail::csv {

enum class likeness : std::uint8_t {
    sample,
    labels, ///< Such as a 0 above whole numbers: so pandas heads a column of labels, and so labels begin.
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
        const std::vector<const row*> below = seen.samples_below(at);
        first_ = values_of(first);
        for (const row* each : below) below_.push_back(values_of(*each));
        for (const std::size_t column : columns) {
            const std::size_t own = decimals_of(first.cells[column]);
            std::size_t fewest = SIZE_MAX, as_round = 0;
            for (const row* each : below) {
                const std::string& cell = each->cells[column];
                fewest = std::min(fewest, decimals_of(cell));
                as_round += decimals_of(cell) <= own ? 1U : 0U;
                whole_below_ &= decimals_of(cell) == 0 && is_numeral(cell);
            }
            whole_ &= own == 0;
            chance_as_round_ *= chance_of(as_round);
            if (fewest >= own + (own == 0 ? 1 : 3)) ++rounder_;
        }
    }

    likeness judge() const {
        if (first_.empty() || below_.empty()) return likeness::sample;
        if ((whole_ && joined_frames()) || above_flags()) return likeness::names;
        if (!distinct(first_)) return likeness::sample;
        if (whole_ && first_[0] == 0 && (first_.size() == 1 || even_step(first_) == 1))
            return could_be_labels() ? likeness::labels : likeness::names;
        if (years() || far_off() || rounder() || alone_in_order() || shuffled_positions()) return likeness::names;
        if (positions_with_gaps() || round_steps()) return likeness::names;
        return lone_position() ? likeness::labels : likeness::sample;
    }

private:
    using numbers = std::vector<double>;

    static bool is_numeral(const std::string& cell) {
        return cell.find_first_of("0123456789") != std::string::npos && is_number(cell);
    }

    static std::size_t decimals_of(const std::string& cell) {
        const std::size_t mark = cell.find_last_of(".,");
        return mark == std::string::npos ? 0 : cell.size() - mark - 1;
    }

    static bool distinct(const numbers& values) {
        return std::set(values.begin(), values.end()).size() == values.size();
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

    /// Whether there are enough samples that what none of them does is unusual.
    bool many() const { return below_.size() >= 8; }

    static bool binary(const numbers& values) {
        return std::ranges::all_of(values, [](double value) { return value == 0 || value == 1; });
    }

    bool above_flags() const {
        return many() && first_.size() > 1 && !binary(first_) && std::ranges::all_of(below_, binary);
    }

    /// One column cut from a frame keeps its position as its name: a 4 above fractions, or above the labels 0 to 2.
    bool lone_position() const {
        if (first_.size() > 1 || !whole_ || !many() || first_[0] < 0) return false;
        return rounder_ == 1 || (beyond(0) == 1 && 4 * std::set(below_.begin(), below_.end()).size() <= below_.size());
    }

    bool could_be_labels() const {
        return whole_below_ && (first_.size() == 1 || (first_.size() == 2 && std::ranges::all_of(below_, binary)));
    }

    /// pandas.concat leaves the names 0, 1, 2, 0 when it puts labels beside three features.
    bool joined_frames() const {
        const auto counts = [](const numbers& each) {
            const auto breaks = [](double before, double value) { return value != 0 && value != before + 1; };
            return each.size() > 2 && each[0] == 0 && each[1] == 1 &&
                   std::ranges::adjacent_find(each, breaks) == each.end();
        };
        return counts(first_) && !distinct(first_) && (first_[2] == 2 || rounder_ > 1) && !common(counts);
    }

    /// The names 0, 1, 2, 3 in another order.
    bool shuffled_positions() const {
        const auto positions = [](numbers each) {
            std::ranges::sort(each);
            return each[0] == 0 && even_step(each) == 1;
        };
        return whole_ && first_.size() > 3 && positions(first_) && std::ranges::none_of(below_, positions);
    }

    /// Whether most of its numbers are written with far fewer decimals than any below them.
    bool rounder() const {
        return below_.size() > 1 && rounder_ > 1 && 2 * rounder_ > first_.size() && (whole_ || in_order(first_));
    }

    /// That a sample does what so many of those below do.
    double chance_of(std::size_t count) const {
        return (static_cast<double>(count) + 0.5) / (static_cast<double>(below_.size()) + 0.5);
    }

    /// The names 0, 2, 3, 4 that a frame keeps when a column is dropped, if hardly a sample would rise and be so small.
    bool positions_with_gaps() const {
        const std::size_t count = first_.size();
        if (!whole_ || count < 2 || below_.size() < 3 || !std::ranges::is_sorted(first_) || first_[0] < 0 ||
            first_.back() > 3 * static_cast<double>(count))
            return false;
        double orders = 1, chance = 1;
        for (std::size_t at = 0; at < count; ++at) {
            orders *= static_cast<double>(at + 1);
            numbers column{first_[at]};
            for (const numbers& each : below_) column.push_back(each[at]);
            const auto small = [this](double value) { return value >= 0 && value <= first_.back(); };
            // A counter or a time is smallest in its first sample.
            if (!std::ranges::is_sorted(column))
                chance *= chance_of(static_cast<std::size_t>(std::ranges::count_if(column, small)) - 1);
        }
        const auto rises = [](const numbers& each) { return each[0] < each[1] && in_order(each); };
        const auto rising = static_cast<std::size_t>(std::ranges::count_if(below_, rises));
        return chance * (rising > 0 ? chance_of(rising) : std::min(chance_of(0), 1 / orders)) < 0.005;
    }

    /// Such as 0.5, 1.0, 2.0, 4.0: in order, and with so few decimals as hardly a sample would have.
    bool round_steps() const {
        return first_.size() > 1 && below_.size() > 2 && in_order(first_) && chance_as_round_ < 1e-3;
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
        if (!whole_ && whole_below_ && many()) return true;
        const double step = even_step(first_);
        const auto even = [](const numbers& each) { return even_step(each) != 0; };
        if (step != 0 && count >= (step == 1 ? 3U : 4U)) return !common(even);
        if (many() && count == 3 && std::abs(step) >= 5 && std::ranges::none_of(below_, even)) return true;
        if (many() && whole_ && first_ == numbers{1, 2})
            return std::ranges::none_of(below_, [](const numbers& each) { return even_step(each) == 1; });
        return (count >= 7 || (count >= 3 && many() && beyond(0.5) == count)) && !common(in_order);
    }

    numbers first_;
    std::vector<numbers> below_;
    bool whole_ = true;       ///< Whether `first_` is written without decimals.
    bool whole_below_ = true; ///< The same of `below_`.
    std::size_t rounder_ = 0; ///< The columns in which `first_` has far fewer decimals.
    /// That a sample has as few decimals as `first_` in every column.
    double chance_as_round_ = 1;
};

} // namespace ingrain::detail::csv
