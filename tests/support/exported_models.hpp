/// Models that between them use every operation that exports to ONNX. Each case is an output.
#pragma once

#include <ingrain/ops/all.hpp>

namespace exported {

namespace ig = ingrain;

/// Makes an output of each tensor it is given.
class cases {
public:
    constexpr explicit cases(ig::graph& g) : graph_(g) {}
    constexpr void operator()(std::initializer_list<ig::tensor> results) {
        for (const ig::tensor each : results) graph_.output({"y", count_++}, each);
    }

private:
    ig::graph& graph_;
    int count_ = 0;
};

struct arithmetic {
    static constexpr void build(ig::graph& g) {
        const auto x = g.input("x", {ig::batch, 3, 4}), labels = g.input("labels", {ig::batch, 3}, ig::dtype::integer);
        const auto w = g.parameter("w", {4}, ig::init::ones), positive = abs(x) + 0.5;
        cases add(g);
        add({sigmoid(x) + tanh(x) - silu(x) * gelu(x), gelu_tanh(x) / positive + elu(x, 0.7) + softplus(x, 2)});
        add({relu(x) + relu6(x * 9) + hard_sigmoid(x * 4) + hard_swish(x * 4) + leaky_relu(x) + prelu(w, x)});
        add({exp(-x) + log(positive) + sqrt(positive) + erf(x) + pow(positive, w) + square(stop_gradient(x))});
        add({sin(x * 9) + cos(x) + swiglu(x, w) - geglu_tanh(w, x)});
        add({maximum(x, w) + 2 * minimum(x, 0.1) + clip(x, -0.2, 0.3) + clip(x, w, 2),
             ig::map<ig::ops::logistic_loss>({x, w})});
        add({where(logical_or(x < w, logical_and(x >= 0.5, x <= 0.8)), x, 7), logical_not(x > 0),
             not_equal(labels, 2)});
        add({abs(-labels * 2 + 1) + clip(labels, 1, 2), labels / 2, cast(x * 3, ig::dtype::integer), labels < 1.5});
        add({where(labels, labels > 1, labels < 3), ig::full(g, {ig::batch, 2}, 3) * g.sample_count(), x, w});
        add({floor(x * 3) + fmod(x, 0.3) + round_to_float16(x), round_to_bfloat16(x),
             integer_div(labels - 7, 2) + integer_pow(labels, 3) + fmod(labels, 2)});
        add({fake_quantize(x, 0.013, 3, {.lowest = 0, .highest = 31}) +
             fake_quantize(x, 0.0037, 0, {.recovers = true})});
        add({ig::map<ig::ops::bernoulli_loss>({sigmoid(x), w}), ig::map<ig::ops::weighted_mean>({x, relu(x + w - 1)}),
             ig::map<ig::ops::counted>({labels, g.scalar(2, ig::dtype::integer)})});
        add({sum(x, {.axes = {1}}), mean(x), max(x, {.axes = {0, 2}, .keep_dims = true}), min(x, {.axes = {-1}})});
        add({softmax(x, 1), log_softmax(x), pick(x, labels), pick(x, labels, {.ignored = 2})});
        add({ig::concat({chunk(x, 2)[1], x}), pad(x, {.before = {0, -1, 2}, .after = {0, 1, -3}, .value = 1.5})});
        add({slice(x, {.start = -1, .step = -2}), slice(x, {.axis = 1, .step = 2}), select(x, 1, -1),
             transpose(x, {0, 2, 1})});
    }
};

template <ig::layout_id Order> struct images {
    static constexpr void build(ig::graph& g) {
        const bool last = Order == ig::layout_id::nhwc;
        const auto image =
            g.input("image", last ? ig::shape{ig::batch, 7, 6, 2} : ig::shape{ig::batch, 2, 7, 6}, Order);
        auto x = conv2d(image, "conv",
                        {.filters = 4, .kernel = {3, 2}, .padding = ig::same, .dilation = {1, 2}, .groups = 2});
        x = prelu(batch_norm(x, "norm"), "slopes", {.per_channel = true});
        x = x + depthwise_conv2d(x, "depthwise", {.kernel = 3, .padding = 1, .bias = false});
        cases add(g);
        add({x, dense(flatten(x), "head", {.units = 3}), global_avg_pool(x), global_max_pool(x)});
        add({max_pool2d(x, {.size = 2, .padding = {1, 0}, .ceil_mode = true}),
             avg_pool2d(x, {.size = 3, .padding = ig::same}),
             avg_pool2d(x, {.size = 3, .stride = 2, .padding = 1, .ceil_mode = true})});
        add({conv_transpose2d(x, "up",
                              {.filters = 2, .kernel = 3, .stride = 2, .padding = 1, .output_padding = {1, 0}}),
             conv_transpose2d(x, "same",
                              {.filters = 2, .kernel = {1, 4}, .stride = 2, .padding = ig::same, .groups = 2})});
        add({resize_nearest(x, {.scale = {2, 3}}),
             resize_nearest(x, {.size = {9, 14}, .sampling = ig::sampling::centres}),
             resize_bilinear(x, {.size = {4, 9}}), resize_bilinear(x, {.scale = 2, .sampling = ig::sampling::origin}),
             resize_bilinear(x, {.size = {9, 4}, .sampling = ig::sampling::align_corners})});
        add({group_norm(x, "group", {.groups = 2}), layer_norm(x, "layer", {.axes = 2}), softmax(x, 1),
             batch_norm(x, "plain", {.affine = false})});
        add({ig::concat({x, pad(image, {})}, last ? 3 : 1),
             pad(x, {.before = {0, 1, 0, -1}}) * g.parameter("rows", {x.extent(2), 1}, ig::init::ones),
             max_pool2d(to_layout(x, last ? ig::layout_id::nchw : ig::layout_id::nhwc), {.size = 2})});
    }
};

struct sequences {
    static constexpr void build(ig::graph& g) {
        auto x =
            embedding(g.input("tokens", {ig::batch, 5}, ig::dtype::integer), "embedding", {.entries = 4, .width = 6});
        x = layer_norm(x + multi_head_attention(x, "attention", {.heads = 2, .causal = true, .dropout = 0.5}), "norm");
        const auto signal = batch_norm(conv1d(x, "conv", {.filters = 3, .kernel = 2, .padding = {1, 0}}), "conv_norm");
        cases add(g);
        add({dense(x, "lora", {.units = 2, .lora = {.rank = 1}}), rms_norm(x, "rms"),
             layer_norm(x, "", {.affine = false}), matmul(x, x, {.transpose_a = true})});
        const auto heads = reshape(ig::concat({x, -x}), {ig::batch, 4, 5, 3}),
                   shared = slice(heads, {.axis = 1, .stop = 2});
        const auto angles = arange(g, 3, ig::dtype::real) + 1, few = slice(x, {.axis = 1, .stop = 2});
        add({attention(heads, shared, shared, {.mask = slice(heads, {.stop = 1}) > 0, .scale = 0.4}),
             attention(x, few, few, {.causal = true, .mask = slice(x, {.stop = 2}), .window = 2}),
             rotary(x, cos(angles), sin(angles)), rotary(x, cos(angles), sin(angles), {.interleaved = true})});
        add({max_pool1d(signal, {.size = 2}), avg_pool1d(signal, {.size = 2, .padding = {1, 0}})});
    }
};

struct control {
    static constexpr void build(ig::graph& g) {
        const auto x = g.input("x", {ig::batch, 4, 3});
        const auto lstm = ig::lstm(x, "lstm", {.units = 2, .bidirectional = true});
        const auto first = select(x, 1, 0);
        const auto grown = while_loop(
            first, [](ig::tensor state) { return max(abs(state)) < 20; },
            [&](ig::tensor state) {
                return if_else(
                    sum(state) > 0, [&] { return state * 3 + first; },
                    [&] { return dense(state, "inner", {.units = 3}) + 4 * state; });
            },
            {.max_trips = 50});
        const auto counted =
            scan(first, x, [](ig::tensor state, ig::tensor /*step*/) { return ig::scanned{state * 2, state}; });
        cases{g}({lstm.output, lstm.cell, gru(x, "gru", {.units = 2}).hidden, grown, counted.output});
    }
};

} // namespace exported
