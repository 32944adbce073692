/// Fully quantised .tflite files: what they compute, which scales follow the training, and what is written.
#include "support/lite_file.hpp"
#include "support/onnx_file.hpp"
#include "support/runtime_trainers.hpp"

#include <ingrain/io/model_outline.hpp>
#include <ingrain/io/models/lite/source.hpp>

namespace quantized_lite_test {

using namespace support;
namespace lite = ig::detail::lite;
using lite::element_type;
using dims = lite_file::dims;
using bytes = std::vector<std::int8_t>;

constexpr std::uint32_t one = std::bit_cast<std::uint32_t>(1.0F);

/// Its tensors have names, by which the tests find them.
struct integer_file : lite_file {
    int computed(const std::string& label, const dims& shape, float scale, int zero, const dims& signature = {}) {
        return tensor(shape, {label, lite::element_type::int8, 0, signature, {scale}, {zero}});
    }

    /// With a scale for each unit.
    int layer(const std::string& label, int x, float input_scale, const bytes& weight, const floats& scales,
              const std::vector<std::int32_t>& bias, int y, const std::vector<std::uint32_t>& options = {}) {
        floats products = scales;
        for (float& each : products) each *= input_scale;
        const std::int64_t units = std::ssize(bias);
        const dims zeros(scales.size(), 0);
        return apply(fully_connected,
                     {x,
                      tensor({units, std::ssize(weight) / units},
                             {label + "/w", lite::element_type::int8, buffer(weight), {}, scales, zeros}),
                      tensor({units}, {label + "/b", lite::element_type::int32, buffer(bias), {}, products, zeros})},
                     y, options);
    }
};

enum class ending : std::uint8_t { integers, reals, probabilities, features };

/// Two branches that a concatenation joins, a reshape, and a head. The left one's range does the work of a ReLU.
std::string network(ending last) {
    integer_file made;
    const int x = made.computed("x", {1, 2}, 0.0625F, 3);
    const int left = made.layer("left", x, 0.0625F, {127, -40, 13, 127}, {0x1p-8F, 0x1p-9F}, {100, -2000},
                                made.computed("left", {1, 2}, 0x1p-7F, -128));
    const int right = made.layer("right", x, 0.0625F, {-127, 50, 70, -90}, {0x1p-8F, 0x1p-8F}, {0, 300},
                                 made.computed("right", {1, 2}, 0x1p-7F, -128), {1});
    const int joined = made.apply(concatenation, {left, right}, made.computed("joined", {1, 4}, 0x1p-7F, -128), {1});
    int y = made.apply(reshape, {joined, made.integers({1, 4})}, made.computed("flat", {1, 4}, 0x1p-7F, -128));
    if (last != ending::features)
        y = made.layer("head", y, 0x1p-7F, {127, -60, -100, 20, -90, 30, 127, -7}, {0x1p-7F, 0x1p-7F}, {50, -50},
                       made.computed("scores", {1, 2}, 0.03125F, -5));
    if (last == ending::reals) y = made.apply(dequantize, {y}, made.tensor({1, 2}, {.name = "y"}));
    if (last == ending::probabilities) y = made.apply(softmax, {y}, made.computed("y", {1, 2}, 0x1p-8F, -128), {one});
    return made.finish({x}, {y});
}

class parsed {
public:
    explicit parsed(const std::string& content)
        : file_{std::make_shared<ig::detail::file_bytes>(content.begin(), content.end())} {}

    lite::table tensor(std::string_view label) const {
        for (const lite::table& each : file_.subgraph(0).items(lite::slot::subgraph::tensors))
            if (each.text(lite::slot::tensor::name) == label) return each;
        FAIL("there is no tensor ", label);
        return {};
    }
    lite::grid grid(std::string_view label) const { return lite::grid_of(tensor(label)); }
    dims integers(std::string_view label) const {
        return lite::integers_of(tensor(label), file_.data_of(tensor(label)));
    }

    /// The layer in integers, as the format defines it.
    dims layer(const std::string& label, const dims& x, std::string_view from, std::string_view to) const {
        const dims weight = integers(label + "/w");
        dims y = integers(label + "/b");
        const lite::grid input = grid(from), rows = grid(label + "/w"), output = grid(to);
        for (std::size_t unit = 0; unit < y.size(); ++unit) {
            for (std::size_t at = 0; at < x.size(); ++at)
                y[unit] += weight[unit * x.size() + at] * (x[at] - input.zeros[0]);
            const double factor = double{input.scales[0]} * rows.scales[unit % rows.scales.size()] / output.scales[0];
            y[unit] = std::clamp<std::int64_t>(std::llrint(static_cast<double>(y[unit]) * factor) + output.zeros[0],
                                               -128, 127);
        }
        return y;
    }

