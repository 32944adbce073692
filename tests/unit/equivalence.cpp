/// What must not change how a model trains: executor, backend, layout, schedule, threads and the largest batch.
#include "support/small_cnn.hpp"

namespace equivalence_test {

namespace cnn = support::small_cnn;
using ingrain::layout_id;
using support::check_close;
using support::numbers;
using support::same_bits;

constexpr double rounding = 2e-5;

/// Compares each parameter's change, which is far smaller than the parameter.
void check_same_progress(const cnn::trainer& actual, const cnn::trainer& expected) {
    const auto untrained = cnn::on_compiled().eager();
    for (const std::string_view name :
         {"stem.weight", "stem.bias", "block.weight", "depthwise.weight", "head.weight", "head.bias"}) {
        const auto change = [&](const cnn::trainer& trained) {
            numbers values = trained.parameter(name);
            std::ranges::transform(values, untrained->parameter(name), values.begin(), std::minus{});
            return values;
        };
        check_close(name, change(actual), change(expected), rounding);
    }
}

void check_trains_as_cpu_nhwc(cnn::trainer& other, layout_id fed, int samples = 2) {
    const auto usual = cnn::on_compiled().eager();
    CHECK(same_bits(other.weights(), usual->weights()));
    check_close("losses", other.losses(samples, fed), usual->losses(samples), rounding);
    check_same_progress(other, *usual);
}

TEST_CASE("the small CNN learns a batch by heart") {
    const cnn::executor executor = cnn::each_executor();
    const auto trainer = executor.eager();
    const cnn::batch data = cnn::samples(0, cnn::max_batch);
    CHECK(trainer->train(data) == doctest::Approx(std::log(cnn::classes)).epsilon(0.1));
    for (int step = 0; step < 60; ++step) trainer->train(data);
    CHECK(trainer->train(data) < 0.01F);

    std::vector<float> logits(std::size_t{cnn::max_batch} * cnn::classes);
    trainer->predict_into(data, logits);
    for (auto row = logits.begin(); const int label : data.labels) {
        CHECK(std::max_element(row, row + cnn::classes) - row == label);
        row += cnn::classes;
    }
}

TEST_CASE("the run-time executor trains as the compiled one") {
    check_trains_as_cpu_nhwc(*cnn::on_runtime().eager(), layout_id::nhwc, cnn::max_batch);
}
TEST_CASE("cpu in NCHW, fed NCHW, trains as cpu in NHWC") {
    check_trains_as_cpu_nhwc(*cnn::cpu_nchw_fed_nchw(), layout_id::nchw);
}
TEST_CASE("reference in NHWC, fed NCHW, trains as cpu in NHWC") {
    check_trains_as_cpu_nhwc(*cnn::reference_nhwc_fed_nchw(), layout_id::nchw);
}
TEST_CASE("reference in NCHW, fed NHWC, trains as cpu in NHWC") {
    check_trains_as_cpu_nhwc(*cnn::reference_nchw(), layout_id::nhwc);
}
TEST_CASE("a mix of backends and layouts, written in NCHW, trains as cpu in NHWC") {
    check_trains_as_cpu_nhwc(*cnn::mixed_and_written_in_nchw(), layout_id::nchw);
}
TEST_CASE("a short batch equals a true batch of that size") {
    check_trains_as_cpu_nhwc(*cnn::batch_of_three(), layout_id::nhwc, 3);
}

TEST_CASE("a short batch reads nothing of the full batch before it") {
    const cnn::executor executor = cnn::each_executor();
    const auto fresh = executor.eager(), used = executor.eager();
    cnn::batch spoiled = cnn::samples(0, cnn::max_batch);
    std::ranges::fill(spoiled.images, std::nanf(""));
    CHECK_THROWS_AS(used->train(spoiled), ingrain::error);
    CHECK(same_bits(used->losses(3), fresh->losses(3)));
    CHECK(same_bits(used->weights(), fresh->weights()));
}

TEST_CASE("eager and deferred updates give the same bits") {
    const cnn::executor executor = cnn::each_executor();
    const auto eager = executor.eager();
    const auto deferred = executor.deferred(), in_two_calls = executor.deferred();
    for (int first = 0; const int count : {8, 8, 5, 1}) {
        const cnn::batch data = cnn::samples(first += count, count);
        const float loss = eager->train(data);
        CHECK(deferred->train(data) == loss);
        CHECK(in_two_calls->accumulate(data) == loss);
        in_two_calls->update();
        CHECK(same_bits(deferred->weights(), eager->weights()));
        CHECK(same_bits(in_two_calls->weights(), eager->weights()));
    }
}

TEST_CASE("accumulated batches equal one batch of all their samples") {
    const cnn::executor executor = cnn::each_executor();
    const auto whole = executor.deferred(), parts = executor.deferred();
    for (const std::array<int, 4>& counts : {std::array{2, 2, 2, 2}, std::array{1, 4, 2, 1}}) {
        whole->train(cnn::samples(0, 8));
        for (int first = 0; const int count : counts) {
            parts->accumulate(cnn::samples(first, count));
            first += count;
        }
        parts->update();
    }
    check_same_progress(*parts, *whole);
}

TEST_CASE("any number of threads gives the same bits") {
    const cnn::executor executor = cnn::each_executor();
    for (const int count : {cnn::max_batch, 3, 1}) {
        const auto alone = executor.eager();
        const numbers losses = alone->losses(count);
        for (int threads = 2; threads <= cnn::max_threads; ++threads) {
            CAPTURE(count);
            CAPTURE(threads);
            const std::array<std::unique_ptr<cnn::trainer>, 2> both{executor.eager({.threads = threads}),
                                                                    executor.deferred({.threads = threads})};
            for (const auto& shared : both) {
                REQUIRE(shared->threads() == threads);
                CHECK(same_bits(shared->losses(count), losses));
                CHECK(same_bits(shared->weights(), alone->weights()));
            }
        }
    }
}

TEST_CASE("no more threads start than the options allow") {
    const cnn::executor executor = cnn::each_executor();
    CHECK(executor.eager({.threads = cnn::max_threads + 1})->threads() == cnn::max_threads);
}

TEST_CASE("the seed decides the first weights") {
    const cnn::executor executor = cnn::each_executor();
    CHECK(same_bits(executor.eager({.seed = 5})->weights(), executor.eager({.seed = 5})->weights()));
    CHECK_FALSE(same_bits(executor.eager({.seed = 5})->weights(), executor.eager({.seed = 6})->weights()));
}

} // namespace equivalence_test
