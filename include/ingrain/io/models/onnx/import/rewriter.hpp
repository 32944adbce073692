/// Gives an imported file new weights. It edits the file's own bytes, so every field that it has no reason to change
/// stays as it was, whether this library knows the field or not.
#pragma once

#include <ingrain/io/models/onnx/import/metadata.hpp>
#include <ingrain/io/models/onnx/import/schedule.hpp>
#include <ingrain/io/models/onnx/import/unread_nodes.hpp>
#include <ingrain/io/models/onnx/pieces.hpp>
#include <ingrain/io/models/onnx/quantized/requantized_file.hpp>

#include <set>

namespace ingrain::detail::importing::from_onnx {

/// Calls visit(graph) for a graph and for each inside it.
inline void for_each_graph(const graph_proto& graph, const std::function<void(const graph_proto&)>& visit) {
    visit(graph);
    for (const node_proto& node : graph.nodes)
        for (const attribute& option : node.attributes)
            if (option.graph) for_each_graph(*option.graph, visit);
}

constexpr bool is_narrow(data_type type) { return type == data_type::float16 || type == data_type::bfloat16; }

class rewriter {
public:
    /// With `embeds`, external data moves into the model.
    rewriter(const source& from, const description& model, bool embeds) : from_(from), embeds_(embeds) {
        for_each_part([this](const graph_proto& graph) { take_stock(graph); });
        for (const stored_tensor& each : model.stored) {
            const place& where = from.places[at(each.place)];
            if (!from.quantized->tensors.contains(where.tensor))
                present_[where] = with_values(*where.tensor, each, model);
            resized_ = resized_ || each.resized;
        }
        take_on(requantized_file(from, model, readers_));
        for (const stored_tensor& each : model.stored) give_place(from.places[at(each.place)]);
        revise_unread();
        for_each_part([this](const graph_proto& graph) { revise(graph); });
        add_head();
        if (!additions_.empty()) edits_.push_back({from.file.graph_origin, std::move(additions_), true});
        metadata_changes changes(from.file, model);
        for (const onnx::model_entry* const each : changes.removed) edits_.push_back({each->origin, {}});
        new_entries_ = std::move(changes.added);
    }

    /// All external data, as one file.
    const onnx::pieces& data() const { return data_; }

    onnx::pieces model_bytes(const std::string& data_name) const {
        std::vector<onnx::edit> all = edits_;
        for (const auto& [tensor, offset] : offsets_) all.push_back(relocated(*tensor, data_name, offset));
        std::ranges::sort(all, {}, [](const onnx::edit& each) { return each.replaced.data(); });
        return onnx::edited(from_.file.file.view, all).add(new_entries_);
    }

private:
    /// It is a view of the file or of the model's own numbers, wherever those are as a file has them.
    static tensor_proto with_values(const tensor_proto& old, const stored_tensor& now, const description& model) {
        if (old.type != data_type::float64 && count_of(now.shape) > 0) {
            const real_block& block = model.reals.block_of(now.offset);
            const std::string_view bytes(reinterpret_cast<const char*>(block.bytes), block.count * sizeof(float));
            if (block.format.type == stored_type::f32 && block.format.order == std::endian::little)
                return {old.name, data_type::float32, now.shape, {block.owner, bytes}};
        }
        const std::vector<float> numbers = model.values_of(now);
        if (old.type == data_type::float64) {
            tensor_proto made = onnx::make_tensor(old.name, old.type, now.shape, numbers);
            if (!now.resized && old.values<float>() == numbers) made.data = old.data;
            return made;
        }
        const auto raw = std::make_shared<file_bytes>();
        append_little_endian<float>(numbers, *raw);
        return {old.name, data_type::float32, now.shape, {raw, as_text(*raw)}};
    }

    void take_on(requantized_file now) {
        for (auto& [tensor, content] : now.tensors) present_[{tensor}] = std::move(content);
        setting_shapes_ = std::move(now.shapes);
        for (const auto& [tensor, readers] : now.copies) {
            const std::string label = name_for_copy(tensor.name);
            additions_ += initializer(tensor, label);
            for (const slot& each : readers) redirect(each, label);
        }
    }

    std::string name_for_copy(const std::string& original) {
        std::string label = original;
        for (int copy = 1; !taken_.insert(label).second; ++copy) label = original + "_" + std::to_string(copy);
        return label;
    }

    void redirect(const slot& reader, const std::string& label) {
        if (reader.node->origin.empty())
            head_inputs_[reader] = label;
        else
            edits_.push_back({reader.node->input_origins[reader.input],
                              onnx::encoder().bytes(onnx::tags::node::input, label).take()});
    }

