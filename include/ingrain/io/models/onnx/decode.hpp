/// The bytes of a file, as the structs of a model. Numbers are the fields' tags in onnx.proto.
#pragma once

#include <ingrain/io/models/onnx/data_files.hpp>

#include <charconv>

namespace ingrain::detail::onnx {

inline constexpr int oldest_opset = 11;
inline constexpr int deepest_nesting = 16;
/// Nodes, attributes, names and axes together. Each takes far more memory than the two bytes that can ask for it.
inline constexpr int most_items = 1 << 20;

class decoder {
public:
    /// `path` tells where the external data is.
    decoder(const std::string& path, shared_bytes file) : folder_(path), file_(std::move(file)) {}

    model_proto model() {
        require(!file_.view.empty(), "it is empty");
        require(!file_.view.starts_with("version https://git-lfs"), "it is a Git LFS pointer; fetch the model itself");
        model_proto whole{0, 0, {}, {}};
        bool has_graph = false, has_opsets = false;
        for_each_field(file_.view, [&](const field& each) {
            if (each.tag == 1) whole.ir_version = each.integer();
            if (each.tag == 2) whole.producer = each.bytes();
            if (each.tag == 7) read_graph(each, whole.graph);
            if (each.tag == 8) read_opset(each, whole.opset);
            if (each.tag == 25) read_function(each, add(whole.functions));
            has_graph = has_graph || each.tag == 7;
            has_opsets = has_opsets || each.tag == 8;
        });
        require(has_graph, "it is truncated, or no ONNX file: it has no graph");
        require(has_opsets, "it does not say which opset it uses; it may be truncated");
        require(whole.opset == 0 || whole.opset >= oldest_opset, "it uses opset ", whole.opset,
                "; export or convert it to opset ", oldest_opset, " or later");
        whole.file = file_;

        return whole;
    }

    const data_folder& folder() const { return folder_; }

private:
    using wire = field::wire;

    template <std::default_initializable Item> Item& add(std::vector<Item>& items) {
        require(++items_ <= most_items, "it has more than ", most_items, " nodes, attributes, names and axes");
        return items.emplace_back();
    }
    void add_integers(const field& each, integers& values) {
        each.for_each_number(wire::varint, [&](std::uint64_t bits) { add(values) = static_cast<std::int64_t>(bits); });
    }
    static std::string_view domain_of(const field& each) { return each.bytes() == "ai.onnx" ? "" : each.bytes(); }

    static void read_opset(const field& from, std::int64_t& standard) {
        std::string_view domain;
        std::int64_t version = 0;
        for_each_field(from.bytes(), [&](const field& each) {
            if (each.tag == 1) domain = domain_of(each);
            if (each.tag == 2) version = each.integer();
        });
        if (domain.empty()) standard = version;
    }

    void read_graph(const field& from, graph_proto& body) {
        require(++depth_ <= deepest_nesting, "its graphs are nested more than ", deepest_nesting, " deep");
        for_each_field(from.bytes(), [&](const field& each) {
            switch (each.tag) {
            case 1: return read_node(each, add(body.nodes));
            case 2: body.name = each.bytes(); return;
            case 5: return read_tensor(each, add(body.initializers));
            case 11: return read_value(each, add(body.inputs));
            case 12: return read_value(each, add(body.outputs));
            case 13: return read_value(each, add(body.hints));
            case 15: refuse("it has sparse weights, which are not supported");
            case 16: return read_property(each, body.metadata);
            default: return;
            }
        });
        --depth_;
    }

    void read_function(const field& from, function_proto& function) {
        node_proto& signature = function.signature;
        for_each_field(from.bytes(), [&](const field& each) {
            switch (each.tag) {
            case 1: signature.type = each.bytes(); return;
            case 4: add(function.body.inputs).name = each.bytes(); return;
            case 5: add(function.body.outputs).name = each.bytes(); return;
            case 7: return read_node(each, add(function.body.nodes));
            case 9: return read_opset(each, function.opset);
            case 10: signature.domain = domain_of(each); return;
            case 11: return read_attribute(each, add(signature.attributes));
            case 12: return read_value(each, add(function.body.hints));
            case 13: signature.overload = each.bytes(); return;
            default: return;
            }
        });
    }

    void read_node(const field& from, node_proto& step) {
        step.origin = from.whole;
        for_each_field(from.bytes(), [&](const field& each) {
            switch (each.tag) {
            case 1: add(step.inputs) = each.bytes(); return step.input_origins.push_back(each.whole);
            case 2: add(step.outputs) = each.bytes(); return;
            case 3: step.name = each.bytes(); return;
            case 4: step.type = each.bytes(); return;
            case 5: return read_attribute(each, add(step.attributes));
            case 7: step.domain = domain_of(each); return;
            case 8: step.overload = each.bytes(); return;
            case 9: return read_property(each, step.metadata);
            default: return;
            }
        });
    }

    void read_attribute(const field& from, attribute& option) {
        option.origin = from.whole;
        const auto add_real = [&](std::uint64_t bits) {
            add(option.reals) = std::bit_cast<float>(static_cast<std::uint32_t>(bits));
        };
        for_each_field(from.bytes(), [&](const field& each) {
            if (each.tag == 1) option.name = each.bytes();
            if (each.tag == 2 || each.tag == 7) each.for_each_number(wire::fixed32, add_real);
            if (each.tag == 3 || each.tag == 8) add_integers(each, option.numbers);
            if (each.tag == 4 || each.tag == 9) add(option.texts) = each.bytes();
            if (each.tag == 5) {
                const auto stored = std::make_shared<tensor_proto>();
                read_tensor(each, *stored);
                option.tensor = stored;
            }
            if (each.tag == 6) {
                const auto body = std::make_shared<graph_proto>();
                read_graph(each, *body);
                option.graph = body;
            }
            if (each.tag == 20) option.type = static_cast<attribute_type>(each.integer());
            if (each.tag == 21) option.reference = each.bytes();
        });
        // A writer may leave out a value of 0.
        if (option.type == attribute_type::real) option.reals.resize(1);
        if (option.type == attribute_type::integer) option.numbers.resize(1);
        if (option.type == attribute_type::text) option.texts.resize(1);
    }

