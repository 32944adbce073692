/// Which constants of elementwise operations are weights.
#pragma once

#include <ingrain/io/models/import/views.hpp>

namespace ingrain::detail::importing {

/// What a layer's weight or bias looks like, unlike a scalar or a mask.
inline bool could_train(const value& x) {
    constexpr float masking = 1e4F;
    return x.is_constant() && x.element == dtype::real && x.rank() > 0 &&
           x.in().model.reals.all_of(*x.origins, [](float each) { return std::abs(each) < masking; });
}

/// A constant trains as the slopes of a PReLU, or where it scales or shifts something that is itself learnt.
inline usage usage_in(std::string_view function, const value& x, const value& beside) {
    const description& model = x.in().model;
    if (!could_train(x) || beside.is_constant()) return {};
    if (function == "prelu") return {parameter_kind::weight, "prelu", "weight"};
    if (compacted(x).size() == 1 || !model[beside.source].learnt) return {};
    if (function == "mul") return {parameter_kind::weight, "scale", "weight"};
    if (function != "add" && function != "sub") return {};
    if (!model.parameters.empty())
        if (const parameter& last = model.parameters.back(); last.family == "scale" && last.shape.size() == x.size())
            return {parameter_kind::weight, "shift", "bias", last.id};
    return {parameter_kind::weight, "shift", "bias"};
}

/// x + bias as the bias of the layer that made x, or nothing if it is not that.
inline value with_bias(const value& x, const value& bias) {
    importer& in = x.in();
    const auto found = in.weighted_calls.find(x.source);
    if (found == in.weighted_calls.end() || found->second.bias != variable::absent || !could_train(bias) ||
        bias.rank() > x.rank() || bias.size() != in.model[x.source].type.shape[-1])
        return {};
    // It must span the innermost axes, which are the layer's outputs however they have been reshaped.
    const value spanning = with_rank(bias, x.rank());
    const dims sample = sample_shape(x), own = significant(x.order, spanning.shape), all = significant(x.order, sample);
    if (own.size() > all.size() || !std::equal(own.rbegin(), own.rend(), all.rbegin()) ||
        in_order(spanning.shape, own) != in_order(sample, own))
        return {};
    const weighted_call layer = found->second;
    value y = x;
    y.source = layer.again(
        arranged(spanning, x.order, {bias.size()}, {parameter_kind::weight, "shift", "bias", layer.weight}));
    return y;
}

} // namespace ingrain::detail::importing
