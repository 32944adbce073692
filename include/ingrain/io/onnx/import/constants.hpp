/// The file's tensors as values, and the place that write-back must give to each real one.
#pragma once

#include <ingrain/io/onnx/import/node_call.hpp>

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
    onnx::model_proto file;
    std::vector<place> places{};
    std::map<const tensor_proto*, place> first_readers{}; ///< Of each tensor that may be several parameters.
    std::map<const onnx::value_info*, dims> shapes{};     ///< As the importer found them.
};

/// Makes each value once, so that a tensor that is used twice stays one parameter.
class constants {
public:
    constants(importer& in, source& from) : in_(in), from_(from) {}

    /// For a tensor that cannot be written back.
    value fixed(const tensor_proto& tensor) const {
        const dtype element = element_of(tensor.type);
        return element == dtype::real ? in_.reals(tensor.dims, tensor.values<double>())
                                      : in_.integers(tensor.dims, tensor.values<std::int64_t>(), element);
    }

    /// Unknown if its element type is not supported.
    value of(const tensor_proto& tensor) {
        return once({&tensor}, [&] {
            if (onnx::is_real(tensor.type)) return add({&tensor}, tensor.name, tensor.values<float>());
            if (onnx::width_of(tensor.type) > 0) return fixed(tensor);
            in_.lacks("tensors of element type " + std::to_string(static_cast<int>(tensor.type)));
            return in_.unknown(1).front();
        });
    }

    /// An initializer as one input of a node. Exporters store equal tensors once, though they are different
    /// parameters: PyTorch's older one then reads it through an Identity, and the others read it twice. That is also
    /// how a tied weight looks, so only a tensor that holds one number throughout, as a new bias does, is taken apart.
    value read_by(const tensor_proto& tensor, const node_proto& node, std::size_t input) {
        value whole = of(tensor);
        if (!onnx::is_real(tensor.type) || whole.rank() == 0) return whole;
        const bool copies = node.type == "Identity" && node.outputs.size() == 1;
        const place copy{&tensor, copies ? place::kind::identity : place::kind::operand, &node, input};
        if (!copies && (!may_be_merged(tensor) || from_.first_readers.emplace(&tensor, copy).first->second == copy))
            return whole;
        return once(copy,
                    [&] { return add(copy, copies ? node.outputs.front() : tensor.name, tensor.values<float>()); });
    }

    /// The result of a DequantizeLinear whose input is this tensor.
    value widened(const node_call& n, const tensor_proto& tensor) {
        const place result{&tensor, place::kind::widened, &n.node};
        return once(result, [&] {
            if (n.integer("block_size", 0) != 0) unsupported("scales for blocks");
            const std::vector<double> scales = n[1].numbers();
            const std::int64_t axis = scales.size() == 1 ? 0 : n[0].axis(n.integer("axis", 1));
            const std::string label = tensor.name.substr(0, tensor.name.rfind("_quantized"));
            return add(result, label,
                       dequantized(n[0].integers(), tensor.dims, {scales.begin(), scales.end()},
                                   n.optional(2) ? n[2].integers() : dims{}, axis));
        });
    }

private:
    bool may_be_merged(const tensor_proto& tensor) const {
        const std::string_view bytes = tensor.data.view;
        const std::size_t width = std::min(onnx::width_of(tensor.type), bytes.size());
        return (from_.file.producer == "pytorch" || from_.file.producer == "tf2onnx") &&
               bytes.starts_with(bytes.substr(width));
    }

    value once(const place& where, const std::function<value()>& make) {
        if (!made_.contains(where)) made_.emplace(where, make());
        return made_.at(where);
    }

    value add(const place& where, std::string_view label, std::vector<float> numbers) {

        from_.places.push_back(where);
        return in_.stored(label, where.tensor->dims, std::move(numbers), static_cast<int>(from_.places.size()) - 1);
    }

    importer& in_;
    source& from_;
    std::map<place, value> made_;
};

} // namespace ingrain::detail::importing::from_onnx
