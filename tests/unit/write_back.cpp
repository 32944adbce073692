/// How far write-back reaches: other signatures, branches that were not imported, and what follows the FlatBuffer.
#include "support/lite_file.hpp"
#include "support/onnx_file.hpp"

#include <ingrain/io/models/lite/source.hpp>

namespace write_back_test {

using namespace support;
namespace lite = ig::detail::lite;
using weights = std::vector<floats>;

const floats first{1, 2, 3, 4}, second{5, 6, 7, 8}, foreign{2, 4, 6, 9}, bias{2, 3}, zeros{0, 0};

/// Adds 0.25 to the first parameter, 0.5 to the next, and so on.
ig::model_file trained(ig::model_file file) {
    for (float step = 0; const ig::model_parameter& each : file.parameters()) {
        if (each.kind == ig::parameter_kind::constant) continue;
        floats values = file.values(each.name);
        step += 0.25F;
        for (float& value : values) value += step;
        file.assign(each.name, values);
    }
    return file;
}

std::string tuned(const std::string& content, const ig::import_options& options = {}) {
    const scratch_folder folder;
    trained(opened(folder, content, options)).save(folder / "saved");
    return content_of(folder / "saved");
}

lite::source_file parsed(const std::string& content) {
    return {std::make_shared<ig::detail::file_bytes>(content.begin(), content.end())};
}

/// The real constants that a subgraph's operators read, in their order.
weights weights_in(const std::string& content, int graph) {
    const lite::source_file file = parsed(content);
    weights all;
    std::map<std::int64_t, std::int64_t> stored_as;
    for (const lite::table& each : file.subgraph(graph).items(lite::slot::subgraph::operators)) {
        const lite_file::dims inputs = each.list(lite::slot::node::inputs);
        if (file.type_of(each) == "DEQUANTIZE") {
            stored_as[each.list(lite::slot::node::outputs).at(0)] = inputs.at(0);
            continue;
        }
        for (const std::int64_t input : inputs) {
            if (input < 0) continue;
            const lite::table tensor =
                file.tensor({graph, static_cast<int>(stored_as.contains(input) ? stored_as[input] : input)});
            if (lite::holds_reals(tensor) && !file.data_of(tensor).empty())
                all.push_back(lite::reals_of(tensor, file.data_of(tensor)));
        }
    }
    return all;
}

enum class storage : std::uint8_t { float32, float16, int8 };

/// Equal constants share one buffer, as the converter leaves them.
struct signatures : lite_file {
    storage kind = storage::float32;
    std::map<std::pair<storage, floats>, std::uint64_t> buffers;

    /// Of small whole numbers.
    int constant(const dims& shape, const floats& values) {
        std::vector<std::uint16_t> halves;
        std::vector<std::int8_t> bytes;
        for (const float value : values) {
            const auto bits = std::bit_cast<std::uint32_t>(value);
            halves.push_back(static_cast<std::uint16_t>(bits == 0 ? 0 : (bits >> 13U) - (112U << 10U)));
            bytes.push_back(static_cast<std::int8_t>(2 * value));
        }
        std::uint64_t& data = buffers[{kind, values}];
        if (data == 0)
            data = kind == storage::float32 ? buffer(values) : kind == storage::int8 ? buffer(bytes) : buffer(halves);
        if (kind == storage::float32) return tensor(shape, {.buffer = data});
        const int narrow = kind == storage::int8
                               ? tensor(shape, {.type = lite::element_type::int8, .buffer = data, .scales = {0.5F}})
                               : tensor(shape, {.type = lite::element_type::float16, .buffer = data});
        return apply(dequantize, {narrow}, tensor(shape));
    }

