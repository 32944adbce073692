/// Puts a new head in the place of the first subgraph's outputs, in a copy of the file that is then read as any other.
/// After quantised features it is quantised too.
#pragma once

#include <ingrain/io/models/import/added_head.hpp>
#include <ingrain/io/models/lite/editor.hpp>
#include <ingrain/io/models/lite/new_scales.hpp>
#include <ingrain/io/models/lite/new_values.hpp>
#include <ingrain/io/models/lite/offsets.hpp>
#include <ingrain/io/models/lite/options.hpp>
#include <ingrain/io/models/lite/source.hpp>

namespace ingrain::detail::lite {

class graft {
public:
    /// The file must have been read once.
    graft(const file_content& content, const added_head& head) : file_{content}, head_(head) {
        for (const table& each : file_.root.items(slot::model::buffers)) buffers_.push_back(out_.kept(each));
        if (buffers_.empty()) buffers_.push_back(out_.changed({}, "", {}));
        for (const table& each : file_.root.items(slot::model::codes)) codes_.push_back(out_.kept(each));
        for (const table& each : graph_.items(slot::subgraph::tensors)) tensors_.push_back(out_.kept(each));
        std::int64_t features = graph_.list(slot::subgraph::outputs)[head.output];
        if (head.replaces_convolution) features = input_of_last_convolution(features);
        kept_ = needed_for(features);
        for (const int op : kept_) nodes_.push_back(out_.kept(old_nodes_[at(op)]));
        finish(scores(pooled(existing(features, (head.batch_axis < 0 ? 1 : 2) + head.pooled.size()))));
    }

    file_content content() const { return {editor_, made_}; }

    /// Marks the head's parameters in the model that the copy gave, and renumbers the operators of its settings.
    void complete(description& model) const {
        for (stored_tensor& each : model.stored) each.fresh |= each.name.starts_with(layer_ + ".");
        if (!model.training || model.training->trainable_operators.empty()) return;
        std::vector<int> now;
        for (const int op : model.training->trainable_operators)
            if (kept_.contains(op)) now.push_back(static_cast<int>(std::distance(kept_.begin(), kept_.find(op))));
        now.push_back(dense_position_);
        model.training->trainable_operators = std::move(now);
    }

private:
    /// An operator's numbers in BuiltinOperator and BuiltinOptions.
    struct builtin {
        std::uint8_t code, options;
    };
    static constexpr builtin fully_connected{9, 8}, logistic{14, 0}, mul{18, 21}, softmax{25, 9}, gather{36, 23},
        mean{40, 27}, div{42, 29}, log_softmax{50, 36}, cast{53, 37}, maximum{55, 39}, expand_dims{70, 52}, sum{74, 27},
        dequantize{6, 0}, quantize{114, 0};

    /// A tensor, with -1 in its signature where an extent is open.
    struct operand_tensor {
        std::int64_t index = 0;
        dims shape{}, signature{};
        element_type type = element_type::float32;
        std::optional<grid> on{};

        /// If it is quantised, with this many reals to its integers, and the zero point this far above the lowest.
        operand_tensor rescaled(float width, int zero) const {
            operand_tensor made = *this;
            if (on) made.on = grid{{width / 256}, {on->lowest + zero}, 0, on->lowest, on->highest};
            return made;
        }
        operand_tensor in_type_of(const operand_tensor& other) const {
            return {index, shape, signature, other.type, other.on};
        }
    };

    std::set<int> needed_for(std::int64_t tensor) const {
        std::map<std::int64_t, int> makers;
        for (int op = 0; op < std::ssize(old_nodes_); ++op)
            for (const std::int64_t output : old_nodes_[at(op)].list(slot::node::outputs)) makers[output] = op;
        std::set<int> needed;
        for (dims wanted{tensor}; !wanted.empty();) {
            const auto maker = makers.find(wanted.back());
            wanted.pop_back();
            if (maker != makers.end() && needed.insert(maker->second).second)
                std::ranges::copy(old_nodes_[at(maker->second)].list(slot::node::inputs), std::back_inserter(wanted));
        }
        return needed;
    }

    std::int64_t input_of_last_convolution(std::int64_t output) const {
        std::int64_t found = -1;
        for (const int op : needed_for(output))
            if (file_.type_of(old_nodes_[at(op)]) == "CONV_2D") found = old_nodes_[at(op)].list(slot::node::inputs)[0];
        require(found >= 0, "its last convolution lies in another subgraph");
        return found;
    }

    /// Runtimes work the shapes out for themselves, so a file may lack them.
    operand_tensor existing(std::int64_t index, std::size_t rank) const {
        const table old = file_.tensor({0, narrow(index)});
        operand_tensor found{index, old.list(slot::tensor::shape), old.list(slot::tensor::signature)};
        if (found.shape.size() != rank) found = {index, dims(rank, 1), dims(rank, -1)};
        if (holds_short_integers(old)) std::tie(found.type, found.on) = std::pair(type_of(old), grid_of(old));
        if (found.signature.size() != rank) found.signature = found.shape;
        return found;
    }

