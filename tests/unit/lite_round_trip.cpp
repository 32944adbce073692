/// Files from Keras's converter, through the headers that `ingrain import` writes for them: one with float16 weights, a
/// branch and loops, and one in int8. tests/litert/fixtures.py records what LiteRT computes.
#include "support/scratch_folder.hpp"
#include "support/trainers.hpp"
#include "unit/inception.hpp"
#include "unit/sampler.hpp"

#include <ingrain/prebuilt.hpp>

#include <cstring>

namespace lite_round_trip_test {

std::vector<float> recorded(const std::string& label) {
    const std::string raw = support::content_of(INGRAIN_FIXTURES "/../../litert/" + label);
    std::vector<float> numbers(raw.size() / sizeof(float));
    std::memcpy(numbers.data(), raw.data(), raw.size());
    return numbers;
}

TEST_CASE("an imported model predicts as LiteRT does, trains, and goes back into its file") {
    using trainer = support::trainer<sampler, ig::cross_entropy, ig::sgd, ig::options{.batch = 6}>;
    const std::string seeds = INGRAIN_FIXTURES "/../../fuzz/seeds/lite/";
    const std::vector<float> images = recorded("sampler_input.f32"), expected = recorded("sampler_output.f32");
    ig::model_file file = ig::prebuilt::try_read_model(seeds + "sampler_float16.tflite").value();
    trainer first({.optimizer = {.learning_rate = 0.002F}}), second;
    file.load_into(first);
    const auto before = first.predict(images);
    REQUIRE(before.size() == expected.size());
    for (std::size_t at = 0; at < expected.size(); ++at) CHECK(std::abs(before.data()[at] - expected[at]) < 1e-5F);

    const ig::plan at_run_time = ig::make_plan<ig::cross_entropy, ig::sgd, ig::backend::cpu<>>(
        [&](ig::graph& g) { file.build(g); }, {.batch = 6});
    using compiled = ig::trainer<sampler, ig::cross_entropy, ig::sgd, ig::options{.batch = 6}>;
    CHECK(at_run_time.steps().size() == compiled::plan().steps().size());
    CHECK(at_run_time.parameter_count() == compiled::parameter_count);

    const std::vector labels{0, 1, 2, 2, 1, 0};
    const float start = first.train(images, labels);
    for (int step = 0; step < 20; ++step) first.train(images, labels);
    CHECK(first.train(images, labels) < start);
    const ig::model_file original = file;
    file.take_from(first);
    for (const ig::model_parameter& each : file.parameters())
        CHECK((file.values(each.name) == original.values(each.name)) == each.frozen);

    const support::scratch_folder folder;
    file.save(folder / "tuned.tflite");
    ig::prebuilt::try_read_model(folder / "tuned.tflite").value().load_into(second);
    CHECK(second.predict(images) == first.predict(images));

    const ig::model_file other = ig::prebuilt::try_read_model(seeds + "twins.tflite").value();
    support::check_failure(other.try_load_into(second),
                           {"twins.tflite", "'dense1.weight' is [6, 7]", "expects [4, 16]"});
    CHECK(second.predict(images) == first.predict(images));
}

TEST_CASE("an imported int8 model has LiteRT's integers, and its header trains as its file does") {
    const std::vector<float> images = recorded("inception_input.f32"), expected = recorded("inception_output.f32");
    const ig::model_file file =
        ig::prebuilt::try_read_model(INGRAIN_FIXTURES "/../../fuzz/seeds/lite/inception_int8.tflite").value();
    support::trainer<inception, ig::mse, ig::adam, ig::options{.batch = 6}> written;
    support::cpu_trainer imported(file, {.loss = ig::mse{}, .options = {.batch = 6}, .optimizer = ig::adam{}});
    file.load_into(written);
    const auto [low, high] = file.outputs()[0].quantized_range.value();
    const auto ours = written.predict(images);
    REQUIRE(ours.size() == expected.size());
    float steps = 0;
    for (std::size_t at = 0; at < expected.size(); ++at)
        steps += std::abs(ours.data()[at] - expected[at]) * 255 / (high - low);
    CHECK(steps < 3.5F); // In all: float32 rounds a sum the other way once in a while.

    const std::vector<float> zeros(expected.size());
    for (int step = 0; step < 3; ++step) CHECK(written.train(images, zeros) == imported.train(images, zeros));
    static_assert(ig::trainer<inception, ig::mse, ig::adam, ig::options{.batch = 6}>::parameter_count > 0);
}

} // namespace lite_round_trip_test
