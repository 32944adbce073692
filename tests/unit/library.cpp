/// The C API, and the class over it, on a file from PyTorch.
#include "support/allocations.hpp"
#include "support/compare.hpp"
#include "support/fixture.hpp"
#include "support/scratch_folder.hpp"

#include <ingrain/library.hpp>

namespace library_test {

using namespace support;

const char* const tagger = INGRAIN_FIXTURES "/../../fuzz/seeds/onnx/torch_dynamo.onnx";
const ingrain_settings as_in_pytorch{.loss = INGRAIN_MSE, .optimizer = INGRAIN_SGD, .learning_rate = 0.1, .batch = 2};

xt::xtensor<std::int64_t, 2> tokens() { return {{0, 3, 1}, {4, 2, 3}}; }

ig::array<float> target_in(const fixture& run) {
    auto target = ig::array<float>::from_shape(std::vector<std::size_t>{2, 3, 5});
    std::ranges::copy(flat(run["target"]), target.data());
    return target;
}

void check_code(ingrain_status found, ingrain_status wanted, std::string_view part) {
    const std::string message = ingrain_message();
    CAPTURE(message);
    CHECK(found == wanted);
    CHECK(message.find(part) != std::string::npos);
}

TEST_CASE("the library trains as PyTorch does, through a checkpoint and into an exported file") {
    const fixture run("torch_tagger");
    const ig::array<float> target = target_in(run);
    const scratch_folder folder;
    ig::library::model first(tagger, as_in_pytorch), second(tagger, as_in_pytorch);
    const float before = first.evaluate(tokens(), target);
    CHECK(first.train(tokens(), target) == doctest::Approx(before));
    first.save_checkpoint(folder / "checkpoint");
    second.load_checkpoint(folder / "checkpoint");
    CHECK(second.train(tokens(), target) < before);
    run.check_tensor("trained", second.predict(tokens()));

    second.save(folder / "tuned.onnx");
    const std::string content = content_of(folder / "tuned.onnx");
    ingrain_model* opened = nullptr;
    REQUIRE(ingrain_open_memory(content.data(), content.size(), &as_in_pytorch, &opened) == INGRAIN_OK);
    const std::array<std::uint8_t, 6> bytes{0, 3, 1, 4, 2, 3};
    const ingrain_tensor input{bytes.data(), INGRAIN_UINT8, 2, {2, 3}};
    std::vector<float> scores(30);
    const ingrain_buffer output{scores.data(), INGRAIN_FLOAT32, scores.size()};
    CHECK(ingrain_predict(opened, &input, 1, &output, 1) == INGRAIN_OK);
    CHECK(flat(scores) == flat(second.output(0)));
    ingrain_close(opened);
}

TEST_CASE("the library describes its ports, and gets and sets weights") {
    ig::library::model model(tagger, as_in_pytorch);
    const ig::library::port input = model.ports(INGRAIN_INPUT).at(0), target = model.ports(INGRAIN_TARGET).at(0);
    CHECK(input.type == INGRAIN_INT32);
    CHECK(std::vector(input.extents, input.extents + input.rank) == std::vector<std::int64_t>{-1, 3});
    CHECK(std::vector(target.extents, target.extents + target.rank) == std::vector<std::int64_t>{-1, 3, 5});

    const std::string name = model.ports(INGRAIN_WEIGHT).at(0).name;
    const numbers before = flat(model.predict(tokens()));
    ig::array<float> weight = model.weight(name);
    weight.data()[0] += 1;
    model.set_weight(name, weight);
    CHECK(flat(model.weight(name)) == flat(weight));
    CHECK(flat(model.predict(tokens())) != before);

    weight.reshape({weight.size()});
    CHECK_THROWS_AS(model.set_weight(name, weight), ig::error);

    model.check_export();
    model.set_learning_rate(0);
    model.train(tokens(), target_in(fixture("torch_tagger")));
    CHECK(flat(model.weight(name)) == flat(weight));
}

TEST_CASE("a step through the C API allocates nothing") {
    ig::library::model model(tagger, as_in_pytorch);
    const auto x = tokens();
    const ig::array<float> target = target_in(fixture("torch_tagger"));
    model.train(x, target);
    const auto before = allocations();
    model.train(x, target);
    const auto after = allocations();
    CHECK(after == before);
}

TEST_CASE("each mistake in the C API is a code and a message") {
    ingrain_model* none = nullptr;
    check_code(ingrain_open("absent.onnx", nullptr, &none), INGRAIN_BAD_FILE, "absent.onnx");
    check_code(ingrain_open_memory("text", 4, nullptr, &none), INGRAIN_BAD_FILE, "model");
    const ingrain_settings without_rate{.loss = INGRAIN_MSE};
    check_code(ingrain_open(tagger, &without_rate, &none), INGRAIN_INVALID_ARGUMENT, "learning_rate");
    const ingrain_settings no_extent{.shapes = "length"}, no_such_axis{.shapes = "length=5"};
    check_code(ingrain_open(tagger, &no_extent, &none), INGRAIN_INVALID_ARGUMENT, "height=96");
    check_code(ingrain_open(tagger, &no_such_axis, &none), INGRAIN_BAD_FILE, "'length'");
    CHECK(none == nullptr);
    check_code(ingrain_export(nullptr, "tuned.onnx"), INGRAIN_INVALID_ARGUMENT, "null");

    ig::library::model model(tagger);
    std::array<std::int32_t, 15> values{0, 9, 1};
    ingrain_tensor input{values.data(), INGRAIN_INT32, 2, {1, 3}};
    const ingrain_buffer integers{values.data(), INGRAIN_INT32, 15};
    check_code(ingrain_train(model.get(), &input, 1, nullptr), INGRAIN_WRONG_ORDER, "without a loss");
    check_code(ingrain_get_result(model.get(), 0, &integers), INGRAIN_WRONG_ORDER, "not made");
    check_code(ingrain_predict(model.get(), &input, 1, nullptr, 0), INGRAIN_OUT_OF_RANGE, "9");
    check_code(ingrain_predict(model.get(), &input, 1, &integers, 1), INGRAIN_INVALID_ARGUMENT, "float32");
    input.extents[1] = 4;
    check_code(ingrain_predict(model.get(), &input, 1, nullptr, 0), INGRAIN_WRONG_SHAPE, "[batch, 4]");
    input.extents[1] = -1;
    check_code(ingrain_predict(model.get(), &input, 1, nullptr, 0), INGRAIN_INVALID_ARGUMENT, "extent of -1");
    float value = 0;
    check_code(ingrain_get_weight(model.get(), "absent", &value, 1), INGRAIN_UNKNOWN_NAME, "absent");
    check_code(ingrain_get_weight(model.get(), model.ports(INGRAIN_WEIGHT).at(0).name, &value, 1), INGRAIN_WRONG_SHAPE,
               "room for 1");
}

} // namespace library_test
