/// Writes a .tflite or .circle file back. Usually only the weights' bytes change. Tables change where a weight is
/// widened, resized or parted from an equal one, or the training settings are new.
#pragma once

#include <ingrain/io/lite/editor.hpp>
#include <ingrain/io/lite/source.hpp>

namespace ingrain::detail::lite {

class writer {
public:
    writer(const source_file& file, const description& model) : file_(file), model_(model), patched_(*file.bytes) {}

    file_bytes bytes() {
        count_buffer_users();
        for (const stored_tensor& each : model_.stored) place(each);
        if (moved_.empty() && model_.training == file_.training()) return std::move(patched_);

        std::size_t added = (1 << 16) + 4 * model_.stored.size() * 256;
        for (const stored_tensor* each : moved_) added += model_.values_of(*each).size_bytes();
        for (const table& each : file_.root.items(slot::model::buffers))
            added += 64 + (each.has(slot::buffer::offset) ? contents(each, *file_.bytes).size() : 0);
        editor out(patched_, added);
        keep_buffers(out);
        editor::changes root;
        std::vector<editor::reference> graphs;
        for (int index = 0; const table& graph : file_.root.items(slot::model::subgraphs)) {
            graphs.push_back(file_.subgraphs_read.contains(index) ? subgraph(out, index, graph) : out.kept(graph));
            ++index;
        }
        root[slot::model::subgraphs] = out.tables(graphs);
        if (const auto settings = training(); settings != file_.training())
            root[slot::model::metadata] = metadata(out, settings);
        root[slot::model::buffers] = out.tables(buffers_);
        return out.finish(out.changed(file_.root, slot::model::kinds, root), file_.is_circle() ? "CIR0" : "TFL3");
    }

private:
    static file_bytes bytes_of(std::span<const float> numbers) {
        file_bytes raw;
        append_little_endian(numbers, raw);
        return raw;
    }

    /// By where the data starts, since two buffers may be the same bytes. Other signatures' subgraphs do not count, so
    /// that they go on sharing the weights.
    void count_buffer_users() {
        for (const int graph : file_.subgraphs_read)
            for (const table& tensor : file_.subgraph(graph).items(slot::subgraph::tensors))
                ++users_[file_.data_of(tensor).data()];
        for (const table& entry : file_.root.items(slot::model::metadata))
            ++users_[file_.buffer(entry.number<std::uint32_t>(slot::named::index)).data()];
    }

    void place(const stored_tensor& each) {
        const destination& where = file_.places[at(each.place)];
        const table tensor = file_.tensor(where.tensor);
        const byte_span old = file_.data_of(tensor);
        const file_bytes now = bytes_of(model_.values_of(each));
        const bool fits = type_of(tensor) == element_type::float32 && !each.resized;
        const auto alike = [&](const stored_tensor& other) { return bytes_of(model_.values_of(other)) == now; };
        if (!where.operands.empty()) {
            if (!fits || !alike(*owners_.at(where.tensor)) || owners_.at(where.tensor)->resized)
                moved_.push_back(&each);
            return;
        }
        owners_[where.tensor] = &each;
        if (fits && users_[old.data()] == 1)
            std::copy(now.begin(), now.end(), patched_.begin() + (old.data() - file_.bytes->data()));
        else if (!fits || as_text(now) != as_text(old))
            moved_.push_back(&each);
    }

    std::uint64_t add_buffer(editor& out, byte_span data) {
        const editor::reference stored = out.data(data);
        buffers_.push_back(out.changed({}, "o", {{slot::buffer::data, stored}}));
        return buffers_.size() - 1;
    }

    /// Data after the FlatBuffer is found by its distance from the start, which is about to change, so it moves in.
    void keep_buffers(editor& out) {
        for (const table& each : file_.root.items(slot::model::buffers)) {
            const byte_span data = contents(each, *file_.bytes);
            if (each.number<std::uint64_t>(slot::buffer::offset) <= 1)
                buffers_.push_back(out.kept(each));
            else
                add_buffer(out, byte_span(patched_).subspan(at(data.data() - file_.bytes->data()), data.size()));
        }
        if (buffers_.empty()) buffers_.push_back(out.changed({}, "", {}));
    }

    editor::reference weight_tensor(editor& out, const stored_tensor& each) {
        const destination& where = file_.places[at(each.place)];
        editor::changes fields{{slot::tensor::type, std::nullopt},
                               {slot::tensor::quantization, std::nullopt},
                               {slot::tensor::signature, std::nullopt},
                               {slot::tensor::shape, out.list(each.shape)},
                               {slot::tensor::buffer, add_buffer(out, bytes_of(model_.values_of(each)))}};
        if (!where.operands.empty())
            fields[slot::tensor::name] = out.text(each.name + "_" + std::to_string(each.place));
        return out.changed(file_.tensor(where.tensor), slot::tensor::kinds, fields);
    }