    /// What the graph has gained and lost since it was decoded.
    void add_head() {
        const onnx::model_proto& file = from_.file;
        if (file.removed.empty()) return;
        for (const std::string_view origin : file.removed) edits_.push_back({origin, {}});
        onnx::encoder added;
        for (const node_proto& node : file.graph.nodes) {
            if (!node.origin.empty()) continue;
            node_proto now = node;
            for (const auto& [reader, label] : head_inputs_)
                if (reader.node == &node) now.inputs[reader.input] = label;
            added.bytes(onnx::tags::graph::node, onnx::encode(now));
        }
        for (const tensor_proto& tensor : file.graph.initializers)
            if (tensor.origin.empty()) added.fields(initializer(present(tensor), tensor.name));
        added.bytes(onnx::tags::graph::output, onnx::encode(file.graph.outputs.front()));
        additions_ += added.take();
    }

    void for_each_part(const std::function<void(const graph_proto&)>& visit) const {
        for_each_graph(from_.file.graph, visit);
        for (const onnx::function_proto& function : from_.file.functions) for_each_graph(function.body, visit);
    }

    void take_stock(const graph_proto& graph) {
        for (const tensor_proto& tensor : graph.initializers) taken_.insert(tensor.name);
        for (const onnx::value_info& input : graph.inputs) taken_.insert(input.name);
        for (const onnx::value_info& output : graph.outputs) ++readers_[output.name];
        for (const node_proto& node : graph.nodes) {
            taken_.insert(node.outputs.begin(), node.outputs.end());
            for (const std::string& input : node.inputs) ++readers_[input];
        }
    }

    static std::string initializer(tensor_proto tensor, const std::string& label) {
        tensor.name = label;
        return onnx::encoder().bytes(onnx::tags::graph::initializer, onnx::encode(tensor)).take();
    }

    /// A widened weight, or a copy that has come to differ from its original, becomes an initializer.
    void give_place(const place& where) {
        if (where.sort == place::kind::own) return;
        const tensor_proto& now = present_.at(where);
        if (where.sort != place::kind::widened) {
            const tensor_proto& original = present_.at({where.tensor});
            if (now.dims == original.dims && now.data.view == original.data.view) return;
        }
        if (where.sort == place::kind::operand) {
            const std::string label = name_for_copy(now.name);
            copies_[where.tensor] += initializer(now, label);
            redirect({where.node, where.input}, label);
            return;
        }
        edits_.push_back({where.node->origin, initializer(now, where.node->outputs.front())});
        replaced_.insert(where.node);
        for (const std::string& input : where.node->inputs)
            if (--readers_[input] == 0) dropped_.insert(input);
    }

    /// A node after a new head that no output needs may not suit the new classes, so it goes.
    void revise_unread() {
        const unread_nodes unread(from_);
        for (const auto& [where, leader] : unread.followers()) {
            const tensor_proto& old = *where.tensor;
            if (present_.contains(where)) continue;
            const data_type type = old.type == data_type::float64 ? old.type : data_type::float32;
            present_[where] =
                leader ? present_.at(*leader) : onnx::make_tensor({}, type, old.dims, old.values<double>());
            present_[where].name = old.name;
            give_place(where);
        }
        std::set<const tensor_proto*> resized;
        for (const auto& [where, now] : present_)
            if (now.dims != where.tensor->dims) resized.insert(where.tensor);
        if (resized.empty()) return;
        after_head_ = unread.downstream_of(resized);
        const schedule needed(from_.file.graph);
        for (const node_proto& node : from_.file.graph.nodes) {
            if (needed.results_of(node) > 0 || node.outputs.empty() || !after_head_.contains(node.outputs.front()))
                continue;
            if (replaced_.insert(&node).second) edits_.push_back({node.origin, {}});
        }
    }

    void revise(const graph_proto& graph) {
        std::set<std::string_view> gone;
        for (const tensor_proto& tensor : graph.initializers) {
            if (!dropped_.contains(tensor.name)) {
                revise(tensor);
                continue;
            }
            gone.insert(tensor.name);
            edits_.push_back({tensor.origin, {}});
        }
        for (const node_proto& node : graph.nodes) {
            if (replaced_.contains(&node)) continue;
            for (const attribute& option : node.attributes) {
                if (option.tensor) revise(*option.tensor);
                if (node.type == "Cast" && option.name == "to" && option.numbers.size() == 1 &&
                    is_narrow(static_cast<data_type>(option.numbers[0])))
                    edits_.push_back({option.origin, onnx::encoder()
                                                         .bytes(onnx::tags::node::attribute,
                                                                onnx::encode(onnx::integer_named("to", 1)))
                                                         .take()});
            }
        }
        for (const auto* const listed : {&graph.inputs, &graph.outputs, &graph.hints})
            for (const onnx::value_info& each : *listed)
                gone.contains(each.name) ? edits_.push_back({each.origin, {}}) : revise(each);
    }