    std::int64_t add_tensor(std::string_view label, const dims& extents, editor::changes fields) {
        fields[slot::tensor::shape] = out_.list(extents);
        fields[slot::tensor::name] = out_.text(label);
        tensors_.push_back(out_.changed({}, slot::tensor::kinds, fields));
        return std::ssize(tensors_) - 1;
    }

    editor::changes typed(element_type type, const std::optional<grid>& on) {
        editor::changes fields{{slot::tensor::type, static_cast<std::uint64_t>(type)}};
        if (on) fields[slot::tensor::quantization] = quantization_table(out_, *on);
        return fields;
    }

    std::int64_t constant(std::string_view label, const dims& extents, const tensor_contents& contents) {
        buffers_.push_back(out_.changed({}, "o", {{slot::buffer::data, out_.data(contents.data)}}));
        editor::changes fields = typed(contents.type, contents.on);
        fields[slot::tensor::buffer] = buffers_.size() - 1;
        return add_tensor(label, extents, fields);
    }

    template <wire_number Number>
    std::int64_t constant(std::string_view label, const dims& extents, const std::vector<Number>& numbers) {
        tensor_contents contents{std::integral<Number> ? element_type::int32 : element_type::float32};
        append_little_endian<Number>(numbers, contents.data);
        return constant(label, extents, contents);
    }

    /// The operands of the dense layer on x.
    dims dense_operands(const operand_tensor& x) {
        const dims matrix{head_.classes, head_.width}, row{head_.classes};
        const std::vector<float> weight = head_.weight(), bias = head_.bias();
        if (!x.on)
            return {x.index, constant(layer_ + ".weight", matrix, weight), constant(layer_ + ".bias", row, bias)};
        const grid of_weight =
            covering({{0}, {x.on->lowest + 128}, 0, x.on->lowest + 1, x.on->highest, true}, weight, matrix);
        const auto [lowest, highest] = ends_of<std::int32_t>;
        const grid of_bias{{x.on->scales.front() * of_weight.scales.front()}, {0}, 0, lowest, highest};
        return {x.index,
                constant(layer_ + ".weight", matrix, contents_of(x.type, quantized(of_weight, weight, matrix))),
                constant(layer_ + ".bias", row, contents_of(element_type::int32, quantized(of_bias, bias, row)))};
    }

    /// `result` gives the shape. An option is a number, of as many bytes as `kinds` says.
    operand_tensor apply(builtin kind, const dims& inputs, operand_tensor result, std::string_view label,
                         std::string_view kinds = "", const editor::changes& options = {}) {
        editor::changes described = typed(result.type, result.on);
        if (result.signature != result.shape) described[slot::tensor::signature] = out_.list(result.signature);
        result.index = add_tensor(label, result.shape, described);
        editor::changes fields{{slot::node::code, codes_.size()},
                               {slot::node::inputs, out_.list(inputs)},
                               {slot::node::outputs, out_.list({result.index})},
                               {slot::node::options_type, kind.options}};
        if (kind.options != 0) fields[slot::node::options] = out_.changed({}, kinds, options);
        nodes_.push_back(out_.changed({}, slot::node::kinds, fields));
        codes_.push_back(
            out_.changed({}, "1o44", {{slot::code::old_builtin, kind.code}, {slot::code::builtin, kind.code}}));
        return result;
    }

    operand_tensor without_pooled(operand_tensor x) const {
        for (const std::int64_t axis : dims(head_.pooled.rbegin(), head_.pooled.rend()))
            for (dims* const extents : {&x.shape, &x.signature}) extents->erase(extents->begin() + axis);
        return x;
    }

    operand_tensor pooled(operand_tensor x) {
        if (head_.pooled.empty()) return x;
        if (head_.first_token)
            return apply(gather, {x.index, constant<std::int32_t>("head/first", {}, {0})}, without_pooled(x),
                         "head/first_token", "4", {{option::gather::axis.slot, head_.pooled.front()}});
        const std::int64_t which = constant("head/axes", {std::ssize(head_.pooled)},
                                            std::vector<std::int32_t>(head_.pooled.begin(), head_.pooled.end()));
        if (!head_.mask) return apply(mean, {x.index, which}, without_pooled(x), "head/mean");

        if (x.on) x = apply(dequantize, {x.index}, x.in_type_of({}), "head/features");
        operand_tensor mask = existing(graph_.list(slot::subgraph::inputs)[*head_.mask], 2);
        if (const element_type type = type_of(file_.tensor({0, narrow(mask.index)})); type != element_type::float32)
            mask = apply(cast, {mask.index}, mask.in_type_of({}), "head/cast", "1",
                         {{0, static_cast<std::uint64_t>(type)}});
        for (dims* const extents : {&mask.shape, &mask.signature})
            extents->insert(extents->begin() + head_.width_axis, 1);
        mask = apply(expand_dims, {mask.index, constant<std::int32_t>("head/width_axis", {}, {head_.width_axis})}, mask,
                     "head/mask");
        const operand_tensor kept = apply(mul, {x.index, mask.index}, x, "head/masked"),
                             total = apply(sum, {kept.index, which}, without_pooled(x), "head/total"),
                             count = apply(sum, {mask.index, which}, without_pooled(mask), "head/count");
        // A text that is all padding gets zeros.
        const operand_tensor divisor =
            apply(maximum, {count.index, constant<float>("head/least_count", {}, {1e-9F})}, count, "head/divisor");
        return apply(div, {total.index, divisor.index}, total, "head/mean");
    }