    /// The extent of the head's outputs in the file, and now.
    std::pair<std::int64_t, std::int64_t> classes() const {
        for (const stored_tensor* each : moved_) {
            const dims old = file_.tensor(file_.places[at(each->place)].tensor).list(slot::tensor::shape);
            if (const auto [before, after] = std::ranges::mismatch(old, each->shape); before != old.end())
                return {*before, *after};
        }
        return {};
    }

    /// A result of the new head, or of an operator after it, gets its new shape.
    editor::reference computed_tensor(editor& out, address where, const table& tensor,
                                      std::pair<std::int64_t, std::int64_t> head) const {
        const auto found = file_.shapes.find(where);
        editor::changes fields;
        for (const int field : {slot::tensor::shape, slot::tensor::signature}) {
            const dims old = tensor.list(field);
            if (head.first == head.second || found == file_.shapes.end() || old.size() != found->second.size())
                continue;
            dims extents = old;
            for (std::size_t axis = 0; axis < old.size(); ++axis)
                if (old[axis] > 0 && old[axis] * head.second == found->second[axis] * head.first)
                    extents[axis] = found->second[axis];
            if (extents != old) fields[field] = out.list(extents);
        }
        return fields.empty() ? out.kept(tensor) : out.changed(tensor, slot::tensor::kinds, fields);
    }

    editor::reference subgraph(editor& out, int index, const table& graph) {
        std::vector<editor::reference> tensors, nodes;
        const auto head = classes();
        for (const table& tensor : graph.items(slot::subgraph::tensors))
            tensors.push_back(computed_tensor(out, {index, static_cast<int>(tensors.size())}, tensor, head));
        std::map<std::pair<int, int>, std::int64_t> copies;
        for (const stored_tensor* each : moved_) {
            const destination& where = file_.places[at(each->place)];
            if (where.tensor.first != index) continue;
            for (const std::pair<int, int>& use : where.operands) copies[use] = std::ssize(tensors);
            (where.operands.empty() ? tensors[at(where.tensor.second)] : tensors.emplace_back()) =
                weight_tensor(out, *each);
        }

        // What read the result of a widening operator now reads the widened tensor itself.
        std::map<std::int64_t, std::int64_t> widened;
        for (const auto& [op, ends] : file_.widenings)
            if (op.first == index) widened[ends.second] = ends.first;
        const auto rewired = [&](dims operands, int op) {
            for (int position = 0; std::int64_t& operand : operands) {
                if (widened.contains(operand)) operand = widened[operand];
                if (const auto copy = copies.find({op, position++}); copy != copies.end()) operand = copy->second;
            }
            return operands;
        };
        for (int op = -1; const table& each : graph.items(slot::subgraph::operators)) {
            if (file_.widenings.contains({index, ++op})) continue;
            const dims old = each.list(slot::node::inputs), inputs = rewired(old, op);
            nodes.push_back(inputs == old
                                ? out.kept(each)
                                : out.changed(each, slot::node::kinds, {{slot::node::inputs, out.list(inputs)}}));
        }
        return out.changed(graph, file_.is_circle() ? slot::subgraph::circle_kinds : slot::subgraph::kinds,
                           {{slot::subgraph::tensors, out.tables(tensors)},
                            {slot::subgraph::operators, out.tables(nodes)},
                            {slot::subgraph::outputs, out.list(rewired(graph.list(slot::subgraph::outputs), -1))}});
    }

    /// The settings, with the operators in their places once the widening ones are gone.
    std::optional<training_settings> training() const {
        std::optional<training_settings> settings = model_.training;
        if (!settings) return settings;
        std::erase_if(settings->trainable_operators, [this](int op) { return file_.widenings.contains({0, op}); });
        for (int& op : settings->trainable_operators)
            op -= static_cast<int>(std::distance(file_.widenings.begin(), file_.widenings.lower_bound({0, op})));
        return settings;
    }

    editor::reference metadata(editor& out, const std::optional<training_settings>& settings) {
        std::vector<editor::reference> entries;
        for (const table& each : file_.root.items(slot::model::metadata))
            if (each.text(slot::named::name) != training_entry) entries.push_back(out.kept(each));
        if (settings)
            entries.push_back(out.changed({}, "o4",
                                          {{slot::named::name, out.text(training_entry)},
                                           {slot::named::index, add_buffer(out, training_bytes(*settings))}}));
        return out.tables(entries);
    }

    const source_file& file_;
    const description& model_;
    file_bytes patched_;
    std::map<const unsigned char*, int> users_;
    std::map<address, const stored_tensor*> owners_;
    std::vector<const stored_tensor*> moved_; ///< Those that need a buffer of their own.
    std::vector<editor::reference> buffers_;
};

} // namespace ingrain::detail::lite
