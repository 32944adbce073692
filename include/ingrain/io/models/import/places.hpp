/// Where the elements of a constant lie among the importer's numbers. A whole, transposed, sliced or broadcast tensor
/// takes a few strides to describe, so moving a weight costs nothing; anything else takes a list.
#pragma once

#include <ingrain/io/models/import/dims.hpp>

#include <iterator>
#include <memory>
#include <optional>

namespace ingrain::detail::importing {

/// The places from `first` up to `end`.
struct place_range {
    std::uint32_t first = 0;
    std::uint32_t end = 0;
};

/// A sequence of places in description::reals or description::integers. Copies share a list.
class places {
public:
    struct axis {
        std::int64_t extent = 1;
        std::int64_t stride = 0;

        friend bool operator==(const axis&, const axis&) = default;
    };

    class iterator {
    public:
        using value_type = std::uint32_t;
        using difference_type = std::ptrdiff_t;

        iterator() = default;
        iterator(const places* of, std::size_t index) : of_(of), index_(index) {}

        std::uint32_t operator*() const { return (*of_)[index_]; }
        iterator& operator++() { return *this = {of_, index_ + 1}; }
        iterator operator++(int) { return std::exchange(*this, {of_, index_ + 1}); }
        friend bool operator==(const iterator&, const iterator&) = default;

    private:
        const places* of_ = nullptr;
        std::size_t index_ = 0;
    };

    places() = default;

    explicit places(std::vector<std::uint32_t> listed) : size_(listed.size()) {
        if (listed.empty()) return;
        if (std::ranges::adjacent_find(listed, [](auto a, auto b) { return b != a + 1; }) == listed.end())
            *this = consecutive(listed.front(), size_);
        else
            list_ = std::make_shared<const std::vector<std::uint32_t>>(std::move(listed));
    }

    /// `all` are outermost first. Axes that continue each other are joined, so equal sequences have equal axes.
    places(std::int64_t first, const std::vector<axis>& all) : size_(1), first_(first) {
        for (const axis& each : all) {
            size_ *= at(each.extent);
            if (each.extent == 1) continue;
            if (!axes_.empty() && axes_.back().stride == each.extent * each.stride)
                axes_.back() = {axes_.back().extent * each.extent, each.stride};
            else
                axes_.push_back(each);
        }
        if (size_ == 0) *this = {};
    }

    static places consecutive(std::size_t first, std::size_t count) {
        return {static_cast<std::int64_t>(first), {{static_cast<std::int64_t>(count), 1}}};
    }

    std::size_t size() const { return size_; }
    std::uint32_t front() const { return (*this)[0]; }
    std::uint32_t back() const { return (*this)[size_ - 1]; }
    iterator begin() const { return {this, 0}; }
    iterator end() const { return {this, size_}; }
    bool is_consecutive() const { return !list_ && (axes_.empty() || (axes_.size() == 1 && axes_[0].stride == 1)); }

    std::uint32_t operator[](std::size_t index) const {
        if (list_) return (*list_)[index];
        std::int64_t place = first_, rest = static_cast<std::int64_t>(index);
        for (std::size_t slot = axes_.size(); slot-- > 1; rest /= axes_[slot].extent)
            place += rest % axes_[slot].extent * axes_[slot].stride;
        return static_cast<std::uint32_t>(axes_.empty() ? place : place + rest * axes_[0].stride);
    }

    friend bool operator==(const places& a, const places& b) {
        if (!a.list_ && !b.list_) return a.size_ == b.size_ && a.first_ == b.first_ && a.axes_ == b.axes_;
        return a.size_ == b.size_ && std::ranges::equal(a, b);
    }

    /// Calls visit(first, count, stride) for each stretch of evenly spaced places, in order.
    template <std::invocable<std::int64_t, std::int64_t, std::int64_t> Visit>
    void for_each_line(const Visit& visit) const {
        if (!list_) {
            const axis inner = axes_.empty() ? axis{} : axes_.back();
            for (std::size_t index = 0; index < size_; index += at(inner.extent))
                visit((*this)[index], inner.extent, inner.stride);
            return;
        }
        const std::vector<std::uint32_t>& all = *list_;
        for (std::size_t start = 0, stop = 1; start < size_; start = stop++) {
            while (stop < size_ && all[stop] == all[stop - 1] + 1) ++stop;
            visit(all[start], static_cast<std::int64_t>(stop - start), 1);
        }
    }

    std::vector<std::uint32_t> list() const {
        std::vector<std::uint32_t> all(size_);
        std::uint32_t* next = all.data();
        for_each_line([&next](std::int64_t first, std::int64_t count, std::int64_t stride) {
            for (; count > 0; --count, first += stride) *next++ = static_cast<std::uint32_t>(first);
        });
        return all;
    }