    /// The scores of `network`, as reals.
    floats scores(const floats& samples) const {
        floats all;
        for (std::size_t at = 0; at < samples.size(); at += 2) {
            const dims x{grid("x").integer_for(samples[at], 0), grid("x").integer_for(samples[at + 1], 0)};
            dims joined = layer("left", x, "x", "left");
            std::ranges::copy(layer("right", x, "x", "right"), std::back_inserter(joined));
            for (const std::int64_t each : layer("head", joined, "flat", "scores"))
                all.push_back(grid("scores").real_for(each, 0));
        }
        return all;
    }

private:
    lite::source_file file_;
};

constexpr int count = 32;

floats samples(float size) {
    floats all;
    for (int at = 0; at < 2 * count; ++at) all.push_back(size * std::sin(static_cast<float>(at * at)));
    return all;
}

ig::model_file read(const std::string& content, const ig::import_options& options = {}) {
    return opened(scratch_folder(), content, options);
}

floats listed(const ig::array<float>& all) { return {all.begin(), all.end()}; }

floats predicted(const ig::model_file& file, const floats& x) {
    return listed(cpu_predictor(file, {.options = {.batch = count}}).predict(x));
}

float furthest(const floats& a, const floats& b) {
    REQUIRE(a.size() == b.size());
    float most = 0;
    for (std::size_t at = 0; at < a.size(); ++at) most = std::max(most, std::abs(a[at] - b[at]));
    return most;
}

/// Trains the file towards x itself, and returns what the trainer then predicts.
floats tune(ig::model_file& file, const floats& x) {
    cpu_trainer trainer(
        file, {.loss = ig::mse{}, .options = {.batch = count}, .optimizer = ig::adam{.learning_rate = 0.02F}});
    for (int step = 0; step < 600; ++step) {
        if (step == 400) trainer.optimizer().learning_rate = 0.002;
        trainer.train(x, x);
    }
    file.take_from(trainer);
    return listed(trainer.predict(x));
}

TEST_CASE("a quantised file predicts as its integers do, and is written back as it was") {
    const std::string content = network(ending::integers);
    for (const ig::import_options& options : {ig::import_options{}, {.train_last = 1}, {.lora = {.rank = 1}}}) {
        const ig::model_file file = read(content, options);
        for (const float size : {1.F, 20.F})
            CHECK(predicted(file, samples(size)) == parsed(content).scores(samples(size)));
        CHECK(saved_bytes(file) == content);
    }
    CHECK(read(content).inputs()[0].quantized_range == std::pair{-131 * 0.0625F, 124 * 0.0625F});
    CHECK(read(content).outputs()[0].quantized_range == std::pair{-123 * 0.03125F, 132 * 0.03125F});
    CHECK(!read(network(ending::reals)).outputs()[0].quantized_range);
}

TEST_CASE("scales follow data beyond their ranges, within the format's constraints") {
    const std::string content = network(ending::reals);
    const floats x = samples(7);
    for (const ig::import_options& options : {ig::import_options{}, {.lora = {.rank = 2}}}) {
        ig::model_file file = read(content, options);
        const floats ours = tune(file, x);
        const std::string saved = saved_bytes(file);
        const parsed before(content), after(saved);
        CHECK(saved.size() == content.size());
        CHECK(furthest(after.scores(x), x) < 1.5F); // The old scores end at 4.2.
        CHECK(furthest(after.scores(x), ours) < 2.5F * after.grid("scores").scales[0]);
        CHECK(after.grid("x") == before.grid("x"));
        CHECK(after.grid("left").scales[0] > 1.2F * before.grid("left").scales[0]);
        CHECK(after.grid("left").zeros == dims{-128});
        for (const char* const label : {"right", "joined", "flat"}) CHECK(after.grid(label) == after.grid("left"));
        for (const std::size_t unit : {0U, 1U})
            CHECK(after.grid("head/b").scales[unit] ==
                  after.grid("flat").scales[0] * after.grid("head/w").scales[unit]);
        CHECK(after.grid("head/w").zeros == dims{0, 0});
        CHECK(std::ranges::min(after.integers("head/w")) >= -127);
        CHECK(file.as_saved().values("dense3.bias") == read(saved).values("dense3.bias"));
    }
}

TEST_CASE("outputs of integers keep their scales, and so do frozen layers") {
    const std::string content = network(ending::integers);
    ig::model_file file = read(content, {.train_last = 1});
    tune(file, samples(7));
    const parsed before(content), after(saved_bytes(file));
    for (const char* const label : {"x", "left", "left/w", "left/b", "flat", "scores"})
        CHECK(after.grid(label) == before.grid(label));
    for (const char* const label : {"left/w", "right/b"}) CHECK(after.integers(label) == before.integers(label));
    CHECK(after.integers("head/w") != before.integers("head/w"));
}

TEST_CASE("a loss looks through a quantised softmax, whose scale stays, also with new classes") {
    for (const int classes : {0, 3}) {
        ig::model_file file = read(network(ending::probabilities), {.classes = classes});
        CHECK(ig::classes_of_head(file) == std::max(classes, 2));
        const floats x = samples(3);
        std::vector<int> labels;
        for (std::size_t at = 0; at < x.size(); at += 2) labels.push_back(x[at] > 0 ? 1 : 0);
        cpu_trainer trainer(
            file,
            {.loss = ig::cross_entropy{}, .options = {.batch = count}, .optimizer = ig::adam{.learning_rate = 0.02F}});
        for (int step = 0; step < 300; ++step) trainer.train(x, labels);
        CHECK(trainer.train(x, labels) < 0.1F);
        file.take_from(trainer);
        const std::string saved = saved_bytes(file);
        CHECK(parsed(saved).grid("y") == parsed(network(ending::probabilities)).grid("y"));
        CHECK(std::ssize(parsed(saved).grid("head/b").scales) == std::max(classes, 2));
        const floats shares = predicted(read(saved), x);
        CHECK(furthest(shares, listed(trainer.predict(x))) < 0.05F);
        for (const float share : shares) CHECK(share * 256 == std::floor(share * 256));
    }
}

TEST_CASE("a quantised backbone gets a quantised head, whose scale follows") {
    ig::model_file file = read(network(ending::features), {.classes = 2});
    floats x = samples(7);
    const std::string untrained = saved_bytes(file);
    const floats ours = tune(file, x);
    const parsed after(saved_bytes(file));
    CHECK(lite::type_of(after.tensor("classifier.weight")) == element_type::int8);
    CHECK(lite::type_of(after.tensor("classifier.bias")) == element_type::int32);
    CHECK(after.grid("logits") != parsed(untrained).grid("logits"));
    CHECK(furthest(ours, x) < 1.5F);
    CHECK(furthest(predicted(read(saved_bytes(file)), x), ours) < 2.5F * after.grid("logits").scales[0]);
}

TEST_CASE("a large bias gets room in 32 bits, and a trainer of reals can take the weights") {
    ig::model_file file = read(network(ending::integers));
    file.assign("dense3.bias", floats{1e6F, 0});
    CHECK(read(saved_bytes(file)).values("dense3.bias")[0] == doctest::Approx(1e6));
    cpu_predictor plain(read(network(ending::integers), {.rules_version = 1}), {});
    file.load_into(plain);
    CHECK(listed(plain.parameter("dense3.bias")) == floats{1e6F, 0});
}

TEST_CASE("a range that lags far behind is widened to what XNNPACK takes") {
    ig::model_file file = read(network(ending::reals));
    file.assign("dense3.weight", floats{1e6F, 0, 0, 0, 0, 0, 0, 1});
    const parsed after(saved_bytes(file));
    CHECK(after.grid("head/b").scales[0] / after.grid("scores").scales[0] == doctest::Approx(128));
}

TEST_CASE("ranges follow at any extent of a dynamic axis") {
    integer_file made;
    const int x = made.computed("x", {1, 3, 2}, 0.0625F, 0, {-1, -1, 2});
    const int mixed = made.layer("mix", x, 0.0625F, {127, 0, 0, 127}, {0x1p-7F, 0x1p-7F}, {0, 0},
                                 made.computed("mixed", {1, 3, 2}, 0x1p-6F, 1), {0, 0, 1});
    ig::model_file file = read(made.finish({x}, {made.apply(dequantize, {mixed}, made.tensor({1, 3, 2}))}));
    cpu_trainer trainer(file, {.loss = ig::mse{}, .options = {.batch = 1}, .optimizer = ig::sgd{.learning_rate = 0}});
    const ig::array<float> longer{{{1, 2}, {3, 4}, {5, -6}, {0, 0.3F}, {1, 1}}};
    CHECK(furthest(listed(trainer.predict(longer)), listed(longer)) > 3);
    for (int step = 0; step < 20; ++step) trainer.train(longer, longer);
    CHECK(furthest(listed(trainer.predict(longer)), listed(longer)) < 0.08F);
}

TEST_CASE("what cannot be followed in integers is refused by name") {
    const auto refused = [](element_type type, builtin code, std::string_view cause) {
        lite_file made;
        const int x = made.tensor({1, 2}),
                  held = made.apply(quantize, {x}, made.tensor({1, 2}, {.type = type, .scales = {1}}));
        const std::string content = made.finish({x}, {made.apply(code, {held}, made.tensor({1, 2}))});
        check_failure(ig::prebuilt::try_read_model(scratch_folder().holding(content)), {"does not support", cause});
    };
    refused(element_type::int16, dequantize, "16-bit activations");
    refused(element_type::int8, cast, "CAST (quantised)");
    refused(element_type{17}, dequantize, "int4");
}

} // namespace quantized_lite_test
