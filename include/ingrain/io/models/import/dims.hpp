/// Arithmetic on extents, axes and indices that come from a file.
#pragma once

#include <ingrain/io/models/import/refusal.hpp>

#include <functional>
#include <numeric>

namespace ingrain::detail::importing {

inline int narrow(std::int64_t number) {
    require(-most_elements <= number && number <= most_elements, "the number ", number, " is out of range");
    return static_cast<int>(number);
}

/// The elements of a tensor with these extents.
inline std::int64_t count_of(const dims& extents) {
    if (std::ssize(extents) > max_rank) unsupported("a tensor of ", extents.size(), " axes; the limit is ", max_rank);
    std::int64_t bound = 1;
    for (const std::int64_t extent : extents) {
        require(extent >= 0, "shape ", extents, " has a negative extent");
        require(extent <= most_elements / bound, "shape ", extents, " has over ", most_elements, " elements");
        bound *= std::max<std::int64_t>(extent, 1);
    }
    return std::ranges::count(extents, 0) > 0 ? 0 : bound;
}

/// An index into a vector.
constexpr std::size_t at(std::int64_t index) { return static_cast<std::size_t>(index); }

/// 0, 1, ..., count - 1.
inline dims counting(std::int64_t count) {
    dims all(at(count));
    std::iota(all.begin(), all.end(), 0);
    return all;
}

/// The product of the extents from `first` on.
inline std::int64_t product_from(const dims& extents, std::int64_t first) {
    return std::accumulate(extents.begin() + first, extents.end(), std::int64_t{1}, std::multiplies{});
}

/// Entry i is list[order[i]].
inline dims in_order(const dims& list, const dims& order) {
    dims moved;
    for (const std::int64_t index : order) moved.push_back(list[at(index)]);
    return moved;
}

inline bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
    return std::ranges::count(words, word) > 0;
}

/// Where `item` is in the list, or the list's size.
inline int position_of(const dims& list, std::int64_t item) {
    return static_cast<int>(std::ranges::find(list, item) - list.begin());
}

} // namespace ingrain::detail::importing
