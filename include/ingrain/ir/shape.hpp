/// The extents and element type of a tensor.
#pragma once

#include <ingrain/base/text.hpp>

#include <initializer_list>

namespace ingrain {

inline constexpr int max_rank = 6;

/// Stands for the number of samples, as the first extent of a shape: {batch, 28, 28, 1}.
inline constexpr int batch = -0x40000000;

/// Row-major extents. In a batched shape the first is the largest batch, and a call may bring fewer samples.
struct shape {
    int extents[max_rank]{};
    int rank = 0;
    bool batched = false;

    constexpr shape() = default;
    constexpr shape(std::initializer_list<int> list) {
        for (const int extent : list) append(extent);
        batched = extents[0] == batch;
    }

    /// Past max_rank only the rank grows, and the graph refuses the shape.
    constexpr void append(int extent) {
        if (rank < max_rank) extents[rank] = extent;
        ++rank;
    }

    /// Negative axes count from the end.
    constexpr int axis(int index) const { return index < 0 ? index + rank : index; }
    constexpr bool has_axis(int index) const { return -rank <= index && index < rank; }

    /// An axis that the shape lacks has extent 1, as in broadcasting.
    constexpr int operator[](int index) const {
        return index < -rank || index >= rank ? 1 : extents[index < 0 ? index + rank : index];
    }
    constexpr shape with(int index, int extent) const {
        shape changed = *this;
        if (has_axis(index)) changed.extents[axis(index)] = extent;
        return changed;
    }

    /// The product of the extents in [first, last).
    constexpr isize size(int first = 0, int last = max_rank) const {
        isize product = 1;
        for (int at = first; at < last && at < rank; ++at) product *= extents[at];
        return product;
    }

    /// The shape in a call that brings this many samples.
    constexpr shape for_samples(int samples) const {
        shape actual = *this;
        if (batched) actual.extents[0] = samples;
        return actual;
    }

    friend constexpr bool operator==(const shape& a, const shape& b) {
        bool same = a.rank == b.rank && a.batched == b.batched;
        for (int at = 0; same && at < a.rank && at < max_rank; ++at) same = a.extents[at] == b.extents[at];
        return same;
    }
};

constexpr text<96> describe(const shape& extents) {
    text<96> result{"["};
    for (int at = 0; at < extents.rank && at < max_rank; ++at) {
        if (at > 0) result.append(", ");
        extents.extents[at] == batch ? result.append("batch") : result.append(extents.extents[at]);
    }
    result.append(extents.rank > max_rank ? ", ...]" : "]");
    return result;
}

enum class dtype : std::uint8_t {
    real,    ///< float, or double where the options ask for it.
    integer, ///< std::int32_t: labels, indices and counters.
    boolean, ///< std::uint8_t, 0 or 1.
    byte,    ///< std::uint8_t: what kernels note down for their backward pass.
};

constexpr std::string_view describe(dtype type) {
    constexpr std::string_view names[] = {"real", "integer", "boolean", "byte"};
    return names[static_cast<int>(type)];
}

struct tensor_type {
    ingrain::shape shape;
    dtype element = dtype::real;
};

} // namespace ingrain
