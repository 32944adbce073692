/// One small CNN, run in several ways behind one interface, so the tests that use it instantiate no trainer.
#pragma once

#include "support/compare.hpp"

#include <ingrain/base/random.hpp>
#include <ingrain/exec/memory.hpp>

#include <memory>

namespace support::small_cnn {

namespace ig = ingrain;

// All differ and none is 1, so that a mix-up of layouts shows.
inline constexpr int height = 18, width = 14, channels = 3, classes = 5;
inline constexpr int max_batch = 8, max_threads = 4;

struct batch {
    std::vector<float> images;
    std::vector<int> labels;
};

/// Samples first to first + count - 1 of an endless data set.
inline batch samples(int first, int count, ig::layout_id order = ig::layout_id::nhwc) {
    constexpr std::size_t pixels = std::size_t{height} * width;
    batch made;
    for (int sample = first; sample < first + count; ++sample) {
        const ig::detail::random_stream stream(static_cast<std::uint64_t>(sample));
        for (std::size_t at = 0; at < pixels * channels; ++at)
            made.images.push_back(static_cast<float>(
                stream.normal(order == ig::layout_id::nhwc ? at : at % pixels * channels + at / pixels)));
        made.labels.push_back(sample % classes);
    }
    return made;
}

struct settings {
    std::uint64_t seed = 1;
    int threads = 1;
    ig::buffers buffers{};
};

/// Trains by SGD with momentum, which has state and, unlike Adam, does not magnify rounding errors.
class trainer {
public:
    virtual ~trainer() = default;
    virtual float train(const batch& data) = 0;
    virtual numbers parameter(std::string_view name) const = 0;
    /// Every parameter, one after another.
    virtual numbers weights() const = 0;
    virtual int threads() const = 0;
    virtual std::size_t bytes(ig::region which) const = 0;

    /// The losses of three steps on batches of this size.
    numbers losses(int count, ig::layout_id order = ig::layout_id::nhwc) {
        numbers all;
        for (int step = 0; step < 3; ++step) all.push_back(train(samples(step * count, count, order)));
        return all;
    }
};

class predicting_trainer : public trainer {
public:
    virtual void predict_into(const batch& data, std::span<float> logits) = 0;
};

class accumulating_trainer : public trainer {
public:
    virtual float accumulate(const batch& data) = 0;
    virtual void update() = 0;
};

/// Both schedules on one executor: optimised, on the cpu backend in NHWC.
struct executor {
    std::unique_ptr<predicting_trainer> (*make_eager)(const settings&);
    std::unique_ptr<accumulating_trainer> (*make_deferred)(const settings&);

    auto eager(const settings& chosen = {}) const { return make_eager(chosen); }
    auto deferred(const settings& chosen = {}) const { return make_deferred(chosen); }
};

executor on_compiled();
executor on_runtime();

/// Runs the rest of a test case once for each executor.
inline executor each_executor() {
    executor chosen = on_compiled();
    SUBCASE("compiled") {}
    SUBCASE("run-time") { chosen = on_runtime(); }
    return chosen;
}

// On the executor under test. Each differs from `plain` as its name says.
std::unique_ptr<trainer> plain();
std::unique_ptr<trainer> cpu_nchw_fed_nchw();
std::unique_ptr<trainer> reference_nhwc_fed_nchw();
std::unique_ptr<trainer> reference_nchw();
std::unique_ptr<trainer> mixed_and_written_in_nchw();
std::unique_ptr<trainer> batch_of_three();
std::unique_ptr<trainer> frozen_stem_and_depthwise(const settings& chosen = {});

} // namespace support::small_cnn
