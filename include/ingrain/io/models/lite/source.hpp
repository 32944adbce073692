/// A .tflite or .circle file, and what reading it finds out that writing it back needs.
#pragma once

#include <ingrain/io/bytes/stored_numbers.hpp>
#include <ingrain/io/models/import/constants.hpp>
#include <ingrain/io/models/lite/training.hpp>

#include <set>

namespace ingrain::detail::lite {

/// A subgraph, and a tensor or an operator in it.
using address = std::pair<int, int>;

/// An operator, and a position among its inputs.
using operand = std::pair<int, int>;

/// Where a stored tensor goes.
struct destination {
    address tensor;
    std::set<operand> operands{}; ///< Those that get a copy of the tensor for themselves. Usually none.
};

struct source_file {
    file_content content;
    byte_span bytes = content.bytes();
    table root = table::root(bytes);

    std::vector<destination> places{};
    /// For a tensor of one repeated number: the partner that keeps it. Each other one gets a copy.
    std::map<address, int> first_partners{};
    /// In `places`, by tensor and, for a copy, by partner.
    std::map<std::pair<address, std::optional<int>>, std::size_t> place_of{};
    std::set<int> subgraphs_read{};
    std::map<address, dims> shapes{}; ///< Of the operators' results.
    std::map<int, int> grids{};       ///< By tensor of the first subgraph: its place in description::grids.

    /// -1 if it has none.
    int grid_at(address where) const {
        return where.first == 0 && grids.contains(where.second) ? grids.at(where.second) : -1;
    }

    bool is_circle() const { return has_identifier(bytes, "CIR0"); }
    table subgraph(std::int64_t index) const { return root.item(slot::model::subgraphs, index, "subgraph"); }
    table tensor(address where) const {
        return subgraph(where.first).item(slot::subgraph::tensors, where.second, "tensor");
    }
    byte_span buffer(std::uint32_t index) const {
        return contents(root.item(slot::model::buffers, index, "buffer"), bytes);
    }

    std::string type_of(const table& op) const {
        return operator_name(
            root.item(slot::model::codes, op.number<std::uint32_t>(slot::node::code), "operator code"));
    }

    byte_span data_of(const table& of) const {
        const auto index = of.number<std::uint32_t>(slot::tensor::buffer);
        return index == 0 && root.count(slot::model::buffers) == 0 ? byte_span{} : buffer(index);
    }

    /// The operators of a subgraph that only widen a constant, with the tensors that they read and make.
    std::map<address, std::pair<int, int>> widenings_in(int graph) const {
        std::map<address, std::pair<int, int>> found;
        for (int op = 0; const table& each : subgraph(graph).items(slot::subgraph::operators)) {
            const dims inputs = each.list(slot::node::inputs), outputs = each.list(slot::node::outputs);
            if (type_of(each) == "DEQUANTIZE" && inputs.size() == 1 && outputs.size() == 1 &&
                !data_of(tensor({graph, narrow(inputs[0])})).empty())
                found[{graph, op}] = {narrow(inputs[0]), narrow(outputs[0])};
            ++op;
        }
        return found;
    }

    /// Walks the parts that no operator leads to, since write-back passes them on.
    void verify() const {
        static_cast<void>(root.text(slot::model::description));
        for (const table& each : root.items(slot::model::buffers)) contents(each, bytes);
        for (const table& each : root.items(slot::model::codes)) operator_name(each);
        for (const table& each : root.items(slot::model::metadata)) {
            static_cast<void>(each.text(slot::named::name));
            static_cast<void>(buffer(each.number<std::uint32_t>(slot::named::index)));
        }
        std::size_t parts = 0;
        for (const table& each : root.items(slot::model::subgraphs))
            parts += 1 + each.count(slot::subgraph::tensors) + each.count(slot::subgraph::operators);
        for (const table& each : root.items(slot::model::signatures))
            parts += 1 + each.count(slot::signature::inputs) + each.count(slot::signature::outputs);
        require(parts <= bytes.size() / 4, "it is corrupt: it lists more tensors and operators than it can hold");
    }