    std::int64_t scores(const operand_tensor& x) {
        layer_ = unused_name("classifier", [this](const std::string& label) {
            for (const table& graph : file_.root.items(slot::model::subgraphs))
                for (const table& each : graph.items(slot::subgraph::tensors))
                    if (each.text(slot::tensor::name).starts_with(label + ".")) return true;
            return false;
        });
        const bool batched = head_.batch_axis >= 0, plain = head_.activation == final_activation::none;
        const dims extents{batched ? x.shape[0] : 1, head_.classes}, open{batched ? x.signature[0] : 1, head_.classes};
        const operand_tensor logits = operand_tensor{0, extents, open, x.type, x.on}.rescaled(32, 128);
        const bool logarithms = head_.activation == final_activation::log_softmax;
        const operand_tensor last = plain ? logits : logits.rescaled(logarithms ? 16 : 1, logarithms ? 255 : 0);
        // The user's program still reads an output whose place the head takes.
        const operand_tensor wanted = head_.replaces_convolution
                                          ? last.in_type_of(existing(graph_.list(slot::subgraph::outputs).front(), 2))
                                          : last;
        const bool converts = wanted.on != last.on;
        const std::string label = converts ? "head/scores" : head_.name;

        const dims inputs = dense_operands(x);
        dense_position_ = static_cast<int>(nodes_.size());
        std::int64_t y = apply(fully_connected, inputs, logits, plain ? label : "head/logits").index;
        const editor::changes beta{{option::softmax::beta.slot, std::bit_cast<std::uint32_t>(1.F)}};
        if (head_.activation == final_activation::softmax)
            y = apply(softmax, {y}, last, label, "4", beta).index;
        else if (!plain)
            y = apply(logarithms ? log_softmax : logistic, {y}, last, label).index;
        return converts ? apply(wanted.on ? quantize : dequantize, {y}, wanted, head_.name).index : y;
    }

    editor::reference signatures(std::int64_t output) {
        std::vector<editor::reference> all;
        for (const table& each : file_.root.items(slot::model::signatures)) {
            all.push_back(out_.kept(each));
            if (each.number<std::uint32_t>(slot::signature::subgraph) != 0) continue;
            const bool keeps_name = head_.replaces_convolution && each.count(slot::signature::outputs) > 0;
            const editor::reference label =
                out_.text(keeps_name ? each.item(slot::signature::outputs, 0).text(slot::named::name) : head_.name);
            const editor::reference entry =
                out_.changed({}, "o4", {{slot::named::name, label}, {slot::named::index, output}});
            all.back() = out_.changed(each, slot::signature::kinds, {{slot::signature::outputs, out_.tables({entry})}});
        }
        return out_.tables(all);
    }

    void finish(std::int64_t output) {
        std::vector<editor::reference> graphs;
        for (const table& each : file_.root.items(slot::model::subgraphs)) graphs.push_back(out_.kept(each));
        graphs.front() = out_.changed(graph_, file_.is_circle() ? slot::subgraph::circle_kinds : slot::subgraph::kinds,
                                      {{slot::subgraph::tensors, out_.tables(tensors_)},
                                       {slot::subgraph::operators, out_.tables(nodes_)},
                                       {slot::subgraph::outputs, out_.list({output})}});
        editor::changes root{{slot::model::codes, out_.tables(codes_)},
                             {slot::model::subgraphs, out_.tables(graphs)},
                             {slot::model::buffers, out_.tables(buffers_)}};
        if (file_.root.has(slot::model::signatures)) root[slot::model::signatures] = signatures(output);
        made_ = out_.finished(out_.changed(file_.root, slot::model::kinds, root), file_.is_circle() ? "CIR0" : "TFL3");
        move_offsets(made_, file_.bytes);
        if (file_.content.mapping()) file_.content.mapping()->release();
    }

    const source_file file_;
    const added_head& head_;
    const table graph_ = file_.subgraph(0);
    const std::vector<table> old_nodes_ = graph_.items(slot::subgraph::operators);
    const std::shared_ptr<editor> editor_ =
        std::make_shared<editor>(file_.bytes, (1 << 16) + 4 * at(count_of({head_.classes, head_.width + 1})) +
                                                  4 * (file_.root.count(slot::model::buffers) +
                                                       graph_.count(slot::subgraph::tensors) + old_nodes_.size()));
    editor& out_ = *editor_;
    std::vector<editor::reference> buffers_, codes_, tensors_, nodes_;
    std::set<int> kept_; ///< Of the old operators.
    int dense_position_ = 0;
    std::string layer_;
    std::span<unsigned char> made_;
};

} // namespace ingrain::detail::lite
