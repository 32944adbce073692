/// Puts a new head in the place of a graph's outputs. Only the structs change, so the weights stay where they lie; what
/// is new has no origin, and write-back adds it to the file.
#pragma once

#include <ingrain/io/models/import/added_head.hpp>
#include <ingrain/io/models/onnx/import/rewriter.hpp>
#include <ingrain/io/models/onnx/quantized/planner.hpp>

namespace ingrain::detail::importing::from_onnx {

class graft {
public:
    graft(onnx::model_proto& file, const added_head& head) : file_(file), graph_(file.graph), head_(head) {}

    void run() {
        const onnx::value_info old = graph_.outputs[head_.output];
        const std::string read = head_.replaces_convolution ? input_of_last_convolution() : old.name;
        const std::string mask = head_.mask ? input_at(*head_.mask) : "";
        if (old.type == data_type::float64) real_ = old.type;
        const std::vector<std::string> features = with_settings(read);
        remove_all_but(features);
        for_each_graph(graph_, [this](const graph_proto& part) { note_names(part); });
        layer_ = unused_name("classifier", [this](const std::string& label) {
            const auto next = taken_.lower_bound(label + ".");
            return next != taken_.end() && next->starts_with(label + ".");
        });

        std::string x = pooled(features.size() > 1 ? node("DequantizeLinear", features) : read, mask);
        if (head_.batch_axis < 0) x = along("Unsqueeze", x, {0});
        const dims extents{head_.classes, head_.width};
        const std::string weight = constant(onnx::make_tensor(layer_ + ".weight", real_, extents, head_.weight()));
        const std::string bias = constant(onnx::make_tensor(layer_ + ".bias", real_, {head_.classes}, head_.bias()));
        x = node("Gemm", {x, weight, bias}, {onnx::integer_named("transB", 1)});
        constexpr const char* activations[] = {"", "Softmax", "LogSoftmax", "Sigmoid"};
        if (head_.activation != final_activation::none) node(activations[static_cast<int>(head_.activation)], {x});

        const std::string label = graph_.nodes.back().outputs.front() = claim(head_.name);
        onnx::dimension samples{head_.batch_axis < 0 ? 1 : -1};
        if (head_.batch_axis >= 0 && head_.batch_axis < std::ssize(old.dims))
            samples = {old.dims[at(head_.batch_axis)].extent, old.dims[at(head_.batch_axis)].symbol};
        graph_.outputs = {{label, real_, true, {samples, {head_.classes}}}};
    }

private:
    std::string input_of_last_convolution() const {
        const schedule plan(graph_);
        const auto last = std::find_if(plan.nodes.rbegin(), plan.nodes.rend(), [](const node_proto* each) {
            return is_among(each->type, {"Conv", "ConvInteger", "QLinearConv"});
        });
        require(last != plan.nodes.rend(), "its last convolution lies in a function");
        return (*last)->inputs.front();
    }

    /// The value, and its scale and zero point if it is integers. The head reads reals.
    std::vector<std::string> with_settings(const std::string& label) const {
        if (!has_quantized(graph_)) return {label};
        family_finder found(graph_);
        const family* const own = found.of(label);
        if (own == nullptr || own->scalings.empty()) return {label};
        const scaling& any = own->scalings.front();
        std::vector<std::string> all{label, std::string(any.scale.name())};
        if (!any.zero.name().empty()) all.emplace_back(any.zero.name());
        return all;
    }

    /// Old files list their initializers among the inputs.
    std::string input_at(std::size_t index) const {
        const schedule plan(graph_);
        std::vector<std::string> names;
        for (const onnx::value_info& input : graph_.inputs)
            if (!plan.initializers.contains(input.name)) names.push_back(input.name);
        return names[index];
    }

