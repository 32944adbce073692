/// Reads the graphs of a .tflite or .circle file.
#pragma once

#include <ingrain/io/models/import/execution_order.hpp>
#include <ingrain/io/models/lite/graft.hpp>
#include <ingrain/io/models/lite/lists.hpp>
#include <ingrain/io/models/lite/operators.hpp>
#include <ingrain/io/models/lite/quantized_operator.hpp>
#include <ingrain/io/models/lite/writer.hpp>

namespace ingrain::detail::lite {

class reader {
public:
    reader(importer& in, source_file& file)
        : in_(in), file_(file), elements_left_(folding_allowance + 16 * std::ssize(file.bytes)) {}

    void read() {
        const table main = file_.subgraph(0);
        file_.grids = grid_finder(file_, in_.plan.added && !in_.plan.added->replaces_convolution).run(in_);
        const dims ports = main.list(slot::subgraph::inputs);
        std::vector<input_declaration> inputs;
        for (const std::int64_t index : ports) inputs.push_back(declaration(narrow(index)));
        values arguments = declare_inputs(in_, inputs);
        for (std::size_t position = 0; position < ports.size(); ++position)
            if (const int grid = file_.grid_at({0, narrow(ports[position])}); grid >= 0)
                arguments[position] = rounded_input(arguments[position], position, grid);
        const values results = run(0, arguments);
        const dims outputs = main.list(slot::subgraph::outputs);
        for (std::size_t index = 0; index < outputs.size(); ++index)
            declare_output(file_.tensor({0, narrow(outputs[index])}).text(slot::tensor::name),
                           as_output(results[index]));
    }

private:
    /// The values of one reading of a subgraph, by tensor.
    using scope = std::map<int, value>;

    /// An input goes by its tensor's name, or by its signature's name for it if a shape is given under that.
    std::string input_name(int index) const {
        for (const table& signature : file_.root.items(slot::model::signatures)) {
            if (in_.options.shapes.empty() || signature.number<std::uint32_t>(slot::signature::subgraph) != 0) continue;
            for (const table& entry : signature.items(slot::signature::inputs))
                for (const input_shape& given : in_.options.shapes)
                    if (entry.number<std::int32_t>(slot::named::index) == index && !given.name.empty() &&
                        entry.text(slot::named::name) == given.name)
                        return given.name;
        }
        return std::string(file_.tensor({0, index}).text(slot::tensor::name).substr(0, most_text));
    }

    input_declaration declaration(int index) const {
        const table tensor = file_.tensor({0, index});
        const dims open = tensor.list(slot::tensor::signature);
        return {input_name(index),
                open.empty() ? tensor.list(slot::tensor::shape) : open,
                element_of(tensor),
                {},
                tensor.list(slot::tensor::shape)};
    }

    /// The tensor that a widening operator reads, if `where` is what it makes.
    address unwidened(address where) const {
        const auto found = narrow_tensors_.find(where);
        return found == narrow_tensors_.end() ? where : address{where.first, found->second};
    }

    /// The tensor itself, or a partner's copy of it. A copy for what reads it `widened` is float32.
    value load(address where, std::optional<int> partner = {}, bool widened = false) {
        if (const auto known = file_.place_of.find({where, partner}); known != file_.place_of.end())
            return in_.stored_before(known->second);
        const table tensor = file_.tensor(where);
        const byte_span data = file_.data_of(tensor);
        const dims extents = tensor.list(slot::tensor::shape);
        const std::string_view label = tensor.text(slot::tensor::name);
        if (tensor.has(slot::tensor::sparsity)) unsupported("sparse weights");
        if (tensor.number<std::uint32_t>(slot::tensor::external) != 0) unsupported("weights in another file");
        if (data.empty()) {
            require(tensor.flag(slot::tensor::is_variable) || count_of(extents) == 0, "nothing gives tensor ",
                    in_quotes(label), " a value");
            return spread(in_.scalar(0, element_of(tensor)), extents);
        }
        require((elements_left_ -= count_of(extents)) >= 0, "its tensors share far more data than it holds");
        if (!holds_reals(tensor)) return in_.integers(extents, integers_of(tensor, data), element_of(tensor));
        real_block numbers = block_of(file_, tensor);
        file_.place_of[{where, partner}] = file_.places.size();
        file_.places.push_back({where});
        value made = in_.stored(label.substr(0, most_text), extents, std::move(numbers),
                                static_cast<int>(file_.places.size()) - 1);
        if (!widened) set_coding(in_, coding_of(file_, where));
        return made;
    }

    /// Loaded once, so that a tensor that is used twice stays tied.
    const value& constant(address where) {
        if (!constants_.contains(where)) constants_[where] = load(where);
        return constants_[where];
    }

