/// From values, which have the file's axes, to variables, which have the batch first, and back.
#pragma once

#include <ingrain/io/models/import/parameters.hpp>

namespace ingrain::detail::importing {

/// The extents of x in a file with a batch of 1.
inline dims sample_shape(const value& x) {
    dims extents = x.shape;
    if (x.batch.axis >= 0) extents[at(x.batch.axis)] /= x.in().batch;
    return extents;
}

inline dims order_of(const value& x) { return x.is_constant() ? counting(x.rank()) : x.order; }

/// The axes in `order` whose extent is not 1. Only they say where an element lies.
inline dims significant(dims order, const dims& extents) {
    std::erase_if(order, [&extents](std::int64_t axis) { return extents[at(axis)] == 1; });
    return order;
}

inline bool lies_in(const value& x, const dims& order) {
    const dims extents = sample_shape(x);
    return significant(order_of(x), extents) == significant(order, extents);
}

/// Axis i of the result is axis order[i] of x.
inline value transpose(const value& x, dims order) {
    for (std::int64_t& axis : order) axis = x.axis(axis);
    require(std::ranges::is_permutation(order, counting(x.rank())), order, " is no order of the axes of ", x.shape);
    if (std::ranges::is_sorted(order)) return x;
    if (x.is_constant()) return strided(x, in_order(x.shape, order), in_order(strides_of(x.shape), order));
    value y = x;
    y.shape = in_order(x.shape, order);
    for (std::int64_t& axis : y.order) axis = position_of(order, axis);
    if (x.batch.axis >= 0) y.batch.axis = position_of(order, x.batch.axis);
    return y;
}

/// A variable that holds each sample of x with its axes in `order`, in any shape.
inline variable rearranged(const value& x, const dims& order) {
    if (lies_in(x, order)) return x.source;
    const dims extents = sample_shape(x), from = significant(x.order, extents);
    const variable held = reshaped(x.in(), x.source, in_order(extents, from));
    axes moves = x.batched ? axes{0} : axes{};
    for (const std::int64_t axis : significant(order, extents))
        moves.add(position_of(from, axis) + (x.batched ? 1 : 0));
    return x.in().emit(INGRAIN_CALL(transpose, held, moves));
}

/// The same, in the shape `extents` after the batch.
inline variable arranged(const value& x, const dims& order, const dims& extents, const usage& use = {}) {
    if (!x.is_constant()) return reshaped(x.in(), rearranged(x, order), extents);
    value moved = transpose(x, order);
    moved.shape = extents;
    return parameter_for(moved, use);
}

/// A weight or a bias, which is the same for every sample. Absent if x is.
inline variable weight_of(const value& x, const usage& use) {
    if (!x) return variable::absent;
    if (x.batched) unsupported("weights that are computed from the inputs");
    return arranged(x, counting(x.rank()), x.shape, use);
}

/// For a layer that can only make its own parameters, and so takes none that are computed.
inline void require_parameters(const importer& in, const variables& all) {
    if (std::ranges::any_of(all, [&in](variable each) { return in.model[each].parameter < 0; }))
        unsupported("weights that are inputs, computed, or part of another layer's");
}

/// Where the samples of x lie once it has this shape.
inline batch_place batch_after_reshape(const value& x, const dims& extents) {
    if (x.batch.axis < 0) return {};
    const std::int64_t samples = x.in().batch, distance = x.batch.step * product_from(x.shape, x.batch.axis + 1);
    std::vector<batch_place> found;
    for (int axis = 0; axis < std::ssize(extents); ++axis) {
        const std::int64_t inner = product_from(extents, axis + 1), extent = extents[at(axis)];
        if (distance % inner == 0 && inner * extent % (distance * samples) == 0 && (samples > 1 || extent == 1))
            found.push_back({axis, distance / inner});
    }
    if (found.size() != 1 && samples > 1) unsupported("a reshape that cuts the batch apart");
    return found.size() == 1 ? found.front() : batch_place{};
}

/// One extent may be -1, for whatever is left.
inline value reshape(const value& x, dims extents) {
    if (const int open = position_of(extents, -1); open < std::ssize(extents)) {
        extents[at(open)] = 1;
        extents[at(open)] = x.size() / std::max<std::int64_t>(count_of(extents), 1);
    }
    require(x && count_of(extents) == x.size(), "it cannot make ", x.shape, " into ", extents);
    value y = x;
    y.shape = extents;
    if (x.is_constant() || x.shape == extents) return y;
    y.batch = batch_after_reshape(x, extents);
    y.order = counting(y.rank());
    const dims from = sample_shape(x), to = sample_shape(y);
    const dims old_axes = significant(counting(x.rank()), from), new_axes = significant(y.order, to);
    if (in_order(from, old_axes) != in_order(to, new_axes)) {
        y.source = rearranged(x, counting(x.rank()));
        return y;
    }
    // Only axes of extent 1 come or go, so a transpose can go on waiting.
    for (std::size_t slot = 0; const std::int64_t axis : significant(x.order, from))
        y.order[at(new_axes[slot++])] = new_axes[at(position_of(old_axes, axis))];
    return y;
}

/// x with leading axes of extent 1.
inline value with_rank(const value& x, int rank) {
    dims extents = x.shape;
    extents.insert(extents.begin(), at(std::max(rank - x.rank(), 0)), 1);
    return reshape(x, extents);
}

/// How the operands and the result of one call hold the file's axes: after the batch if they are batched, and in
/// `order`, except that an outermost axis of extent 1 gives way to the batch.
struct frame {
    importer* in = nullptr;
    dims order;
    bool batched = false;
    batch_place batch;
    int hidden = 0; ///< 1 if the outermost axis gives way.

