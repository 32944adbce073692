/// A new MLP for a table, as an ONNX file that takes raw rows. Needs protozero, and what records.hpp does.
#pragma once

#include <ingrain/io/data/records/encoding.hpp>
#include <ingrain/io/models/onnx/encode.hpp>
#include <ingrain/io/models/onnx/export/graph_writer.hpp>

namespace ingrain {

/// Either classes, or numbers with these statistics in the training data.
struct table_head {
    int classes = 0;
    std::vector<double> mean{}, deviation{};
};

namespace detail::records {

class mlp_writer {
public:
    static constexpr std::int64_t hidden_units = 128;

    explicit mlp_writer(std::uint64_t seed) : random_(seed) {}

    onnx::graph_proto write(const table_encoding& encoding, const table_head& head) {
        const auto width = static_cast<std::int64_t>(encoding.width());
        const std::int64_t outputs = head.classes > 0 ? head.classes : std::ssize(head.mean);
        const onnx::value_info input = port("rows", width),
                               output = port(head.classes > 0 ? "scores" : "values", outputs);
        graph_.add_input(input);
        std::string x = graph_.add("Sub", {input.name, constant("input.mean", {width}, encoding.shifts())});
        x = graph_.add("Mul", {x, constant("input.scale", {width}, encoding.factors())});
        x = graph_.add("Relu", {dense("fc1", x, width, hidden_units, 1)});
        x = graph_.add("Relu", {dense("fc2", x, hidden_units, hidden_units, 1)});
        // It starts near even scores, or near the mean.
        x = dense("head", x, hidden_units, outputs, 0.1);
        graph_.add_output(output, head.classes > 0 ? graph_.add("Softmax", {x}) : in_raw_units(x, head));
        return graph_.finish();
    }

private:
    onnx::value_info port(std::string_view label, std::int64_t extent) {
        return {graph_.unique(label), onnx::data_type::float32, true, {{-1, "batch"}, {extent}}};
    }

    std::string constant(std::string label, onnx::integers dims, const std::vector<float>& values) {
        return graph_.store(onnx::make_tensor(std::move(label), onnx::data_type::float32, std::move(dims), values));
    }

    /// The weight is uniform within gain / sqrt(inputs), and the bias too.
    std::string dense(const std::string& layer, const std::string& x, std::int64_t inputs, std::int64_t units,
                      double gain) {
        const auto drawn = [&](const std::string& label, const onnx::integers& dims, std::int64_t count) {
            const random_stream stream = random_.split(hash(label));
            std::vector<float> values(static_cast<std::size_t>(count));
            for (std::size_t at = 0; at < values.size(); ++at)
                values[at] =
                    static_cast<float>((2 * stream.uniform(at) - 1) * gain / std::sqrt(static_cast<double>(inputs)));
            return constant(label, dims, values);
        };
        graph_.name_nodes_after(layer);
        return graph_.add(
            "Gemm",
            {x, drawn(layer + ".weight", {units, inputs}, units * inputs), drawn(layer + ".bias", {units}, units)},
            {onnx::integer_named("transB", 1)});
    }

    /// Column by column, since the importer would train a vector that scales or shifts a layer, and holds a scalar.
    std::string in_raw_units(const std::string& x, const table_head& head) {
        const std::size_t count = head.mean.size();
        const onnx::attribute across = onnx::integer_named("axis", 1);
        onnx::names columns = count == 1 ? onnx::names{x} : graph_.add_many("Split", {x}, count, {across});
        for (std::size_t at = 0; at < count; ++at) {
            const std::string scaled = graph_.add("Mul", {columns[at], graph_.number(head.deviation[at])});
            columns[at] = graph_.add("Add", {scaled, graph_.number(head.mean[at])});
        }
        return count == 1 ? columns[0] : graph_.add("Concat", columns, {across});
    }

    random_stream random_;
    onnx::graph_writer graph_;
};

} // namespace detail::records

/// The bytes of an ONNX file, for try_read_model(path, bytes). Its input is `rows`, and its output `scores` after a
/// softmax or `values` in raw units. The layers fc1, fc2 and head train; the scaling around them does not.
inline result<std::vector<unsigned char>> try_table_model(const table_encoding& encoding, const table_head& head,
                                                          std::uint64_t seed) {
    constexpr failure invalid = failure::invalid_argument;
    if (head.classes != 0 ? head.classes < 2 || !head.mean.empty() : head.mean.empty())
        return status(invalid, "a table's model needs two classes or more, or else numbers to predict; it was given ",
                      head.classes, " and ", head.mean.size());
    if (head.deviation.size() != head.mean.size() || !std::ranges::all_of(head.mean, detail::records::fits_float) ||
        !std::ranges::all_of(head.deviation, detail::records::fits_float))
        return status(invalid, "each number to predict needs a mean and a deviation that float32 can hold");
    const std::string bytes =
        detail::onnx::encode(detail::onnx::model_proto{8, 17, detail::records::mlp_writer(seed).write(encoding, head)});
    return std::vector<unsigned char>(bytes.begin(), bytes.end());
}

inline std::vector<unsigned char> table_model(const table_encoding& encoding, const table_head& head,
                                              std::uint64_t seed) {
    return try_table_model(encoding, head, seed).value();
}

} // namespace ingrain
