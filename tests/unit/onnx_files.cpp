/// Reading ONNX files, sound and damaged, and writing them back.
#include "support/onnx_file.hpp"

namespace onnx_files_test {

using namespace support;
using onnx::encode;
using onnx::encoder;
using onnx::integer_named;
using onnx::text_named;
using enum onnx::data_type;

onnx::model_proto linear() {
    return model_of({{"MatMul", {"x", "w"}, {"product"}}, {"Add", {"product", "b"}, {"y"}}},
                    {reals("w", {2, 2}, {1, 2, 3, 4}), reals("b", {2}, {5, 6})});
}

/// The model, with its first initializer given as these fields.
std::string with_tensor(onnx::model_proto whole, const std::string& fields) {
    whole.graph.initializers.erase(whole.graph.initializers.begin());
    return encode(whole) + encoder().bytes(7, encoder().bytes(5, fields).take()).take();
}

encoder weight_fields() { return encoder().integer(1, 2).integer(1, 2).integer(2, 1).bytes(8, "w"); }

std::string with_external(const std::string& location, const std::string& offset = "3") {
    const auto entry = [](std::string_view key, std::string_view text) {
        return encoder().bytes(1, key).bytes(2, text).take();
    };
    return with_tensor(linear(), weight_fields()
                                     .bytes(13, entry("location", location))
                                     .bytes(13, entry("offset", offset))
                                     .integer(14, 1)
                                     .take());
}

void check_refused(const scratch_folder& folder, std::string_view bytes, std::string_view cause) {
    check_failure(ig::prebuilt::try_read_model(folder.holding(bytes, "model.onnx")), {"model.onnx", cause});
}

/// What nodes make of "a", which is [[1, 2, 3], [4, 5, 6]], and of other constants.
floats folded(onnx::node_proto node, std::vector<onnx::tensor_proto> stored) {
    node.outputs = {"made"};
    stored.push_back(reals("a", {2, 3}, {1, 2, 3, 4, 5, 6}));
    const auto whole = model_of({std::move(node), {"Identity", {"made"}, {"y"}}}, std::move(stored));
    const ig::model_file file = opened(scratch_folder(), encode(whole));
    return file.values(file.parameters().at(0).name);
}

TEST_CASE("a MatMul and a vector are a dense layer, and write-back changes only their bytes") {
    const scratch_folder folder;
    const std::string unknown = encoder().bytes(900, "a field from the future").take();
    const std::string listed = std::string(reals("", {}, {1, 2, 3, 4}).data.view);
    for (const std::uint32_t tag : {9U, 4U}) {
        const auto file_with = [&](std::string_view data) {
            return with_tensor(linear(), weight_fields().bytes(tag, data).fields(unknown).take()) + unknown;
        };
        ig::model_file file = opened(folder, file_with(listed));
        CHECK(file.values("dense1.weight") == floats{1, 3, 2, 4});
        CHECK(file.values("dense1.bias") == floats{5, 6});
        file.assign("dense1.weight", floats{7, 8, 9, 10});
        file.save(folder / "out.onnx");
        CHECK(content_of(folder / "out.onnx") == file_with(reals("", {}, {7, 9, 8, 10}).data.view));
    }
}

TEST_CASE("new classes change the head and the shapes after it") {
    const scratch_folder folder;
    onnx::model_proto whole = linear();
    whole.graph.hints = {port("product", {-1, 2})};
    const ig::model_file file = opened(folder, encode(whole), {.classes = 3});
    file.save(folder / "out.onnx");
    const onnx::graph_proto saved = decoded(folder / "out.onnx").graph;
    CHECK(saved.initializers[0].dims == onnx::integers{2, 3});
    CHECK(saved.initializers[1].values<float>() == file.values("dense1.bias"));
    CHECK(encode(saved.outputs[0]) == encode(port("y", {-1, 3})));
    CHECK(encode(saved.hints[0]) == encode(port("product", {-1, 3})));
}

TEST_CASE("a batch norm after the head starts afresh with it") {
    const scratch_folder folder;
    const onnx::model_proto whole = model_of(
        {{"MatMul", {"x", "w"}, {"h"}}, {"BatchNormalization", {"h", "scale", "shift", "mean", "variance"}, {"y"}}},
        {reals("w", {2, 2}, {1, 2, 3, 4}), reals("scale", {2}, {5, 6}), reals("shift", {2}, {7, 8}),
         reals("mean", {2}, {2, 3}), reals("variance", {2}, {4, 5})});
    CHECK(opened(folder, encode(whole)).values("norm1.running_var") == floats{4, 5});
    opened(folder, encode(whole), {.classes = 3}).save(folder / "out.onnx");
    const onnx::model_proto saved = decoded(folder / "out.onnx");
    for (const char* const label : {"scale", "variance"}) CHECK(stored_in(saved, label) == floats(3, 1));
    for (const char* const label : {"shift", "mean"}) CHECK(stored_in(saved, label) == floats(3, 0));
}

TEST_CASE("a fixed batch becomes free, even where constants are written out for each sample") {
    onnx::model_proto whole =
        model_of({{"MatMul", {"zeros", "w"}, {"h"}},
                  {"Reshape", {"x", "flat"}, {"rows"}},
                  {"Gather", {"rows", "at"}, {"swapped"}},
                  {"Add", {"swapped", "h"}, {"y"}}},
                 {reals("zeros", {3, 2}, floats(6)), reals("w", {2, 2}, {1, 2, 3, 4}), list("flat", {-1}),
                  onnx::make_tensor("at", int64, {3, 2}, std::array{1, 0, 3, 2, 5, 4})});
    whole.graph.inputs = {port("x", {3, 2})};
    const scratch_folder folder;
    const ig::model_file file = opened(folder, encode(whole));
    CHECK(file.outputs().at(0).shape == ig::shape{ig::batch, 2});
    CHECK(file.values("constant1.value") == floats{1, 0});
    whole.graph.initializers.back() = onnx::make_tensor("at", int64, {3, 2}, std::array{1, 0, 2, 3, 5, 4});
    check_refused(folder, encode(whole), "differs between the samples");
}

TEST_CASE("equal constants that were stored once train apart, and a weight used twice stays tied") {
    const scratch_folder folder;
    for (const bool by_identity : {true, false}) {
        onnx::model_proto whole = model_of({{"Identity", {"b"}, {"copy"}},
                                            {"Gemm", {"x", "w", "b"}, {"h"}},
                                            {"Gemm", {"h", "w", by_identity ? "copy" : "b"}, {"y"}}},
                                           {reals("w", {2, 2}, {1, 2, 3, 4}), reals("b", {2}, {0, 0})});
        whole.producer = "pytorch";
        ig::model_file file = opened(folder, encode(whole));
        file.save(folder / "out.onnx");
        CHECK(content_of(folder / "out.onnx") == encode(whole));

        const std::vector<ig::model_parameter> all = file.parameters();
        REQUIRE(all.size() == 3);
        file.assign(all[1].name, floats{1, 2});
        file.assign(all[2].name, floats{3, 4});
        file.save(folder / "out.onnx");
        const onnx::model_proto saved = decoded(folder / "out.onnx");
        CHECK(stored_in(saved, "b") == floats{1, 2});
        CHECK(stored_in(saved, saved.graph.nodes.back().inputs[2]) == floats{3, 4});
    }
}

TEST_CASE("float16 weights, and integers that are also read otherwise, are widened and saved as float32") {
    const scratch_folder folder;
    onnx::model_proto whole =
        model_of({{"DequantizeLinear", {"q", "scale", "zero"}, {"w"}},
                  {"Cast", {"b"}, {"wide"}, {integer_named("to", 1)}},
                  {"Gemm", {"x", "w", "wide"}, {"y"}}},
                 {onnx::make_tensor("q", int8, {2, 2}, std::array{-1, 2, 3, 4}), reals("scale", {2}, {0.5, 2}),
                  onnx::make_tensor("zero", int8, {2}, std::array{1, 0}),
                  onnx::make_tensor("b", float16, {2}, std::array{0x3c00, 0xc100})});
    whole.graph.hints = {port("b", {2}, float16)};
    whole.graph.nodes.push_back({"ReduceSum", {"q"}, {"total"}});
    whole.graph.outputs.push_back(port("total", {1, 1}, int8));
    const ig::model_file file = opened(folder, encode(whole));
    CHECK(file.values("dense1.weight") == floats{-1, 1, 4, 8});
    CHECK(file.values("dense1.bias") == floats{1, -2.5});
    file.save(folder / "out.onnx");
    const onnx::model_proto saved = decoded(folder / "out.onnx");
    REQUIRE(saved.graph.initializers.size() == 3);
    CHECK(encode(saved.graph.initializers[0]) == encode(reals("w", {2, 2}, {-1, 4, 1, 8})));
    CHECK(encode(saved.graph.initializers[2]) == encode(reals("b", {2}, {1, -2.5})));
    CHECK(saved.graph.hints[0].type == float32);
}

TEST_CASE("external data is read from the model's folder only, and saved beside the new model") {
    const scratch_folder folder, outside;
    const std::string data = "pad" + std::string(reals("", {}, {1, 2, 3, 4}).data.view);
    folder.holding(data, "weights");
    ig::model_file file = opened(folder, with_external("weights"));
    for (const float last : {7.0F, 8.0F}) {
        file.assign("dense1.weight", floats{1, 3, 2, last});
        file.save(folder / "out.onnx");
        CHECK(stored_in(decoded(folder / "out.onnx"), "w") == floats{1, 2, 3, last});
        CHECK(folder.file_count() == 4);
    }
    CHECK(content_of(folder / "weights") == data);

    const std::string elsewhere = outside.holding(data);
    std::filesystem::create_symlink(elsewhere, folder / "link");
    for (const std::string& location :
         {elsewhere, std::filesystem::relative(elsewhere, folder / ".").string(), std::string("link")})
        check_refused(folder, with_external(location), "folder");
    check_refused(folder, with_external("absent"), "absent");
    check_refused(folder, with_external("weights", "4"), "truncated");
    check_refused(folder, with_external("weights", "-1"), "no count of bytes");
}

TEST_CASE("external data is overwritten only together with its model") {
    const scratch_folder folder;
    const std::string data = "pad" + std::string(reals("", {}, {1, 2, 3, 4}).data.view);
    folder.holding(data, "renamed.onnx.data");
    const ig::model_file original = opened(folder, with_external("renamed.onnx.data"));
    for (const char* target : {"renamed.onnx", "renamed.onnx.data"})
        check_failure(original.try_save(folder / target), {"would overwrite renamed.onnx.data", "model.onnx"});
    CHECK(content_of(folder / "renamed.onnx.data") == data);

    original.save(folder / "model.onnx");
    ig::model_file again = ig::prebuilt::try_read_model(folder / "model.onnx").value();
    again.assign("dense1.weight", floats{1, 3, 2, 7});
    again.save(folder / "./model.onnx");
    CHECK(stored_in(decoded(folder / "model.onnx"), "w") == floats{1, 2, 3, 7});
}

TEST_CASE("a damaged or unsuitable ONNX file is refused with its cause") {
    const scratch_folder folder;
    const std::string sound = encode(linear());
    for (std::size_t length = 1; length < sound.size(); ++length)
        check_refused(folder, sound.substr(0, length), "truncated");
    const auto check = [&](const onnx::model_proto& whole, std::string_view cause) {
        check_refused(folder, encode(whole), cause);
    };
    check(model_of({{"Relu", {"y"}, {"h"}}, {"Relu", {"h"}, {"y"}}}), "cycle");
    check(model_of({{"Relu", {"lost\n"}, {"y"}}}), "'lost\\x0a', which nothing defines");
    check(model_of({{"Relu", {"x"}, {"y"}}, {"Relu", {"x"}, {"y"}}}), "defines 'y' twice");
    check(model_of({{"QuantizeLinear", {"x"}, {"y"}}}), "not constant");
    check(model_of(
              {{"Det", {"x"}, {"h"}}, {"Relu", {"h"}, {"i"}}, {"TopK", {"i"}, {"y"}}, {"Unique", {"x"}, {"unused"}}}),
          "Det, TopK");
    check(model_of({{"Det", {"b"}, {"h"}}, {"Add", {"h", "lost"}, {"y"}}}, {reals("b", {1, 1}, {1})}), "Det");
    check(model_of({{"Add", {"x", "b"}, {"y"}}}, {reals("b", {3}, {1, 2})}), "has 8 bytes; its shape needs 12");
    check(model_of({{"Add", {"x", "b"}, {"y"}, {}, "sum"}}, {reals("b", {3}, {1, 2, 3})}), "Add 'sum': shapes");

    onnx::model_proto whole = linear();
    whole.opset = 10;
    check(whole, "opset 10");
    whole = linear();
    whole.graph.inputs = {port("x", {1, -1})};
    check_failure(opened(folder, encode(whole)).try_header(), {"dynamic dimension, 'open'"});
    for (int depth = 0; depth < onnx::deepest_nesting; ++depth)
        whole = model_of({{"If", {"x"}, {"y"}, {onnx::graph_named("then_branch", whole.graph)}}});
    check(whole, "nested");
}

TEST_CASE("what works along a dynamic batch, or depends on its size, is refused by name") {
    const scratch_folder folder;
    const auto check = [&](std::vector<onnx::node_proto> nodes, std::string_view cause) {
        nodes.insert(nodes.begin(), {{"Shape", {"x"}, {"shape"}},
                                     {"Expand", {"row", "shape"}, {"rows"}},
                                     {"Gather", {"shape", "first"}, {"count"}}});
        const onnx::model_proto whole = model_of(
            std::move(nodes), {list("first", {0}), list("eleven", {11}), list("last", {-1}), reals("row", {2}, {1, 2}),
                               reals("w", {2, 2}, {1, 2, 3, 4}), reals("table", {3, 2}, {1, 2, 3, 4, 5, 6})});
        if (cause.empty())
            CHECK(opened(folder, encode(whole)).outputs().at(0).shape == ig::shape{ig::batch, 2});
        else
            check_refused(folder, encode(whole), cause);
    };
    check({{"CumSum", {"x", "first"}, {"y"}}}, "CumSum (it works along the batch)");
    check({{"Gather", {"x", "last"}, {"y"}}}, "Gather (it works along the batch)");
    check({{"Slice", {"x", "first", "eleven"}, {"y"}}}, "Slice (it works along the batch)");
    check({{"Slice", {"x", "first", "count"}, {"y"}}}, "");
    check({{"Slice", {"table", "first", "count"}, {"y"}}}, "Slice (it depends on the size");
    check({{"Add", {"x", "table"}, {"y"}}}, "Add (it broadcasts the dynamic first axis");
    check({{"Softmax", {"rows"}, {"y"}, {integer_named("axis", 0)}}}, "Softmax (it depends on the size");

    const onnx::node_proto query{"MatMul", {"rows", "w"}, {"query"}}, sum{"Add", {"x", "query"}, {"sum"}};
    check({query, sum, {"Relu", {"sum"}, {"y"}}}, "");
    check({query, sum, {"Softmax", {"sum"}, {"y"}, {integer_named("axis", 0)}}}, "Softmax (it works along the batch)");
    check({query, sum, {"Cast", {"count"}, {"n"}, {integer_named("to", 1)}}, {"Div", {"sum", "n"}, {"y"}}},
          "the dynamic first axis");
}

TEST_CASE("batch norm and dropout follow the mode that the file marks") {
    const scratch_folder folder;
    const auto with = [](onnx::node_proto node, std::int64_t opset) {
        onnx::model_proto whole =
            model_of({std::move(node)}, {reals("w", {2}, {1, 2}), reals("b", {2}, {3, 4}), reals("m", {2}, {5, 6}),
                                         reals("v", {2}, {7, 8}), reals("ratio", {}, {0.25}),
                                         onnx::make_tensor("on", boolean, {}, std::array{1})});
        whole.opset = opset;
        return encode(whole);
    };
    const auto builds = [&](const std::string& bytes, std::string_view code, const ig::import_options& options = {}) {
        return opened(folder, bytes, options).header().find(code) != std::string::npos;
    };
    onnx::node_proto norm{"BatchNormalization", {"x", "w", "b", "m", "v"}, {"y"}};
    CHECK(builds(with(norm, 13), "keep_statistics"));
    CHECK_FALSE(builds(with(norm, 13), "keep_statistics", {.update_statistics = true}));
    const auto with_updates = [&](const std::string& bytes, int train_last) {
        return ig::prebuilt::try_read_model(folder.holding(bytes, "model.onnx"),
                                            {.train_last = train_last, .update_statistics = true});
    };
    check_failure(with_updates(with(norm, 13), 0), {"none of its batch norms trains", "--update-statistics"});
    check_failure(with_updates(encode(linear()), -1), {"no batch norm", "--update-statistics"});
    norm.outputs = {"y", "mean", "variance", "saved_mean", "saved_variance"};
    CHECK(builds(with(norm, 13), "always_by_batch"));
    norm.outputs.resize(3);
    norm.attributes = {integer_named("training_mode", 1)};
    CHECK(builds(with(norm, 15), "always_by_batch"));

    CHECK(builds(with({"Dropout", {"x", "ratio", "on"}, {"y"}}, 13), "ig::dropout(x, 0.25)"));
    CHECK_FALSE(builds(with({"Dropout", {"x", "ratio"}, {"y"}}, 13), "dropout"));
    check_refused(folder, with({"Dropout", {"x", "ratio", "on"}, {"y"}, {integer_named("seed", 1)}}, 13), "a seed");
}

TEST_CASE("an instance norm keeps a scale of ones") {
    onnx::model_proto whole = model_of({{"InstanceNormalization", {"x", "gain", "shift"}, {"y"}}},
                                       {reals("gain", {2}, {1, 1}), reals("shift", {2}, {0, 0})});
    whole.graph.inputs = {port("x", {-1, 2, 3})};
    const std::vector<ig::model_parameter> all = opened(scratch_folder(), encode(whole)).parameters();
    REQUIRE(all.size() == 2);
    for (const ig::model_parameter& each : all) CHECK((each.kind == ig::parameter_kind::weight && !each.frozen));
}

TEST_CASE("computed recurrent weights, an empty axis and a missing opset are called what they are") {
    const scratch_folder folder;
    onnx::model_proto whole = model_of({{"LSTM", {"x", "w", "r"}, {"y"}, {integer_named("layout", 1)}}});
    whole.graph.inputs = {port("x", {2, 1, 3}), port("w", {1, 8, 3}), port("r", {1, 8, 2})};
    check_refused(folder, encode(whole), "LSTM (weights that are inputs");
    whole = linear();
    whole.graph.inputs = {port("x", {-1, 0})};
    check_refused(folder, encode(whole), "its axis 1 is empty");
    whole = linear();
    whole.opset = 0;
    check_refused(folder, encode(whole), "no opset of ONNX's default domain");
    whole.graph.nodes = {{"Scaler", {"x"}, {"y"}, {}, "", "ai.onnx.ml"}};
    check_refused(folder, encode(whole), "does not support ai.onnx.ml.Scaler");
}

TEST_CASE("a local function is read at each call, with the caller's attributes") {
    const scratch_folder folder;
    const auto function = [](const std::string& inner, const std::string& domain) {
        const std::string alpha = encoder().bytes(1, "alpha").bytes(21, "slope").take();
        const std::string body =
            encode(onnx::node_proto{inner, {"in"}, {"out"}, {}, "", domain}) + encoder().bytes(5, alpha).take();
        return encoder()
            .bytes(25, encoder().bytes(1, "Unit").bytes(10, "own").bytes(4, "in").bytes(5, "out").bytes(7, body).take())
            .take();
    };
    const std::string caller = encode(model_of({{"Unit", {"x"}, {"y"}, {onnx::real_named("slope", 0.25)}, "", "own"}}));
    CHECK(opened(folder, caller + function("Elu", "")).header().find("ig::elu(x, 0.25)") != std::string::npos);
    check_refused(folder, caller + function("Unit", "own"), "nested");
}

TEST_CASE("ONNX's operators give the values of their definitions") {
    CHECK(folded({"Slice", {"a", "from", "to", "axis", "step"}, {}},
                 {list("from", {-1}), list("to", {INT64_MIN}), list("axis", {1}), list("step", {-2})}) ==
          floats{3, 1, 6, 4});
    CHECK(folded({"Pad", {"a", "by"}, {}, {text_named("mode", "wrap")}}, {list("by", {0, -1, -1, 3})}) ==
          floats{2, 3, 2, 3, 2});
    CHECK(folded({"Trilu", {"a"}, {}, {integer_named("upper", 0)}}, {}) == floats{1, 0, 0, 4, 5, 0});
    CHECK(folded({"CumSum", {"a", "axis"}, {}, {integer_named("reverse", 1), integer_named("exclusive", 1)}},
                 {list("axis", {1})}) == floats{5, 3, 0, 11, 6, 0});
    CHECK(folded({"Einsum", {"a"}, {}, {text_named("equation", "...j -> j...")}}, {}) == floats{1, 4, 2, 5, 3, 6});
    CHECK(folded({"ReduceSumSquare", {"a", "axis"}, {}}, {list("axis", {0})}) == floats{17, 29, 45});
    const onnx::tensor_proto pairs = onnx::make_tensor("at", int64, {2, 2}, std::array{1, -1, 0, 1});
    CHECK(folded({"GatherND", {"a", "at"}, {}}, {pairs}) == floats{6, 2});
    CHECK(folded({"GatherElements", {"a", "at"}, {}, {integer_named("axis", 1)}}, {pairs}) == floats{2, 3, 4, 5});
    CHECK(folded({"ScatterND", {"a", "at", "new"}, {}}, {pairs, reals("new", {2}, {8, 9})}) ==
          floats{1, 9, 3, 4, 5, 8});
    CHECK(folded({"Resize", {"a", "", "", "size"}, {}, {text_named("mode", "linear")}}, {list("size", {1, 2})}) ==
          floats{2.75, 4.25});

    const onnx::graph_proto doubling{"body",
                                     {{"Add", {"before", "before"}, {"after"}}},
                                     {},
                                     {port("trip", {}), port("more", {}), port("before", {})},
                                     {port("more", {}), port("after", {})}};
    CHECK(folded({"Loop", {"trips", "", "a"}, {}, {onnx::graph_named("body", doubling)}}, {list("trips", {3})}) ==
          floats{8, 16, 24, 32, 40, 48});
}

} // namespace onnx_files_test
