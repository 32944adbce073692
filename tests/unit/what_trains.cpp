/// Which constants of a model file train, and what they are called. No model is compiled.
/// tests/fixtures/torch_exports.py has the model of the two files from PyTorch.
#include "support/lite_file.hpp"
#include "support/onnx_file.hpp"

namespace what_trains_test {

using namespace support;
using names = std::vector<std::string>;
using onnx::encode;

ig::result<ig::model_file> try_seed(const std::string& name, const ig::import_options& options = {}) {
    return ig::prebuilt::try_read_model(INGRAIN_FIXTURES "/../../fuzz/seeds/" + name, options);
}
ig::model_file dynamo(const ig::import_options& options = {}) {
    return try_seed("onnx/torch_dynamo.onnx", options).value();
}
ig::model_file script(const ig::import_options& options = {}) {
    return try_seed("onnx/torch_script.onnx", options).value();
}
ig::model_file read(const std::string& bytes, const ig::import_options& options = {}) {
    return opened(scratch_folder(), bytes, options);
}

template <std::predicate<ig::model_parameter> Test> names those(const ig::model_file& file, const Test& test) {
    names all;
    for (const ig::model_parameter& each : file.parameters())
        if (std::invoke(test, each)) all.push_back(each.name);
    return all;
}
names held(const ig::model_file& file) { return those(file, &ig::model_parameter::held); }
names training(const ig::model_file& file) {
    return those(file, [](const auto& each) { return each.kind == ig::parameter_kind::weight && !each.frozen; });
}

names joined(std::initializer_list<names> parts) {
    names all;
    for (const names& part : parts) all.insert(all.end(), part.begin(), part.end());
    return all;
}
names layer(const std::string& label) { return {label + ".weight", label + ".bias"}; }
names direction(const std::string& label, const std::string& ending) {
    return {label + ".weight_ih" + ending, label + ".weight_hh" + ending, label + ".bias_ih" + ending,
            label + ".bias_hh" + ending};
}

/// Saves the file with other values in all that trains, and reads that.
ig::model_file retrained(ig::model_file& file) {
    float step = 0;
    for (const std::string& label : training(file)) {
        floats numbers = file.values(label);
        for (float& number : numbers) number += step += 0.01F;
        file.assign(label, numbers);
    }
    const scratch_folder folder;
    file.save(folder / "saved");
    return ig::prebuilt::try_read_model(folder / "saved").value();
}

TEST_CASE("PyTorch's parameters train under their own names, and its buffers are held") {
    const names middle =
        joined({direction("rnn", "_l0"), direction("rnn", "_l0_reverse"), layer("first"), layer("second")});
    CHECK(training(dynamo()) == joined({{"head.weight"}, middle, {"gain"}}));
    CHECK(held(dynamo()) == names{"positions", "mask", "centre"});
    // The older exporter does not tell a loose parameter from a buffer.
    CHECK(training(script()) == joined({{"table.weight"}, middle}));
    CHECK(held(script()) == names{"positions", "mask", "gain", "centre"});
}

TEST_CASE("a trained file has the same parameters, its ties included") {
    for (ig::model_file file : {dynamo(), script()}) {
        const ig::model_file again = retrained(file);
        CHECK(training(again) == training(file));
        CHECK(held(again) == held(file));
        for (const ig::model_parameter& each : file.parameters())
            CHECK(again.values(each.name) == file.values(each.name));
        CHECK(again.values("table.weight") == again.values("head.weight"));
        CHECK(again.values("first.weight") != again.values("second.weight"));
    }
}

TEST_CASE("the rules of version 1 give the parameters that its checkpoints hold") {
    const names start = joined({{"shift1.bias"}, direction("gru1", "_l0"), direction("gru2", "_l0"), layer("dense1")});
    CHECK(training(dynamo({.rules_version = 1})) ==
          joined({{"head.weight"}, start, {"scale1.weight", "scale2.weight"}, layer("dense2")}));
    CHECK(training(script({.rules_version = 1})) ==
          joined({{"table.weight"}, start, {"scale1.weight"}, layer("dense2"), {"scale2.weight"}, layer("dense3")}));
}

TEST_CASE("patterns choose what trains") {
    CHECK(training(dynamo({.train = "first, gain"})) == joined({layer("first"), {"gain"}}));
    CHECK(training(dynamo({.freeze = "rnn,table,*.bias"})) == names{"first.weight", "second.weight", "gain"});
    CHECK(training(dynamo({.freeze = "first.bias", .train = "*.bias"})) == names{"second.bias"});
    CHECK(training(dynamo({.train_last = 1, .train = "first.bias"})) == names{"head.weight", "first.bias"});
    CHECK(held(script({.train = "*"})) == held(script()));
    CHECK(training(script({.train = "*,gain"})) == joined({training(script()), {"gain"}}));
    check_failure(try_seed("onnx/torch_dynamo.onnx", {.freeze = "rnn,fist"}), {"--freeze 'fist' matches no parameter"});
    check_failure(try_seed("onnx/torch_dynamo.onnx", {.train = "firs"}), {"--train 'firs'", "head.weight"});
}

TEST_CASE("a new head is fresh, untied and never frozen") {
    const ig::model_file file = script({.classes = 3, .train = "first.bias"});
    CHECK(those(file, &ig::model_parameter::fresh) == names{"head.weight"});
    CHECK(training(file) == names{"first.bias", "head.weight"});
    CHECK(file.values("table.weight") == script().values("table.weight"));
    CHECK(file.values("centre") == floats(3, 0));
    check_failure(try_seed("onnx/torch_script.onnx", {.classes = 3, .freeze = "head"}), {"must therefore train"});
}

/// A weight "w" and a buffer "m", as the dynamo exporter records them.
onnx::model_proto recorded(std::vector<onnx::node_proto> nodes, std::vector<onnx::tensor_proto> stored) {
    onnx::model_proto whole = model_of(std::move(nodes), std::move(stored));
    whole.graph.metadata = {{"pkg.torch.export.ExportedProgram.graph_signature",
                             "p_w: PARAMETER target='w'\nb_m: BUFFER target='m' persistent=True"}};
    return whole;
}

TEST_CASE("a masked weight trains behind its mask, whether or not the exporter multiplied them") {
    const ig::model_file apart =
        read(encode(recorded({{"Mul", {"w", "m"}, {"masked"}}, {"Gemm", {"x", "masked"}, {"y"}}},
                             {reals("w", {2, 2}, {1, 2, 3, 4}), reals("m", {2, 2}, {1, 0, 1, 1})})));
    CHECK(training(apart) == names{"w"});
    CHECK(held(apart) == names{"m"});

    onnx::model_proto whole = recorded({{"Gemm", {"x", "masked"}, {"y"}}}, {reals("masked", {2, 2}, {1, 0, 3, 4})});
    whole.graph.hints.emplace_back(port("masked", {2, 2})).metadata = {
        {"pkg.onnxscript.optimizer.folded_from", "['m', 'w']"}};
    const ig::model_file folded = read(encode(whole));
    CHECK(training(folded) == names{"w"});
    CHECK(folded.values("constant1.value") == floats{1, 0, 1, 1});
}

TEST_CASE("the older exporter's names tell of weight norm, and its Gemm of a mask") {
    onnx::model_proto whole =
        model_of({{"Mul", {"a.weight_v", "a.weight_g"}, {"w"}},
                  {"Gemm", {"x", "w"}, {"h"}, {}, "/a/Gemm"},
                  {"Gemm", {"h", "onnx::Gemm_7"}, {"y"}, {onnx::integer_named("transB", 1)}, "/b/Gemm"}},
                 {reals("a.weight_v", {2, 2}, {1, 2, 3, 4}), reals("a.weight_g", {2}, {5, 6}),
                  reals("onnx::Gemm_7", {2, 2}, {7, 0, 8, 9})});
    whole.producer = "pytorch";
    const ig::model_file file = read(encode(whole));
    CHECK(training(file) == names{"a.weight_v", "a.weight_g", "b.weight"});
    CHECK(file.values("constant1.value") == floats{1, 0, 1, 1});
}

TEST_CASE("new classes never go to the layer before a head whose weight is computed") {
    const scratch_folder folder;
    const onnx::model_proto whole = recorded(
        {{"MatMul", {"x", "first"}, {"h"}}, {"Mul", {"w", "m"}, {"masked"}}, {"Gemm", {"h", "masked"}, {"y"}}},
        {reals("first", {2, 2}, {5, 6, 7, 8}), reals("w", {2, 2}, {1, 2, 3, 4}), reals("m", {2, 2}, {1, 0, 1, 1})});
    check_failure(ig::prebuilt::try_read_model(folder.holding(encode(whole)), {.classes = 2}), {"shared or computed"});
}

/// A chain of operators in either format: 'd' is a dense layer, '*' and '+' are by channel, and 'm' is a mask.
std::array<std::string, 2> chains(std::string_view steps) {
    lite_file lite;
    onnx::model_proto whole = model_of({});
    const int x = lite.tensor({1, 2});
    int last = x;
    float next = 0;
    for (const char step : steps) {
        const std::string label = std::to_string(whole.graph.nodes.size());
        const std::string input = whole.graph.nodes.empty() ? "x" : whole.graph.nodes.back().outputs[0];
        floats numbers(step == 'd' ? 4 : 2);
        for (float& number : numbers) number = ++next + 1;
        if (step == 'm') numbers = {1, 0};
        const onnx::integers extents(step == 'd' ? 2 : 1, 2);
        whole.graph.initializers.push_back(reals("c" + label, extents, numbers));
        whole.graph.nodes.push_back({step == 'd'   ? "MatMul"
                                     : step == '+' ? "Add"
                                                   : "Mul",
                                     {input, "c" + label},
                                     {"t" + label}});
        const int constant = lite.tensor(extents, {.name = "c" + label, .buffer = lite.buffer(numbers)});
        last = step == 'd' ? lite.apply(fully_connected, {last, constant, -1}, lite.tensor({1, 2}))
                           : lite.apply(step == '+' ? add : mul, {last, constant}, lite.tensor({1, 2}));
    }
    whole.graph.nodes.back().outputs = {"y"};
    return {lite.finish({x}, {last}), encode(whole)};
}

TEST_CASE("without records, only layers and norms train") {
    const std::pair<std::string_view, names> cases[] = {
        {"d+*+d+", {}},          {"*+d+", {"c0", "c1"}}, {"d+*+", {"c2", "c3"}}, {"d*+", {"c1", "c2"}},
        {"d+m+d", {"c2", "c3"}}, {"d+*d", {"c2"}},       {"d++d", {"c2"}}};
    for (const auto& [steps, expected] : cases) {
        for (const std::string& bytes : chains(steps)) {
            CHECK(held(read(bytes)) == expected);
            CHECK(training(read(bytes)).size() == steps.size() - expected.size());
        }
    }
}

TEST_CASE("what is added to the scores of an attention is no bias") {
    onnx::model_proto whole = model_of(
        {{"MatMul", {"x", "w"}, {"q"}}, {"MatMul", {"q", "x"}, {"scores"}}, {"Add", {"scores", "slope"}, {"y"}}},
        {reals("w", {2, 2}, {1, 2, 3, 4}), reals("slope", {2}, {0, -1})});
    whole.graph.inputs = {port("x", {-1, 2, 2})};
    CHECK(held(read(encode(whole))) == names{"slope"});
}

TEST_CASE("the norms that Keras spells out in arithmetic train") {
    const ig::model_file transformer = try_seed("lite/transformer_batch_3.tflite").value();
    CHECK(held(transformer).empty());
    CHECK(training(try_seed("lite/transformer_batch_3.tflite", {.train = "scale*"}).value()) ==
          joined({layer("scale1"), {"scale2.weight"}}));
    CHECK(training(try_seed("lite/images.tflite", {.train = "scale*"}).value()) == layer("scale1"));
}

std::string two_layers(const floats& first, const floats& second) {
    lite_file made;
    const int x = made.tensor({1, 2});
    const int code = made.apply(fully_connected, {x, made.weight({2, 2}, first), -1}, made.tensor({1, 2}));
    return made.finish({x},
                       {made.apply(fully_connected, {code, made.weight({2, 2}, second), -1}, made.tensor({1, 2}))});
}

TEST_CASE("a transposed copy stays tied, unless it may be equal by chance") {
    ig::model_file file = read(two_layers({1, 2, 3, 4}, {1, 3, 2, 4}));
    CHECK(training(file) == names{"dense1.weight"});
    file.assign("dense1.weight", floats{5, 6, 7, 8});
    const scratch_folder folder;
    file.save(folder / "saved");
    CHECK(content_of(folder / "saved") == two_layers({5, 6, 7, 8}, {5, 7, 6, 8}));
    CHECK(training(read(two_layers({1, 2, 3, 4}, {1, 2, 3, 4}))).size() == 2);
    CHECK(training(read(two_layers({1, 0, 0, 1}, {1, 0, 0, 1}))).size() == 2);
}

TEST_CASE("an output says whether it holds probabilities, and where its classes lie") {
    const auto output_of = [](const std::string& function, std::int64_t axis) {
        onnx::model_proto whole = model_of(
            {{function, {"x"}, {"p"}, {onnx::integer_named("axis", axis)}}, {"ReduceMean", {"p", "frames"}, {"y"}}},
            {list("frames", {3})});
        whole.graph.inputs = {port("x", {-1, 2, 3, 4})};
        return read(encode(whole)).outputs().at(0);
    };
    for (const int axis : {1, 2}) {
        CHECK(output_of("Softmax", axis).holds_probabilities);
        CHECK(output_of("Softmax", axis).class_axis == axis);
    }
    CHECK_FALSE(output_of("LogSoftmax", 1).holds_probabilities);
    CHECK_FALSE(dynamo().outputs().at(0).holds_probabilities);
}

/// What is held of a model on [batch, 2, 2] that has the matrices "w" and "v", the table "t" and the vectors "c", "d".
names held_in(std::vector<onnx::node_proto> nodes) {
    onnx::model_proto whole =
        model_of(std::move(nodes), {reals("w", {2, 2}, {1, 2, 3, 4}), reals("v", {2, 2}, {5, 6, 7, 9}),
                                    reals("t", {2, 2}, {0.5, 2, 3, -1}), reals("c", {2}, {2, 3}),
                                    reals("d", {2}, {4, 7}), reals("number", {}, {2.5}), list("last", {2})});
    whole.graph.inputs = {port("x", {-1, 2, 2})};
    return held(read(encode(whole)));
}

TEST_CASE("a table or a window on normalised values is no norm's scale") {
    const auto normalised = [](bool after_layer, const std::string& factor, bool shifted) {
        std::vector<onnx::node_proto> nodes{{"Mul", {"h", "h"}, {"squares"}},
                                            {"ReduceMean", {"squares", "last"}, {"mean"}},
                                            {"Sqrt", {"mean"}, {"root"}},
                                            {"Div", {"h", "root"}, {"unit"}},
                                            {"Mul", {"unit", factor}, {"scaled"}},
                                            {"Add", {"scaled", "d"}, {"moved"}},
                                            {"MatMul", {shifted ? "moved" : "scaled", "v"}, {"y"}}};
        nodes.insert(nodes.begin(), after_layer ? onnx::node_proto{"MatMul", {"x", "w"}, {"h"}}
                                                : onnx::node_proto{"Identity", {"x"}, {"h"}});
        return held_in(nodes);
    };
    CHECK(normalised(true, "t", false) == names{"t"});
    CHECK(normalised(false, "c", false) == names{"c"});
    CHECK(normalised(true, "c", false).empty());
    CHECK(normalised(false, "c", true).empty());
}

TEST_CASE("the centre of the targets is no bias of a head that is scaled or has a shortcut") {
    const onnx::node_proto head{"MatMul", {"x", "w"}, {"h"}}, centred{"Add", {"g", "c"}, {"y"}};
    CHECK(held_in({head, {"Mul", {"h", "number"}, {"g"}}, centred}) == names{"c"});
    CHECK(held_in({head, {"Add", {"h", "x"}, {"g"}}, centred}) == names{"c"});
    CHECK(held_in({head,
                   {"MatMul", {"x", "v"}, {"low"}},
                   {"Mul", {"low", "number"}, {"scaled"}},
                   {"Add", {"h", "scaled"}, {"g"}},
                   centred})
              .empty());
    CHECK(
        held_in({head, {"Add", {"h", "x"}, {"g"}}, {"Add", {"g", "c"}, {"f"}}, {"MatMul", {"f", "v"}, {"y"}}}).empty());
    const onnx::model_proto gemm = model_of({{"Gemm", {"x", "w", "c"}, {"y"}, {onnx::real_named("alpha", 2)}}},
                                            {reals("w", {2, 2}, {1, 2, 3, 4}), reals("c", {2}, {2, 3})});
    CHECK(held(read(encode(gemm))).empty());
}

TEST_CASE("a file's constants tell what its output holds, or else the options do") {
    const auto ending_in = [](const std::string& function, const onnx::node_proto& last) {
        return encode(model_of({{"MatMul", {"x", "w"}, {"h"}}, {function, {"h"}, {"p"}}, last},
                               {reals("w", {2, 2}, {1, 2, 3, 4}), reals("mask", {2}, {1, 0}),
                                reals("swap", {2, 2}, {0, 1, 1, 0}), list("order", {1, 0})}));
    };
    for (const std::string& bytes :
         {ending_in("Sigmoid", {"Mul", {"p", "mask"}, {"y"}}), ending_in("Softmax", {"MatMul", {"p", "swap"}, {"y"}}),
          ending_in("Softmax", {"Gather", {"p", "order"}, {"y"}, {onnx::integer_named("axis", 1)}})}) {
        const ig::model_file file = read(bytes);
        CHECK(file.outputs().at(0).content == ig::output_kind::probabilities);
        CHECK(file.outputs().at(0).holds_probabilities);
        CHECK(training(file).size() == 1);
    }
    const std::string gated = ending_in("Sigmoid", {"Mul", {"p", "h"}, {"y"}});
    CHECK(read(gated).outputs().at(0).content == ig::output_kind::logits);
    const scratch_folder folder;
    check_failure(ig::prebuilt::try_read_model(folder.holding(gated), {.output_holds = ig::output_kind::logits}),
                  {"--output-holds would do nothing"});

    const std::string open = ending_in("Sigmoid", {"Mul", {"p", "x"}, {"y"}});
    CHECK(read(open).outputs().at(0).content == ig::output_kind::either);
    for (const ig::output_kind asked : {ig::output_kind::logits, ig::output_kind::probabilities})
        CHECK(read(open, {.output_holds = asked}).outputs().at(0).content == asked);
}

} // namespace what_trains_test