    /// Its entries at the indices that `indices` holds.
    places picked(const places& indices) const {
        if (std::optional<places> view = list_ || indices.list_ ? std::nullopt : composed(indices)) return *view;
        std::vector<std::uint32_t> all = indices.list();
        for (std::uint32_t& each : all) each = (*this)[each];
        return places(std::move(all));
    }

    /// Those of a matrix with this many rows, column by column.
    places transposed(std::int64_t rows) const {
        const std::int64_t columns = static_cast<std::int64_t>(size_) / rows;
        return picked({0, {{columns, 1}, {rows, columns}}});
    }

    /// The inverse of `picked`: an index for each place of `part`, all of which it must have.
    places indices_of(const places& part) const {
        if (part == *this) return consecutive(0, size_);
        if (is_consecutive() && !part.list_) return {part.first_ - first_, part.axes_};
        std::vector<std::uint32_t> found = part.list();
        if (is_consecutive()) {
            for (std::uint32_t& each : found) each -= front();
            return places(std::move(found));
        }
        const std::vector<std::uint32_t> own = list();
        std::vector<std::uint32_t> sorted = consecutive(0, size_).list();
        const auto place_at = [&own](std::uint32_t index) { return own[index]; };
        std::ranges::sort(sorted, {}, place_at);
        for (std::uint32_t& each : found) each = *std::ranges::lower_bound(sorted, each, {}, place_at);
        return places(std::move(found));
    }

    /// The places that it has, each once, as rising ranges that do not touch.
    std::vector<place_range> ranges() const {
        std::vector<place_range> all;
        const auto add = [&all](std::int64_t first, std::int64_t count) {
            all.push_back({static_cast<std::uint32_t>(first), static_cast<std::uint32_t>(first + count)});
        };
        (list_ || size_ == 0 ? *this : rising())
            .for_each_line([&add](std::int64_t first, std::int64_t count, std::int64_t stride) {
                if (stride == 1) return add(first, count);
                for (; count > 0; --count, first += stride) add(first, 1);
            });
        std::ranges::sort(all, {}, &place_range::first);
        std::vector<place_range> merged;
        for (const place_range each : all)
            if (merged.empty() || merged.back().end < each.first)
                merged.push_back(each);
            else
                merged.back().end = std::max(merged.back().end, each.end);
        return merged;
    }

    bool has_repeats() const {
        std::size_t distinct = 0;
        for (const place_range each : ranges()) distinct += each.end - each.first;
        return distinct < size_;
    }

private:
    /// The same places, without the axes that repeat them, and with the others as they lie in memory.
    places rising() const {
        std::int64_t first = first_;
        std::vector<axis> moving;
        for (const auto [extent, stride] : axes_) {
            if (stride < 0) first += (extent - 1) * stride;
            if (stride != 0) moving.push_back({extent, std::abs(stride)});
        }
        std::ranges::sort(moving, std::greater{}, &axis::stride);
        return {first, moving};
    }

    /// An index has a digit for each of this view's axes. Where each axis of `indices` can be cut into parts that move
    /// one digit each, and no digit overflows, the result is a view too.
    std::optional<places> composed(const places& indices) const {
        if (indices.size_ == 0) return indices;
        dims units(axes_.size(), 1), lowest;
        for (std::size_t slot = axes_.size(); slot-- > 1;) units[slot - 1] = units[slot] * axes_[slot].extent;
        for (std::size_t slot = 0; slot < axes_.size(); ++slot)
            lowest.push_back(indices.first_ / units[slot] % axes_[slot].extent);
        dims highest = lowest;
        std::vector<axis> made;
        for (auto [left, stride] : indices.axes_) {
            const auto start = std::ssize(made);
            while (left > 1 && stride != 0) {
                std::size_t slot = 0;
                while (slot < units.size() && units[slot] > std::abs(stride)) ++slot;
                if (slot == units.size() || stride % units[slot] != 0) return std::nullopt;
                const std::int64_t step = stride / units[slot], count = std::min(left, fitting(slot, step));
                (step > 0 ? highest : lowest)[slot] += (count - 1) * step;
                if (count < 2 || left % count != 0 || lowest[slot] < 0 || highest[slot] >= axes_[slot].extent)
                    return std::nullopt;
                made.insert(made.begin() + start, {count, step * axes_[slot].stride});
                left /= count;
                stride *= count;
            }
            if (left > 1) made.push_back({left, 0});
        }
        return places((*this)[indices.front()], made);
    }

    std::int64_t fitting(std::size_t slot, std::int64_t step) const {
        return (axes_[slot].extent - 1) / std::abs(step) + 1;
    }

    std::size_t size_ = 0;
    std::int64_t first_ = 0;
    std::vector<axis> axes_;
    std::shared_ptr<const std::vector<std::uint32_t>> list_; ///< If there is one, it stands for the two above.
};

} // namespace ingrain::detail::importing
