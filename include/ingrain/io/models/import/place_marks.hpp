/// A number for each place, kept as the few places at which it changes.
#pragma once

#include <ingrain/io/models/import/places.hpp>

#include <map>

namespace ingrain::detail::importing {

class place_marks {
public:
    explicit place_marks(int usual = 0) : from_{{0, usual}} {}

    int operator[](std::uint32_t place) const { return std::prev(from_.upper_bound(place))->second; }

    void set(const places& where, int mark = 1) {
        for (const auto [first, end] : where.ranges()) {
            const int after = (*this)[end];
            from_.erase(from_.lower_bound(first), from_.upper_bound(end));
            if (first == 0 || (*this)[first - 1] != mark) from_[first] = mark;
            if (after != mark) from_[end] = after;
        }
    }

    bool all_are(const places& where, int mark) const {
        return std::ranges::all_of(where.ranges(), [&](place_range each) {
            const auto next = from_.upper_bound(each.first);
            return std::prev(next)->second == mark && (next == from_.end() || next->first >= each.end);
        });
    }

    /// Whether any has a mark other than 0.
    bool touches(const places& where) const { return !all_are(where, 0); }

private:
    std::map<std::uint32_t, int> from_; ///< Each differs from the one before it.
};

} // namespace ingrain::detail::importing
