/// Writes a .tflite or .circle file back. Usually only the bytes of weights and scales change. Tables change where a
/// weight is resized or parted from an equal one, or the metadata or the training settings are new.
#pragma once

#include <ingrain/io/models/lite/new_metadata.hpp>
#include <ingrain/io/models/lite/new_scales.hpp>
#include <ingrain/io/models/lite/new_values.hpp>

namespace ingrain::detail::lite {

class writer {
public:
    writer(const source_file& file, const description& model) : file_(file), model_(model) {}

    status write(const std::string& path) {
        place_weights();
        place_scales();
        output_file target(path, model_.files.rights());
        if (moved_.empty() && scales_.rebuilt().empty() && model_.training == file_.training() &&
            metadata_.entries.empty())
            write_patched(target);
        else
            write_edited(target);
        return target.commit();
    }

private:
    /// One weight at a time. Only in a corrupt file do two overlap.
    void write_patched(output_file& target) const {
        std::size_t done = 0;
        for (const auto& [start, bytes] : patches_) {
            if (start < done) continue;
            const file_bytes now = bytes();
            target.write(file_.bytes.subspan(done, start - done));
            target.write(now);
            done = start + now.size();
        }
        target.write(file_.bytes.subspan(done));
    }

    void write_edited(output_file& target) {
        std::size_t added = (1 << 16) + 4 * replacements_.size() * 256 + 4 * file_.root.count(slot::model::buffers);
        std::set<std::pair<const stored_tensor*, bool>> stored;
        for (const replacement* each : moved_)
            if (stored.emplace(each->from, each->transposed).second)
                added += sizeof(float) * each->from->origins().size() + 32 * each->from->coding.own.scales.size();
        for (const auto& [where, on] : scales_.rebuilt()) added += 512 + 32 * on.scales.size();
        for (const auto& [key, content] : metadata_.entries)
            added += 256 + key.size() + (content ? content->size() : 0);
        editor out(file_.bytes, added);
        for (const table& each : file_.root.items(slot::model::buffers)) buffers_.push_back(out.kept(each));
        if (buffers_.empty()) buffers_.push_back(out.changed({}, "", {}));
        editor::changes root;
        std::vector<editor::reference> graphs;
        for (const table& graph : file_.root.items(slot::model::subgraphs))
            graphs.push_back(subgraph(out, static_cast<int>(graphs.size()), graph));
        root[slot::model::subgraphs] = out.tables(graphs);
        if (!moved_outputs_.empty() && file_.root.has(slot::model::signatures))
            root[slot::model::signatures] = signatures(out);
        if (model_.training != file_.training() || !metadata_.entries.empty())
            root[slot::model::metadata] = metadata(out);
        root[slot::model::buffers] = out.tables(buffers_);
        const std::span<unsigned char> made =
            out.finished(out.changed(file_.root, slot::model::kinds, root), file_.is_circle() ? "CIR0" : "TFL3");
        const std::size_t shift = made.size() - file_.bytes.size();
        for (const auto& [start, bytes] : patches_) std::ranges::copy(bytes(), made.subspan(shift + start).begin());
        move_offsets(made, file_.bytes);
        if (!metadata_.changes_archive()) return target.write(made);
        target.write(made.first(shift + metadata_.archive_start()));
        target.write(metadata_.archive_at(shift + metadata_.archive_start()));
    }

    /// By where the data starts, since two buffers may be the same bytes.
    std::map<const unsigned char*, std::size_t> buffer_users() const {
        std::map<const unsigned char*, std::size_t> users;
        for (const table& graph : file_.root.items(slot::model::subgraphs))
            for (const table& tensor : graph.items(slot::subgraph::tensors)) ++users[file_.data_of(tensor).data()];
        for (const table& entry : file_.root.items(slot::model::metadata))
            ++users[file_.buffer(entry.number<std::uint32_t>(slot::named::index)).data()];
        return users;
    }

    byte_span old_bytes(const replacement& each) const { return file_.data_of(file_.tensor(each.where.tensor)); }

    /// A buffer is overwritten if all that use it want the same new bytes. Otherwise those that differ move out.
    void place_weights() {
        std::map<const unsigned char*, std::vector<const replacement*>> by_buffer;
        std::map<address, const replacement*> owners;
        for (const replacement& each : replacements_)
            if (each.where.operands.empty())
                by_buffer[old_bytes(each).data()].push_back(owners[each.where.tensor] = &each);

        std::set<const unsigned char*> overwritten;
        for (std::map users = buffer_users(); const auto& [start, sharers] : by_buffer) {
            const file_bytes now = values_.of(*sharers.front()).data;
            const auto agrees = [&](const replacement* each) {
                return !each->from->resized && (each == sharers.front() || values_.of(*each).data == now);
            };
            if (users[start] != sharers.size() || !std::ranges::all_of(sharers, agrees)) continue;
            patches_[at(start - file_.bytes.data())] = [this, own = sharers.front()] { return values_.of(*own).data; };
            overwritten.insert(start);
        }
        for (const replacement& each : replacements_) {
            const bool is_copy = !each.where.operands.empty();
            const auto owner = owners.find(each.where.tensor);
            const bool stays = is_copy ? is_like(each, owner == owners.end() ? nullptr : owner->second)
                                       : overwritten.contains(old_bytes(each).data()) ||
                                             as_text(values_.of(each).data) == as_text(old_bytes(each));
            if (each.from->resized || !stays)
                moved_.push_back(&each);
            else if (!is_copy && is_quantised(file_.tensor(each.where.tensor)))
                scales_.set(each.where.tensor, *values_.of(each).on);
        }
    }

