/// LoRA on the dense layers of model files.
#include "support/onnx_file.hpp"
#include "support/runtime_trainers.hpp"
#include "tagger_lora.hpp"

namespace adapters_test {

using namespace support;
using names = std::vector<std::string>;
using onnx::encode;
using onnx::integer_named;

const runtime_settings usual{.loss = ig::mse{}, .options = {.batch = 3}, .optimizer = ig::adam{.learning_rate = 0.02}};

floats waves(std::size_t count, float phase) {
    floats all(count);
    for (float& each : all) each = std::sin(phase += 1.7F);
    return all;
}

/// Three samples.
ig::array<float> batch_of(const ig::shape& extents, float phase) {
    std::vector<std::size_t> all(extents.extents, extents.extents + extents.rank);
    all.front() = 3;
    auto made = ig::array<float>::from_shape(all);
    std::ranges::copy(waves(made.size(), phase), made.begin());
    return made;
}

double distance(const ig::array<float>& a, const ig::array<float>& b) {
    REQUIRE(a.shape() == b.shape());
    float most = 0;
    for (std::size_t at = 0; at < a.size(); ++at) most = std::max(most, std::abs(a.data()[at] - b.data()[at]));
    return most;
}

ig::result<ig::model_file> try_read(const std::string& bytes, const ig::import_options& options = {}) {
    return ig::prebuilt::try_read_model(scratch_folder().holding(bytes, "model.onnx"), options);
}

names training(const ig::model_file& file) {
    names all;
    for (const ig::model_parameter& each : file.parameters())
        if (!each.frozen && each.kind != ig::parameter_kind::constant) all.push_back(each.name);
    return all;
}

names adapted(const std::string& bytes, const ig::import_options& options) {
    names all;
    for (const ig::model_adapter& each : ig::adapters_of(try_read(bytes, options).value())) all.push_back(each.weight);
    return all;
}

/// From [batch, 2] through 5 units.
std::string two_layers() {
    return encode(model_of({{"Gemm", {"x", "body.fc.weight", "body.fc.bias"}, {"h"}, {integer_named("transB", 1)}},
                            {"Tanh", {"h"}, {"g"}},
                            {"MatMul", {"g", "out.weight"}, {"y"}}},
                           {reals("body.fc.weight", {5, 2}, waves(10, 0)), reals("body.fc.bias", {5}, waves(5, 1)),
                            reals("out.weight", {5, 2}, waves(10, 2))}));
}

auto by_hand(ig::lora_options lora) {
    return [lora](ig::graph& g) {
        const ig::tensor hidden = ig::dense(g.input("x", {ig::batch, 2}), "body.fc", {.units = 5, .lora = lora});
        g.output("y", ig::dense(ig::tanh(hidden), "out", {.units = 2, .bias = false, .lora = lora}));
    };
}

/// Trains the adapters on x, and holds the file that is saved to the trainer. Returns that file.
template <ig::number Element>
std::string check_merges(const std::string& bytes, const ig::array<Element>& x, const ig::import_options& options) {
    ig::model_file file = try_read(bytes, options).value();
    const ig::model_file plain = try_read(bytes).value();
    cpu_trainer trainer(file, usual);
    const ig::array<float> before = trainer.predict(x);
    CHECK(distance(before, cpu_trainer(plain, usual).predict(x)) < 1e-6);
    ig::array<float> target = before;
    std::ranges::copy(waves(target.size(), 4), target.begin());
    for (int step = 0; step < 3; ++step) trainer.train(x, target);
    CHECK(distance(trainer.predict(x), before) > 1e-2);

    file.take_from(trainer);
    std::string result = saved_bytes(file);
    const ig::model_file again = try_read(result).value();
    CHECK(distance(cpu_trainer(again, usual).predict(x), trainer.predict(x)) < 1e-5);
    const names changing = adapted(bytes, options);
    for (const ig::model_parameter& each : plain.parameters())
        CHECK((again.values(each.name) != plain.values(each.name)) == (std::ranges::count(changing, each.name) > 0));

    CHECK(saved_bytes(file) == result);
    CHECK(saved_bytes(file.merged()) == result);
    file.take_from(trainer);
    CHECK(saved_bytes(file) == result);
    return result;
}

TEST_CASE("a file's adapters take the steps of those that are written by hand") {
    const ig::model_file file = try_read(two_layers(), {.lora = {.rank = 3}}).value();
    CHECK(training(file) ==
          names{"body.fc.lora_A.weight", "body.fc.lora_B.weight", "out.lora_A.weight", "out.lora_B.weight"});
    CHECK(file.values("out.lora_B.weight") == floats(6, 0));
    const auto [lowest, highest] = std::ranges::minmax(file.values("out.lora_A.weight"));
    CHECK((-1 / std::sqrt(5.F) <= lowest && lowest < -0.2F && 0.2F < highest && highest <= 1 / std::sqrt(5.F)));
    CHECK(saved_bytes(file) == two_layers());

    cpu_trainer imported(file, usual), written(by_hand({.rank = 3, .alpha = 16}), usual);
    for (const ig::model_parameter& each : file.parameters())
        if (each.kind == ig::parameter_kind::weight) written.set_parameter(each.name, file.values(each.name));
    const ig::array<float> x = batch_of({ig::batch, 2}, 0), target = batch_of({ig::batch, 2}, 3);
    for (int step = 0; step < 4; ++step) CHECK(imported.train(x, target) == written.train(x, target));

    ig::model_file plain = try_read(two_layers()).value(), other = try_read(two_layers(), {.lora = {3, 5}}).value();
    check_failure(plain.try_take_from(written), {"'body.fc' has an adapter", "merge_lora"});
    check_failure(other.try_take_from(written), {"another alpha"});
    ig::merge_lora(written);
    plain.take_from(written);
    CHECK(distance(cpu_trainer(plain, usual).predict(x), imported.predict(x)) < 1e-5);
}

TEST_CASE("each form of a dense layer is merged into a file of the same size") {
    const onnx::attribute left = integer_named("transA", 1), right = integer_named("transB", 1);
    const onnx::node_proto turn{"Transpose", {"x"}, {"t"}}, back{"Transpose", {"h"}, {"y"}};
    const std::vector<std::vector<onnx::node_proto>> forms{
        {{"Gemm", {"x", "w", "b"}, {"y"}, {onnx::real_named("alpha", 0.5F)}}},
        {turn, {"Gemm", {"t", "w"}, {"y"}, {left, right}}},
        {{"Gemm", {"w", "x"}, {"h"}, {left, right}}, back},
        {turn, {"MatMul", {"w", "t"}, {"h"}}, back},
        {{"MatMul", {"x", "w"}, {"h"}}, {"Tanh", {"h"}, {"g"}}, {"MatMul", {"g", "w"}, {"y"}}}};
    for (const std::vector<onnx::node_proto>& nodes : forms) {
        CAPTURE(&nodes - forms.data());
        const std::string bytes =
            encode(model_of(nodes, {reals("w", {2, 2}, waves(4, 0)), reals("b", {2}, waves(2, 1))}));
        CHECK(check_merges(bytes, batch_of({ig::batch, 2}, 0), {.lora = {.rank = 2}}).size() == bytes.size());
    }
}

TEST_CASE("adapters follow a dynamic axis") {
    onnx::model_proto whole = model_of({{"MatMul", {"x", "w"}, {"h"}},
                                        {"Tanh", {"h"}, {"g"}},
                                        {"Transpose", {"g"}, {"t"}, {onnx::integers_named("perm", {0, 2, 1})}},
                                        {"MatMul", {"v", "t"}, {"y"}}},
                                       {reals("w", {2, 5}, waves(10, 0)), reals("v", {4, 5}, waves(20, 1))});
    whole.graph.inputs = {port("x", {-1, -1, 2})};
    whole.graph.inputs[0].dims[1].symbol = "length";
    CHECK(adapted(encode(whole), {.lora = {.rank = 3}}).size() == 2);
    check_merges(encode(whole), batch_of({ig::batch, 7, 2}, 0), {.lora = {.rank = 3}});
}

TEST_CASE("converted models are merged, in float16 and in loops too") {
    for (const char* const name : {"lite/sampler_float16.tflite", "lite/recurrent.tflite"}) {
        CAPTURE(name);
        const ig::model_file plain = try_read(fuzzer_seed(name)).value();
        check_merges(fuzzer_seed(name), batch_of(plain.inputs().at(0).shape, 0), {.lora = {.rank = 2}});
    }
}

TEST_CASE("a tied head gets no adapter, and a header has the others") {
    const ig::array<std::int32_t> tokens{{0, 1, 2}, {3, 4, 0}, {2, 2, 1}};
    const ig::import_options options{.lora = {.rank = 3}};
    for (const char* const name : {"onnx/torch_dynamo.onnx", "onnx/torch_script.onnx"}) {
        CHECK(adapted(fuzzer_seed(name), options) == names{"first.weight", "second.weight"});
        check_failure(try_read(fuzzer_seed(name), {.lora = {.targets = "first,head"}}), {"'head' takes in", "tied"});
        check_merges(fuzzer_seed(name), tokens, options);
    }
    const ig::model_file file = try_read(fuzzer_seed("onnx/torch_dynamo.onnx"), options).value();
    cpu_trainer imported(file, usual), written(tagger_lora::build, usual);
    file.load_into(written);
    const ig::array<float> target = batch_of(file.outputs().at(0).shape, 0);
    for (int step = 0; step < 3; ++step) CHECK(imported.train(tokens, target) == written.train(tokens, target));
}

TEST_CASE("targets are the last parts of a name or patterns, and other choices train whole") {
    const std::string bytes = two_layers();
    for (const char* const target : {"fc", "body.fc", "body", "b*", " fc, body"})
        CHECK(adapted(bytes, {.lora = {.targets = target}}) == names{"body.fc.weight"});
    check_failure(try_read(bytes, {.lora = {.targets = "out,c"}}), {"'c' matches no dense layer", "body.fc, out"});

    const names body{"body.fc.lora_A.weight", "body.fc.lora_B.weight"}, with_head{body[0], body[1], "out.weight"};
    const ig::lora_settings lora{.alpha = 4};
    CHECK(training(try_read(bytes, {.classes = 3, .lora = lora}).value()) == with_head);
    CHECK(training(try_read(bytes, {.train_last = 1, .lora = lora}).value()) == with_head);
    CHECK(training(try_read(bytes, {.freeze = "out", .train = "*.bias", .lora = lora}).value()) ==
          names{"body.fc.bias", body[0], body[1]});
    check_failure(try_read(bytes, {.classes = 3, .lora = {.targets = "out"}}),
                  {"model.onnx: --lora-targets 'out' would do nothing"});
    check_failure(try_read(bytes, {.train = "*", .lora = lora}), {"LoRA would do nothing"});
    check_failure(try_read(bytes, {.lora = {.rank = 0}}), {"must be positive"});
    check_failure(try_read(bytes, {.lora = {.rank = 1 << 30}}), {"choose a lower rank"});
    check_failure(try_read(bytes, {.lora = {.alpha = 1e60}}), {"range of a float"});
}

} // namespace adapters_test
