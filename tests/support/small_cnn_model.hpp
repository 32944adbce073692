/// The model behind small_cnn.hpp, and the adapter from a trainer to that interface.
#pragma once

#include "support/runtime_trainers.hpp"
#include "support/small_cnn.hpp"
#include "support/trainers.hpp"

namespace support::small_cnn {

/// The same function in whichever layout it is written. It is just large enough to run on several threads.
template <ig::layout_id Written = ig::layout_id::nhwc> struct model {
    static constexpr void build(ig::graph& g) {
        constexpr bool first = Written == ig::layout_id::nchw;
        ig::tensor x = g.input("image",
                               first ? ig::shape{ig::batch, channels, height, width}
                                     : ig::shape{ig::batch, height, width, channels},
                               Written);
        x = ig::relu(ig::conv2d(x, "stem", {.filters = 16, .kernel = 3, .padding = ig::same}));
        // A rectifier on each side of an add: both read the one gradient that the add passes down.
        x = ig::relu6(ig::conv2d(x, "block", {.filters = 16, .kernel = 3, .padding = ig::same, .bias = false})) + x;
        x = ig::depthwise_conv2d(x, "depthwise", {.kernel = 3, .stride = 2, .padding = 1, .bias = false});
        x = ig::max_pool2d(x, {.size = 2}, "pool");
        g.output("logits",
                 ig::dense(ig::flatten(first ? ig::to_layout(x, ig::layout::nhwc{}) : x), "head", {.units = classes}));
    }
};

using mixed_backends =
    ig::resolver<ig::backend::cpu<>, ig::by_kind<ig::ops::max_pool2d, ig::backend::reference, ig::layout::nchw>,
                 ig::by_kind<ig::ops::relu6, ig::backend::cpu<>, ig::layout::nchw>,
                 ig::by_name<"stem", ig::backend::reference, ig::layout::nchw>,
                 ig::by_name<"head", ig::backend::reference>>;

template <class Interface, class Trainer> class adapter : public Interface {
public:
    explicit adapter(const settings& chosen = {})
        : trainer_({.optimizer = {.learning_rate = 0.05},
                    .seed = chosen.seed,
                    .threads = chosen.threads,
                    .buffers = chosen.buffers}) {}

    float train(const batch& data) override { return trainer_.train(data.images, data.labels); }
    numbers parameter(std::string_view name) const override { return flat(trainer_.parameter(name)); }
    numbers weights() const override { return weights_of(trainer_); }
    int threads() const override { return trainer_.threads(); }
    std::size_t bytes(ig::region which) const override { return trainer_.bytes(which); }

protected:
    Trainer& inner() { return trainer_; }

private:
    Trainer trainer_;
};

inline constexpr ig::options eagerly{.batch = max_batch, .max_threads = max_threads};
inline constexpr ig::options deferring{.batch = max_batch,
                                       .updates = ig::updates::deferred,
                                       .max_threads = max_threads,
                                       .kernels = ig::kernel_calls::shared};

template <class Executor> executor schedules_on() {
    using eager_trainer = typename Executor::template trainer<model<>, ig::cross_entropy, ig::sgd_momentum, eagerly>;
    using deferred_trainer =
        typename Executor::template trainer<model<>, ig::cross_entropy, ig::sgd_momentum, deferring>;
    struct eager_adapter : adapter<predicting_trainer, eager_trainer> {
        using adapter<predicting_trainer, eager_trainer>::adapter;
        void predict_into(const batch& data, std::span<float> logits) override {
            this->inner().predict_into(data.images, logits);
        }
    };
    struct deferred_adapter : adapter<accumulating_trainer, deferred_trainer> {
        using adapter<accumulating_trainer, deferred_trainer>::adapter;
        float accumulate(const batch& data) override { return this->inner().accumulate(data.images, data.labels); }
        void update() override { this->inner().update(); }
    };
    return {[](const settings& chosen) -> std::unique_ptr<predicting_trainer> {
                return std::make_unique<eager_adapter>(chosen);
            },
            [](const settings& chosen) -> std::unique_ptr<accumulating_trainer> {
                return std::make_unique<deferred_adapter>(chosen);
            }};
}

} // namespace support::small_cnn

// kernels.cpp has these.
extern template struct ingrain::runtime::kernels<support::small_cnn::mixed_backends>;
