/// Tells weights from masks, scales and tables by where they are used, for a file that does not record it.
#pragma once

#include <ingrain/io/models/import/description.hpp>

#include <set>

namespace ingrain::detail::importing {

/// Follows the calls in order. A constant is a weight if it is
///   an operand of a layer,
///   a bias: added by channel to products that lack one,
///   the scale or the shift of a normalisation that is spelt out in arithmetic, or
///   in a multiplication and an addition by channel between two layers, which is what converters leave of a batch norm.
class weight_finder {
public:
    explicit weight_finder(const description& model) : model_(model) {
        note_what_feeds_layers();
        follow(model.main);
    }

    bool is_weight(const parameter& own) const { return weights_.contains(&own); }

private:
    enum class stage : std::uint8_t {
        other,
        constant,   ///< `owner`, moved at most.
        product,    ///< Of a layer without a bias, or a sum with one.
        altered,    ///< A product times a number, or in a sum with something else.
        shares,     ///< Of a softmax.
        statistic,  ///< A mean or a sum.
        deviation,  ///< The root of a statistic, or its reciprocal.
        normalised, ///< Divided by a deviation.
        scaled,     ///< Normalised, and multiplied by `owner`.
        multiplied, ///< By `owner`, which may yet turn out to be a scale.
    };

    struct state {
        stage at = stage::other;
        const parameter* owner = nullptr;
        bool after_layer = false;
    };

    static bool moves(std::string_view function) {
        return is_among(function, {"reshape", "flatten", "transpose", "to_layout", "slice", "gather", "pad", "cast",
                                   "broadcast_to", "dropout", "fake_quantize", "fake_quantize_dynamic"});
    }
    /// Whether a front end met it in arithmetic or in a concatenation, and not as a layer's operand.
    static bool is_loose(const parameter& own) {
        return is_among(own.family, {"scale", "shift", "token", "parameter", "constant"});
    }
    static bool is_by_channel(const parameter& own) {
        return std::ranges::count(std::span(own.shape.extents, at(own.shape.rank)), own.shape.size()) > 0;
    }

    bool is_mask(const parameter& own) const {
        const real_store& reals = model_.reals;
        return reals.all_of(own.origins, [](float each) { return each == 0 || each == 1; }) &&
               !reals.all_are(own.origins, 0) && !reals.all_are(own.origins, 1);
    }

    bool has_layer(const call& each) const {
        bool found = is_among(each.function(), {"dense", "conv2d", "conv_transpose2d"});
        for_each_use(each, [&](variable used) {
            found = found || (model_.parameter_of(used) != nullptr && !is_loose(*model_.parameter_of(used)));
        });
        return found;
    }

    /// Pooling counts as a layer, since a backbone ends in it.
    void note_what_feeds_layers() {
        const auto feeds = [this](variable result) { return feeds_layer_.contains(result); };
        for (std::size_t index = model_.main.calls.size(); index-- > 0;) {
            const call& each = model_.main.calls[index];
            const bool pools = each.function().ends_with("pool2d") ||
                               (each.function() == "mean" && model_[each.inputs.front()].type.shape.rank == 4);
            if (pools || has_layer(each) || std::ranges::any_of(each.results, feeds))
                for_each_use(each, [this](variable used) { feeds_layer_.insert(used); });
        }
    }

    state state_of(variable which) const {
        if (const parameter* const own = model_.parameter_of(which)) return {stage::constant, own};
        const auto found = states_.find(which);
        return found == states_.end() ? state{} : found->second;
    }

    void follow(const body& part) {
        for (const call& each : part.calls) {
            const bool after_layer = has_layer(each) || std::ranges::any_of(each.inputs, [this](variable input) {
                                         return state_of(input).after_layer;
                                     });
            for (const body& inner : each.bodies) {
                for (const variable argument : inner.arguments) states_[argument].after_layer = after_layer;
                follow(inner);
            }
            for (const variable own : each.makes) weights_.insert(model_.parameter_of(own));
            state made = each.inputs.empty() ? state{} : result_of(each);
            made.after_layer = after_layer;
            for (const variable result : each.results) states_[result] = made;
        }
    }

    state result_of(const call& each) {
        const std::string_view function = each.function();
        const state x = state_of(each.inputs.front());
        if (is_among(function, {"dense", "conv2d", "conv_transpose2d", "matmul"})) return layer_result(each);
        for (const variable input : each.inputs)
            if (const state operand = state_of(input); operand.at == stage::constant && !is_loose(*operand.owner))
                if (!moves(function) || operand.owner->family == "embedding") weights_.insert(operand.owner);
        if (function == "gather" && x.at == stage::constant && model_[each.results.front()].type.shape.batched)
            return {};
        // A norm's scale takes all its values.
        if (x.at == stage::normalised && is_among(function, {"slice", "gather"})) return {};
        if (moves(function)) return x;
        if (function == "softmax") return {stage::shares};
        if (function == "concat" && x.at == stage::product) return x;
        if (is_among(function, {"mean", "sum", "avg_pool2d"})) return {stage::statistic};
        if (function.ends_with("_norm")) return {stage::normalised};
        if (x.at == stage::statistic && is_among(function, {"square", "relu", "abs"})) return x;
        if (function == "sqrt" && x.at == stage::statistic) return {stage::deviation};
        return is_among(function, {"add", "sub", "mul", "div", "pow", "maximum", "clip"}) ? arithmetic(each) : state{};
    }