    /// In the order that x has. `busy` are the axes that the call works along.
    explicit frame(const value& x, const dims& busy = {}) : frame(x, order_of(x), busy) {}
    frame(const value& x, dims wanted, const dims& busy)
        : in(&x.in()), order(std::move(wanted)), batched(x.batched), batch(x.batch) {
        if (batched && x.rank() > 0 && sample_shape(x)[at(order[0])] == 1 && std::ranges::count(busy, order[0]) == 0)
            hidden = 1;
    }

    int axis(std::int64_t of_file) const { return position_of(order, of_file) + (batched ? 1 - hidden : 0); }

    /// Of one sample, without the batch.
    dims extents(const dims& sample) const {
        const dims all = in_order(sample, order);
        return {all.begin() + hidden, all.end()};
    }

    /// One sample's share of an operand that has the frame's rank.
    value share(const value& x) const {
        if (x.batch.axis >= 0 && in->batch > 1 && x.batch != batch)
            unsupported("operands whose batches lie along other axes");
        if (x.batched || !batched || in->batch == 1 || batch.axis < 0) return x;
        if (x.sized_by_batch && !x.follows_batch(batch.axis)) refuse_batch_size();
        if (x.is_constant()) return one_sample(x, batch);
        if (x.extent(batch.axis) == 1) return x;
        if (!x.sized_by_batch) unsupported("an operand that may differ between the samples of a batch");
        // The file will be read again at a batch of 1, so any variable of the right shape serves to go on.
        in->repeats_work = true;
        value part{in, x.shape, x.element, nullptr, {}, counting(x.rank())};
        part.shape[at(batch.axis)] /= in->batch;
        part.source = in->add_variable({{shape_from(part.shape), x.element}});
        return part;
    }

    variable operand(const value& x, const usage& use = {}) const {
        const value part = share(x);
        return arranged(part, order, extents(sample_shape(part)), use);
    }

    /// An operand that the call broadcasts, in the shortest form that does. A vector stays a vector.
    variable broadcast_operand(const value& x, const usage& use) const {
        if (x.batched) return operand(x);
        const value part = x.is_constant() ? compacted(share(x)) : share(x);
        if (use.kind == parameter_kind::constant && is_uniform(part) && !is_recorded_parameter(part)) {
            pin(part);
            return literal(strided(part, {}, {}));
        }
        dims lean = extents(part.shape);
        while (lean.size() > 1 && lean.front() == 1) lean.erase(lean.begin());
        return arranged(part, order, lean, use);
    }

    /// An operand repeated to the extents of one sample, and batched if the frame is.
    variable whole_operand(const value& x, const dims& sample, const usage& use = {}) const {
        const variable part = broadcast_operand(x, use);
        const shape to = shape_from(extents(sample), batched);
        return in->model[part].type.shape == to.for_samples(1) ? part : in->emit(INGRAIN_CALL(broadcast_to, part, to));
    }

    /// The value with these extents for each sample, which `made` holds in any shape.
    value result(variable made, dims sample) const {
        if (batch.axis >= 0) sample[at(batch.axis)] *= in->batch;
        count_of(sample);
        return {in, std::move(sample), in->model[made].type.element, nullptr, made, order, batched, batch};
    }

    /// The value of a result that has the frame's axes.
    value result(variable made) const {
        dims sample(order.size(), 1);
        for (std::size_t slot = at(hidden); slot < order.size(); ++slot)
            sample[at(order[slot])] = in->model[made].type.shape[axis(order[slot])];
        return result(made, sample);
    }
};

/// For an operation that works along an axis, and would join what belongs to different samples.
inline void require_own_sample(const value& x, int axis) {
    if (x.batch.axis == axis) unsupported("it works along the batch");
    if (x.follows_batch(axis)) refuse_batch_size();
}

/// For broadcasting x against a shape, over its axes before `end`. A dynamic batch fits another extent at one size.
inline void require_batch_fits(const value& x, const dims& other, int end = max_rank) {
    const std::int64_t facing = x.batch.axis + std::ssize(other) - x.rank();
    if (!x.in().dynamic_batch || x.batch.axis < 0 || x.batch.axis >= end || facing < 0) return;
    if (x.extent(x.batch.axis) == x.in().batch && other[at(facing)] != 1 && other[at(facing)] != x.in().batch)
        unsupported("it broadcasts the dynamic first axis against a fixed one");
}

/// A batched value of this shape, with the samples along `axis`. x is not batched, and is the same for each sample.
inline value for_each_sample(const value& x, const dims& extents, int axis) {
    const value like{x.owner, extents, x.element, nullptr, {}, counting(std::ssize(extents)), true, {axis, 1}};
    const frame each(like, {like.rank() - 1});
    return each.result(each.whole_operand(with_rank(x, like.rank()), sample_shape(like)), sample_shape(like));
}

/// A value of the given shape that is batched as `parts` are, and lies as the largest of them does.
inline value outline(const values& parts, const dims& extents) {
    const auto weight = [](const value& x) { return std::tuple{x.batched, !x.is_constant(), x.size()}; };
    value made = *std::ranges::max_element(parts, {}, weight);
    made.order = order_of(made);
    made.origins = nullptr;
    made.shape = extents;
    made.sized_by_batch = false;
    for (const value& part : parts)
        if (made.batch.axis < 0) made.batch = part.batch;
    return made;
}

} // namespace ingrain::detail::importing
