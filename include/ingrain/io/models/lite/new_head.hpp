/// The shapes that a new head changes. The importer knows them for its own subgraphs; here they are followed through
/// the others.
#pragma once

#include <ingrain/io/models/lite/twins.hpp>

namespace ingrain::detail::lite {

class new_head {
public:
    /// Refuses a subgraph that has the head and cannot take its new classes.
    new_head(const source_file& file, const std::vector<replacement>& replacements) : file_(file) {
        std::map<int, std::vector<const destination*>> twins;
        for (const replacement& each : replacements) {
            if (!each.from->resized) continue;
            const dims old = original_shape(each);
            if (const auto [before, after] = std::ranges::mismatch(old, each.from->shape); before != old.end())
                std::tie(before_, after_) = std::pair{*before, *after};
            if (!file.subgraphs_read.contains(each.where.tensor.first))
                twins[each.where.tensor.first].push_back(&each.where);
        }
        if (before_ == after_) return;
        for (const auto& [graph, weights] : twins) follow(graph, weights);
    }

    /// The shape that a weight is written with.
    dims shape_of(const replacement& each) const {
        dims extents = file_.tensor(each.where.tensor).list(slot::tensor::shape);
        if (!each.from->resized || before_ == after_) return extents;
        if (each.transposed) return {each.from->shape.rbegin(), each.from->shape.rend()};
        if (extents == original_shape(each)) return each.from->shape;
        require(std::ranges::count(extents, before_) == 1, "another signature has its last dense layer as ", extents);
        std::ranges::replace(extents, before_, after_);
        return extents;
    }

    /// The shape of a computed tensor, or its signature, with the new classes.
    dims revised(address tensor, dims extents) const {
        if (before_ == after_ || extents.empty()) return extents;
        if (scores_.contains(tensor) && extents.back() == before_) extents.back() = after_;
        const auto found = file_.shapes.find(tensor);
        if (found == file_.shapes.end() || extents.size() != found->second.size()) return extents;
        for (std::size_t axis = 0; axis < extents.size(); ++axis)
            if (extents[axis] > 0 && extents[axis] * after_ == found->second[axis] * before_)
                extents[axis] = found->second[axis];
        return extents;
    }

    /// By operator: the new second operand of each RESHAPE that spells the classes out.
    const std::map<address, dims>& reshapes() const { return reshapes_; }

private:
    dims original_shape(const replacement& each) const {
        return file_.tensor(file_.places[at(each.from->place)].tensor).list(slot::tensor::shape);
    }

    static bool keeps_last_axis(std::string_view type) {
        // clang-format off
        return is_among(type, {
            "ABS", "ADD", "CAST", "DIV", "ELU", "EXP", "EXPAND_DIMS", "GELU", "GREATER", "GREATER_EQUAL", "HARD_SWISH",
            "L2_NORMALIZATION", "LEAKY_RELU", "LESS", "LESS_EQUAL", "LOG", "LOGISTIC", "LOG_SOFTMAX", "MAXIMUM",
            "MINIMUM", "MUL", "NEG", "POW", "RELU", "RELU6", "ROUND", "RSQRT", "SOFTMAX", "SQRT", "SQUARE",
            "SQUARED_DIFFERENCE", "SQUEEZE", "SUB", "TANH",
        });
        // clang-format on
    }

    void follow(int graph, const std::vector<const destination*>& weights) {
        const std::map<address, std::pair<int, int>> widenings = file_.widenings_in(graph);
        for (const destination* each : weights)
            if (each->operands.empty()) scores_.insert(each->tensor);
        for (int op = -1; const table& each : file_.subgraph(graph).items(slot::subgraph::operators)) {
            ++op;
            const dims inputs = each.list(slot::node::inputs), outputs = each.list(slot::node::outputs);
            std::vector<bool> changed;
            for (const std::int64_t input : inputs)
                changed.push_back(scores_.contains({graph, narrow(input)}) ||
                                  std::ranges::any_of(weights, [&](const destination* weight) {
                                      return weight->operands.contains({op, static_cast<int>(changed.size())});
                                  }));
            if (std::ranges::count(changed, true) == 0 || outputs.empty()) continue;
            if (widenings.contains({graph, op}) ||
                passes_classes({graph, op}, file_.type_of(each), inputs, outputs, changed))
                scores_.insert({graph, narrow(outputs[0])});
        }
        for (const destination* each : weights) scores_.erase(each->tensor);
    }

    /// Whether the result of an operator has the classes along its last axis, as its `changed` inputs do.
    bool passes_classes(address op, const std::string& type, const dims& inputs, const dims& outputs,
                        const std::vector<bool>& changed) {
        const auto tensor = [&](std::int64_t index) { return file_.tensor({op.first, narrow(index)}); };
        const auto last_extent = [&](std::int64_t index) {
            const dims extents = index < 0 ? dims{} : tensor(index).list(slot::tensor::shape);
            return extents.empty() ? 1 : extents.back();
        };
        const auto suits = [&](bool holds) {
            require(holds, "its subgraph ", op.first, " shares that layer, and its ", type, " needs ", before_,
                    " of them");
        };
        const auto second_operand = [&] {
            suits(inputs.size() > 1 && !file_.data_of(tensor(inputs[1])).empty() &&
                  type_of(tensor(inputs[1])) == element_type::int32);
            return integers_of(tensor(inputs[1]), file_.data_of(tensor(inputs[1])));
        };
        if (is_among(type, {"SHAPE", "TOPK_V2"})) return false;
        if (is_among(type, {"ARG_MAX", "ARG_MIN", "MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD"})) {
            const std::int64_t last = std::ssize(tensor(inputs[0]).list(slot::tensor::shape)) - 1;
            return std::ranges::none_of(second_operand(),
                                        [last](std::int64_t axis) { return axis == last || axis == -1; });
        }
        suits(last_extent(outputs[0]) == before_);
        if (type == "RESHAPE") {
            if (dims extents = second_operand(); extents.back() == before_) {
                extents.back() = after_;
                reshapes_[op] = extents;
            }
        } else if (is_among(type, {"FULLY_CONNECTED", "BATCH_MATMUL"})) {
            for (std::size_t position = 0; position < inputs.size(); ++position)
                suits(inputs[position] < 0 || changed[position] == (position > 0));
        } else {
            suits(keeps_last_axis(type));
            for (std::size_t position = 0; position < inputs.size(); ++position)
                suits(changed[position] || last_extent(inputs[position]) == 1);
        }
        return true;
    }

    const source_file& file_;
    std::int64_t before_ = 0, after_ = 0; ///< The number of classes.
    std::set<address> scores_;            ///< Tensors of the other subgraphs whose last axis is the classes.
    std::map<address, dims> reshapes_;
};

/// So that a head that cannot be saved is refused before it is trained.
inline void check_new_head(const source_file& file, const description& model) {
    if (std::ranges::none_of(model.stored, &stored_tensor::resized)) return;
    const std::vector<replacement> all = twin_finder(file, model).replacements();
    const new_head head(file, all);
    for (const replacement& each : all) static_cast<void>(head.shape_of(each));
}

} // namespace ingrain::detail::lite
