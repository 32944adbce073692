/// Reading and writing .tflite and .circle files, on small ones made here. No model is compiled.
#include "support/lite_file.hpp"
#include "support/scratch_folder.hpp"

#include <ingrain/io/models/lite/source.hpp>
#include <ingrain/prebuilt.hpp>

namespace lite_test {

namespace ig = ingrain;
namespace lite = ig::detail::lite;
using floats = std::vector<float>;
using names = std::vector<std::string>;
using support::check_failure;
using support::lite_file;
using enum support::builtin;

constexpr std::uint32_t one = std::bit_cast<std::uint32_t>(1.0F);

struct with_files : support::scratch_folder {
    ig::result<ig::model_file> try_read(const std::string& content, const ig::import_options& options = {}) const {
        return ig::prebuilt::try_read_model(holding(content, "model.bin"), options);
    }
    ig::model_file read(const std::string& content, const ig::import_options& options = {}) const {
        return try_read(content, options).value();
    }
    std::string saved(const ig::model_file& file) const {
        file.save(*this / "saved");
        return support::content_of(*this / "saved");
    }
};

lite::source_file parsed(const std::string& content) {
    return {std::make_shared<ig::detail::file_bytes>(content.begin(), content.end())};
}

names training(const ig::model_file& file) {
    names all;
    for (const ig::model_parameter& each : file.parameters())
        if (each.kind == ig::parameter_kind::weight && !each.frozen) all.push_back(each.name);
    return all;
}

bool has(const std::string& whole, std::string_view part) { return whole.find(part) != std::string::npos; }

/// Scales its input, then has two dense layers, of which the second adds its bias apart, and a softmax.
std::string classifier(const char* identifier = "TFL3", const std::string& input = "x") {
    lite_file made;
    const int x = made.tensor({1, 2}, {.name = input});
    int y = made.apply(mul, {x, made.tensor({2}, {.name = "spread", .buffer = made.buffer(floats{0.5F, 2})})},
                       made.tensor({1, 2}));
    y = made.apply(fully_connected, {y, made.weight({3, 2}, {1, 2, 3, 4, 5, 6}), made.weight({3}, {7, 8, 9})},
                   made.tensor({1, 3}), {1});
    y = made.apply(fully_connected, {y, made.weight({2, 3}, {6, 5, 4, 3, 2, 1}), -1}, made.tensor({1, 2}));
    y = made.apply(add, {y, made.weight({2}, {-1, 1})}, made.tensor({1, 2}));
    return made.finish({x}, {made.apply(softmax, {y}, made.tensor({1, 2}, {.name = "y", .signature = {-1, 2}}), {one})},
                       identifier);
}

enum class sharing : std::uint8_t { tensor, buffer };

/// Two layers with equal weights, or with equal biases.
std::string two_layers(sharing weights, const floats& bias) {
    lite_file made;
    const auto data = made.buffer(floats{1, 2, 3, 4});
    const int x = made.tensor({1, 2}), first = made.tensor({2, 2}, {.buffer = data}), both = made.weight({2}, bias);
    const int second = weights == sharing::tensor ? first : made.tensor({2, 2}, {.buffer = data});
    const int y = made.apply(fully_connected, {x, first, both}, made.tensor({1, 2}));
    return made.finish({x}, {made.apply(fully_connected, {y, second, both}, made.tensor({1, 2}))});
}

TEST_CASE_FIXTURE(with_files, "an imported header reads like a model that was written by hand") {
    CHECK(has(read(classifier()).header("net"), R"(struct net {
    static constexpr ig::tensor forward(ig::tensor x) {
        ig::graph& g = x.graph();
        x = x * g.parameter("spread", {2}, ig::init::zeros, ig::parameter_kind::constant);
        x = ig::relu(ig::dense(x, "dense1", {.units = 3}));
        return ig::softmax(ig::dense(x, "dense2", {.units = 2}));
    }

    static constexpr void build(ig::graph& g) {
        const auto x = g.input("x", {ig::batch, 2});
        g.output("y", forward(x));
    }
};)"));
    const ig::model_file logits = read(classifier(), {.logits = true});
    CHECK(logits.outputs()[0].activation == ig::final_activation::softmax);
    CHECK_FALSE(has(logits.header(), "softmax"));
    check_failure(logits.try_header("a; b"), {"cannot name a model"});
}

TEST_CASE_FIXTURE(with_files, "a name from the file stays text") {
    CHECK(has(read(classifier("TFL3", "\"); f(); //\\\n\xff"
                                      "1?"))
                  .header(),
              R"(g.input("\"); f(); //\\\012\3771\?", {)"));
}

TEST_CASE_FIXTURE(with_files, "layers train and other constants do not") {
    const names last{"dense2.weight", "dense2.bias"};
    CHECK(training(read(classifier())) == names{"dense1.weight", "dense1.bias", "dense2.weight", "dense2.bias"});
    CHECK(training(read(classifier(), {.train_last = 1})) == last);
    CHECK(training(read(classifier(), {.train_last_operators = 3})) == last);
    CHECK(training(read(classifier(), {.train_last_operators = 2})) == names{"dense2.bias"});
    CHECK(training(read(classifier(), {.train_operators = {{1}}})) == names{"dense1.weight", "dense1.bias"});
    CHECK(has(read(classifier(), {.train_last = 1}).header(), R"("dense1.weight", "dense1.bias",)"));
    check_failure(read(classifier()).try_assign("spread", floats{1, 1}), {"is a constant"});
    check_failure(read(classifier()).try_assign("dense1.bias", floats{1}), {"is [3]", "1 values"});
    check_failure(read(classifier()).try_values("other"), {"model.bin", "no parameter named 'other'"});
}

TEST_CASE_FIXTURE(with_files, "write-back changes the weights' bytes and no others") {
    std::string content = classifier("CIR0");
    ig::model_file file = read(content);
    CHECK(file.format() == "circle");
    CHECK(saved(file) == content);
    const floats before{7, 8, 9}, after{0.25F, -3, 1e9F};
    file.assign("dense1.bias", after);
    const auto raw = [](const floats& all) { return std::string(reinterpret_cast<const char*>(all.data()), 12); };
    CHECK(saved(file) == content.replace(content.find(raw(before)), 12, raw(after)));
}

TEST_CASE_FIXTURE(with_files, "equal constants train apart, and one tensor stays tied") {
    CHECK(training(read(two_layers(sharing::tensor, {0, 0}))) == names{"dense1.weight", "dense1.bias"});
    CHECK(training(read(two_layers(sharing::buffer, {1, 2}))).size() == 3);
    ig::model_file file = read(two_layers(sharing::buffer, {0, 0}));
    CHECK(saved(file) == two_layers(sharing::buffer, {0, 0}));
    file.assign("dense1.weight", floats{4, 3, 2, 1});
    file.assign("dense2.bias", floats{5, 6});
    const ig::model_file again = read(saved(file));
    CHECK(again.values("dense1.weight") == floats{4, 3, 2, 1});
    CHECK(again.values("dense2.weight") == floats{1, 2, 3, 4});
    CHECK(again.values("dense1.bias") == floats{0, 0});
    CHECK(again.values("dense2.bias") == floats{5, 6});
}

TEST_CASE_FIXTURE(with_files, "a weight that is also read transposed stays one parameter") {
    lite_file made;
    const int x = made.tensor({1, 3}), w = made.weight({2, 3}, {1, 2, 3, 4, 5, 6});
    const int code = made.apply(fully_connected, {x, w, -1}, made.tensor({1, 2}));
    const int turned = made.apply(transpose, {w, made.integers({1, 0})}, made.tensor({3, 2}));
    const ig::model_file file =
        read(made.finish({x}, {made.apply(fully_connected, {code, turned, -1}, made.tensor({1, 3}))}));
    CHECK(training(file) == names{"dense1.weight"});
    CHECK(has(file.header(), "ig::transpose(y, {1, 0})"));
}

TEST_CASE_FIXTURE(with_files, "narrow weights are widened, and exported in their own types") {
    lite_file made;
    const int x = made.tensor({1, 2});
    const int w = made.tensor({2, 2}, {.type = lite::element_type::int8,
                                       .buffer = made.buffer(std::vector<std::int8_t>{1, -2, 3, 127}),
                                       .scales = {0.5F, 2}});
    const int half = made.tensor(
        {2}, {.type = lite::element_type::float16, .buffer = made.buffer(std::vector<std::uint16_t>{0x3c00, 0xc100})});
    const int bias = made.apply(dequantize, {half}, made.tensor({2}));
    const std::string content = made.finish({x}, {made.apply(fully_connected, {x, w, bias}, made.tensor({1, 2}))});
    ig::model_file file = read(content);
    CHECK(saved(file) == content);
    CHECK(file.values("dense1.weight") == floats{0.5F, -1, 6, 254});
    CHECK(file.values("dense1.bias") == floats{1, -2.5F});
    file.assign("dense1.bias", floats{0.1F, 1e4F + 3});
    file.assign("dense1.weight", floats{-127, 2.4F, 6.9F, 254});
    CHECK(saved(file).size() == content.size());
    file.training() = ig::training_settings{.trainable_operators = {1}};

    const lite::source_file written = parsed(saved(file));
    CHECK(written.subgraph(0).count(lite::slot::subgraph::operators) == 2);
    CHECK(lite::type_of(written.tensor({0, w})) == lite::element_type::int8);
    CHECK(lite::grid_of(written.tensor({0, w})).scales == floats{1, 2});
    CHECK(lite::type_of(written.tensor({0, half})) == lite::element_type::float16);
    const ig::model_file again = read(saved(file));
    CHECK(again.values("dense1.weight") == floats{-127, 2, 6, 254});
    CHECK(again.values("dense1.bias") == floats{0x1.998p-4F, 1e4F});
    for (const char* const label : {"dense1.weight", "dense1.bias"})
        CHECK(file.as_saved().values(label) == again.values(label));
    CHECK(again.training()->trainable_operators == std::vector{1});
}

TEST_CASE_FIXTURE(with_files, "new classes reach the exported file, which keeps its metadata and its tail") {
    const ig::model_file file = read(classifier() + "tail!", {.classes = 5});
    CHECK(file.outputs()[0].shape == ig::shape{ig::batch, 5});
    const ig::model_file again = read(saved(file));
    CHECK(again.values("dense1.weight") == floats{1, 2, 3, 4, 5, 6});
    CHECK(again.values("dense2.weight") == file.values("dense2.weight"));
    CHECK(again.values("dense2.bias").size() == 5);
    CHECK(saved(file).ends_with("tail!"));
    const lite::source_file written = parsed(saved(file));
    const lite::table output = written.tensor({0, static_cast<int>(written.subgraph(0).list(2)[0])});
    CHECK(output.list(lite::slot::tensor::shape) == lite_file::dims{1, 5});
    CHECK(output.list(lite::slot::tensor::signature) == lite_file::dims{-1, 5});
    CHECK(written.root.item(lite::slot::model::metadata, 0).text(0) == "author's note");
    check_failure(try_read(two_layers(sharing::tensor, {1, 2}), {.classes = 5}), {"'dense1.weight' is shared"});
}

TEST_CASE_FIXTURE(with_files, "circle+ settings are written and read") {
    using settings = ig::training_settings;
    ig::model_file file = read(classifier("CIR0"));
    CHECK_FALSE(file.training());
    file.training() = {settings::method::adam,
                       0.01F,
                       0.8F,
                       0.9F,
                       1e-5F,
                       settings::objective::cross_entropy,
                       true,
                       true,
                       3,
                       16,
                       {1, 2}};
    CHECK(read(saved(file)).training() == file.training());
    file.training()->beta1 = 0;
    CHECK(read(saved(file)).training()->beta1 == 0.9F);
}

TEST_CASE_FIXTURE(with_files, "a fixed batch is made free, even where it is merged with another axis") {
    const auto model = [](const std::vector<std::int32_t>& middle) {
        lite_file made;
        const int x = made.tensor({4, 3, 2});
        const int rows = made.apply(reshape, {x, made.integers(middle)}, made.tensor({}));
        const int y = made.apply(fully_connected, {rows, made.weight({1, 2}, {1, 2}), -1}, made.tensor({}));
        return made.finish({x}, {made.apply(reshape, {y, made.integers({4, 3})}, made.tensor({}))});
    };
    const ig::model_file file = read(model({12, 2}));
    CHECK(file.inputs()[0].shape == ig::shape{ig::batch, 3, 2});
    CHECK(file.outputs()[0].shape == ig::shape{ig::batch, 3});
    check_failure(try_read(model({3, 8})), {"RESHAPE (a reshape that cuts the batch apart)"});
}

TEST_CASE_FIXTURE(with_files, "another dynamic dimension needs a shape for a header") {
    lite_file made;
    const int x = made.tensor({1, 1, 2}, {.name = "clip", .signature = {-1, -1, 2}});
    const std::string content = made.finish({x}, {made.apply(mean, {x, made.integers({1})}, made.tensor({1, 2}))});
    check_failure(read(content).try_header(), {"input 'clip'", "dynamic", "axis 1", "--shape"});
    CHECK(read(content, {.shapes = {{"clip", {1, 7, 2}}}}).inputs()[0].shape == ig::shape{ig::batch, 7, 2});
    CHECK(read(content, {.shapes = {{"", {8, 5, 2}}}}).inputs()[0].shape == ig::shape{ig::batch, 5, 2});
    check_failure(try_read(content, {.shapes = {{"clip", {1, 7, 3}}}}), {"cannot have the shape [1, 7, 3]"});
    check_failure(try_read(content, {.shapes = {{"film", {1, 7, 2}}}}), {"'film'", "no input"});
}

TEST_CASE_FIXTURE(with_files, "an index along a dynamic batch, or a negative one, is refused") {
    const auto picking = [](std::int32_t index, std::uint32_t axis) {
        lite_file made;
        const int x = made.tensor({1, 2}, {.signature = {-1, 2}});
        return made.finish({x}, {made.apply(gather, {x, made.integers({index})}, made.tensor({1, 1}), {axis})});
    };
    CHECK(read(picking(1, 1)).outputs()[0].shape == ig::shape{ig::batch, 1});
    check_failure(try_read(picking(0, 0)), {"GATHER (it works along the batch)"});
    check_failure(try_read(picking(-1, 1)), {"GATHER", "no index -1"});
}

TEST_CASE_FIXTURE(with_files, "an instance norm of three axes has its channels on the second") {
    lite_file made;
    const int x = made.tensor({1, 2, 5});
    const lite_file::dims operands{x, made.weight({2}, {1, 2}), made.weight({2}, {3, 4})};
    const int y = made.apply(instance_norm, operands, made.tensor({1, 2, 5}), {one});
    const ig::model_file file = read(made.finish({x}, {y}, "CIR0"));
    CHECK(file.values("norm1.weight") == floats{1, 2});
    CHECK(has(file.header(), ".groups = 2"));
}

TEST_CASE_FIXTURE(with_files, "all unsupported operators are named at once") {
    lite_file made;
    int y = made.tensor({1, 2});
    for (const support::builtin code : {top_k, relu, lsh, top_k}) y = made.apply(code, {y}, made.tensor({1, 2}));
    check_failure(try_read(made.finish({0}, {y})), {"model.bin", "does not support LSH_PROJECTION, TOPK_V2 x2"});
}

TEST_CASE_FIXTURE(with_files, "a bad file is refused with its name and the cause") {
    lite_file made;
    const int x = made.tensor({1, 2}), y = made.tensor({1, 2}), z = made.tensor({1, 2});
    std::string_view cause;
    const auto dense_with = [&](int weight) { made.apply(fully_connected, {x, weight, -1}, y); };
    SUBCASE("cycle") {
        made.apply(add, {x, made.apply(relu, {y}, z)}, y);
        cause = "has a cycle";
    }
    SUBCASE("cycle of subgraphs") {
        made.apply(branch, {made.integers({1}), x}, y, {0, 0});
        cause = "cycle through subgraph 0";
    }
    SUBCASE("quantised") {
        made.apply(relu, {made.tensor({1, 2}, {.type = lite::element_type::int8, .scales = {-1}})}, y);
        cause = "a scale that is negative";
    }
    SUBCASE("too few bytes") {
        dense_with(made.weight({2, 2}, {1, 2, 3}));
        cause = "is [2, 2] but has 12 bytes";
    }
    SUBCASE("wrong weight") {
        dense_with(made.weight({1, 3}, {1, 2, 3}));
        cause = "FULLY_CONNECTED 't': it cannot make [1, 2] into";
    }
    SUBCASE("huge") {
        dense_with(made.weight({1 << 20, 1 << 20}, {1}));
        cause = "has over 268435456 elements";
    }
    SUBCASE("no such tensor") {
        dense_with(99);
        cause = "there is no tensor 99";
    }
    SUBCASE("no value") {
        dense_with(z);
        cause = "nothing gives tensor 't' a value";
    }
    check_failure(try_read(made.finish({x}, {y})), {"model.bin: ", cause});
}

TEST_CASE_FIXTURE(with_files, "branches may not nest without end") {
    lite_file made;
    for (std::uint32_t next = 1; next < 10; ++next) {
        const int x = made.tensor({1, 2});
        made.close({x}, {made.apply(branch, {made.integers({1}), x}, made.tensor({1, 2}), {next, next})});
    }
    check_failure(try_read(made.finish({made.tensor({1, 2})}, {0})), {"nested over 4 deep"});
}

TEST_CASE_FIXTURE(with_files, "a file that is cut short anywhere in its content is refused") {
    const std::string whole = classifier();
    for (std::size_t size = 0; size + 32 < whole.size(); size += 7)
        check_failure(try_read(whole.substr(0, size)), {"model.bin: "});
}

TEST_CASE_FIXTURE(with_files, "an nnpackage's manifest names a model inside it") {
    std::filesystem::create_directories(*this / "package/metadata");
    const auto opened = [&](const std::string& manifest) {
        holding(manifest, "package/metadata/MANIFEST");
        return ig::prebuilt::try_read_model(*this / "package");
    };
    check_failure(ig::prebuilt::try_read_model(*this / "package"), {"without metadata/MANIFEST"});
    const std::string inside = holding(classifier("CIR0"), "package/a.circle"),
                      outside = holding(classifier(), "b.tflite");
    std::filesystem::create_symlink(outside, *this / "package/link");
    CHECK(opened("\xef\xbb\xbf{\r\n\"models\": [\"./a.circle\"]}\r\n").value().path() == inside);
    check_failure(opened(R"({"models": ["../b.tflite"]})"), {"not inside"});
    check_failure(opened(R"({"models": [")" + outside + R"("]})"), {"not inside"});
    check_failure(opened(R"({"models": ["link"]})"), {"leads out"});
    check_failure(opened(R"({"models": ["gone"]})"), {"cannot open", "'gone'"});
    check_failure(opened(R"({"models": [3]})"), {"lists no"});
    check_failure(opened("{"), {"no JSON"});
}

TEST_CASE_FIXTURE(with_files, "each of the converter's files imports, and is written back with the same weights") {
    int count = 0;
    for (const auto& entry : std::filesystem::directory_iterator(INGRAIN_FIXTURES "/../../fuzz/seeds/lite")) {
        CAPTURE(entry.path());
        const ig::model_file file = ig::prebuilt::try_read_model(entry.path()).value(), again = read(saved(file));
        CHECK(training(file) == training(again));
        for (const std::string& each : training(file)) CHECK(file.values(each) == again.values(each));
        ++count;
    }
    CHECK(count >= 10);
}

} // namespace lite_test