    /// Leaves the inputs, and what these values need.
    void remove_all_but(const std::vector<std::string>& needed) {
        for (const onnx::value_info& output : graph_.outputs) file_.removed.push_back(output.origin);
        graph_.outputs.clear();
        for (const std::string& label : needed) graph_.outputs.push_back({label});
        const schedule plan(graph_);
        std::set<std::string> gone;
        std::set<const char*> dead;
        for (const node_proto& each : graph_.nodes) {
            if (plan.results_of(each) > 0) continue;
            gone.insert(each.outputs.begin(), each.outputs.end());
            dead.insert(each.origin.data());
        }
        for (const tensor_proto& each : graph_.initializers)
            if (!plan.read.contains(each.name)) gone.insert(each.name);
        const auto removes = [this](bool goes, std::string_view origin) {
            if (goes) file_.removed.push_back(origin);
            return goes;
        };
        const auto is_gone = [&](const auto& each) { return removes(gone.contains(each.name), each.origin); };
        std::erase_if(graph_.nodes,
                      [&](const node_proto& each) { return removes(dead.contains(each.origin.data()), each.origin); });
        std::erase_if(graph_.initializers, is_gone);
        std::erase_if(graph_.inputs, is_gone);
        std::erase_if(graph_.hints, is_gone);
    }

    void note_names(const graph_proto& part) {
        for (const tensor_proto& each : part.initializers) taken_.insert(each.name);
        for (const auto* const listed : {&part.inputs, &part.hints})
            for (const onnx::value_info& each : *listed) taken_.insert(each.name);
        for (const node_proto& each : part.nodes) {
            taken_.insert(each.name);
            taken_.insert(each.outputs.begin(), each.outputs.end());
        }
    }

    std::string claim(const std::string& wanted) {
        return *taken_.insert(unused_name(wanted, [this](const auto& label) { return taken_.contains(label); })).first;
    }
    std::string own_name(std::string_view kind) { return claim(std::string(torch::head_scope).append(kind)); }

    std::string constant(tensor_proto tensor) { return graph_.initializers.emplace_back(std::move(tensor)).name; }

    std::string node(const std::string& type, std::vector<std::string> inputs, std::vector<attribute> options = {}) {
        graph_.nodes.push_back(
            {type, std::move(inputs), {own_name(type + "_output")}, std::move(options), own_name(type)});
        return graph_.nodes.back().outputs.front();
    }

    /// Later opsets take the axes as an input.
    std::string along(const std::string& type, const std::string& x, const dims& which) {
        std::vector<attribute> options;
        if (type.starts_with("Reduce")) options.push_back(onnx::integer_named("keepdims", 0));
        if (file_.opset >= (type == "ReduceMean" ? 18 : 13))
            return node(
                type, {x, constant(onnx::make_tensor(own_name("axes"), data_type::int64, {std::ssize(which)}, which))},
                options);
        options.push_back(onnx::integers_named("axes", which));
        return node(type, {x}, options);
    }

    std::string pooled(const std::string& x, const std::string& mask) {
        if (head_.pooled.empty()) return x;
        if (head_.first_token)
            return node("Gather", {x, constant(onnx::make_tensor(own_name("first"), data_type::int64, {}, dims{0}))},
                        {onnx::integer_named("axis", head_.pooled.front())});
        if (!head_.mask) return along("ReduceMean", x, head_.pooled);
        const std::string counted =
            along("Unsqueeze", node("Cast", {mask}, {onnx::integer_named("to", static_cast<int>(real_))}),
                  {head_.width_axis});
        const std::string total = along("ReduceSum", node("Mul", {x, counted}), head_.pooled);
        const std::string count = along("ReduceSum", counted, head_.pooled);
        // A text that is all padding gets zeros.
        const std::string least = constant(onnx::make_tensor(own_name("least_count"), real_, {}, std::array{1e-9}));
        return node("Div", {total, node("Max", {count, least})});
    }

    onnx::model_proto& file_;
    graph_proto& graph_;
    const added_head& head_;
    data_type real_ = data_type::float32; ///< Write-back widens all that is narrower.
    std::string layer_;
    std::set<std::string> taken_;
};

} // namespace ingrain::detail::importing::from_onnx
