/// Builds an ONNX graph node by node, gives its values names of their own, and drops what no output needs.
#pragma once

#include <ingrain/io/models/onnx/schema.hpp>

#include <array>
#include <set>

namespace ingrain::detail::onnx {

using names = std::vector<std::string>;

class graph_writer {
public:
    /// The name itself the first time, and then with a number.
    std::string unique(std::string_view wanted) {
        std::string made(wanted);
        int& repeats = repeats_[made];
        while (!taken_.insert(made).second) made = std::string(wanted) + "_" + std::to_string(++repeats);
        return made;
    }

    /// The names of the nodes that follow start with this.
    void name_nodes_after(std::string_view layer) { layer_ = layer.empty() ? "" : std::string(layer) + "/"; }

    names add_many(const std::string& type, names inputs, std::size_t count, std::vector<attribute> options = {}) {
        node_proto made{type, std::move(inputs), {}, std::move(options), unique(layer_ + type)};
        while (made.outputs.size() < count) made.outputs.push_back(count == 1 ? made.name : unique(made.name));
        return current_.nodes.emplace_back(std::move(made)).outputs;
    }
    std::string add(const std::string& type, names inputs, std::vector<attribute> options = {}) {
        return add_many(type, std::move(inputs), 1, std::move(options)).front();
    }

    std::string store(tensor_proto stored) {
        stored.name = unique(stored.name);
        return stored_.emplace_back(std::move(stored)).name;
    }
    std::string list(const integers& values) {
        return store(make_tensor("integers", data_type::int64, {std::ssize(values)}, values));
    }
    std::string number(double value, data_type type = data_type::float32) {
        return store(make_tensor("number", type, {}, std::array{value}));
    }

    void add_input(value_info port) { current_.inputs.push_back(std::move(port)); }
    /// The port's name must come from unique().
    void add_output(value_info port, const std::string& value) {
        current_.nodes.push_back({"Identity", {value}, {port.name}});
        current_.outputs.push_back(std::move(port));
    }

    /// A graph of the nodes and ports that `fill` adds. They may read the values around them.
    template <std::invocable Fill> attribute subgraph(const std::string& role, const Fill& fill) {
        graph_proto outer = std::exchange(current_, {unique(layer_ + role)});
        fill();
        tidy(current_);
        return graph_named(role, std::exchange(current_, std::move(outer)));
    }

    graph_proto finish() {
        const std::multiset<std::string> read = tidy(current_);
        std::erase_if(stored_, [&](const tensor_proto& each) { return !read.contains(each.name); });
        current_.initializers = std::move(stored_);
        return std::move(current_);
    }

private:
    static void note_reads(const node_proto& step, std::multiset<std::string>& read) {
        read.insert(step.inputs.begin(), step.inputs.end());
        for (const attribute& option : step.attributes)
            if (option.graph)
                for (const node_proto& inner : option.graph->nodes) note_reads(inner, read);
    }

    /// Returns every name that is read, as often as it is.
    static std::multiset<std::string> tidy(graph_proto& body) {
        std::multiset<std::string> read;
        for (const value_info& port : body.outputs) read.insert(port.name);
        std::vector<node_proto> kept;
        std::ranges::reverse(body.nodes);
        for (node_proto& step : body.nodes)
            if (std::ranges::any_of(step.outputs, [&](const std::string& made) { return read.contains(made); }))
                note_reads(kept.emplace_back(std::move(step)), read);
        body.nodes.assign(std::make_move_iterator(kept.rbegin()), std::make_move_iterator(kept.rend()));

        // A value that only becomes an output takes the output's name.
        for (node_proto& step : body.nodes) {
            if (step.type != "Identity" || read.count(step.inputs.front()) > 1) continue;
            for (node_proto& maker : body.nodes)
                for (std::string& made : maker.outputs)
                    if (made == step.inputs.front()) made = std::exchange(step.outputs.front(), "");
        }
        std::erase_if(body.nodes, [](const node_proto& step) { return step.outputs.front().empty(); });
        return read;
    }

    graph_proto current_{"model"};
    std::vector<tensor_proto> stored_;
    std::set<std::string> taken_;
    std::map<std::string, int> repeats_;
    std::string layer_;
};

} // namespace ingrain::detail::onnx