    std::optional<training_settings> training() const {
        for (const table& each : root.items(slot::model::metadata))
            if (each.text(slot::named::name) == training_entry)
                return read_training(buffer(each.number<std::uint32_t>(slot::named::index)));
        return std::nullopt;
    }
};

inline bool is_quantised(const table& tensor) {
    return tensor.child(slot::tensor::quantization).count(slot::quantization::scales) > 0 &&
           type_of(tensor) != element_type::float32 && type_of(tensor) != element_type::float16;
}

/// Whether it is quantised in a type that operators compute in.
inline bool holds_short_integers(const table& tensor) {
    using enum element_type;
    return is_quantised(tensor) && (type_of(tensor) == int8 || type_of(tensor) == uint8 || type_of(tensor) == int16);
}

template <std::integral Integer>
inline constexpr std::pair<int, int> ends_of{std::numeric_limits<Integer>::min(), std::numeric_limits<Integer>::max()};

/// Of a quantised tensor.
inline grid grid_of(const table& tensor) {
    using field = slot::quantization;
    using enum element_type;
    const table rule = tensor.child(slot::tensor::quantization);
    const element_type type = type_of(tensor);
    if (rule.flag(field::details_type)) unsupported("weights that are quantised in blocks or by a custom rule");
    if (!holds_short_integers(tensor) && type != int32) unsupported("tensors that are quantised to ", name_of(type));
    const auto [lowest, highest] = type == int8    ? ends_of<std::int8_t>
                                   : type == uint8 ? ends_of<std::uint8_t>
                                   : type == int16 ? ends_of<std::int16_t>
                                                   : ends_of<std::int32_t>;
    // Older converters give a depthwise layer's bias the axis of its filters.
    const int axis = tensor.count(slot::tensor::shape) == 1 ? 0 : rule.number<std::int32_t>(field::axis);
    return checked_grid(numbers_in<float>(rule.bytes(field::scales, 4)),
                        numbers_in<std::int64_t>(rule.bytes(field::zeros, 8)), axis, lowest, highest);
}

inline dtype element_of(const table& tensor) {
    if (holds_short_integers(tensor)) return dtype::real;
    switch (type_of(tensor)) {
    case element_type::float32: return dtype::real;
    case element_type::boolean: return dtype::boolean;
    case element_type::int8:
    case element_type::uint8:
    case element_type::int16:
    case element_type::int32:
    case element_type::int64: return dtype::integer;
    case element_type::float16: unsupported("computing in float16");
    case element_type::float64: unsupported("computing in float64");
    default: unsupported("tensors of element type ", name_of(type_of(tensor)));
    }
}

inline void require_elements(const table& tensor, byte_span data, std::size_t width) {
    const dims extents = tensor.list(slot::tensor::shape);
    require(data.size() == width * at(count_of(extents)), "tensor ", in_quotes(tensor.text(slot::tensor::name)), " is ",
            extents, " but has ", data.size(), " bytes");
}

template <wire_number Number, wire_number Wide> std::vector<Wide> elements_of(const table& tensor, byte_span data) {
    require_elements(tensor, data, sizeof(Number));
    return numbers_in<Number, Wide>(data);
}

inline dims integers_of(const table& tensor, byte_span data) {
    switch (type_of(tensor)) {
    case element_type::boolean:
    case element_type::uint8: return elements_of<std::uint8_t, std::int64_t>(tensor, data);
    case element_type::int8: return elements_of<std::int8_t, std::int64_t>(tensor, data);
    case element_type::int16: return elements_of<std::int16_t, std::int64_t>(tensor, data);
    case element_type::int32: return elements_of<std::int32_t, std::int64_t>(tensor, data);
    case element_type::int64: return elements_of<std::int64_t, std::int64_t>(tensor, data);
    default: unsupported("constants of element type ", name_of(type_of(tensor)));
    }
}

inline bool holds_reals(const table& tensor) {
    return type_of(tensor) == element_type::float32 || type_of(tensor) == element_type::float16 || is_quantised(tensor);
}

/// Widened, if they are stored narrow.
inline std::vector<float> reals_of(const table& tensor, byte_span data) {
    if (type_of(tensor) == element_type::float32) return elements_of<float, float>(tensor, data);
    if (type_of(tensor) == element_type::float16) {
        std::vector<float> wide;
        for (const std::uint16_t bits : elements_of<std::uint16_t, std::uint16_t>(tensor, data))
            wide.push_back(widen_half(bits));
        return wide;
    }
    const grid own = grid_of(tensor);
    return dequantized(integers_of(tensor, data), tensor.list(slot::tensor::shape), own.scales, own.zeros, own.axis);
}

/// The same where they lie in the file, unless they are quantised.
inline real_block block_of(const source_file& file, const table& tensor) {
    const byte_span data = file.data_of(tensor);
    if (is_quantised(tensor)) return real_block::of(reals_of(tensor, data));
    const number_format format{type_of(tensor) == element_type::float32 ? stored_type::f32 : stored_type::f16};
    require_elements(tensor, data, format.bytes());
    return {file.content.owner(), data.data(), data.size() / format.bytes(), format};
}

} // namespace ingrain::detail::lite
