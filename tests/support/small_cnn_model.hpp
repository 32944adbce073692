/// The model behind small_cnn.hpp, and the adapter from a trainer to that interface.
#pragma once

#include "support/small_cnn.hpp"

#include <ingrain/ingrain.hpp>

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

template <class Interface, ig::options Options, class Backend = ig::backend::cpu<>, class Layout = ig::layout::nhwc,
          class Model = model<>>
class adapter : public Interface {
public:
    explicit adapter(const settings& chosen = {})
        : trainer_({.optimizer = {.learning_rate = 0.05},
                    .seed = chosen.seed,
                    .threads = chosen.threads,
                    .buffers = chosen.buffers}) {}

    float train(const batch& data) override { return trainer_.train(data.images, data.labels); }
    numbers parameter(std::string_view name) const override { return flat(trainer_.parameter(name)); }
    numbers weights() const override {
        numbers all;
        for (const ig::parameter_info& each : trainer_.parameters())
            for (const double value : parameter(each.name)) all.push_back(value);
        return all;
    }
    int threads() const override { return trainer_.threads(); }
    std::size_t bytes(ig::region which) const override { return trainer_.bytes(which); }

protected:
    auto& inner() { return trainer_; }

private:
    ig::trainer<Model, ig::cross_entropy, ig::sgd_momentum, Options, Backend, Layout> trainer_;
};

} // namespace support::small_cnn