    /// What a dense layer takes as its input is a table, even if it is constant.
    state layer_result(const call& each) {
        const bool general = each.function() == "matmul";
        const bool merges_classes = state_of(each.inputs.front()).at == stage::shares;
        const parameter* weight = nullptr;
        for (std::size_t index = general ? 0 : 1; index < each.inputs.size(); ++index) {
            const state operand = state_of(each.inputs[index]);
            if (operand.at != stage::constant || ((general || merges_classes) && is_mask(*operand.owner))) continue;
            weights_.insert(operand.owner);
            weight = weight == nullptr ? operand.owner : weight;
        }
        // What is added to the scores of an attention is no bias.
        if (general && weight == nullptr) return {};
        const bool biased = each.inputs.size() > 2 && each.inputs[2] != variable::absent;
        return biased ? state{} : state{stage::product, weight};
    }

    bool is_scalar(variable which) const {
        return model_[which].literal || (state_of(which).at == stage::constant && model_[which].type.shape.size() == 1);
    }

    state arithmetic(const call& each) {
        const std::string_view function = each.function();
        if (each.inputs.size() < 2) return {};
        state x = state_of(each.inputs[0]), y = state_of(each.inputs[1]);
        const bool sums = function == "add" || function == "sub", scales = function == "mul" || function == "div";
        if (is_scalar(each.inputs[0]) || is_scalar(each.inputs[1])) {
            const state kept = is_scalar(each.inputs[1]) ? x : y;
            if (function == "pow" && kept.at == stage::statistic) return {stage::deviation};
            if (scales && kept.at == stage::product) return {stage::altered, kept.owner};
            const bool of_norm =
                kept.at == stage::statistic || kept.at == stage::deviation || kept.at == stage::normalised;
            return scales || of_norm ? kept : state{};
        }
        if (x.at == stage::constant && function != "div") std::swap(x, y);
        if (y.at == stage::constant && sums) return shifted(x, *y.owner, each.results.front());
        if (y.at == stage::constant) return function == "mul" ? multiplied(x, *y.owner) : state{};
        if (sums && (lacks_bias(x) || lacks_bias(y))) return sum_with_product(x, y);
        if (sums && (x.at == stage::statistic || (x.at == stage::normalised && y.at == stage::normalised))) return x;
        if (!scales) return {};
        if (x.at == stage::deviation && function == "mul") std::swap(x, y);
        if (y.at == stage::deviation)
            return x.at == stage::multiplied || x.at == stage::constant
                       ? multiplied({stage::normalised, nullptr, x.after_layer || y.after_layer}, *x.owner)
                       : state{stage::normalised};
        if (x.at == stage::statistic && y.at == stage::statistic) return x;
        // Keras folds the scale into the reciprocal of the deviation first.
        return x.at == stage::scaled ? x : y.at == stage::scaled ? y : state{};
    }

    static bool lacks_bias(const state& x) { return x.at == stage::product || x.at == stage::altered; }

    /// A layer with a scaled low-rank product beside it is still one layer.
    static state sum_with_product(const state& x, const state& y) {
        const auto is_term = [](const state& each) {
            return each.at == stage::product || (each.at == stage::altered && each.owner != nullptr);
        };
        const bool one_layer = is_term(x) && is_term(y) && (x.at == stage::product || y.at == stage::product);
        return {one_layer ? stage::product : stage::altered};
    }

    /// A window on normalised inputs and a table of positions look like a norm's scale, but no shift follows them.
    state multiplied(const state& x, const parameter& scale) {
        if (is_mask(scale)) return {};
        if (x.at != stage::normalised && x.at != stage::deviation) return {stage::multiplied, &scale};
        if (x.after_layer && is_by_channel(scale)) weights_.insert(&scale);
        return {stage::scaled, &scale};
    }

    state shifted(const state& x, const parameter& shift, variable result) {
        const bool matches_owner = x.owner != nullptr && x.owner->shape.size() == shift.shape.size();
        const bool of_stack = x.owner != nullptr && x.owner->family == "matrix" && x.owner->shape.rank > 2;
        // At the outputs, what is added to an altered product is the centre of the targets, unless one Gemm does both.
        const bool inside =
            feeds_layer_.contains(result) || (x.owner != nullptr && x.owner->operators == shift.operators);
        const bool is_bias =
            (x.at == stage::product || (x.at == stage::altered && inside)) && (is_by_channel(shift) || of_stack);
        const bool of_scaled = x.at == stage::scaled && matches_owner;
        const bool of_norm = of_scaled || (x.at == stage::normalised && x.after_layer && is_by_channel(shift));
        const bool of_folded_norm = x.at == stage::multiplied && matches_owner && is_by_channel(shift) &&
                                    is_by_channel(*x.owner) && x.after_layer && feeds_layer_.contains(result);
        if (is_bias || of_norm || of_folded_norm) weights_.insert(&shift);
        if (of_scaled || of_folded_norm) weights_.insert(x.owner);
        return {};
    }

    const description& model_;
    std::map<variable, state> states_;
    std::set<variable> feeds_layer_;
    std::set<const parameter*> weights_;
};

} // namespace ingrain::detail::importing
