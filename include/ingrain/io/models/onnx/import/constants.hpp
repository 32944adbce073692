/// The file's tensors as values, and the place that write-back must give to each real one.
#pragma once

#include <ingrain/io/models/onnx/import/torch_records.hpp>
#include <ingrain/io/models/onnx/quantized/plan.hpp>

namespace ingrain::detail::importing::from_onnx {

struct place {
    enum class kind : std::uint8_t {
        own,      ///< The tensor itself.
        identity, ///< The result of `node`, which copies the tensor.
        operand,  ///< One input of `node`, where other nodes read the tensor too.
        widened,  ///< The result of `node`, which dequantises the tensor.
    };

    const tensor_proto* tensor = nullptr;
    kind sort = kind::own;
    const node_proto* node = nullptr;
    std::size_t input = 0;

    auto operator<=>(const place&) const = default;
};

/// What write-back needs to know of a file that was imported.
struct source {
    std::shared_ptr<const onnx::model_proto> decoded;
    std::shared_ptr<const quantized_plan> quantized;
    std::vector<place> places{};
    /// Of each tensor that may be several parameters: the readers that get the tensor itself.
    std::map<const tensor_proto*, std::set<place>> keepers{};
    std::map<const onnx::value_info*, dims> shapes{}; ///< As the importer found them.
    const onnx::model_proto& file = *decoded;
};

/// Of a real tensor: where they lie in the file, unless they are doubles.
inline real_block numbers_in(const tensor_proto& tensor) {
    if (tensor.type == data_type::float64) return real_block::of(tensor.values<float>());
    const number_format format = *onnx::format_of(tensor.type);
    return {tensor.data.owner, reinterpret_cast<const unsigned char*>(tensor.data.view.data()),
            tensor.data.view.size() / format.bytes(), format};
}

/// Makes each value once, so that a tensor that is used twice stays one parameter.
class constants {
public:
    constants(importer& in, source& from)
        : in_(in), from_(from), records_(in.options.rules_version > 1 ? torch::records(from.file) : torch::records()) {
        for (const place& each : from.places) stored_.emplace(each, stored_.size());
    }

    /// For a tensor that cannot be written back.
    value fixed(const tensor_proto& tensor) const {
        const dtype element = element_of(tensor.type);
        return element == dtype::real ? in_.reals(tensor.dims, tensor.values<double>())
                                      : in_.integers(tensor.dims, tensor.values<std::int64_t>(), element);
    }

    /// Unknown if its element type is not supported.
    value of(const tensor_proto& tensor) {
        return once({&tensor}, [&] {
            if (is_coded(tensor)) return add_coded(tensor, from_.quantized->tensors.at(&tensor));
            if (onnx::is_real(tensor.type)) return add({&tensor}, tensor.name, numbers_in(tensor), records_.of(tensor));
            if (onnx::width_of(tensor.type) > 0) return fixed(tensor);
            in_.lacks("tensors of element type " + std::to_string(static_cast<int>(tensor.type)));
            return in_.unknown(1).front();
        });
    }

    /// An initializer as one input of a node. Exporters store equal tensors once, though they are different
    /// parameters: PyTorch's older one then reads it through an Identity, and the others read it twice. That is also
    /// how a tied weight looks, so unless the file tells which it is, only a tensor that holds one number throughout,
    /// as a new bias does, is taken apart.
    value read_by(const tensor_proto& tensor, const node_proto& node, std::size_t input) {
        value whole = of(tensor);
        if (!onnx::is_real(tensor.type) || is_coded(tensor) || whole.size() == 0) return whole;
        provenance& own = in_.model.stored[stored_.at({&tensor})].record;
        const bool copies = node.type == "Identity" && node.outputs.size() == 1;
        const place copy{&tensor, copies ? place::kind::identity : place::kind::operand, &node, input};
        const std::optional<provenance> meant = records_.read_by(tensor, own, node, input);
        const bool owns = meant && !own.names.empty() && meant->role == own.role && meant->names == own.names;
        if (!owns && (meant || (whole.rank() > 0 && (copies || is_taken(tensor, own, copy))))) {
            return once(copy, [&] {
                return add(copy, copies ? node.outputs.front() : tensor.name, numbers_in(tensor),
                           meant.value_or(provenance{}));
            });
        }
        if (whole.rank() > 0 && may_be_merged(tensor))
            from_.keepers[&tensor].insert({&tensor, place::kind::operand, &node, input});
        if (std::string alias = owns ? records_.alias(own, node) : ""; !alias.empty())
            own.aliases.insert(std::move(alias));
        return own.pruned && own.role == tensor_role::parameter ? pruned(whole, node.type == "MatMul") : whole;
    }