    /// A converter stores equal constants as one tensor, such as all the zero biases of a model that was never
    /// trained. So a tensor of one repeated number is a parameter apart for each `partner`: the weight that it is the
    /// bias of, or else the operator. The first keeps the tensor, and the others get copies.
    value operand(address read, std::pair<int, int> use, int partner) {
        const address where = unwidened(read);
        const value& whole = constant(where);
        if (whole.rank() == 0 || !is_uniform(whole) || !holds_reals(file_.tensor(where)) ||
            file_.data_of(file_.tensor(where)).empty())
            return whole;
        if (file_.first_partners.emplace(where, partner).first->second == partner) return whole;
        value& copy = copies_[{where, partner}];
        if (!copy) copy = load(where, partner, where != read);
        file_.places[file_.place_of.at({where, partner})].operands.insert(use);
        return copy;
    }

    /// Of the operand in `position`: the tensor of the weight that it belongs with, or a number for its operator.
    int partner_of(std::string_view type, address op, const dims& inputs, std::size_t position) const {
        const bool gate_bias = type.ends_with("LSTM") && position >= 12;
        if (gate_bias || (operands_of_layer(type) && inputs.size() > 1))
            return unwidened({op.first, narrow(inputs[gate_bias ? position - 11 : 1])}).second;
        return -1 - op.second;
    }

    /// The operators, each after those that make its inputs.
    std::vector<int> schedule(const std::vector<table>& nodes) {
        std::map<std::int64_t, int> makers;
        for (int index = 0; const table& each : nodes) {
            in_.spend(16 *
                      static_cast<std::int64_t>(1 + each.count(slot::node::inputs) + each.count(slot::node::outputs)));
            for (const std::int64_t output : each.list(slot::node::outputs))
                require(makers.emplace(output, index).second, "it is corrupt: two operators make tensor ", output);
            ++index;
        }
        std::vector<std::vector<int>> needs;
        for (const table& each : nodes) {
            needs.emplace_back();
            for (const std::int64_t input : each.list(slot::node::inputs))
                if (makers.contains(input)) needs.back().push_back(makers[input]);
        }
        return execution_order(needs);
    }

    /// While the index is constant: whether the update has always left the list as long as it was.
    void note_update(int graph, const list_update& update, scope& known) {
        if (!known.contains(update.result) || !known.contains(update.list)) return;
        bool& in_place = in_place_.emplace(address{graph, update.result}, true).first->second;
        in_place = in_place && known[update.result].shape == known[update.list].shape;
    }

    /// Where the index is computed, the slices have no fixed shape, so the three operators of an update are read as
    /// one. False if `op` is to be read as usual.
    bool read_list_update(address op, const table& entry, const list_updates& updates, scope& known) {
        const auto found = updates.find(op.second);
        if (found == updates.end()) return false;
        const auto& [list, count, item, result] = found->second;
        const auto has = [&known](int tensor) { return known.contains(tensor) && known[tensor].is_known(); };
        if (!has(list) || !has(count) || known[count].is_constant() || !in_place_.contains({op.first, result}) ||
            !in_place_[{op.first, result}])
            return false;
        if (entry.list(slot::node::outputs).front() != result) return true;
        const auto update = [&]() -> values {
            return {replaced(known[list], known[item], 0, entry_of(known[count], 0))};
        };
        known[result] = in_.operation("CONCATENATION", {}, has(item) ? values{} : in_.unknown(1), 1, update).front();
        return true;
    }

    void read_operator(address op, const table& entry, scope& known) {
        const std::string type = file_.type_of(entry);
        const dims inputs = entry.list(slot::node::inputs), outputs = entry.list(slot::node::outputs);
        const auto rule = std::ranges::find(operator_rules(), type, &operator_rule::type);
        node n{in_, {}, entry.child(slot::node::options),
               {},  {}, [this](std::int64_t graph, const values& arguments) { return run(graph, arguments); }};
        for (const std::int64_t output : outputs) n.outputs.push_back(file_.tensor({op.first, narrow(output)}));
        values computed;
        for (const std::int64_t input : inputs)
            if (known.contains(narrow(input))) computed.push_back(known[narrow(input)]);

        const auto apply = [&]() -> values {
            require(!outputs.empty(), "it has no outputs");
            n.function = rule->function;
            for (int position = 0; const std::int64_t input : inputs) {
                const address where = unwidened({op.first, narrow(input)});
                n.inputs.push_back(input == -1                    ? value{}
                                   : known.contains(where.second) ? known[where.second]
                                   : rule->type == "DEQUANTIZE"
                                       ? constant(where)
                                       : operand({op.first, narrow(input)}, {op.second, position},
                                                 partner_of(type, op, inputs, at(position))));
                ++position;
            }
            const quantized_operator integers{file_, op.first, type, inputs, outputs, n};
            integers.prepare();
            return integers.round(rule->one != nullptr ? values{rule->one(n)} : rule->several(n));
        };
        const bool supported = rule != operator_rules().end();
        if (!supported) in_.lacks(type);
        const std::string_view label = outputs.empty() ? "" : n.outputs.front().text(slot::tensor::name);
        const values results = in_.operation(type, label, supported ? computed : in_.unknown(1), outputs.size(), apply);
        if (type == "DEQUANTIZE" && computed.empty() && results.front().is_known()) {
            narrow_tensors_[{op.first, narrow(outputs[0])}] = narrow(inputs[0]);
            return;
        }
        for (std::size_t index = 0; index < outputs.size(); ++index) {
            known[narrow(outputs[index])] = results[index];
            file_.shapes[{op.first, narrow(outputs[index])}] = declared_shape(results[index]);
        }
        if (!supported || results.empty() || !results.front().is_known()) list_lacking_in_bodies(type, n);
    }

