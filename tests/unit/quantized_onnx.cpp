/// Quantised ONNX files in each form. tests/peers/quantized_onnx.py holds them to ONNX Runtime.
#include "support/compare.hpp"
#include "support/onnx_file.hpp"

namespace quantized_onnx_test {

using namespace support;
using onnx::encode;
using onnx::integer_named;
using enum onnx::data_type;
using nodes = std::vector<onnx::node_proto>;

onnx::tensor_proto whole(std::string name, onnx::data_type type, onnx::integers extents, const onnx::integers& values) {
    return onnx::make_tensor(std::move(name), type, std::move(extents), values);
}

onnx::node_proto contributed(onnx::node_proto node) {
    node.domain = "com.microsoft";
    return node;
}

/// The weight is [[1, 2], [-0.5, 0.25]] in 7 bits, and the bias [1, -1]. The input and the output share "step".
onnx::model_proto with_layer(nodes made) {
    return model_of(std::move(made), {reals("step", {}, {0.125}), whole("zero", int8, {}, {-8}),
                                      whole("fc.weight_quantized", int8, {2, 2}, {32, 64, -64, 32}),
                                      reals("scales", {2}, {0x1p-5F, 0x1p-7F}), whole("zeros", int8, {2}, {0, 0}),
                                      whole("fc.bias_quantized", int32, {2}, {256, -1024}),
                                      reals("products", {2}, {0x1p-8F, 0x1p-10F})});
}

const onnx::attribute turned = integer_named("transB", 1), by_row = integer_named("axis", 0);

onnx::model_proto in_pairs() {
    return with_layer({{"QuantizeLinear", {"x", "step", "zero"}, {"xq"}},
                       {"DequantizeLinear", {"xq", "step", "zero"}, {"xr"}},
                       {"DequantizeLinear", {"fc.bias_quantized", "products"}, {"b"}, {by_row}},
                       {"DequantizeLinear", {"fc.weight_quantized", "scales", "zeros"}, {"w"}, {by_row}},
                       {"Gemm", {"xr", "w", "b"}, {"h"}, {turned}},
                       {"QuantizeLinear", {"h", "step", "zero"}, {"hq"}},
                       {"DequantizeLinear", {"hq", "step", "zero"}, {"hr"}},
                       {"Flatten", {"hr"}, {"f"}},
                       {"QuantizeLinear", {"f", "step", "zero"}, {"fq"}},
                       {"DequantizeLinear", {"fq", "step", "zero"}, {"y"}}});
}

onnx::node_proto layer_on_integers(const std::string& input, const std::string& output) {
    return contributed(
        {"QGemm",
         {input, "step", "zero", "fc.weight_quantized", "scales", "zeros", "fc.bias_quantized", "step", "zero"},
         {output},
         {turned}});
}

onnx::model_proto in_operators() {
    return with_layer({{"QuantizeLinear", {"x", "step", "zero"}, {"xq"}},
                       layer_on_integers("xq", "hq"),
                       {"Flatten", {"hq"}, {"fq"}},
                       {"DequantizeLinear", {"fq", "step", "zero"}, {"y"}}});
}

onnx::model_proto with_integer_ports() {
    onnx::model_proto made = with_layer({layer_on_integers("x", "hq"), {"Flatten", {"hq"}, {"y"}}});
    made.graph.inputs[0].type = made.graph.outputs[0].type = int8;
    return made;
}

onnx::model_proto dynamic() {
    return with_layer({{"DynamicQuantizeLinear", {"x"}, {"xq", "xs", "xz"}},
                       {"Mul", {"xs", "scales"}, {"both"}},
                       {"MatMulInteger", {"xq", "fc.weight_quantized", "xz", "zeros"}, {"sums"}},
                       {"Cast", {"sums"}, {"wide"}, {integer_named("to", 1)}},
                       {"Mul", {"wide", "both"}, {"y"}}});
}

const ig::array<float> samples{{0.31F, 1}, {-2, 0.7F}, {9, 7}};

numbers predicted(const ig::model_file& file) {
    return flat(ig::prebuilt::predictor(file, {.options = {.batch = 3}}).predict(samples));
}

ig::model_file read(const onnx::model_proto& made, const ig::import_options& options = {}) {
    return opened(scratch_folder(), encode(made), options);
}

/// Trains towards outputs of up to 45, where the file's range ends at 17, and holds the saved file to the trainer.
onnx::model_proto tuned(const onnx::model_proto& made, const ig::import_options& options = {}) {
    ig::model_file file = read(made, options);
    ig::prebuilt::trainer trainer(
        file, {.loss = ig::mse{}, .options = {.batch = 3}, .optimizer = ig::adam{.learning_rate = 0.05}});
    auto target = ig::array<float>::from_shape({3, static_cast<std::size_t>(file.outputs()[0].shape[1])});
    for (std::size_t index = 0; index < target.size(); ++index)
        target.data()[index] = 5 * samples(index / target.shape(1), 0);
    for (int step = 0; step < 150; ++step) trainer.train(samples, target);
    file.take_from(trainer);
    const scratch_folder folder;
    file.save(folder / "tuned.onnx");
    check_close("the saved file", predicted(ig::prebuilt::read_model(folder / "tuned.onnx")),
                flat(trainer.predict(samples)), 0.01);
    return decoded(folder / "tuned.onnx");
}

floats input_of(const onnx::model_proto& saved, std::size_t node, std::size_t input) {
    return stored_in(saved, saved.graph.nodes.at(node).inputs.at(input));
}

TEST_CASE("each form of quantised ONNX rounds and clips as the file does, and is saved as it was") {
    for (const onnx::model_proto& made : {in_pairs(), in_operators(), with_integer_ports()}) {
        const ig::model_file file = read(made);
        CHECK(file.values("fc.weight") == floats{1, 2, -0.5, 0.25});
        CHECK(file.values("fc.bias") == floats{1, -1});
        CHECK(predicted(file) == numbers{3.25, -0.875, 0.5, 0.25, 16.875, -3.75});
        CHECK(saved_bytes(file) == encode(made));
    }
    // The weight is [[1, 0.5], [-2, 0.25]], and each sample has 255 steps of its own.
    const double a = 79 / 255.0, b = -189 * 2.7 / 255, c = 66 * 2.7 / 255, d = 198 * 9 / 255.0;
    const ig::model_file file = read(dynamic());
    check_close("dynamic", predicted(file), {a - 2, a / 2 + 0.25, b - 2 * c, b / 2 + c / 4, 9 - 2 * d, 4.5 + d / 4},
                1e-6);
    CHECK(saved_bytes(file) == encode(dynamic()));
}

TEST_CASE("a quantised ONNX file's scales follow the training, within the format's constraints") {
    const onnx::model_proto saved = tuned(in_pairs());
    const float input = input_of(saved, 0, 1).at(0), output = input_of(saved, 5, 1).at(0);
    CHECK(output > 0.17F);
    CHECK(input < 0.125F);
    CHECK(input_of(saved, 1, 1).at(0) == input);
    for (const std::size_t node : {6U, 8U, 9U})
        CHECK(saved.graph.nodes[node].inputs[1] == saved.graph.nodes[5].inputs[1]);
    const floats scales = stored_in(saved, "scales");
    CHECK(stored_in(saved, "products") == floats{input * scales.at(0), input * scales.at(1)});
    CHECK(stored_in(saved, "zeros") == floats{0, 0});
    CHECK(
        std::ranges::all_of(stored_in(saved, "fc.weight_quantized"), [](float each) { return std::abs(each) <= 64; }));
    CHECK(saved.graph.initializers.size() == in_pairs().graph.initializers.size() + 2);

    CHECK(input_of(tuned(in_operators()), 1, 7).at(0) > 0.17F);
    CHECK(input_of(tuned(in_operators(), {.lora = {.rank = 1}}), 1, 7).at(0) > 0.125F);
    CHECK(encode(tuned(dynamic())).size() == encode(dynamic()).size());
    const onnx::model_proto fixed = tuned(with_integer_ports());
    CHECK(input_of(fixed, 0, 1) == floats{0.125});
    CHECK(input_of(fixed, 0, 7) == floats{0.125});
}

TEST_CASE("a quantised ONNX file takes new classes") {
    for (const onnx::model_proto& made : {in_pairs(), in_operators(), with_integer_ports(), dynamic()}) {
        const onnx::model_proto saved = tuned(made, {.classes = 3});
        CHECK(stored_in(saved, "scales").size() == 3);
        CHECK(stored_in(saved, "zeros") == floats{0, 0, 0});
        CHECK(saved.graph.nodes.size() == made.graph.nodes.size());
        CHECK(tuned(made, {.classes = 3, .head = ig::head_change::add}).graph.outputs.at(0).type == float32);
    }
}

TEST_CASE("a float weight that the file rounds stays float, and padding stays the zero point") {
    onnx::model_proto made = with_layer({{"QuantizeLinear", {"w", "step"}, {"wq"}},
                                         {"DequantizeLinear", {"wq", "step"}, {"wr"}},
                                         {"QuantizeLinear", {"x", "step", "zero"}, {"xq"}},
                                         {"Pad", {"xq", "pads", "zero"}, {"padded"}},
                                         {"DequantizeLinear", {"padded", "step", "zero"}, {"xr"}},
                                         {"MatMul", {"xr", "wr"}, {"y"}}});
    made.graph.initializers.push_back(reals("w", {3, 2}, {0.3F, -1, 1, 2, 5, 5}));
    made.graph.initializers.push_back(list("pads", {0, 0, 0, 1}));
    CHECK(predicted(read(made)) == numbers{1.0625, 2, 0.25, 1.5, 9.25, 14});
    CHECK(saved_bytes(read(made)) == encode(made));
    const onnx::model_proto saved = tuned(made);
    CHECK(stored_in(saved, "w").at(0) > 2);
    CHECK(input_of(saved, 2, 2) != floats{-8});
    CHECK(input_of(saved, 3, 2) == input_of(saved, 2, 2));
}

TEST_CASE("quantisation that ingrain lacks is refused by name") {
    const auto check = [](onnx::model_proto made, const std::function<void(onnx::graph_proto&)>& change,
                          std::string_view cause) {
        change(made.graph);
        check_failure(ig::prebuilt::try_read_model(scratch_folder().holding(encode(made), "model.onnx")), {cause});
    };
    check(in_pairs(), [](auto& g) { g.initializers[2].type = onnx::data_type{22}; }, "DequantizeLinear (int4)");
    check(in_pairs(), [](auto& g) { g.initializers[1].type = onnx::data_type{17}; }, "QuantizeLinear (float8)");
    check(in_pairs(), [](auto& g) { g.nodes[3].attributes.push_back(integer_named("block_size", 2)); }, "blocks");
    check(in_pairs(), [](auto& g) { g.nodes[0].inputs[1] = g.nodes[1].inputs[1] = "x"; }, "not constant");
    check(in_pairs(), [](auto& g) { g.nodes[1].inputs.pop_back(); }, "two scales");
    check(in_operators(), [](auto& g) { g.nodes[2].type = "Abs"; }, "integers that Abs computes with");
    check(in_operators(), [](auto& g) { g.nodes[1].type = "MatMulNBits"; }, "com.microsoft.MatMulNBits");
    check(dynamic(), [](auto& g) { g.nodes[4].type = "Div"; }, "MatMulInteger (without a Cast and a Mul");
    check(dynamic(), [](auto& g) { g.outputs.push_back(port("xs", {})); }, "other uses of its scale");
    const auto nest = [](onnx::graph_proto& g) {
        const onnx::graph_proto side{"side", std::move(g.nodes), {}, {}, {port("y", {-1, 2})}};
        g.nodes = {
            {"If", {"yes"}, {"z"}, {onnx::graph_named("then_branch", side), onnx::graph_named("else_branch", side)}}};
        g.initializers.push_back(whole("yes", boolean, {}, {1}));
        g.outputs[0].name = "z";
    };
    check(in_pairs(), nest, "inside a branch");
}

} // namespace quantized_onnx_test