    /// Whether it is read as the reals that its integers stand for, and written as integers again.
    bool is_coded(const tensor_proto& tensor) const { return from_.quantized->tensors.contains(&tensor); }

    /// The result of a DequantizeLinear whose input is this tensor, which is not coded.
    value widened(const node_call& n, const tensor_proto& tensor) {
        const place result{&tensor, place::kind::widened, &n.node};
        return once(result, [&] {
            if (n.integer("block_size", 0) != 0) unsupported("scales for blocks");
            const std::vector<double> scales = n[1].numbers();
            const std::int64_t axis = scales.size() == 1 ? 0 : n[0].axis(n.integer("axis", 1));
            const std::string label = tensor.name.substr(0, tensor.name.rfind("_quantized"));
            return add(result, label,
                       real_block::of(dequantized(n[0].integers(), tensor.dims, {scales.begin(), scales.end()},
                                                  n.optional(2) ? n[2].integers() : dims{}, axis)));
        });
    }

private:
    value add_coded(const tensor_proto& tensor, const coded_tensor& coded) {
        coding how = coded.coding;
        if (coded.weight != nullptr) {
            of(*coded.weight);
            how.weight = static_cast<int>(stored_.at({coded.weight}));
        }
        // PyTorch keeps quantised weights in buffers.
        provenance record = records_.of({coded.label, tensor.type, tensor.dims, tensor.data});
        if (record.role == tensor_role::buffer && !onnx::is_real(tensor.type)) record.role = tensor_role::unknown;
        value made = add({&tensor}, coded.label, real_block::of(coded.reals_in(tensor)), std::move(record));
        set_coding(in_, std::move(how));
        return made;
    }

    /// Whether a tensor that may be several parameters belongs to another reader: the one that the file names, or else
    /// the first.
    bool is_taken(const tensor_proto& tensor, const provenance& own, const place& reader) {
        if (!may_be_merged(tensor)) return false;
        if (!owned_.contains(&tensor)) owned_[&tensor] = records_.has_owner(tensor, own);
        return owned_[&tensor] || (from_.keepers.contains(&tensor) && !from_.keepers[&tensor].contains(reader));
    }

    /// A weight times the mask that its zeros show. A MatMul reads the transpose of PyTorch's weight.
    value pruned(const value& weight, bool turned) const {
        if (turned && weight.rank() == 2) return transpose(pruned(transpose(weight, {1, 0}), false), {1, 0});
        std::vector<double> mask;
        for (const float each : in_.model.reals.read(*weight.origins)) mask.push_back(each == 0 ? 0 : 1);
        return weight * in_.reals(weight.shape, mask);
    }

    bool may_be_merged(const tensor_proto& tensor) const {
        const std::string_view bytes = tensor.data.view;
        const std::size_t width = std::min(onnx::width_of(tensor.type), bytes.size());
        return (from_.file.producer == "pytorch" || from_.file.producer == "tf2onnx") &&
               bytes.starts_with(bytes.substr(width));
    }

    value once(const place& where, const std::function<value()>& make) {
        if (!made_.contains(where))
            made_.emplace(where, stored_.contains(where) ? in_.stored_before(stored_[where]) : make());
        return made_.at(where);
    }

    value add(const place& where, std::string_view label, real_block numbers, provenance record = {}) {
        from_.places.push_back(where);
        stored_[where] = in_.model.stored.size();
        value made =
            in_.stored(label, where.tensor->dims, std::move(numbers), static_cast<int>(from_.places.size()) - 1);
        in_.model.stored.back().record = std::move(record);
        return made;
    }

    importer& in_;
    source& from_;
    torch::records records_;
    std::map<place, value> made_;
    std::map<place, std::size_t> stored_; ///< In description::stored.
    std::map<const tensor_proto*, bool> owned_;
};

} // namespace ingrain::detail::importing::from_onnx
