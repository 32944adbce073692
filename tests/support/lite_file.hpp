/// Puts small .tflite files together.
#pragma once

#include <ingrain/io/models/lite/editor.hpp>
#include <ingrain/io/models/lite/schema.hpp>

#include <bit>

namespace support {

enum builtin {
    add = 0,
    concatenation = 2,
    dequantize = 6,
    fully_connected = 9,
    lsh = 15,
    mul = 18,
    relu = 19,
    reshape = 22,
    softmax = 25,
    gather = 36,
    transpose = 39,
    mean = 40,
    top_k = 48,
    cast = 53,
    quantize = 114,
    branch = 118,
    instance_norm = 254
};

class lite_file {
    using editor = ingrain::detail::lite::editor;
    using element_type = ingrain::detail::lite::element_type;

public:
    using dims = ingrain::detail::importing::dims;

    struct tensor_fields {
        std::string name = "t";
        element_type type = element_type::float32;
        std::uint64_t buffer = 0;
        dims signature{};
        std::vector<float> scales{};
        dims zeros{};
    };

    lite_file() { buffers_.push_back(out_.changed({}, "", {})); }

    template <ingrain::number Number> std::uint64_t buffer(const std::vector<Number>& values) {
        ingrain::detail::file_bytes raw;
        ingrain::detail::append_little_endian<Number>(values, raw);
        buffers_.push_back(out_.changed({}, "o", {{0, out_.data(raw)}}));
        return buffers_.size() - 1;
    }

    /// One whose data comes after the FlatBuffer.
    std::uint64_t buffer_at(std::uint64_t offset, std::uint64_t size) {
        buffers_.push_back(out_.changed({}, "o88", {{1, offset}, {2, size}}));
        return buffers_.size() - 1;
    }

    int tensor(const dims& shape, const tensor_fields& fields) {
        editor::changes all{
            {0, out_.list(shape)}, {1, static_cast<int>(fields.type)}, {2, fields.buffer}, {3, out_.text(fields.name)}};
        if (!fields.signature.empty()) all[7] = out_.list(fields.signature);
        dims scales;
        for (const float scale : fields.scales) scales.push_back(std::bit_cast<std::int32_t>(scale));
        ingrain::detail::file_bytes zeros;
        ingrain::detail::append_little_endian<std::int64_t>(fields.zeros, zeros);
        if (!scales.empty()) all[4] = out_.changed({}, "oooo", {{2, out_.list(scales)}, {3, out_.data(zeros, 8)}});
        tensors_.push_back(out_.changed({}, ingrain::detail::lite::slot::tensor::kinds, all));
        return static_cast<int>(tensors_.size()) - 1;
    }
    int tensor(const dims& shape) { return tensor(shape, {}); }
    int weight(const dims& shape, const std::vector<float>& values) {
        return tensor(shape, {.buffer = buffer(values)});
    }
    int integers(const std::vector<std::int32_t>& values) {
        return tensor({std::ssize(values)}, {.type = element_type::int32, .buffer = buffer(values)});
    }

    /// `options` are four-byte fields, from slot 0 on.
    int apply(builtin code, const dims& inputs, int output, const std::vector<std::uint32_t>& options = {}) {
        editor::changes fields;
        for (const std::uint32_t option : options) fields.emplace(static_cast<int>(fields.size()), option);
        nodes_.push_back(out_.changed({}, "4oo1o",
                                      {{0, codes_.size()},
                                       {1, out_.list(inputs)},
                                       {2, out_.list({output})},
                                       {4, out_.changed({}, "4444", fields)}}));
        codes_.push_back(out_.changed({}, "1", {{0, code}}));
        return output;
    }

    /// Gives the present subgraph a signature that returns this tensor.
    int sign(int output) {
        const auto entry = out_.changed({}, "o4", {{0, out_.text("y")}, {1, output}});
        signatures_.push_back(
            out_.changed({}, "oooo4", {{1, out_.tables({entry})}, {2, out_.text("key")}, {4, graphs_.size()}}));
        return output;
    }

    /// Ends a subgraph.
    void close(const dims& inputs, const dims& outputs) {
        graphs_.push_back(out_.changed({}, "oooo",
                                       {{0, out_.tables(std::exchange(tensors_, {}))},
                                        {1, out_.list(inputs)},
                                        {2, out_.list(outputs)},
                                        {3, out_.tables(std::exchange(nodes_, {}))}}));
    }

    std::string finish(const dims& inputs, const dims& outputs, const char* identifier = "TFL3") {
        close(inputs, outputs);
        const auto note =
            out_.changed({}, "o4", {{0, out_.text("author's note")}, {1, buffer(std::vector<char>{'h', 'i'})}});
        const auto root = out_.changed({}, "4ooooooo",
                                       {{0, 3},
                                        {1, out_.tables(codes_)},
                                        {2, out_.tables(graphs_)},
                                        {4, out_.tables(buffers_)},
                                        {6, out_.tables({note})},
                                        {7, out_.tables(signatures_)}});
        return std::string(ingrain::detail::as_text(out_.finish(root, identifier)));
    }

private:
    editor out_{{}, 0};
    std::vector<editor::reference> buffers_, tensors_, nodes_, codes_, graphs_, signatures_;
};

} // namespace support
