/// A file whose first axis is dynamic is read at one batch, which stands in for all. This keeps track of the constants
/// that would be different at another.
#pragma once

#include <ingrain/io/models/import/places.hpp>

#include <limits>
#include <map>

namespace ingrain::detail::importing {

/// Primes that few other extents are a multiple of, and small, since constants are written out for each sample.
inline constexpr std::int64_t stand_in_batches[] = {11, 13, 17, 19, 23, 29, 31, 37};

/// What a number would be at two other sizes of the batch.
struct other_batches {
    static constexpr double many = 1 << 20;

    double at_one = std::numeric_limits<double>::quiet_NaN(); ///< NaN if all that is known is that it changes.
    double at_many = at_one;

    /// Of an extent that is a multiple of the batch.
    static other_batches of_extent(std::int64_t extent, std::int64_t batch) {
        const double share = static_cast<double>(extent) / static_cast<double>(batch);
        return {share, share * many};
    }

    friend bool operator==(const other_batches&, const other_batches&) = default;
};

class batch_numbers {
public:
    void note(dtype element, std::uint32_t origin, const other_batches& others) {
        entries_[element == dtype::real ? 0 : 1][origin] = others;
    }

    /// Null for a number that is the same at any batch.
    const other_batches* find(dtype element, std::uint32_t origin) const {
        const auto found = of(element).find(origin);
        return found == of(element).end() ? nullptr : &found->second;
    }

    bool has_any(dtype element, const places& origins) const {
        return !of(element).empty() && std::ranges::any_of(origins.ranges(), [&](place_range each) {
            return of(element).lower_bound(each.first) != of(element).lower_bound(each.end);
        });
    }

private:
    using by_origin = std::map<std::uint32_t, other_batches>;

    const by_origin& of(dtype element) const { return entries_[element == dtype::real ? 0 : 1]; }

    by_origin entries_[2]; ///< Of reals, and of integers.
};

[[noreturn]] inline void refuse_batch_size() { unsupported("it depends on the size of the dynamic first axis"); }

} // namespace ingrain::detail::importing