    void read_value(const field& from, value_info& value) {
        value.origin = from.whole;
        for_each_field(from.bytes(), [&](const field& each) {
            if (each.tag == 1) value.name = each.bytes();
            if (each.tag == 4) read_property(each, value.metadata);
            if (each.tag != 2) return;
            for_each_field(each.bytes(), [&](const field& kind) {
                if (kind.tag == 1) read_tensor_type(kind, value);
            });
        });
    }

    void read_tensor_type(const field& from, value_info& value) {
        for_each_field(from.bytes(), [&](const field& each) {
            if (each.tag == 1) {
                value.type = static_cast<data_type>(each.integer());
                value.type_origin = each.whole;
            }
            if (each.tag != 2) return;
            value.has_shape = true;
            for_each_field(each.bytes(), [&](const field& axis) {
                if (axis.tag == 1) read_dimension(axis, add(value.dims));
            });
        });
    }

    static void read_dimension(const field& from, dimension& axis) {
        axis.origin = from.whole;
        for_each_field(from.bytes(), [&](const field& each) {
            if (each.tag == 1) axis.extent = each.integer();
            if (each.tag == 2) axis.symbol = each.bytes();
        });
    }

    void read_tensor(const field& from, tensor_proto& stored) {
        stored.origin = from.whole;
        std::map<std::string_view, std::string_view> place;
        bool external = false;
        for_each_field(from.bytes(), [&](const field& each) {
            if (each.tag == 1) add_integers(each, stored.dims);
            if (each.tag == 2) stored.type = static_cast<data_type>(each.integer());
            if (each.tag == 8) stored.name = each.bytes();
            if (each.tag == 9) stored.data = {file_.owner, each.bytes()};
            if (holds_data(each.tag)) stored.data_tag = each.tag;
            if (each.tag == 13) place.insert(key_and_value(each));
            if (each.tag == 14) external = each.integer() == 1;
        });
        const std::size_t width = width_of(stored.type);
        std::uint64_t bytes = width;
        for (const std::int64_t extent : stored.dims) {
            require(extent >= 0 && std::cmp_less_equal(extent, most_external_bytes / std::max<std::uint64_t>(bytes, 1)),
                    "tensor ", in_quotes(stored.name), " has an impossible extent of ", extent);
            bytes *= static_cast<std::uint64_t>(extent);
        }
        if (external)
            read_external(place, bytes, stored);
        else if (stored.data.view.empty())
            stored.data = listed_data(from, width);
        require(width == 0 || stored.data.view.size() == bytes, "tensor ", in_quotes(stored.name), " has ",
                stored.data.view.size(), " bytes; its shape needs ", bytes);
    }

    static std::pair<std::string_view, std::string_view> key_and_value(const field& from) {
        std::pair<std::string_view, std::string_view> entry;
        for_each_field(from.bytes(), [&](const field& each) {
            if (each.tag <= 2) (each.tag == 1 ? entry.first : entry.second) = each.bytes();
        });
        return entry;
    }

    /// Only those of PyTorch's exporter are of use, and a few of them are enough.
    static void read_property(const field& from, properties& all) {
        constexpr std::size_t most = 16;
        const auto entry = key_and_value(from);
        if (entry.first.starts_with("pkg.") && all.size() < most) all.push_back(entry);
    }

    /// From the fields that list numbers of one type, in place of raw data.
    static shared_bytes listed_data(const field& from, std::size_t width) {
        std::string bytes;
        const auto append = [&](std::uint64_t bits) { append_bits(bytes, bits, width); };
        for_each_field(from.bytes(), [&](const field& each) {
            if (each.tag == 4) each.for_each_number(wire::fixed32, append);
            if (each.tag == 10) each.for_each_number(wire::fixed64, append);
            if (each.tag == 5 || each.tag == 7 || each.tag == 11) each.for_each_number(wire::varint, append);
        });
        return shared_bytes::of(std::move(bytes));
    }

    void read_external(std::map<std::string_view, std::string_view>& place, std::uint64_t bytes, tensor_proto& stored) {
        const auto number = [&](std::string_view key, std::uint64_t value) {
            if (!place.contains(key)) return value;
            const std::string_view digits = place[key];
            const auto [end, problem] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
            require(problem == std::errc{} && end == digits.data() + digits.size(), "the ", key, " of tensor ",
                    in_quotes(stored.name), " is ", in_quotes(digits), ", which is no count of bytes");
            return value;
        };
        const std::uint64_t offset = number("offset", 0), length = number("length", bytes);
        stored.location = folder_.resolve(std::string(place["location"]));
        const shared_bytes file = folder_.read(stored.location);
        require(offset <= file.view.size() && length <= file.view.size() - offset, "its external data ",
                in_quotes(stored.location), " is truncated: it has ", file.view.size(), " bytes, and tensor ",
                in_quotes(stored.name), " needs ", length, " at offset ", offset);
        stored.data = {file.owner,
                       file.view.substr(static_cast<std::size_t>(offset), static_cast<std::size_t>(length))};
    }

    data_folder folder_;
    shared_bytes file_;
    int depth_ = 0;
    int items_ = 0;
};

} // namespace ingrain::detail::onnx
