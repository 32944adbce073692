/// Seeded random models: branching graphs over images, with shared weights, broadcasting, control flow and several
/// outputs.
#pragma once

#include <ingrain/base/random.hpp>
#include <ingrain/ops/all.hpp>

#include <vector>

namespace support {

namespace ig = ingrain;

/// The same numbers on every platform, which the standard distributions are not.
class dice {
public:
    constexpr explicit dice(std::uint64_t seed) : stream_(seed) {}
    /// From 0 to count - 1.
    constexpr int below(int count) { return static_cast<int>(stream_.uniform(rolls_++) * count); }
    constexpr bool one_in(int count) { return below(count) == 0; }

private:
    ig::detail::random_stream stream_;
    std::uint64_t rolls_ = 0;
};

/// It always trains the layer "head". Layers named "early.*" come before those named "late.*", and both exist.
class random_graph {
public:
    constexpr random_graph(ig::graph& g, dice& random) : g_(g), random_(random) {}

    constexpr void build() {
        const int scale = random_.one_in(4) ? 24 : 6;
        const ig::shape extents{ig::batch, 1 + random_.below(scale), 1 + random_.below(scale),
                                1 + random_.below(scale)};
        images_.push_back(g_.input("image", extents, random_.one_in(2) ? ig::layout_id::nhwc : ig::layout_id::nchw));
        const int layers = 4 + random_.below(30);
        for (int at = 0; at < layers; ++at) {
            const ig::name label{2 * at < layers ? "early." : "late.", at};
            const ig::tensor x = recent();
            images_.push_back(at == 0 || at == layers - 1 ? convolution(x, label) : any_layer(x, label));
            if (random_.one_in(12)) g_.output(label, images_.back());
        }
        g_.output("head", ig::dense(ig::flatten(images_.back()), "head", {.units = 1 + random_.below(20)}));
    }

private:
    constexpr ig::tensor recent() {
        return images_.rbegin()[random_.one_in(4) ? random_.below(static_cast<int>(images_.size())) : 0];
    }

    /// An earlier image that can meet x in an elementwise operation; perhaps x itself.
    constexpr ig::tensor partner(ig::tensor x) {
        for (const ig::tensor other : images_)
            if (other.shape() == x.shape() && other.layout() == x.layout() && random_.one_in(2)) return other;
        return x;
    }

    constexpr ig::tensor convolution(ig::tensor x, const ig::name& label) {
        return ig::conv2d(x, label,
                          {.filters = 1 + random_.below(24),
                           .kernel = 1 + random_.below(3),
                           .stride = random_.one_in(4) ? 2 : 1,
                           .padding = ig::same,
                           .bias = random_.one_in(2)});
    }

    static constexpr int channels(ig::tensor x) { return ig::as_image(x.shape(), x.layout()).channels; }

    static constexpr ig::tensor exchange_halves(ig::tensor x, int axis) {
        const int half = x.extent(axis) / 2;
        if (half == 0) return ig::concat({x, x}, axis);
        const ig::tensor_list parts = ig::split(x, {half, x.extent(axis) - half}, axis);
        return ig::concat({parts[1], parts[0]}, axis);
    }

    /// One or two layers, and then whatever brings back x's shape.
    constexpr ig::tensor body(ig::tensor x, const ig::name& label, bool loops) {
        ++depth_;
        loops_ += loops ? 1 : 0;
        ig::tensor y = any_layer(x, {label, ".0"});
        if (random_.one_in(2)) y = any_layer(y, {label, ".1"});
        loops_ -= loops ? 1 : 0;
        --depth_;
        return y.shape() == x.shape() ? y : x * ig::mean(y);
    }