    /// Dense layers, from pairs of a weight and a bias. Its input is tensor 0.
    int layers(const weights& pairs) {
        int y = tensor({1, 2});
        for (std::size_t at = 0; at < pairs.size(); at += 2)
            y = apply(fully_connected, {y, constant({2, 2}, pairs[at]), constant({2}, pairs[at + 1])}, tensor({1, 2}));
        return y;
    }
};

TEST_CASE("each signature gets the trained weights where it had the old ones, and keeps its own") {
    for (const storage own : {storage::float32, storage::float16})
        for (const storage others : {storage::float32, storage::float16, storage::int8}) {
            CAPTURE(own);
            CAPTURE(others);
            signatures made;
            made.kind = own;
            made.close({0}, {made.layers({first, zeros, second, zeros})});
            made.kind = others;
            made.close({0}, {made.layers({first, zeros, second, zeros})});
            made.close({0}, {made.layers({second, zeros})});
            made.close({0}, {made.layers({first, zeros, foreign, zeros})});
            const std::string saved = tuned(made.finish({0}, {made.layers({foreign, zeros})}));

            const weights now = weights_in(saved, 0);
            REQUIRE(now == weights{{1.25, 2.25, 3.25, 4.25}, {0.5, 0.5}, {5.75, 6.75, 7.75, 8.75}, {1, 1}});
            // At a scale of 0.5, with ties to even.
            const weights theirs =
                others == storage::int8 ? weights{{1, 2, 3, 4}, {0.5, 0.5}, {6, 7, 8, 9}, {1, 1}} : now;
            CHECK(weights_in(saved, 1) == theirs);
            CHECK(weights_in(saved, 2) == weights{theirs[2], theirs[3]});
            CHECK(weights_in(saved, 3) == weights{theirs[0], theirs[1], foreign, zeros});
            CHECK(weights_in(saved, 4) == weights{foreign, zeros});
        }
}

TEST_CASE("signatures that share all their weights go on sharing the same bytes") {
    const auto model = [](const weights& pairs) {
        signatures made;
        made.close({0}, {made.layers(pairs)});
        return made.finish({0}, {made.layers(pairs)});
    };
    const std::string saved = tuned(model({first, bias}));
    CHECK(saved == model({{1.25, 2.25, 3.25, 4.25}, {2.5, 3.5}}));
}

TEST_CASE("an adapter's product reaches each signature that has its weight") {
    for (const storage kind : {storage::float32, storage::float16}) {
        signatures made;
        made.kind = kind;
        made.close({0}, {made.layers({first, bias, second, zeros})});
        const scratch_folder folder;
        ig::model_file file = opened(folder, made.finish({0}, {made.layers({first, bias, foreign, zeros})}),
                                     {.lora = {.rank = 1, .alpha = 2, .targets = "dense1"}});
        file.assign("dense1.lora_A.weight", floats{1, 2});
        file.assign("dense1.lora_B.weight", floats{0.5, -1});
        file.save(folder / "saved");
        CHECK(weights_in(content_of(folder / "saved"), 0) == weights{{2, 4, 1, 0}, bias, second, zeros});
        CHECK(weights_in(content_of(folder / "saved"), 1) == weights{{2, 4, 1, 0}, bias, foreign, zeros});
    }
}

TEST_CASE("a weight is found transposed, and where a signature returns it") {
    signatures made;
    made.kind = storage::float16;
    made.close({0}, {made.layers({first, bias})});
    const int x = made.tensor({2, 2});
    made.close({x}, {made.apply(mul, {x, made.constant({2, 2}, {1, 3, 2, 4})}, made.tensor({2, 2}))});
    const std::string saved = tuned(made.finish({}, {made.sign(made.constant({2, 2}, first))}));
    CHECK(weights_in(saved, 1) == weights{{1.25, 3.25, 2.25, 4.25}});

    const lite::source_file file = parsed(saved);
    const lite::table entry = file.root.item(lite::slot::model::signatures, 0).item(lite::slot::signature::outputs, 0);
    const int output = entry.number<std::int32_t>(lite::slot::named::index);
    CHECK(file.subgraph(2).list(lite::slot::subgraph::outputs) == lite_file::dims{output});
    const lite::table stored = file.tensor({2, file.widenings_in(2).at({2, 0}).first});
    CHECK(file.widenings_in(2).at({2, 0}).second == output);
    CHECK(lite::reals_of(stored, file.data_of(stored)) == weights_in(saved, 0)[0]);
}

TEST_CASE("a new head reaches the signatures that had the old one, or is refused before it trains") {
    for (const storage kind : {storage::float32, storage::float16}) {
        signatures made;
        made.kind = kind;
        made.close({0}, {made.layers({first, zeros, second, zeros})});
        const int scores = made.apply(softmax, {made.layers({first, zeros, second, zeros})}, made.tensor({1, 2}));
        made.close({0}, {made.apply(reshape, {scores, made.integers({1, 1, 2})}, made.tensor({1, 1, 2}))});
        const std::string saved = tuned(made.finish({0}, {made.layers({foreign, zeros})}), {.classes = 5});
        CHECK(weights_in(saved, 0).at(3).size() == 5);
        CHECK(weights_in(saved, 1) == weights_in(saved, 0));
        CHECK(weights_in(saved, 2) == weights{foreign, zeros});

        const lite::source_file file = parsed(saved);
        const auto operand = [&](int field, std::size_t position) {
            const lite::table last = file.subgraph(1).items(lite::slot::subgraph::operators).back();
            return file.tensor({1, static_cast<int>(last.list(field).at(position))});
        };
        const lite::table extents = operand(lite::slot::node::inputs, 1);
        CHECK(lite::integers_of(extents, file.data_of(extents)) == lite_file::dims{1, 1, 5});
        CHECK(operand(lite::slot::node::outputs, 0).list(lite::slot::tensor::shape) == lite_file::dims{1, 1, 5});
    }
    signatures made;
    made.close({0}, {made.layers({first, bias})});
    const std::string longer = made.finish({0}, {made.layers({first, bias, foreign, zeros})});
    const scratch_folder folder;
    check_failure(ig::prebuilt::try_read_model(folder.holding(longer), {.classes = 5}),
                  {"subgraph 1", "FULLY_CONNECTED"});
}

TEST_CASE("a signature that computes in integers is never left with the old weights") {
    const auto model = [](const std::vector<std::int8_t>& doubled) {
        signatures made;
        made.close({0}, {made.layers({first, zeros, second, zeros})});
        const auto quantised = [&made](const lite_file::dims& shape, std::uint64_t data) {
            return made.tensor(shape, {.type = lite::element_type::int8, .buffer = data, .scales = {0.5F}});
        };
        const int x = quantised({1, 2}, 0), weight = quantised({2, 2}, made.buffer(doubled));
        return made.finish({x}, {made.sign(made.apply(fully_connected, {x, weight, -1}, quantised({1, 2}, 0)))});
    };
    const scratch_folder folder;
    const std::string twin = model({2, 4, 6, 8}), unrelated = model({4, 8, 12, 18});
    const ig::model_file file = opened(folder, twin);
    check_failure(file.can_be_tuned(), {"signature 'key'", "in integers", "weight 't'"});
    check_failure(trained(file).try_save(folder / "saved"), {"signature 'key'", "in integers"});
    file.save(folder / "saved");
    CHECK(content_of(folder / "saved") == twin);
    CHECK(opened(folder, twin, {.train_last = 1}).can_be_tuned());
    CHECK(opened(folder, unrelated).can_be_tuned());
    CHECK(weights_in(tuned(unrelated), 1) == weights{foreign});
}

/// An archive of one empty file, whose offsets count as if it began at `start`.
std::string archive(std::uint64_t start, bool zip64) {
    std::string made;
    const auto put = [&made](std::uint64_t number, int width) {
        for (; width > 0; --width, number >>= 8U) made += static_cast<char>(number & 0xffU);
    };
    const std::uint64_t elsewhere = 0xffffffff, directory = start + 31, size = zip64 ? 59 : 47;
    made += "PK\3\4" + std::string(22, '\0');
    put(1, 4);
    made += "aPK\1\2" + std::string(24, '\0');
    put(1, 2);
    put(zip64 ? 12 : 0, 12);
    put(zip64 ? elsewhere : start, 4);
    made += 'a';
    if (zip64) {
        put(0x00080001, 4);
        put(start, 8);
        made += "PK\6\6" + std::string(36, '\0');
        put(size, 8);
        put(directory, 8);
        made += "PK\6\7" + std::string(4, '\0');
        put(directory + size, 8);
        put(1, 4);
    }
    made += "PK\5\6" + std::string(8, '\0');
    put(size, 4);
    put(zip64 ? elsewhere : directory, 4);
    put(7, 2);
    return made + "comment";
}

TEST_CASE("an appended archive's offsets move with it, unless they count from its own start") {
    signatures made;
    const std::string model = made.finish({0}, {made.layers({first, zeros, second, zeros})});
    for (const bool zip64 : {false, true}) {
        const std::string tail = archive(model.size(), zip64), saved = tuned(model + tail);
        CHECK(saved.size() > model.size() + tail.size());
        CHECK(saved.ends_with(archive(saved.size() - tail.size(), zip64)));
        CHECK(tuned(model + archive(0, zip64)).ends_with(archive(0, zip64)));
    }
}

TEST_CASE("data after the FlatBuffer is found when tables are put in front") {
    constexpr std::size_t offset = 4096;
    signatures made;
    const int x = made.tensor({1, 2}), weight = made.tensor({2, 2}, {.buffer = made.buffer_at(offset, 16)});
    const int y = made.apply(fully_connected, {x, weight, made.constant({2}, bias)}, made.tensor({1, 2}));
    std::string content =
        made.finish({x}, {made.apply(fully_connected, {y, made.constant({2, 2}, second), made.constant({2}, bias)},
                                     made.tensor({1, 2}))});
    content.resize(offset);
    content += reals("", {}, first).data.view;
    CHECK(tuned(content).size() > content.size());
    CHECK(weights_in(tuned(content), 0) ==
          weights{{1.25, 2.25, 3.25, 4.25}, {2.5, 3.5}, {5.75, 6.75, 7.75, 8.75}, {3, 4}});
}

TEST_CASE("a weight that is not finite is refused, and so is one beyond its float16") {
    signatures made;
    made.kind = storage::float16;
    made.close({0}, {made.layers({first, bias})});
    const scratch_folder folder;
    ig::model_file file = opened(folder, made.finish({0}, {made.layers({first, bias})}));
    file.assign("dense1.bias", floats{1, -7e4F});
    check_failure(file.try_save(folder / "saved"), {"float16", "beyond that type"});
    file.assign("dense1.bias", floats{0x1.4p-24F, -65519});
    for (const float spoilt : {std::numeric_limits<float>::quiet_NaN(), -std::numeric_limits<float>::infinity()})
        check_failure(file.try_assign("dense1.bias", floats{1, spoilt}), {"'dense1.bias'", "not finite"});
    file.save(folder / "saved");
    for (const int graph : {0, 1})
        CHECK(weights_in(content_of(folder / "saved"), graph)[1] == floats{0x1p-24F, -65504});
}

onnx::model_proto tuned(const onnx::model_proto& whole, const ig::import_options& options = {}) {
    const scratch_folder folder;
    return decoded(folder.holding(tuned(onnx::encode(whole), options)));
}

TEST_CASE("an ONNX branch that was not imported gets the weights that are its own, and no others") {
    const onnx::graph_proto taken{"taken", {{"Gemm", {"x", "w", "b"}, {"p"}}}, {}, {}, {port("p", {-1, 2})}},
        passed{"passed",
               {{"Gemm", {"x", "copy", "b"}, {"h"}}, {"Gemm", {"h", "own", "b"}, {"q"}}},
               {reals("copy", {2, 2}, first), reals("own", {2, 2}, foreign)},
               {},
               {port("q", {-1, 2})}};
    onnx::model_proto whole = model_of(
        {{"If", {"yes"}, {"y"}, {onnx::graph_named("then_branch", taken), onnx::graph_named("else_branch", passed)}}},
        {reals("w", {2, 2}, first), reals("b", {2}, zeros),
         onnx::make_tensor("yes", onnx::data_type::boolean, {}, std::array{1})});
    whole.producer = "pytorch";
    const onnx::model_proto saved = tuned(whole);
    const onnx::graph_proto& branch = *saved.graph.nodes.at(0).attributes.at(1).graph;
    CHECK(stored_in(saved, "w") == floats{1.25, 2.25, 3.25, 4.25});
    CHECK(branch.initializers.at(0).values<float>() == stored_in(saved, "w"));
    CHECK(branch.initializers.at(1).values<float>() == foreign);
    CHECK(stored_in(saved, branch.nodes.at(0).inputs.at(2)) == floats{0.5, 0.5});
    CHECK(stored_in(saved, branch.nodes.at(1).inputs.at(2)) == zeros);
}

TEST_CASE("an ONNX node that no output needs goes if it comes after a new head") {
    const onnx::model_proto whole =
        model_of({{"MatMul", {"x", "w"}, {"y"}}, {"MatMul", {"y", "own"}, {"after"}}, {"Relu", {"x"}, {"beside"}}},
                 {reals("w", {2, 2}, first), reals("own", {2, 2}, foreign)});
    CHECK(tuned(whole).graph.nodes.size() == 3);
    const onnx::model_proto saved = tuned(whole, {.classes = 5});
    REQUIRE(saved.graph.nodes.size() == 2);
    CHECK(saved.graph.nodes[1].type == "Relu");
}

} // namespace write_back_test
