/// An ONNX model as plain structs: the part of onnx.proto that decides what a model computes.
/// In one that was read, `origin` is a struct's own field in the file.
#pragma once

#include <ingrain/io/bytes/stored_numbers.hpp>
#include <ingrain/io/models/onnx/tags.hpp>
#include <ingrain/io/models/onnx/wire.hpp>

#include <map>
#include <memory>
#include <ranges>

namespace ingrain::detail::onnx {

enum class data_type : std::int32_t {
    undefined = 0,
    float32 = 1,
    uint8 = 2,
    int8 = 3,
    uint16 = 4,
    int16 = 5,
    int32 = 6,
    int64 = 7,
    boolean = 9,
    float16 = 10,
    float64 = 11,
    uint32 = 12,
    uint64 = 13,
    bfloat16 = 16,
};

/// Nothing for a type that cannot be read, such as text.
constexpr std::optional<number_format> format_of(data_type type) {
    using enum stored_type;
    constexpr std::optional<stored_type> types[] = {{}, f32, u8,  i8,  u16, i16, i32, i64, {},
                                                    u8, f16, f64, u32, u64, {},  {},  bf16};
    const auto index = static_cast<std::size_t>(type);
    const std::optional<stored_type> found = index < std::size(types) ? types[index] : std::nullopt;
    return found ? std::optional(number_format{*found}) : std::nullopt;
}

constexpr std::size_t width_of(data_type type) {
    const std::optional<number_format> format = format_of(type);
    return format ? format->bytes() : 0;
}

constexpr bool is_real(data_type type) {
    const std::optional<number_format> format = format_of(type);
    return format && format->real();
}

/// Bytes that share in the ownership of the file they are part of.
struct shared_bytes {
    std::shared_ptr<const void> owner;
    std::string_view view;

    static shared_bytes of(std::string bytes) {
        const auto held = std::make_shared<const std::string>(std::move(bytes));
        return {held, *held};
    }
};

/// Whether a field of a tensor holds its elements, or tells where they are.
constexpr bool holds_data(std::uint32_t tag) {
    using of = tags::tensor;
    constexpr std::uint32_t all[] = {of::float_data, of::int32_data,  of::string_data, of::int64_data,
                                     of::raw_data,   of::double_data, of::uint64_data, of::external_data};
    return std::ranges::count(all, tag) > 0;
}

struct tensor_proto {
    std::string name;
    data_type type = data_type::undefined;
    integers dims;
    shared_bytes data;          ///< Little-endian and row-major, however the file stores it.
    std::string location{};     ///< The file that holds the data, if that is another.
    std::uint32_t data_tag = 0; ///< Of the field that holds it otherwise.
    std::string_view origin{};

    template <number Value> std::vector<Value> values() const {
        const std::optional<number_format> format = format_of(type);
        if (!format)
            refuse("tensor ", in_quotes(name), " has element type ", static_cast<int>(type),
                   ", which is not supported");
        std::vector<Value> all(data.view.size() / format->bytes());
        const auto* const first = reinterpret_cast<const unsigned char*>(data.view.data());
        require(decode_numbers(first, *format, std::span(all)) == all.size(), "tensor ", in_quotes(name),
                " has a value that is too large");
        return all;
    }
};

/// The values in any type but the narrow reals.
template <std::ranges::sized_range Values>
tensor_proto make_tensor(std::string name, data_type type, integers dims, const Values& values) {
    std::string bytes;
    const std::size_t width = width_of(type);
    bytes.reserve(std::ranges::size(values) * width);
    for (const auto value : values) {
        const std::uint64_t bits = type == data_type::float32 ? std::bit_cast<std::uint32_t>(static_cast<float>(value))
                                   : type == data_type::float64
                                       ? std::bit_cast<std::uint64_t>(static_cast<double>(value))
                                       : static_cast<std::uint64_t>(static_cast<std::int64_t>(value));
        append_bits(bytes, bits, width);
    }
    return {std::move(name), type, std::move(dims), shared_bytes::of(std::move(bytes))};
}

/// Keys and values, which point into the file.
using properties = std::vector<std::pair<std::string_view, std::string_view>>;

struct dimension {
    std::int64_t extent = -1; ///< Negative if it is not fixed.
    std::string symbol{};
    std::string_view origin{};
};

struct value_info {
    std::string name;
    data_type type = data_type::undefined; ///< Also of a sequence or a map.
    bool has_shape = false;
    std::vector<dimension> dims{};
    std::string_view origin{};
    std::string_view type_origin{};
    properties metadata{};
};

struct graph_proto;

enum class attribute_type : std::int32_t { undefined, real, integer, text, tensor, graph, real_list, integer_list };

/// A single value is a list of one.
struct attribute {
    std::string name;
    attribute_type type = attribute_type::undefined;
    std::vector<float> reals{};
    integers numbers{};
    std::vector<std::string> texts{};
    std::shared_ptr<const tensor_proto> tensor{};
    std::shared_ptr<const graph_proto> graph{};
    std::string reference{}; ///< In a function: the caller's attribute that this one stands for.
    std::string_view origin{};
};

inline attribute real_named(std::string name, double value) {
    return {std::move(name), attribute_type::real, {static_cast<float>(value)}};
}
inline attribute integer_named(std::string name, std::int64_t value) {
    return {std::move(name), attribute_type::integer, {}, {value}};
}
inline attribute integers_named(std::string name, integers values) {
    return {std::move(name), attribute_type::integer_list, {}, std::move(values)};
}
inline attribute text_named(std::string name, std::string value) {
    return {std::move(name), attribute_type::text, {}, {}, {std::move(value)}};
}

/// An empty name is an input or output that is left out.
struct node_proto {
    std::string type;
    std::vector<std::string> inputs;
    std::vector<std::string> outputs;
    std::vector<attribute> attributes{};
    std::string name{};
    std::string domain{};
    std::string overload{};
    std::string_view origin{};
    std::vector<std::string_view> input_origins{};
    properties metadata{};
};

struct graph_proto {
    std::string name;
    std::vector<node_proto> nodes{};
    std::vector<tensor_proto> initializers{};
    std::vector<value_info> inputs{};
    std::vector<value_info> outputs{};
    std::vector<value_info> hints{}; ///< The types of values in between.
    properties metadata{};
};

inline attribute graph_named(std::string name, graph_proto body) {
    return {std::move(name), attribute_type::graph, {}, {}, {}, {}, std::make_shared<graph_proto>(std::move(body))};
}

struct function_proto {
    node_proto signature; ///< Its names, and the attributes that have defaults.
    graph_proto body;
    std::int64_t opset = 0;
};

/// One of a model's metadata_props.
struct model_entry {
    std::string_view key, text, origin;
};

struct model_proto {
    std::int64_t ir_version = 0;
    std::int64_t opset = 0; ///< Of the standard operators.
    graph_proto graph;
    std::string producer = "ingrain";
    std::vector<function_proto> functions{};
    shared_bytes file{};
    std::vector<model_entry> entries{};
    std::string_view graph_origin{};
    std::vector<std::string_view> removed{}; ///< The origins of what a new head has taken out of the graph.
};

} // namespace ingrain::detail::onnx
