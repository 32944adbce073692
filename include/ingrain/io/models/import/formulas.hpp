/// Constants as operations on `arange` and literals. The weights have room only for the constants of a model's own
/// shapes, so the positions, masks and indices of other shapes are computed in the graph, exactly. One that
/// has no pattern is listed in the graph of its shapes.
#pragma once

#include <ingrain/io/models/import/dims.hpp>
#include <ingrain/ops/all.hpp>

#include <cmath>
#include <cstring>
#include <span>

namespace ingrain::detail::importing {

/// Makes a real tensor. An empty one stands for a constant that has no short formula.
using formula = std::function<tensor(graph&)>;

inline constexpr std::size_t most_formula_pieces = 256;

/// Floats hold the sum of any two such numbers exactly.
inline bool is_small_whole(float number) { return std::abs(number) <= 0x1p23F && number == std::trunc(number); }

/// As a row of pieces, each of them one repeated number or whole numbers at even steps.
inline formula by_pieces(std::span<const float> numbers, const shape& extents) {
    struct piece {
        double first = 0, step = 0;
        int count = 1;
    };
    std::vector<piece> pieces;
    for (const float each : numbers) {
        if (!pieces.empty()) {
            piece& last = pieces.back();
            const bool whole = is_small_whole(each) && is_small_whole(static_cast<float>(last.first));
            if (last.count == 1 && whole) last.step = each - last.first;
            if (each == last.first + last.step * last.count && (whole || last.step == 0)) {
                ++last.count;
                continue;
            }
        }
        if (pieces.size() == most_formula_pieces) return {};
        pieces.push_back({each});
    }
    return [pieces, extents](graph& g) {
        std::vector<tensor> parts;
        for (const auto [first, step, count] : pieces) {
            tensor made = step == 0 ? ingrain::broadcast_to(g.scalar(first), {count}) : arange(g, count, dtype::real);
            if (step != 0 && step != 1) made = made * step;
            parts.push_back(step != 0 && first != 0 ? made + first : made);
        }
        return ingrain::reshape(ingrain::concat(parts, 0), extents);
    };
}

/// Of a matrix whose diagonals are constant, as in a causal mask or in relative positions.
inline formula by_diagonals(std::span<const float> numbers, const shape& extents) {
    dims sides(extents.extents, extents.extents + extents.rank);
    std::erase(sides, 1);
    if (sides.size() != 2) return {};
    const int rows = narrow(sides[0]), columns = narrow(sides[1]);
    std::vector<float> diagonals;
    for (int row = rows - 1; row > 0; --row) {
        const std::span<const float> own = numbers.subspan(at(row) * at(columns), at(columns));
        if (!std::equal(own.begin() + 1, own.end(), own.data() - columns)) return {};
        diagonals.push_back(own.front());
    }
    diagonals.insert(diagonals.end(), numbers.begin(), numbers.begin() + columns);
    const formula table = by_pieces(diagonals, {rows + columns - 1});
    if (!table) return {};
    return [=](graph& g) {
        const tensor down = ingrain::reshape(arange(g, rows, dtype::real), {rows, 1});
        const tensor diagonal = arange(g, columns, dtype::real) + (rows - 1.0) - down;
        return ingrain::reshape(ingrain::gather(table(g), ingrain::cast(diagonal, dtype::integer)), extents);
    };
}

inline formula formula_for(std::span<const float> numbers, const shape& extents);

/// Where each index of an axis only adds a whole number to the first, which may be 0 for all.
inline formula by_offsets(std::span<const float> numbers, const shape& extents, int axis) {
    const std::size_t inner = at(extents.size(axis + 1)), extent = at(extents[axis]);
    std::vector<float> first, offsets;
    for (std::size_t index = 0; index < extent; ++index)
        offsets.push_back(numbers[index * inner] == numbers[0] ? 0 : numbers[index * inner] - numbers[0]);
    for (std::size_t start = 0; start < numbers.size(); start += extent * inner) {
        const std::span<const float> base = numbers.subspan(start, inner);
        for (const float* next = base.data(); const float offset : offsets)
            for (const float each : base)
                if (const float now = *next++;
                    now != each + offset || (offset != 0 && !(is_small_whole(each) && is_small_whole(now))))
                    return {};
        first.insert(first.end(), base.begin(), base.end());
    }
    shape line = extents;
    for (int other = 0; other < line.rank; ++other) line.extents[other] = other == axis ? extents[axis] : 1;
    const formula rest = formula_for(first, extents.with(axis, 1)), steps = by_pieces(offsets, line);
    if (!rest || !steps) return {};
    if (std::ranges::count(offsets, 0.F) == std::ssize(offsets))
        return [=](graph& g) { return ingrain::broadcast_to(rest(g), extents); };
    return [=](graph& g) { return rest(g) + steps(g); };
}

/// `numbers` are in row-major order.
inline formula formula_for(std::span<const float> numbers, const shape& extents) {
    for (int axis = 0; axis < extents.rank; ++axis)
        if (extents[axis] > 1 && extents[axis] < extents.size())
            if (formula found = by_offsets(numbers, extents, axis)) return found;
    const formula found = by_diagonals(numbers, extents);
    return found ? found : by_pieces(numbers, extents);
}

/// Where a graph's constants have these numbers. They are added unless it has them already, as when each layer of a
/// file computes the same sines.
inline int place_among_constants(program& p, std::span<const float> numbers) {
    for (const tensor_record& each : p.tensors)
        if (each.storage == storage::constants && each.shape.size() == std::ssize(numbers) &&
            std::memcmp(p.constants.begin() + each.offset, numbers.data(), numbers.size_bytes()) == 0)
            return static_cast<int>(each.offset);
    const int first = p.constants.size();
    require(at(first) + numbers.size() < 1U << 29U, "its constants at these shapes take 2 GiB or more");
    for (const float each : numbers) p.constants.add(each);
    p.count_constants(bytes_of(weight_type::float32, p.constants.size()));
    return first;
}

/// As formula_for, but numbers that have no pattern are listed. Only the run-time executor runs such a graph.
inline formula formula_or_list(std::span<const float> numbers, const shape& extents) {
    if (formula found = formula_for(numbers, extents)) return found;
    return [listed = std::vector(numbers.begin(), numbers.end()), extents](graph& g) {
        program& p = internals::tables(g);
        const shape flat{static_cast<int>(listed.size())};
        const int first = place_among_constants(p, listed);
        const tensor bytes{
            g, p.add_tensor({.shape = flat, .element = dtype::byte, .storage = storage::constants, .offset = first})};
        return ingrain::reshape(g.apply<ops::widen>({bytes}, {flat}, stored_form{}), extents);
    };
}

} // namespace ingrain::detail::importing