    /// Whether a copy can go on reading the tensor, which keeps its values unless it has an owner.
    bool is_like(const replacement& copy, const replacement* owner) const {
        const table old = file_.tensor(copy.where.tensor);
        if (owner != nullptr && owner->from->resized) return false;
        if (values_.reals(copy) != (owner != nullptr ? values_.reals(*owner) : reals_of(old, old_bytes(copy))))
            return false;
        const std::optional<grid> on = values_.of(copy).on;
        return !on || on->scales == (owner != nullptr ? values_.of(*owner).on->scales : grid_of(old).scales);
    }

    void place_scales() {
        for (const auto& [tensor, grid] : file_.grids)
            if (file_.data_of(file_.tensor({0, tensor})).empty()) scales_.set({0, tensor}, values_.activations(grid));
        for (const auto& [start, bytes] : scales_.patches()) patches_[start] = [now = &bytes] { return *now; };
    }

    std::uint64_t add_buffer(editor& out, byte_span data) {
        const editor::reference stored = out.data(data);
        buffers_.push_back(out.changed({}, "o", {{slot::buffer::data, stored}}));
        return buffers_.size() - 1;
    }

    /// Signatures go on sharing a weight's buffer.
    editor::reference weight_tensor(editor& out, const replacement& each) {
        const tensor_contents now = values_.of(each);
        std::uint64_t& buffer = new_buffers_[{each.from, now.data}];
        if (buffer == 0) buffer = add_buffer(out, now.data);
        const table old = file_.tensor(each.where.tensor);
        editor::changes fields{{slot::tensor::type, static_cast<std::uint64_t>(now.type)},
                               {slot::tensor::quantization, std::nullopt},
                               {slot::tensor::signature, std::nullopt},
                               {slot::tensor::shape, out.list(head_.shape_of(each))},
                               {slot::tensor::buffer, buffer}};
        if (now.on)
            fields[slot::tensor::quantization] =
                quantization_table(out, *now.on, old.child(slot::tensor::quantization));
        if (!each.where.operands.empty())
            fields[slot::tensor::name] = out.text(each.from->name + "_" + std::to_string(each.from->place));
        return out.changed(old, slot::tensor::kinds, fields);
    }

    editor::reference shape_tensor(editor& out, const dims& extents) {
        file_bytes raw;
        append_little_endian<std::int32_t>(std::vector<std::int32_t>(extents.begin(), extents.end()), raw);
        return out.changed({}, slot::tensor::kinds,
                           {{slot::tensor::shape, out.list({std::ssize(extents)})},
                            {slot::tensor::type, static_cast<std::uint64_t>(element_type::int32)},
                            {slot::tensor::buffer, add_buffer(out, raw)},
                            {slot::tensor::name, out.text("shape")}});
    }

    /// A result of the new head, or of an operator after it, gets its new shape, and any tensor its new scales.
    editor::reference revised_tensor(editor& out, address where, const table& tensor) const {
        editor::changes fields;
        if (const auto found = scales_.rebuilt().find(where); found != scales_.rebuilt().end())
            fields[slot::tensor::quantization] =
                quantization_table(out, found->second, tensor.child(slot::tensor::quantization));
        for (const int field : {slot::tensor::shape, slot::tensor::signature})
            if (const dims old = tensor.list(field), extents = head_.revised(where, old); extents != old)
                fields[field] = out.list(extents);
        return fields.empty() ? out.kept(tensor) : out.changed(tensor, slot::tensor::kinds, fields);
    }