    /// Bodies that cannot be followed still have their unsupported operators listed, each once.
    void list_lacking_in_bodies(std::string_view type, const node& n) {
        if ((type != "IF" && type != "WHILE") || std::ssize(active_) > most_nesting) return;
        for (const option::integer part :
             type == "IF" ? std::array{option::if_else::then_subgraph, option::if_else::else_subgraph}
                          : std::array{option::while_loop::cond_subgraph, option::while_loop::body_subgraph})
            if (const int graph = n.options.get(part); !file_.subgraphs_read.contains(graph)) {
                ++in_.depth;
                run(graph, in_.unknown(file_.subgraph(graph).list(slot::subgraph::inputs).size()));
                --in_.depth;
            }
    }

    values run(std::int64_t number, const values& arguments) {
        const table graph = file_.subgraph(number);
        const int index = narrow(number);
        require(active_.insert(index).second, "its subgraphs form a cycle through subgraph ", index);
        const std::shared_ptr<void> leave(nullptr, [&](void*) { active_.erase(index); });
        file_.subgraphs_read.insert(index);
        const dims inputs = graph.list(slot::subgraph::inputs), outputs = graph.list(slot::subgraph::outputs);
        require(inputs.size() == arguments.size() && std::ranges::all_of(arguments, &value::operator bool), "subgraph ",
                index, " takes ", inputs.size(), " inputs and is given others");
        in_.spend(16 * (std::ssize(inputs) + std::ssize(outputs)));
        scope known;
        for (std::size_t position = 0; position < inputs.size(); ++position)
            known[narrow(inputs[position])] = arguments[position];
        const std::vector<table> nodes = graph.items(slot::subgraph::operators);
        const std::vector<int> order = schedule(nodes);
        const list_updates updates = find_list_updates(file_, nodes, outputs);
        for (const int op : order) {
            if (read_list_update({index, op}, nodes[at(op)], updates, known)) continue;
            read_operator({index, op}, nodes[at(op)], known);
            if (const auto found = updates.find(op); found != updates.end()) note_update(index, found->second, known);
        }
        values results;
        for (const std::int64_t output : outputs)
            results.push_back(known.contains(narrow(output)) ? known[narrow(output)]
                                                             : constant(unwidened({index, narrow(output)})));
        return results;
    }

    static constexpr std::size_t most_text = 1024;

    importer& in_;
    source_file& file_;
    std::int64_t elements_left_;
    std::set<int> active_;
    std::map<address, value> constants_;
    std::map<address, int> narrow_tensors_;
    std::map<address, bool> in_place_;
    std::map<std::pair<address, int>, value> copies_;
};

inline bool is_lite(byte_span bytes) { return has_identifier(bytes, "TFL3") || has_identifier(bytes, "CIR0"); }

inline void read_once(importer& in, const file_content& bytes) {
    const auto file = std::make_shared<source_file>(source_file{bytes});
    file->verify();
    in.model.files.note(bytes);
    in.model.format = file->is_circle() ? "circle" : "tflite";
    in.model.training = file->training();
    reader(in, *file).read();
    if (in.model.lacking.empty()) check_new_head(*file, in.model);
    in.model.metadata = in.model.metadata_in_file = stored_metadata(*file, in.model).found;
    in.model.require_writable = [file](const description& model, const std::set<const stored_tensor*>& training) {
        twin_finder(*file, model).require_followed(training);
        static_cast<void>(new_metadata(*file, model));
    };
    in.model.read_again = [file](importer& other) {
        read_at_any_batch(other, [&] {
            source_file again{file->content, file->bytes,          file->root,
                              file->places,  file->first_partners, file->place_of};
            reader(other, again).read();
        });
    };
    in.model.write = [file](const description& model, const std::string& path) {
        return writer(*file, model).write(path);
    };
}

inline void read_lite(importer& in, const file_content& bytes) {
    if (!in.plan.added) return read_at_any_batch(in, [&] { read_once(in, bytes); });
    const added_head head = *in.plan.added; // Reading starts the importer anew.
    const graft with_head(bytes, head);
    read_at_any_batch(in, [&] { read_once(in, with_head.content()); });
    with_head.complete(in.model);
}

} // namespace ingrain::detail::lite
