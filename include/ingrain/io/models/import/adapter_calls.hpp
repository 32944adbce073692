/// Finds the calls that are dense layers, and adds a low-rank product to those that have an adapter.
#pragma once

#include <ingrain/io/models/import/call_edits.hpp>
#include <ingrain/io/models/import/spelling.hpp>

namespace ingrain::detail::importing {

/// The matrix, [units, inputs] but for leading axes of 1, by which a call multiplies the samples. Absent for any other
/// call. In `w @ x` it is the first operand.
inline variable layer_matrix(const description& model, const call& each) {
    if (each.function() == "dense") return each.makes.empty() ? each.inputs[1] : each.makes.front();
    if (each.function() != "matmul" || each.code.find("transpose_a") != std::string::npos) return variable::absent;
    const shape left = model[each.inputs[0]].type.shape;
    const bool is_layer = !left.batched && left.size() == isize{left[-2]} * left[-1];
    return is_layer && model[each.inputs[1]].type.shape.batched ? each.inputs[0] : variable::absent;
}

/// Calls visit(call) in order, each branch or loop before what is inside it.
template <std::invocable<const call&> Visit> void for_each_call(const body& part, const Visit& visit) {
    for (const call& each : part.calls) {
        visit(each);
        for (const body& inner : each.bodies) for_each_call(inner, visit);
    }
}

/// How a model uses its parameters, as far as adapters care. A product can be merged into a weight only if all that
/// read the weight have added that product too.
class matrix_uses {
public:
    explicit matrix_uses(const description& model) : model_(model) {
        for_each_call(model.main, [this](const call& each) { note(each); });
        for (const variable result : model.main.results) other_.insert(itself(result));
    }

    /// The variable that a tie has made this one stand for.
    variable itself(variable which) const { return same_.contains(which) ? same_.at(which) : which; }
    /// Whether a layer's matrix is this parameter, or is computed from it.
    bool feeds_layer(variable which) const { return matrices_.contains(which); }
    bool has_other_uses(variable which) const { return other_.contains(which); }

private:
    void note(const call& each) {
        if (each.function().empty()) {
            same_[each.results.front()] = itself(each.inputs.front());
            return;
        }
        const variable matrix = layer_matrix(model_, each);
        if (matrix != variable::absent) matrices_.insert(behind(matrix));
        bool met = false;
        for (const variables* used : {&each.inputs, &each.makes})
            for (const variable input : *used)
                if (input != matrix || std::exchange(met, true)) other_.insert(itself(input));
        for (const body& inner : each.bodies)
            for (const variable result : inner.results) other_.insert(itself(result));
        if (model_[each.results.front()].type.shape.batched) return;
        for (const variable input : each.inputs)
            if (const parameter* const own = model_.parameter_of(behind(input));
                own != nullptr && own->kind == parameter_kind::weight)
                computed_from_.emplace(each.results.front(), own->id);
    }

    variable behind(variable which) const {
        const auto found = computed_from_.find(itself(which));
        return found == computed_from_.end() ? itself(which) : found->second;
    }

    const description& model_;
    std::map<variable, variable> same_;
    std::map<variable, variable> computed_from_;
    std::set<variable> matrices_;
    std::set<variable> other_;
};

struct adapter_operands {
    variable down{};
    variable up{};
    variable scale{};
};

/// Follows each layer whose matrix is among `adapted` with y + up(scale * down(x)), as ingrain::dense does for LoRA.
inline void add_adapter_calls(importer& in, body& part, const matrix_uses& uses,
                              const std::map<variable, adapter_operands>& adapted) {
    std::vector<call> calls;
    const auto append = [&](call made) {
        made.results = {in.add_variable({in.infer(made).front(), {}, -1, true})};
        return calls.emplace_back(std::move(made)).results.front();
    };
    for (call& each : part.calls) {
        for (body& inner : each.bodies) add_adapter_calls(in, inner, uses, adapted);
        const auto found = adapted.find(uses.itself(layer_matrix(in.model, each)));
        call& layer = calls.emplace_back(std::move(each));
        if (found == adapted.end()) continue;

        const bool on_left = layer.function() == "matmul";
        const matmul_options turned{.transpose_b = layer.code.find("transpose_b") != std::string::npos};
        const variable x = layer.inputs[on_left ? 1 : 0], result = layer.results.front();
        const variable y = layer.results.front() = in.add_variable(variable_record(in.model[result]));
        const auto times = [&](variable matrix, variable input, const matmul_options& options) {
            return append(on_left ? INGRAIN_CALL(matmul, matrix, input, options)
                                  : INGRAIN_CALL(dense, input, matrix, variable::absent));
        };
        const auto [down, up, scale] = found->second;
        const variable low = times(down, x, turned);
        const variable product = times(up, append(INGRAIN_CALL(mul, low, scale)), {});
        calls.emplace_back(INGRAIN_CALL(add, y, product)).results = {result};
    }
    part.calls = std::move(calls);
}

} // namespace ingrain::detail::importing
