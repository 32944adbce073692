/// Tells a classifier, whose last layer gives the scores, from a backbone, whose outputs are features.
#pragma once

#include <ingrain/io/bytes/letter_case.hpp>
#include <ingrain/io/models/import/description.hpp>

namespace ingrain::detail::importing {

inline bool mentions(std::string_view label, std::initializer_list<std::string_view> words) {
    const std::string lower = lower_case(label);
    return std::ranges::any_of(words, [&lower](auto word) { return lower.find(word) != std::string::npos; });
}

/// Follows the result of the last dense layer or convolution to the outputs. The parameters must have their names.
class ending_finder {
public:
    explicit ending_finder(const description& model) : model_(model) {
        for (const call& each : model.main.calls) {
            for (const variable result : each.results) makers_[result] = &each;
            if (has_dense(each) || each.function().find("conv") != std::string_view::npos) last_ = &each;
        }
    }

    model_ending run() {
        model_ending found;
        if (last_ == nullptr) return found;
        const parameter* const weight = weight_of_last();
        found.convolution = !has_dense(*last_);
        if (found.convolution && (weight == nullptr || last_->function() != "conv2d" || !is_pointwise(*weight)))
            return found;
        follow();
        for (std::size_t index = 0; index < model_.outputs.size(); ++index) {
            if (!after_.contains(model_.main.results[index])) continue;
            found.outputs.push_back(index);
            const model_port& port = model_.outputs[index];
            const call& step = last_step(model_.main.results[index]);
            if (port.activation != final_activation::none || port.element != dtype::real)
                found.classifies = true;
            else if (!mixed_ && !names_features(port.name))
                found.classifies |= found.convolution ? gives_scores(step, *weight, port) : !is_activation(step);
        }
        return found;
    }

private:
    static bool is_among(const call& each, std::initializer_list<std::string_view> functions) {
        return std::ranges::count(functions, each.function()) > 0;
    }

    static bool has_dense(const call& each) {
        return each.function() == "dense" || std::ranges::any_of(each.bodies, [](const body& part) {
                   return std::ranges::any_of(part.calls, has_dense);
               });
    }

    /// Whether it is a branch or a loop in which an activation follows the last dense layer, as in a recurrent cell.
    static bool is_cell(const call& each) {
        bool activated = false;
        for (const body& part : each.bodies)
            for (const call& inner : part.calls)
                activated = has_dense(inner) ? is_cell(inner) : activated || is_plain_activation(inner);
        return activated;
    }

    static bool is_plain_activation(const call& step) {
        return is_among(
            step, {"tanh", "relu", "relu6", "leaky_relu", "prelu", "elu", "gelu", "gelu_tanh", "silu", "hard_swish"});
    }

    /// A converter's names are paths through the whole model, and say nothing of the kind.
    static bool names_features(std::string_view label) {
        return !mentions(label, {"/", "logit"}) && mentions(label, {"embed", "hidden_state", "pooler", "feature"});
    }

    const parameter* weight_of_last() const {
        if (!last_->makes.empty()) return model_.parameter_of(last_->makes.front());
        return last_->inputs.size() > 1 ? model_.parameter_of(last_->inputs[1]) : nullptr;
    }

    bool is_pointwise(const parameter& weight) const {
        return weight.shape.rank == 4 && weight.shape.size(2) == 1 &&
               weight.shape[1] == model_[last_->inputs.front()].type.shape[-1];
    }

    /// Notes what depends on the last layer, and whether that meets earlier features, as in a residual block or a gate.
    void follow() {
        std::set<variable> of_samples(model_.main.arguments.begin(), model_.main.arguments.end()), of_weights;
        mixed_ = is_cell(*last_);
        for (const call& each : model_.main.calls) {
            bool follows = false, sampled = false, weighted = false, earlier = false;
            for_each_use(each, [&](variable used) {
                const parameter* const own = model_.parameter_of(used);
                follows = follows || after_.contains(used);
                sampled = sampled || of_samples.contains(used);
                weighted = weighted || of_weights.contains(used) || (own != nullptr && own->family != "constant");
                earlier = earlier || (of_samples.contains(used) && of_weights.contains(used) && !after_.contains(used));
            });
            if (each.function() == "concat") earlier = !is_after(each.inputs);
            mixed_ = mixed_ || (follows && (earlier || is_among(each, {"lstm", "gru", "rnn", "matmul", "attention"})));
            if (follows || &each == last_) after_.insert(each.results.begin(), each.results.end());
            if (sampled) of_samples.insert(each.results.begin(), each.results.end());
            if (weighted) of_weights.insert(each.results.begin(), each.results.end());
        }
    }

    bool is_after(const variables& all) const {
        return std::ranges::all_of(all, [this](variable each) { return after_.contains(each); });
    }

    /// The last call on the way to `result` that does more than move, pick or pool numbers.
    const call& last_step(variable result) const {
        const call* step = makers_.at(result);
        while (step != last_ && !step->inputs.empty() && after_.contains(step->inputs.front()) &&
               is_among(*step, {"", "reshape", "flatten", "transpose", "to_layout", "slice", "dropout", "mean", "sum",
                                "max", "avg_pool2d", "max_pool2d", "global_avg_pool2d", "fake_quantize"}))
            step = makers_.at(step->inputs.front());
        return *step;
    }

    /// A product or a quotient of two results is a gate, such as SiLU, or scales an embedding to unit length.
    bool is_activation(const call& step) const {
        return is_among(step, {"mul", "div"}) ? is_after(step.inputs) : is_plain_activation(step);
    }

    /// Backbones end in a convolution, a ReLU and a pool too, so SqueezeNet is told by its name or by its last block.
    bool gives_scores(const call& step, const parameter& weight, const model_port& port) const {
        if (port.shape.size(1) != weight.shape[0]) return false;
        if (&step == last_) return true;
        if (step.function() != "relu" || &last_step(step.inputs.front()) != last_) return false;
        const auto before = makers_.find(last_->inputs.front());
        return mentions(weight.name, {"classifier"}) ||
               (before != makers_.end() && before->second->function() == "concat");
    }

    const description& model_;
    std::map<variable, const call*> makers_;
    const call* last_ = nullptr;
    std::set<variable> after_;
    bool mixed_ = false;
};

} // namespace ingrain::detail::importing
