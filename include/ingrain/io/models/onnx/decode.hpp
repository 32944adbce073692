/// The bytes of a file, as the structs of a model.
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
            if (each.tag == tags::model::ir_version) whole.ir_version = each.integer();
            if (each.tag == tags::model::producer_name) whole.producer = each.bytes();
            if (each.tag == tags::model::graph) read_graph(each, whole.graph);
            if (each.tag == tags::model::opset_import) read_opset(each, whole.opset);
            if (each.tag == tags::model::functions) read_function(each, add(whole.functions));
            if (each.tag == tags::model::graph) whole.graph_origin = each.whole;
            if (each.tag == tags::model::metadata_props) read_entry(each, whole.entries);
            has_graph = has_graph || each.tag == tags::model::graph;
            has_opsets = has_opsets || each.tag == tags::model::opset_import;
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
            if (each.tag == tags::opset::domain) domain = domain_of(each);
            if (each.tag == tags::opset::version) version = each.integer();
        });
        if (domain.empty()) standard = version;
    }

    void read_graph(const field& from, graph_proto& body) {
        require(++depth_ <= deepest_nesting, "its graphs are nested more than ", deepest_nesting, " deep");
        for_each_field(from.bytes(), [&](const field& each) {
            switch (each.tag) {
            case tags::graph::node: return read_node(each, add(body.nodes));
            case tags::graph::name: body.name = each.bytes(); return;
            case tags::graph::initializer: return read_tensor(each, add(body.initializers));
            case tags::graph::input: return read_value(each, add(body.inputs));
            case tags::graph::output: return read_value(each, add(body.outputs));
            case tags::graph::value_info: return read_value(each, add(body.hints));
            case tags::graph::sparse_initializer: refuse("it has sparse weights, which are not supported");
            case tags::graph::metadata_props: return read_property(each, body.metadata);
            default: return;
            }
        });
        --depth_;
    }

    void read_function(const field& from, function_proto& function) {
        node_proto& signature = function.signature;
        for_each_field(from.bytes(), [&](const field& each) {
            switch (each.tag) {
            case tags::function::name: signature.type = each.bytes(); return;
            case tags::function::input: add(function.body.inputs).name = each.bytes(); return;
            case tags::function::output: add(function.body.outputs).name = each.bytes(); return;
            case tags::function::node: return read_node(each, add(function.body.nodes));
            case tags::function::opset_import: return read_opset(each, function.opset);
            case tags::function::domain: signature.domain = domain_of(each); return;
            case tags::function::attribute_proto: return read_attribute(each, add(signature.attributes));
            case tags::function::value_info: return read_value(each, add(function.body.hints));
            case tags::function::overload: signature.overload = each.bytes(); return;
            default: return;
            }
        });
    }

    void read_node(const field& from, node_proto& step) {
        step.origin = from.whole;
        for_each_field(from.bytes(), [&](const field& each) {
            switch (each.tag) {
            case tags::node::input: add(step.inputs) = each.bytes(); return step.input_origins.push_back(each.whole);
            case tags::node::output: add(step.outputs) = each.bytes(); return;
            case tags::node::name: step.name = each.bytes(); return;
            case tags::node::op_type: step.type = each.bytes(); return;
            case tags::node::attribute: return read_attribute(each, add(step.attributes));
            case tags::node::domain: step.domain = domain_of(each); return;
            case tags::node::overload: step.overload = each.bytes(); return;
            case tags::node::metadata_props: return read_property(each, step.metadata);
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
            if (each.tag == tags::attribute::name) option.name = each.bytes();
            if (each.tag == tags::attribute::f || each.tag == tags::attribute::floats)
                each.for_each_number(wire::fixed32, add_real);
            if (each.tag == tags::attribute::i || each.tag == tags::attribute::ints) add_integers(each, option.numbers);
            if (each.tag == tags::attribute::s || each.tag == tags::attribute::strings)
                add(option.texts) = each.bytes();
            if (each.tag == tags::attribute::t) {
                const auto stored = std::make_shared<tensor_proto>();
                read_tensor(each, *stored);
                option.tensor = stored;
            }
            if (each.tag == tags::attribute::g) {
                const auto body = std::make_shared<graph_proto>();
                read_graph(each, *body);
                option.graph = body;
            }
            if (each.tag == tags::attribute::type) option.type = static_cast<attribute_type>(each.integer());
            if (each.tag == tags::attribute::ref_attr_name) option.reference = each.bytes();
        });
        // A writer may leave out a value of 0.
        if (option.type == attribute_type::real) option.reals.resize(1);
        if (option.type == attribute_type::integer) option.numbers.resize(1);
        if (option.type == attribute_type::text) option.texts.resize(1);
    }

    void read_value(const field& from, value_info& value) {
        value.origin = from.whole;
        for_each_field(from.bytes(), [&](const field& each) {
            if (each.tag == tags::value_info::name) value.name = each.bytes();
            if (each.tag == tags::value_info::metadata_props) read_property(each, value.metadata);
            if (each.tag != tags::value_info::type) return;
            for_each_field(each.bytes(), [&](const field& kind) {
                if (kind.tag == tags::type::tensor_type) read_tensor_type(kind, value);
            });
        });
    }

    void read_tensor_type(const field& from, value_info& value) {
        for_each_field(from.bytes(), [&](const field& each) {
            if (each.tag == tags::tensor_type::elem_type) {
                value.type = static_cast<data_type>(each.integer());
                value.type_origin = each.whole;
            }
            if (each.tag != tags::tensor_type::shape) return;
            value.has_shape = true;
            for_each_field(each.bytes(), [&](const field& axis) {
                if (axis.tag == tags::shape::dim) read_dimension(axis, add(value.dims));
            });
        });
    }

    static void read_dimension(const field& from, dimension& axis) {
        axis.origin = from.whole;
        for_each_field(from.bytes(), [&](const field& each) {
            if (each.tag == tags::dimension::dim_value) axis.extent = each.integer();
            if (each.tag == tags::dimension::dim_param) axis.symbol = each.bytes();
        });
    }

    void read_tensor(const field& from, tensor_proto& stored) {
        stored.origin = from.whole;
        std::map<std::string_view, std::string_view> place;
        bool external = false;
        for_each_field(from.bytes(), [&](const field& each) {
            if (each.tag == tags::tensor::dims) add_integers(each, stored.dims);
            if (each.tag == tags::tensor::data_type) stored.type = static_cast<data_type>(each.integer());
            if (each.tag == tags::tensor::name) stored.name = each.bytes();
            if (each.tag == tags::tensor::raw_data) stored.data = {file_.owner, each.bytes()};
            if (holds_data(each.tag)) stored.data_tag = each.tag;
            if (each.tag == tags::tensor::external_data) place.insert(key_and_value(each));
            if (each.tag == tags::tensor::data_location) external = each.integer() == 1;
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
            if (each.tag == tags::entry::key) entry.first = each.bytes();
            if (each.tag == tags::entry::value) entry.second = each.bytes();
        });
        return entry;
    }

    /// A damaged one is passed over, since the model computes the same without it.
    static void read_entry(const field& from, std::vector<model_entry>& all) {
        try {
            const auto [key, content] = key_and_value(from);
            if (std::ssize(all) < most_items) all.push_back({key, content, from.whole});
        } catch (const importing::refusal&) {
            return;
        }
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
            if (each.tag == tags::tensor::float_data) each.for_each_number(wire::fixed32, append);
            if (each.tag == tags::tensor::double_data) each.for_each_number(wire::fixed64, append);
            if (each.tag == tags::tensor::int32_data || each.tag == tags::tensor::int64_data ||
                each.tag == tags::tensor::uint64_data)
                each.for_each_number(wire::varint, append);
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
