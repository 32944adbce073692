/// A file from PyTorch against ONNX Runtime, and export. tests/peers/onnx_files.py writes the fixtures, and holds
/// exported files to ONNX Runtime.
#include "support/exported_models.hpp"
#include "support/fixture.hpp"
#include "support/onnx_file.hpp"
#include "support/trainers.hpp"
#include "unit/onnx_rounding.hpp"
#include "unit/onnx_sampler.hpp"
#include "unit/tagger_1.hpp"
#include "unit/torch_tagger.hpp"

#include <ingrain/io/npy.hpp>
#include <ingrain/io/onnx/export.hpp>
#include <ingrain/io/state_dict.hpp>

namespace onnx_models_test {

using namespace support;
using builder = std::function<void(ig::graph&)>;

ig::detail::program tables_of(const builder& build) {
    return ig::detail::build_graph<ig::own_losses>(build, {{.batch = 3}, ig::purpose::predict, 0});
}

/// With every parameter 1.
ig::status export_to(const std::string& path, const builder& build) {
    ig::detail::program tables = tables_of(build);
    const auto ones = [&tables](std::string_view label) {
        const int index = tables.names[tables.intern(label)].parameter;
        return floats(static_cast<std::size_t>(tables.parameters[index].shape.size()), 1);
    };
    return onnx::export_program(tables, {}, ones, path);
}

/// Each operation that computes something, with its options and the size of its result.
std::vector<std::string> operations_of(const builder& build) {
    const ig::detail::program tables = tables_of(build);
    std::vector<std::string> all;
    for (const ig::detail::node& step : tables.nodes) {
        if (step.op->name == "reshape") continue;
        std::string& line = all.emplace_back(step.op->name);
        for (const int word : step.options.words) line += " " + std::to_string(word);
        line += " " + std::to_string(tables.tensors[step.tensor_of(ig::role::output, 0)].shape.size());
    }
    return all;
}

struct own_operation : ig::elementwise {
    static constexpr std::string_view name = "own_operation";
};

TEST_CASE("a model from PyTorch predicts as in ONNX Runtime, and exports its weights") {
    const scratch_folder folder;
    const ig::model_file file = ig::prebuilt::try_read_model(INGRAIN_FIXTURES "/onnx_sampler.onnx").value();
    const fixture run("onnx_sampler");
    ig::predictor<onnx_sampler, ig::options{.batch = 3}, ig::backend::reference> model;
    file.load_into(model);
    run.check_tensor("y", model.predict(run["x"]));

    ig::export_onnx(model, folder / "model.onnx");
    const onnx::model_proto exported = decoded(folder / "model.onnx");
    for (const ig::model_parameter& each : file.parameters())
        CHECK(stored_in(exported, each.name) == file.values(each.name));
    CHECK(encode(exported.graph.outputs.at(0)) == encode(onnx::port_of("y", {ig::batch, 5}, ig::dtype::real)));

    ig::export_onnx(file, ig::prebuilt::predictor(file), folder / "again.onnx");
    run.check_tensor("y",
                     ig::prebuilt::predictor(ig::prebuilt::read_model(folder / "again.onnx"), {.options = {.batch = 3}})
                         .predict(run["x"]));

    const ig::model_parameter first = file.parameters().front();
    model.set_parameter(first.name, floats(file.values(first.name).size(), std::numeric_limits<float>::infinity()));
    check_failure(ig::try_export_onnx(model, folder / "model.onnx"), {first.name, "is not finite"});
    check_failure(ig::model_file(file).try_take_from(model), {first.name, "is not finite"});
    CHECK(stored_in(decoded(folder / "model.onnx"), first.name) == file.values(first.name));
}

TEST_CASE("a model with a tied weight, equal layers and buffers trains as in PyTorch") {
    const fixture run("torch_tagger");
    const std::array tokens{0, 3, 1, 4, 2, 3};
    support::trainer<torch_tagger, ig::mse, ig::sgd, ig::options{.batch = 2}, ig::backend::reference> trainer;
    trainer.optimizer().learning_rate = 0.1;
    ig::prebuilt::try_read_model(INGRAIN_FIXTURES "/../../fuzz/seeds/onnx/torch_dynamo.onnx")
        .value()
        .load_into(trainer);
    for (int step = 0; step < 2; ++step) trainer.train(tokens, run["target"]);
    run.check_tensor("trained", trainer.predict(tokens));
}

// The release with version 1 checkpoints imported the model, trained it for two steps, and wrote its weights and its
// predictions.
TEST_CASE("weights that were saved under rules 1 load whole, and a model file carries them over to today's names") {
    const std::string source = INGRAIN_FIXTURES "/../../fuzz/seeds/onnx/torch_dynamo.onnx",
                      weights = INGRAIN_FIXTURES "/tagger_by_rules_1.safetensors";
    const numbers expected = flat(ig::read_npy<float>(INGRAIN_FIXTURES "/tagger_by_rules_1.npy"));
    const std::array tokens{0, 3, 1, 4, 2, 3};
    ig::model_file file = ig::prebuilt::try_read_model(source, {.rules_version = 1}).value();
    support::predictor<tagger_1, ig::options{.batch = 2}, ig::backend::reference> then;
    file.load_into(then);
    CHECK(ig::load_weights(then, weights).loaded.size() ==
          ig::safetensors_file::try_open(weights).value().tensors().size());
    check_close("predictions", flat(then.predict(tokens)), expected, 1e-6);

    const scratch_folder folder;
    file.take_from(then);
    file.save(folder / "tuned.onnx");
    const ig::model_file tuned = ig::prebuilt::try_read_model(folder / "tuned.onnx").value();
    CHECK(tuned.values("mask") == file.values("scale1.weight"));
    CHECK(tuned.values("rnn.weight_hh_l0_reverse") == file.values("gru2.weight_hh_l0"));

    support::predictor<torch_tagger, ig::options{.batch = 2}, ig::backend::reference> now;
    check_failure(ig::try_load_weights(now, weights), {"--rules-version 1"});
    file = ig::prebuilt::try_read_model(source).value();
    file.load_into(now);
    now.set_parameter("mask", tuned.values("mask"));
    check_failure(file.try_take_from(now), {"'mask' has changed"});
}

TEST_CASE("a file loads into a model whose frozen weights are read-only, if they are the file's") {
    ig::model_file file = ig::prebuilt::try_read_model(INGRAIN_FIXTURES "/onnx_sampler.onnx").value();
    using predictor =
        support::predictor<onnx_sampler, ig::options{.batch = 3, .frozen = "*.weight"}, ig::backend::reference>;
    predictor first;
    file.load_into(first);
    const ig::aligned_vector image = ig::frozen_image(first);
    predictor second({.buffers = {.frozen_image = image}});
    file.load_into(second);
    const fixture run("onnx_sampler");
    run.check_tensor("y", second.predict(run["x"]));

    const std::string label = file.parameters().front().name;
    file.assign(label, floats(file.values(label).size(), 1));
    check_failure(file.try_load_into(second), {label, "read-only"});
}

TEST_CASE("Floor, Ceil and Mod are right beyond the range of an integer") {
    support::predictor<onnx_rounding, ig::options{.batch = 1}> model;
    ig::prebuilt::try_read_model(INGRAIN_FIXTURES "/onnx_rounding.onnx").value().load_into(model);
    const floats x{-5.5F, 6.25F, 0x1p31F, -3e9F, 1e20F, -7};
    const auto y = model.predict(x);
    for (std::size_t at = 0; at < x.size(); ++at) {
        CHECK(y(0, at) == std::floor(x[at]));
        CHECK(y(0, 6 + at) == std::ceil(x[at]));
        CHECK(y(0, 12 + at) == std::fmod(x[at], 4.0F));
    }
}

TEST_CASE("import undoes export, and a network written in NHWC gets a transpose at each end") {
    const builder network = [](ig::graph& g) {
        auto x = g.input("image", {ig::batch, 9, 8, 2});
        x = conv2d(
            x, "conv",
            {.filters = 4, .kernel = {3, 2}, .stride = {1, 2}, .padding = ig::same, .dilation = {2, 1}, .groups = 2});
        x = relu6(batch_norm(x, "norm", {.epsilon = 0x1p-10}));
        x = x + hard_swish(depthwise_conv2d(x, "depthwise", {.kernel = 3, .padding = 1}));
        x = conv_transpose2d(x, "up",
                             {.filters = 2, .kernel = 3, .stride = 2, .padding = {1, 0}, .output_padding = {0, 1}});
        x = resize_bilinear(max_pool2d(x, {.size = {3, 2}, .padding = {1, 0, 0, 1}}), {.size = {7, 9}});
        x = avg_pool2d(pad(x, {.before = {0, 1}, .after = {0, 0, 2}}), {.size = 3, .padding = 1});
        x = layer_norm(flatten(resize_nearest(x, {.scale = 2})), "layer", {.epsilon = 0x1p-12});
        g.output("scores", log_softmax(dense(tanh(x), "head", {.units = 3})));
    };
    const scratch_folder folder;
    export_to(folder / "model.onnx", network).check();
    const ig::model_file file = ig::prebuilt::try_read_model(folder / "model.onnx").value();
    const std::vector<std::string> imported = operations_of([&](ig::graph& g) { file.build(g); });
    CHECK(imported == operations_of(network));
    CHECK(std::ranges::count(decoded(folder / "model.onnx").graph.nodes, "Transpose", &onnx::node_proto::type) == 2);
}

TEST_CASE("every operation of a prediction exports, and imports again in its shape") {
    using namespace exported;
    const scratch_folder folder;
    std::set<std::string_view> used{"random_mask", "gradient_moments", "standardize_gradient", "update", "accumulate",
                                    "track",       "repack",           "write_cache"};
    used.insert({"rectified_moments", "relu_norm_gradient", "relu6_norm_gradient"}); // Of backward passes too.
    used.insert({"product_moments", "fold_norm", "fold_norm_gradient"});
    // A loss is no part of a prediction, and a stored weight is no parameter.
    used.insert({"head_cross_entropy", "widen", "stored_product", "stored_gather"});
    for (const auto build : {arithmetic::build, images<ig::layout_id::nhwc>::build, images<ig::layout_id::nchw>::build,
                             sequences::build, control::build}) {
        export_to(folder / "model.onnx", build).check();
        const ig::model_file file = ig::prebuilt::try_read_model(folder / "model.onnx").value();
        const ig::detail::program tables = tables_of(build);
        for (const ig::detail::op_descriptor* kind : tables.kinds) used.insert(kind->name);
        for (std::size_t at = 0; const ig::detail::port& each : tables.ports) {
            const ig::shape written = tables.tensors[each.tensor].shape;
            if (each.kind == ig::port_kind::output)
                CHECK(file.outputs().at(at++).shape.for_samples(1).size() == written.for_samples(1).size());
        }
    }
    [&]<class... Ops>(ig::detail::type_list<Ops...>) {
        for (const std::string_view each : {Ops::name...}) CHECK_MESSAGE(used.contains(each), std::string(each));
    }(ig::detail::library_operations{});
}

TEST_CASE("packed attention exports, and a cache stops the export") {
    const scratch_folder folder;
    const auto export_layer = [&folder](bool cached) {
        return export_to(folder / "model.onnx", [cached](ig::graph& g) {
            const auto x = g.input("x", {ig::batch, 2, 4}), places = g.input("places", {ig::batch}, ig::dtype::integer);
            g.output("y", cached ? cached_attention(x, x, x, places, "layer", 8) : packed_attention(x, x, x, places));
        });
    };
    check_failure(export_layer(true), {"cached_attention 'layer'", "packed_attention"});
    CHECK(folder.file_count() == 0);
    export_layer(false).check();
    CHECK(std::ranges::count(decoded(folder / "model.onnx").graph.nodes, "MatMul", &onnx::node_proto::type) == 2);
}

TEST_CASE("imported attention runs on the fused kernel") {
    onnx::model_proto masked =
        model_of({{"Attention", {"x", "x", "x", "mask"}, {"y"}, {onnx::integer_named("is_causal", 1)}}});
    masked.opset = 23;
    masked.graph.inputs = {port("x", {-1, 2, 5, 4}), port("mask", {-1, 1, 1, 5})};
    masked.graph.outputs = {port("y", {-1, 2, 5, 4})};
    const scratch_folder folder;
    for (const std::string& path :
         {std::string(folder.holding(encode(masked), "model.onnx")), std::string(INGRAIN_FIXTURES "/onnx_sampler.onnx"),
          std::string(INGRAIN_FIXTURES "/../../fuzz/seeds/lite/transformer_batch_3.tflite")}) {
        const ig::prebuilt::predictor model(ig::prebuilt::read_model(path));
        CHECK_MESSAGE(std::ranges::count(model.plan().steps(), "attention", &ig::plan::step::operation) == 1, path);
    }
}

TEST_CASE("an operation of the user's stops the export, and leaves no file") {
    const scratch_folder folder;
    const builder build = [](ig::graph& g) {
        g.output("y", ig::map<own_operation>({dense(g.input("x", {ig::batch, 2}), "first", {.units = 2})}));
    };
    check_failure(export_to(folder / "model.onnx", build), {"model.onnx", "own_operation after 'first'"});
    CHECK(folder.file_count() == 0);
}

} // namespace onnx_models_test