    editor::reference subgraph(editor& out, int index, const table& graph) {
        const auto lies_here = [index](const replacement* each) { return each->where.tensor.first == index; };
        const auto rescaled = scales_.rebuilt().lower_bound({index, 0});
        if (!file_.subgraphs_read.contains(index) && std::ranges::none_of(moved_, lies_here) &&
            (rescaled == scales_.rebuilt().end() || rescaled->first.first != index))
            return out.kept(graph);

        std::vector<editor::reference> tensors, nodes;
        for (const table& tensor : graph.items(slot::subgraph::tensors))
            tensors.push_back(revised_tensor(out, {index, static_cast<int>(tensors.size())}, tensor));
        std::map<operand, std::int64_t> copies;
        std::map<int, dims> resized;
        for (const replacement* each : moved_) {
            if (!lies_here(each)) continue;
            const destination& where = each->where;
            for (const operand& use : where.operands) copies[use] = std::ssize(tensors);
            if (where.operands.empty() && each->from->resized) resized[where.tensor.second] = head_.shape_of(*each);
            (where.operands.empty() ? tensors[at(where.tensor.second)] : tensors.emplace_back()) =
                weight_tensor(out, *each);
        }
        for (const auto& [op, extents] : head_.reshapes()) {
            if (op.first != index) continue;
            copies[{op.second, 1}] = std::ssize(tensors);
            tensors.push_back(shape_tensor(out, extents));
        }

        for (const auto& [op, ends] : file_.widenings_in(index))
            if (const auto found = resized.find(ends.first); found != resized.end())
                tensors[at(ends.second)] = out.changed(
                    file_.tensor({index, ends.second}), slot::tensor::kinds,
                    {{slot::tensor::shape, out.list(found->second)}, {slot::tensor::signature, std::nullopt}});
        const auto rewired = [&](dims operands, int op) {
            for (int position = 0; std::int64_t& input : operands) {
                if (const auto copy = copies.find({op, position++}); copy != copies.end()) input = copy->second;
            }
            return operands;
        };
        for (int op = -1; const table& each : graph.items(slot::subgraph::operators)) {
            const dims old = each.list(slot::node::inputs), inputs = rewired(old, ++op);
            nodes.push_back(inputs == old
                                ? out.kept(each)
                                : out.changed(each, slot::node::kinds, {{slot::node::inputs, out.list(inputs)}}));
        }
        const dims old_outputs = graph.list(slot::subgraph::outputs), outputs = rewired(old_outputs, -1);
        for (std::size_t position = 0; position < outputs.size(); ++position)
            if (outputs[position] != old_outputs[position])
                moved_outputs_[{index, narrow(old_outputs[position])}] = static_cast<std::uint64_t>(outputs[position]);
        return out.changed(graph, file_.is_circle() ? slot::subgraph::circle_kinds : slot::subgraph::kinds,
                           {{slot::subgraph::tensors, out.tables(tensors)},
                            {slot::subgraph::operators, out.tables(nodes)},
                            {slot::subgraph::outputs, out.list(outputs)}});
    }

    /// A signature that returns a weight names the tensor that now holds it.
    editor::reference signatures(editor& out) const {
        std::vector<editor::reference> all;
        for (const table& each : file_.root.items(slot::model::signatures)) {
            const int graph = each.number<std::int32_t>(slot::signature::subgraph);
            std::vector<editor::reference> outputs;
            for (const table& entry : each.items(slot::signature::outputs)) {
                const auto moved = moved_outputs_.find({graph, entry.number<std::int32_t>(slot::named::index)});
                outputs.push_back(moved == moved_outputs_.end()
                                      ? out.kept(entry)
                                      : out.changed(entry, "o4", {{slot::named::index, moved->second}}));
            }
            all.push_back(out.changed(each, slot::signature::kinds, {{slot::signature::outputs, out.tables(outputs)}}));
        }
        return out.tables(all);
    }

    editor::reference metadata(editor& out) {
        std::vector<editor::reference> entries;
        const auto add = [&](std::string_view key, const auto& content) {
            const byte_span data(reinterpret_cast<const unsigned char*>(content.data()), content.size());
            entries.push_back(out.changed(
                {}, "o4", {{slot::named::name, out.text(key)}, {slot::named::index, add_buffer(out, data)}}));
        };
        for (const table& each : file_.root.items(slot::model::metadata))
            if (const std::string_view key = each.text(slot::named::name);
                key != training_entry && !metadata_.entries.contains(key))
                entries.push_back(out.kept(each));
        for (const auto& [key, content] : metadata_.entries)
            if (content) add(key, *content);
        if (model_.training) add(training_entry, training_bytes(*model_.training));
        return out.tables(entries);
    }

    const source_file& file_;
    const description& model_;
    const std::vector<replacement> replacements_ = twin_finder(file_, model_).replacements();
    const new_head head_{file_, replacements_};
    const new_metadata metadata_{file_, model_};
    const new_values values_{file_, model_, head_};
    new_scales scales_{file_};
    std::map<std::size_t, std::function<file_bytes()>> patches_; ///< By where they overwrite the file.
    std::vector<const replacement*> moved_;                      ///< Those that need a new buffer.
    std::map<std::pair<const stored_tensor*, file_bytes>, std::uint64_t> new_buffers_;
    std::vector<editor::reference> buffers_;
    std::map<address, std::uint64_t> moved_outputs_; ///< The tensors that stand in for them.
};

} // namespace ingrain::detail::lite
