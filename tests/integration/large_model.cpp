/// MobileNetV2 compiles within a compiler's default constexpr limits. Only its syntax is checked.
#include <ingrain/ingrain.hpp>

namespace ig = ingrain;

namespace {

/// A learnt scale and shift for each channel, which has batch norm's parameters.
constexpr ig::tensor affine(ig::tensor x, const ig::name& label) {
    ig::graph& g = x.graph();
    const ig::tensor scaled = x * g.parameter({label, ".scale"}, {x.extent(3)}, ig::init::ones);
    return scaled + g.parameter({label, ".shift"}, {x.extent(3)}, ig::init::zeros);
}

constexpr ig::tensor conv(ig::tensor x, const ig::name& label, int filters, int kernel = 1, int stride = 1) {
    x = ig::conv2d(x, label,
                   {.filters = filters, .kernel = kernel, .stride = stride, .padding = kernel / 2, .bias = false});
    return affine(x, label);
}

constexpr ig::tensor inverted_residual(ig::tensor x, const ig::name& label, int expansion, int filters, int stride) {
    ig::tensor y = expansion == 1 ? x : ig::relu6(conv(x, {label, ".expand"}, x.extent(3) * expansion));
    y = ig::depthwise_conv2d(y, {label, ".depthwise"}, {.kernel = 3, .stride = stride, .padding = 1, .bias = false});
    y = conv(ig::relu6(affine(y, {label, ".depthwise"})), {label, ".project"}, filters);
    return stride == 1 && x.extent(3) == filters ? ig::add(x, y, {label, ".sum"}) : y;
}

struct mobilenet_v2 {
    struct group {
        int expansion, filters, blocks, stride;
    };

    static constexpr void build(ig::graph& g) {
        auto x = ig::relu6(conv(g.input("image", {ig::batch, 224, 224, 3}, ig::layout::nhwc{}), "stem", 32, 3, 2));
        int index = 0;
        for (const group& each : std::initializer_list<group>{{1, 16, 1, 1},
                                                              {6, 24, 2, 2},
                                                              {6, 32, 3, 2},
                                                              {6, 64, 4, 2},
                                                              {6, 96, 3, 1},
                                                              {6, 160, 3, 2},
                                                              {6, 320, 1, 1}})
            for (int block = 0; block < each.blocks; ++block)
                x = inverted_residual(x, {"block", index++}, each.expansion, each.filters, block > 0 ? 1 : each.stride);
        g.output("logits", ig::dense(ig::global_avg_pool(ig::relu6(conv(x, "last", 1280))), "head", {.units = 10}));
    }
};

using trainer = ig::trainer<mobilenet_v2, ig::cross_entropy, ig::adam, ig::options{.batch = 8}>;

static_assert(trainer::parameter_count == 2'236'682, "torchvision's count for 10 classes");
static_assert(trainer::memory_bytes > 3 * sizeof(float) * trainer::parameter_count, "weights and Adam's two moments");
static_assert(trainer::memory_bytes < 854 << 20, "less than PyTorch takes");

} // namespace

/// Binding every step to its kernel evaluates constants too.
[[maybe_unused]] float step(trainer& model, const std::vector<float>& images, const std::vector<int>& labels) {
    return model.train(images, labels);
}
