/// The head that import_options::classes gives a classifier or a backbone.
#include "support/lite_file.hpp"
#include "support/onnx_file.hpp"

#include <ingrain/backend/reference/reference.hpp>
#include <ingrain/io/models/lite/source.hpp>
#include <ingrain/runtime.hpp>

namespace heads_test {

using namespace support;
using onnx::encode;
using onnx::integer_named;
using names = std::vector<std::string>;
using predictor = ig::runtime::predictor<ig::backend::reference>;

const floats identity{1, 0, 0, 1};

ig::result<ig::model_file> try_read(const std::string& content, const ig::import_options& options = {}) {
    return ig::prebuilt::try_read_model(scratch_folder().holding(content), options);
}
ig::model_file read(const std::string& content, const ig::import_options& options = {}) {
    return try_read(content, options).value();
}

names those(const ig::model_file& file, const std::function<bool(const ig::model_parameter&)>& holds) {
    names all;
    for (const ig::model_parameter& each : file.parameters())
        if (each.kind == ig::parameter_kind::weight && holds(each)) all.push_back(each.name);
    return all;
}
names fresh(const ig::model_file& file) { return those(file, &ig::model_parameter::fresh); }

/// What the saved file predicts if its added head of two classes passes two features on.
template <std::copy_constructible... Inputs> floats features(ig::model_file file, const Inputs&... inputs) {
    CHECK(fresh(file) == names{"classifier.weight", "classifier.bias"});
    file.assign("classifier.weight", identity);
    file.assign("classifier.bias", floats{0, 0});
    const ig::model_file again = read(saved_bytes(file));
    CHECK(ig::classes_of_head(again) == 2);
    CHECK(again.outputs().at(0).name == "logits");
    CHECK(again.inputs()[0].dynamic_axes == file.inputs()[0].dynamic_axes);
    const ig::array<float> y = predictor(again, {.options = {.batch = 2}}).predict(inputs...);
    return {y.begin(), y.end()};
}

/// Its tokens are three times its input, by a residual block, and a pooler follows.
onnx::model_proto encoder(std::int64_t opset = 19, const std::string& mask = "attention_mask") {
    onnx::model_proto whole = model_of({{"MatMul", {"x", "v"}, {"h"}},
                                        {"MatMul", {"h", "w"}, {"product"}},
                                        {"Add", {"product", "h"}, {"last_hidden_state"}},
                                        {"Gather", {"last_hidden_state", "at"}, {"token"}, {integer_named("axis", 1)}},
                                        {"MatMul", {"token", "pooler.weight"}, {"pooled"}},
                                        {"Tanh", {"pooled"}, {"pooler_output"}}},
                                       {reals("v", {2, 2}, identity), reals("w", {2, 2}, {2, 0, 0, 2}),
                                        reals("pooler.weight", {2, 2}, {1, 2, 3, 4}),
                                        onnx::make_tensor("at", onnx::data_type::int64, {}, std::array{0})});
    whole.opset = opset;
    whole.graph.inputs = {port("x", {-1, -1, 2}), port(mask, {-1, -1}, onnx::data_type::int64)};
    whole.graph.outputs = {port("last_hidden_state", {-1, -1, 2}), port("pooler_output", {-1, 2})};
    whole.graph.hints = {port("pooled", {-1, 2})};
    return whole;
}

const ig::array<float> tokens{{{1, 2}, {3, 6}, {50, 70}}, {{1, 1}, {2, 2}, {3, 3}}};
const ig::array<std::int32_t> kept{{1, 1, 0}, {0, 0, 0}};

TEST_CASE("tokens are averaged where the mask keeps them, in each opset, and what is dead goes") {
    for (const std::int64_t opset : {11, 13, 18}) {
        const std::string content = encode(encoder(opset));
        CHECK_FALSE(ig::classes_of_head(read(content)));
        CHECK(features(read(content, {.classes = 2}), tokens, kept) == floats{6, 12, 0, 0});
        CHECK(saved_bytes(read(content, {.classes = 2})).find("pool") == std::string::npos);
    }
    CHECK(features(read(encode(encoder(19, "types")), {.classes = 2}), tokens, kept) == floats{54, 78, 6, 6});
    check_failure(try_read(encode(encoder(19, "key_padding_mask")), {.classes = 2}),
                  {"'key_padding_mask'", "--pooling"});
}

TEST_CASE("the first token is taken if the option or sentence-transformers says so") {
    const floats first{3, 6, 3, 3};
    CHECK(features(read(encode(encoder()), {.classes = 2, .pooling = ig::token_pooling::first_token}), tokens, kept) ==
          first);
    const scratch_folder folder;
    for (const char* const part : {"onnx", "1_Pooling"}) std::filesystem::create_directory(folder / part);
    const auto with = [&](std::string_view settings, ig::token_pooling asked = ig::token_pooling::automatic) {
        folder.holding(settings, "1_Pooling/config.json");
        return ig::prebuilt::try_read_model(folder.holding(encode(encoder()), "onnx/model.onnx"),
                                            {.classes = 2, .pooling = asked});
    };
    CHECK(features(with(R"({"pooling_mode_cls_token": true, "pooling_mode_mean_tokens": false})").value(), tokens,
                   kept) == first);
    check_failure(with(R"({"pooling_mode_max_tokens": true})"), {"config.json", "'max_tokens'", "--pooling"});
    check_failure(with("{"), {"no JSON"});
    CHECK(with("{", ig::token_pooling::mean).ok());
}

TEST_CASE("patterns and adapters know an added head") {
    const auto training = [](const ig::import_options& options) {
        return those(read(encode(encoder()), options), [](const ig::model_parameter& each) { return !each.frozen; });
    };
    CHECK(training({.classes = 3, .train = "classifier"}) == names{"classifier.weight", "classifier.bias"});
    CHECK(ig::adapters_of(read(encode(encoder()), {.classes = 3, .lora = {.rank = 1}})).size() == 2);
    CHECK(ig::classes_of_head(read(fuzzer_seed("onnx/dense.onnx"), {.lora = {.rank = 1}})) == 2);
}

TEST_CASE("a head that is added to a file from PyTorch leaves the other names, and reads back under its own") {
    for (const char* const name : {"onnx/torch_dynamo.onnx", "onnx/torch_script.onnx"}) {
        const auto all = [](const ig::model_file& file) { return those(file, [](const auto&) { return true; }); };
        const ig::model_file file = read(fuzzer_seed(name), {.classes = 2, .head = ig::head_change::add});
        names expected = all(read(fuzzer_seed(name)));
        expected.insert(expected.end(), {"classifier.weight", "classifier.bias"});
        CHECK(all(file) == expected);
        CHECK(all(read(saved_bytes(file))) == expected);
    }
}

TEST_CASE("a last dense layer is a classifier unless an activation or its name makes it features") {
    const auto ending_in = [](const std::string& type, const std::string& output = "y") {
        onnx::model_proto whole =
            model_of({{"MatMul", {"x", "w"}, {"h"}}, {type, {"h"}, {output}}}, {reals("w", {2, 2}, identity)});
        whole.graph.outputs[0].name = output;
        return encode(whole);
    };
    for (const char* const type : {"Identity", "Softmax", "Sigmoid"})
        CHECK(ig::classes_of_head(read(ending_in(type))) == 2);
    for (const char* const type : {"Tanh", "Relu"}) CHECK_FALSE(ig::classes_of_head(read(ending_in(type))));
    CHECK_FALSE(ig::classes_of_head(read(ending_in("Identity", "sentence_embedding"))));
    CHECK_FALSE(ig::classes_of_head(read(ending_in("Identity"), {.head = ig::head_change::add})));

    CHECK(ig::classes_of_head(read(fuzzer_seed("lite/fused_lstm.tflite"), {.classes = 3})) == 3);

    const ig::array<float> x{{-1, 2}};
    CHECK(features(read(ending_in("Relu"), {.classes = 2}), x) == floats{0, 2});
    CHECK(features(read(ending_in("Identity"), {.classes = 2, .head = ig::head_change::add}), x) == floats{-1, 2});
    CHECK(fresh(read(ending_in("Relu"), {.classes = 3, .head = ig::head_change::replace})) == names{"dense1.weight"});
    check_failure(try_read(ending_in("Relu"), {.classes = 3, .pooling = ig::token_pooling::first_token}), {"tokens"});
    check_failure(try_read(ending_in("Softmax"), {.classes = 3, .pooling = ig::token_pooling::mean}), {"do nothing"});
}

/// A 1x1 convolution of two channels, from "x" to "h", and then these nodes.
std::string convolution(std::vector<onnx::node_proto> rest, const onnx::integers& output) {
    rest.insert(rest.begin(), {"Conv", {"x", "w"}, {"h"}});
    onnx::model_proto whole = model_of(rest, {reals("w", {2, 2, 1, 1}, identity), list("flat", {-1, 2})});
    whole.graph.inputs = {port("x", {-1, 2, 2, 2})};
    whole.graph.outputs = {port("y", output)};
    return encode(whole);
}

TEST_CASE("an image's features are averaged, wherever its channels lie") {
    const ig::array<float> x{{{{1, 2}, {3, 6}}, {{-4, 0}, {4, 4}}}};
    const onnx::node_proto turning{"Transpose", {"r"}, {"y"}, {onnx::integers_named("perm", {0, 2, 3, 1})}};
    CHECK(features(read(convolution({{"Relu", {"h"}, {"y"}}}, {-1, 2, 2, 2}), {.classes = 2}), x) == floats{3, 2});
    CHECK(features(read(convolution({{"Relu", {"h"}, {"r"}}, turning}, {-1, 2, 2, 2}), {.classes = 2}), x) ==
          floats{3, 2});
    const std::string pooled =
        convolution({{"Relu", {"h"}, {"r"}}, {"GlobalAveragePool", {"r"}, {"y"}}}, {-1, 2, 1, 1});
    CHECK(features(read(pooled, {.classes = 2}), x) == floats{3, 2});
}

TEST_CASE("a last 1x1 convolution gets the classes, or gives way to a dense layer if a reshape spells them out") {
    const onnx::node_proto pool{"GlobalAveragePool", {"h"}, {"p"}};
    const ig::model_file resized = read(convolution({pool, {"Flatten", {"p"}, {"y"}}}, {-1, 2}), {.classes = 5});
    CHECK(fresh(resized) == names{"conv1.weight"});
    CHECK(ig::classes_of_head(read(saved_bytes(resized))) == 5);
    for (const std::string& content :
         {convolution({pool, {"Reshape", {"p", "flat"}, {"f"}}, {"Softmax", {"f"}, {"y"}}}, {-1, 2}),
          fuzzer_seed("lite/labelled_convolution.tflite")}) {
        const ig::model_file old = read(content), now = read(saved_bytes(read(content, {.classes = 5})));
        CHECK(ig::classes_of_head(old) == 2);
        CHECK(ig::classes_of_head(now) == 5);
        CHECK(now.parameters().size() == 2);
        CHECK(now.outputs()[0].name == old.outputs()[0].name);
        CHECK(now.outputs()[0].activation == ig::final_activation::softmax);
    }
}

TEST_CASE("a .tflite or a .circle gets the same head, and its signature and settings follow") {
    namespace lite = ig::detail::lite;
    for (const char* const identifier : {"TFL3", "CIR0"}) {
        lite_file made;
        const int x = made.tensor({1, 1, 2}, {.signature = {-1, -1, 2}}),
                  mask = made.tensor(
                      {1, 1}, {.name = "attention_mask", .type = lite::element_type::int32, .signature = {-1, -1}});
        const int other = made.apply(mean, {x, made.integers({1})}, made.tensor({1, 2}));
        const int y = made.apply(relu, {x}, made.tensor({1, 1, 2}, {.signature = {-1, -1, 2}}));
        ig::model_file backbone = read(made.finish({x, mask}, {other, made.sign(y)}, identifier));
        backbone.training() = ig::training_settings{.trainable_operators = {0, 1}};
        const std::string content = saved_bytes(backbone);
        CHECK(features(read(content, {.classes = 2}), tokens, kept) == floats{2, 4, 0, 0});
        const ig::model_file first = read(content, {.classes = 2, .pooling = ig::token_pooling::first_token});
        CHECK(features(first, tokens, kept) == floats{1, 2, 1, 1});

        const std::string written = saved_bytes(first);
        CHECK(read(written).training()->trainable_operators == std::vector{0, 2});
        const lite::source_file file{std::make_shared<ig::detail::file_bytes>(written.begin(), written.end())};
        const lite::table entry =
            file.root.item(lite::slot::model::signatures, 0).item(lite::slot::signature::outputs, 0);
        CHECK(entry.text(lite::slot::named::name) == "logits");
        CHECK(file.subgraph(0).list(lite::slot::subgraph::outputs) ==
              lite_file::dims{entry.number<int>(lite::slot::named::index)});
    }
}

} // namespace heads_test
