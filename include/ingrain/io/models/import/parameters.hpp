/// Turns constants into the model's literals and parameters.
#pragma once

#include <ingrain/io/models/import/constants.hpp>
#include <ingrain/io/models/import/spelling.hpp>

namespace ingrain::detail::importing {

/// What a constant is to the operation that reads it.
struct usage {
    parameter_kind kind = parameter_kind::constant;
    std::string_view family = "constant";
    std::string_view suffix = "value";
    variable joins{}; ///< A parameter of the same layer.
};

inline shape shape_from(const dims& extents, bool batched = false) {
    if (count_of(extents) == 0) unsupported("a tensor without elements");
    if (batched && std::ssize(extents) == max_rank) unsupported("a sample of over ", max_rank - 1, " axes");
    shape made = batched ? shape{batch} : shape{};
    for (const std::int64_t extent : extents) made.append(narrow(extent));
    return made;
}

inline variable reshaped(importer& in, variable x, const dims& extents) {
    const shape from = in.model[x].type.shape, to = shape_from(extents, from.batched);
    if (from == to.for_samples(1)) return x;
    return in.emit(from.batched && to.rank == 2 && from.rank > 2 ? INGRAIN_CALL(flatten, x)
                                                                 : INGRAIN_CALL(reshape, x, to));
}

/// Whether the file says that x is a parameter, or part of one.
inline bool is_recorded_parameter(const value& x) {
    return x.is_constant() && x.element == dtype::real && x.size() > 0 &&
           x.in().model.provenance_at(x.origins->front()).role == tensor_role::parameter;
}

/// What the names of a recurrent layer's parameters end in, such as "_l1_reverse".
inline std::string recurrent_ending(const value& input_weight) {
    constexpr std::string_view start = "weight_ih";
    const bool stored = input_weight.is_constant() && input_weight.element == dtype::real && input_weight.size() > 0;
    const std::string leaf = stored ? leaf_of(input_weight.in().model.name_at(input_weight.origins->front())) : "";
    return leaf.starts_with("weight_ih_l") ? leaf.substr(start.size()) : "_l0";
}

inline variable add_parameter(const value& x, const usage& use) {
    importer& in = x.in();
    const int index = static_cast<int>(in.model.parameters.size()), leader = in.model[use.joins].parameter;
    const shape extents = shape_from(x.shape);
    const variable made = in.add_variable({{extents}, {}, index, use.kind != parameter_kind::constant});
    in.model.parameters.push_back({{{}, extents, use.kind},
                                   made,
                                   *x.origins,
                                   leader < 0 ? index : in.model.parameters[at(leader)].layer,
                                   use.family,
                                   std::string(use.suffix),
                                   {in.current}});
    return made;
}

/// A constant that never trains. Integers and booleans are stored as reals.
inline variable fixed(const value& x, usage use = {}) {
    use.kind = parameter_kind::constant;
    importer& in = x.in();
    if (x.element != dtype::real) {
        const std::vector<double> numbers = x.numbers();
        if (std::ranges::all_of(numbers, [](double number) { return std::abs(number) <= 0x1p24; }))
            return in.emit(INGRAIN_CALL(cast, fixed(in.reals(x.shape, numbers)), x.element));
        // A float holds either half of 32 bits exactly.
        std::vector<double> high, low;
        for (const double number : numbers) {
            high.push_back(std::floor(number / 0x1p16));
            low.push_back(number - high.back() * 0x1p16);
            if (high.back() < -0x1p15 || high.back() >= 0x1p15) unsupported("an integer beyond 32 bits");
        }
        const variable upper = fixed(in.reals(x.shape, high, x.element)),
                       lower = fixed(in.reals(x.shape, low, x.element));
        return in.emit(INGRAIN_CALL(add, in.emit(INGRAIN_CALL(mul, upper, 0x10000)), lower));
    }
    if (x.counts_samples()) refuse_batch_size();
    in.spend(x.size());
    in.pinned.set(*x.origins);
    const shape extents = shape_from(x.shape);
    const auto [first, last] = in.constants.equal_range(x.origins->front());
    for (auto known = first; known != last; ++known) {
        const parameter& same = in.model.parameters[at(in.model[known->second].parameter)];
        in.spend(x.size());
        if (same.shape == extents && same.suffix == use.suffix && same.origins == *x.origins) return same.id;
    }
    return in.constants.emplace(x.origins->front(), add_parameter(x, use))->second;
}

inline variable literal(const value& x) {
    const double number = x.number();
    if (x.element != dtype::real && (number < -0x1p31 || number >= 0x1p31)) unsupported("an integer beyond 32 bits");
    return x.in().add_variable({{{}, x.element}, number});
}

/// x, all of whose elements the parameter `whole` holds, computed from that.
inline variable tied(const value& x, int whole) {
    importer& in = x.in();
    const parameter owner = in.model.parameters[at(whole)];
    if (owner.origins == *x.origins) return reshaped(in, owner.id, x.shape);
    const dims matrix{owner.shape[0], owner.shape.size(1)};
    if (owner.origins.transposed(matrix[0]) == *x.origins)
        return reshaped(in, in.emit(INGRAIN_CALL(transpose, reshaped(in, owner.id, matrix), axes{1, 0})), x.shape);
    in.spend(owner.shape.size());
    const std::vector<std::uint32_t> found = owner.origins.indices_of(*x.origins).list();
    const dims indices(found.begin(), found.end());
    return in.emit(
        INGRAIN_CALL(gather, reshaped(in, owner.id, {owner.shape.size()}), fixed(in.integers(x.shape, indices))));
}

/// A constant as a tensor of its own shape. It can train only if write-back can put each element in a place of its own.
inline variable parameter_for(const value& x, usage use) {
    importer& in = x.in();
    if (use.kind == parameter_kind::constant && is_recorded_parameter(x)) use = {parameter_kind::weight, "parameter"};
    if (use.kind == parameter_kind::constant || x.element != dtype::real || x.size() == 0) return fixed(x, use);
    in.spend(x.size());
    const int claim = in.claims[x.origins->front()];
    if (claim == importer::computed_here || !in.claims.all_are(*x.origins, claim)) return fixed(x, use);
    if (claim != importer::unclaimed) {
        parameter& owner = in.model.parameters[at(claim)];
        if (owner.kind != use.kind) return fixed(x, use);
        if (owner.operators.back() != in.current) owner.operators.push_back(in.current);
        return tied(x, claim);
    }
    if (x.origins->has_repeats()) return fixed(x, use);
    in.claims.set(*x.origins, static_cast<int>(in.model.parameters.size()));
    return add_parameter(x, use);
}

} // namespace ingrain::detail::importing