    constexpr ig::tensor control_flow(ig::tensor x, const ig::name& label) {
        if (random_.one_in(3))
            return ig::if_else(
                ig::mean(x) > 0.01, [&] { return body(x, {label, ".a"}, false); },
                [&] { return body(x, {label, ".b"}, false); });
        if (random_.one_in(2)) {
            const auto step = [&](ig::tensor state, ig::tensor gain) {
                const ig::tensor next = ig::tanh(body(state, label, true)) * ig::mean(gain);
                return ig::scanned{next, ig::mean(next, {.axes = {1, 2, 3}})};
            };
            const auto [last, means] = ig::scan(x, g_.parameter({label, ".gains"}, {1, 2}, ig::init::ones), step,
                                                {.reverse = random_.one_in(2)});
            return random_.one_in(2) ? last : last + ig::mean(means);
        }
        const auto trip = [&](const ig::tensor_list& state) {
            return ig::tensor_list{ig::tanh(body(state[0], label, true) + state[1]), state[0], state[2] + 1};
        };
        const int most = 1 + random_.below(3), trips = std::min(most, 2);
        return ig::while_loop(ig::tensor_list{x, partner(x), g_.scalar(0)},
                              [trips](const ig::tensor_list& state) { return state[2] < trips; }, trip,
                              {.max_trips = most})[random_.below(2)];
    }

    constexpr ig::tensor any_layer(ig::tensor x, const ig::name& label) {
        if (depth_ < 3 && random_.one_in(depth_ == 0 ? 30 : 5)) return control_flow(x, label);
        switch (random_.below(32)) {
        case 0: return convolution(x, label);
        case 1: return ig::depthwise_conv2d(x, label, {.kernel = 3, .padding = ig::same});
        case 2: return ig::max_pool2d(x, {.size = 2, .stride = 1 + random_.below(2), .padding = ig::same}, label);
        case 3: return ig::avg_pool2d(x, {.size = 3, .stride = 1, .padding = ig::same}, label);
        case 4: return ig::relu(x);
        case 5: return ig::relu6(-x);
        case 6: return ig::mul(x, partner(x), label);
        case 7: return ig::sub(partner(x), x, label);
        case 8: return x * g_.parameter(label, {x.extent(-1)}, ig::init::ones);
        case 9: return x - ig::mean(x, {.axes = random_.below(4), .keep_dims = true});
        case 10: return ig::softmax(x, 1 + random_.below(3));
        case 11: return ig::pad(x, {.before = {0, 0, 1}}, label);
        case 12: return ig::reshape(ig::square(ig::flatten(x)), x.shape());
        case 13: {
            const ig::tensor tied = g_.parameter(label, {x.extent(-1), x.extent(-1)}, ig::init::uniform(-1, 1));
            return ig::dense(ig::dense(x, tied), tied);
        }
        case 14:
            return ig::batch_norm(x, label,
                                  {.affine = !random_.one_in(4), .keep_statistics = random_.one_in(4) || loops_ > 0});
        case 15: return ig::layer_norm(x, label, {.axes = 1 + random_.below(3), .bias = random_.one_in(2)});
        case 16: return ig::rms_norm(x, label);
        case 17: return ig::group_norm(x, label, {.groups = channels(x) % 2 == 0 ? 2 : 1});
        case 18: return ig::dropout(x, 0.25);
        case 19: return ig::gelu(x) * ig::sigmoid(partner(x));
        case 20: return ig::prelu(x, label, {.per_channel = random_.one_in(2)});
        case 21: return ig::where(x > 0, ig::tanh(x), partner(x));
        case 22: return x - ig::max(x, {.axes = random_.below(4), .keep_dims = true});
        case 23:
            return ig::conv_transpose2d(x, label, {.filters = 1 + random_.below(8), .kernel = 2, .stride = {1, 2}});
        case 24: return ig::resize_bilinear(x, {.size = {1 + random_.below(9), 1 + random_.below(9)}});
        case 25: return exchange_halves(x, 1 + random_.below(3));
        case 26: return ig::slice(x, {.axis = 1 + random_.below(3), .step = random_.one_in(2) ? 2 : -1});
        case 27: return ig::transpose(x, random_.one_in(2) ? ig::axes{0, 2, 1, 3} : ig::axes{0, 3, 1, 2});
        case 28: return ig::attention(x, partner(x), x, {.causal = random_.one_in(2)});
        case 29: return x + ig::embedding(ig::arange(g_, x.extent(-2)), label, {x.extent(-2), x.extent(-1)});
        default: return ig::add(x, partner(x), label);
        }
    }

    ig::graph& g_;
    dice& random_;
    std::vector<ig::tensor> images_;
    int depth_ = 0; ///< Of the bodies around the next layer, and of the loops among them.
    int loops_ = 0;
};

} // namespace support