    void revise(const onnx::value_info& info) {
        if (is_narrow(info.type))
            edits_.push_back({info.type_origin, onnx::encoder().integer(onnx::tags::tensor_type::elem_type, 1).take()});
        const auto found = from_.shapes.find(&info);
        const dims* const now = setting_shapes_.contains(info.name) ? &setting_shapes_[info.name]
                                : found == from_.shapes.end()       ? nullptr
                                                                    : &found->second;
        if (now == nullptr && after_head_.contains(info.name))
            for (const onnx::dimension& axis : info.dims)
                edits_.push_back({axis.origin, onnx::encoder().bytes(onnx::tags::shape::dim, "").take()});
        if (!resized_ || now == nullptr || now->size() != info.dims.size()) return;
        for (std::size_t axis = 0; axis < info.dims.size(); ++axis)
            if (const std::int64_t extent = (*now)[axis];
                info.dims[axis].extent > 0 && info.dims[axis].extent != extent)
                edits_.push_back(
                    {info.dims[axis].origin,
                     onnx::encoder().bytes(onnx::tags::shape::dim, onnx::encode(onnx::dimension{extent})).take()});
    }

    void revise(const tensor_proto& tensor) {
        if (tensor.origin.empty()) return;
        if (is_narrow(tensor.type) && !present_.contains({&tensor}))
            present_[{&tensor}] =
                onnx::make_tensor(tensor.name, data_type::float32, tensor.dims, tensor.values<float>());
        const tensor_proto& now = present(tensor);
        if (!tensor.location.empty() && !embeds_) {
            // ONNX Runtime maps a large tensor into memory if it starts on a page.
            constexpr isize large = 1 << 20, page = 1 << 16, line = 64;
            const auto size = static_cast<isize>(data_.size());
            data_.add(std::string(at(round_up(size, std::ssize(now.data.view) > large ? page : line) - size), '\0'));
            offsets_.emplace_back(&tensor, data_.size());
            data_.add(now.data);
        } else if (now.data.view != tensor.data.view || now.dims != tensor.dims || now.type != tensor.type ||
                   copies_.contains(&tensor) || !tensor.location.empty()) {
            edits_.push_back(rewritten(tensor, onnx::data_field(tensor, now)));
        }
    }

    const tensor_proto& present(const tensor_proto& tensor) const {
        const auto found = present_.find({&tensor});
        return found == present_.end() ? tensor : found->second;
    }

    onnx::edit relocated(const tensor_proto& tensor, const std::string& data_name, std::size_t offset) const {
        onnx::encoder entries;
        for (const auto& [key, text] : {std::pair{"location", data_name},
                                        {"offset", std::to_string(offset)},
                                        {"length", std::to_string(present(tensor).data.view.size())}})
            entries.bytes(
                onnx::tags::tensor::external_data,
                onnx::encoder().bytes(onnx::tags::entry::key, key).bytes(onnx::tags::entry::value, text).take());
        return rewritten(tensor, entries.take());
    }

    /// The tensor with its present shape and type, and with `contents` in place of the fields that gave its data.
    onnx::edit rewritten(const tensor_proto& tensor, onnx::pieces contents) const {
        const tensor_proto& now = present(tensor);
        onnx::encoder small;
        onnx::pieces inside, outside;
        for (const std::int64_t extent : now.dims != tensor.dims ? now.dims : dims{})
            small.integer(onnx::tags::tensor::dims, extent);
        onnx::for_each_field(tensor.origin, [&](const onnx::field& whole) {
            onnx::for_each_field(whole.bytes(), [&](const onnx::field& each) {
                if (each.tag == onnx::tags::tensor::data_type)
                    small.integer(onnx::tags::tensor::data_type, static_cast<int>(now.type));
                else if (onnx::holds_data(each.tag))
                    inside.add(small.take()).add(std::exchange(contents, {}));
                else if (each.tag == onnx::tags::tensor::data_location && embeds_)
                    small.integer(onnx::tags::tensor::data_location, 0);
                else if (each.tag != onnx::tags::tensor::dims || now.dims == tensor.dims)
                    small.fields(each.whole);
            });
            outside.add_field(whole.tag, inside.add(small.take()).add(contents));
        });
        if (const auto more = copies_.find(&tensor); more != copies_.end()) outside.add(more->second);
        return {tensor.origin, std::move(outside)};
    }

    const source& from_;
    bool embeds_;
    std::map<place, tensor_proto> present_;
    bool resized_ = false;
    std::set<std::string_view> after_head_; ///< Values whose shapes a new head may have changed.
    std::set<std::string> taken_;
    std::map<std::string_view, int> readers_;
    std::set<std::string_view> dropped_; ///< Names that only replaced nodes read.
    std::set<const node_proto*> replaced_;
    std::map<const tensor_proto*, std::string> copies_; ///< Initializers to put after a tensor.
    std::map<std::string_view, dims> setting_shapes_;   ///< Of the scales and zero points that a new head has changed.
    std::map<slot, std::string> head_inputs_;           ///< Copies that the nodes of an added head read.
    std::string additions_;                             ///< To the end of the main graph.
    std::vector<onnx::edit> edits_;
    onnx::pieces new_entries_;
    onnx::pieces data_;
    std::vector<std::pair<const tensor_proto*, std::size_t>> offsets_;
};

} // namespace ingrain::detail::importing::from_onnx
