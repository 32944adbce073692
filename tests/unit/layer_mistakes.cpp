/// What each layer says about a mistake in its arguments.
#include <ingrain/ingrain.hpp>

#include <doctest/doctest.h>

namespace layer_mistakes_test {

namespace ig = ingrain;

struct operands {
    ig::graph& g;
    ig::tensor image = g.input("image", {ig::batch, 4, 5, 6});
    ig::tensor signal = g.input("signal", {ig::batch, 5, 6});
    ig::tensor whole = g.input("whole", {ig::batch, 6}, ig::dtype::integer);
    ig::tensor rows = g.input("rows", {ig::batch, 6});

    ig::tensor weight(const ig::shape& extents) const { return g.parameter("weight", extents, ig::init::ones); }
};

/// More layers follow the faulty one, and must neither fail on its result nor replace its message.
std::string mistake(ig::tensor (*layer)(const operands&)) {
    const auto build = [layer](ig::graph& g) {
        const ig::tensor y = ig::layer_norm(layer(operands{g}), "later");
        g.output("y", ig::attention(y, y, y) + ig::chunk(ig::group_norm(y, "last", {.groups = 1}), 1)[0]);
    };
    return std::string(ig::make_plan<ig::mse, ig::sgd, ig::backend::reference>(build, {.batch = 2}).error());
}

#define CHECK_REFUSED(layer, message) CHECK(mistake([](const operands& x) { return (layer); }) == (message))

TEST_CASE("mistakes in norms and dropout are explained") {
    CHECK_REFUSED(ig::batch_norm(x.image, {}), "batch_norm after 'rows': a layer with parameters needs a name");
    CHECK_REFUSED(ig::batch_norm(x.whole, "n"), "batch_norm 'n': its input holds integers, not reals");
    CHECK_REFUSED(ig::batch_norm(ig::sum(x.rows, {.axes = 1}), "n"),
                  "batch_norm 'n': its input [2] has no channel axis");
    CHECK_REFUSED(ig::batch_norm(x.image, "n", {.momentum = 1.5}), "batch_norm 'n': momentum must be from 0 to 1");
    CHECK_REFUSED(ig::batch_norm(x.image, "n", {.epsilon = -1}), "batch_norm 'n': epsilon cannot be negative");
    CHECK_REFUSED(ig::layer_norm(x.rows, "n", {.axes = 2}),
                  "layer_norm 'n': axis -2 of [2, 6] is the batch, whose extent may vary");
    CHECK_REFUSED(ig::layer_norm(x.rows, "n", {.axes = 3}), "layer_norm 'n': [2, 6] has no axis -3");
    CHECK_REFUSED(ig::rms_norm(x.rows, "n", {.axes = 0}), "rms_norm 'n': axes is 0; it must be positive");
    CHECK_REFUSED(ig::group_norm(x.image, "n", {.groups = 4}), "group_norm 'n': 4 groups do not divide 6 channels");
    CHECK_REFUSED(ig::dropout(x.rows, 1), "dropout after 'rows': the rate must be at least 0 and below 1");
    CHECK_REFUSED(ig::prelu(x.rows, ig::name{}), "prelu after 'rows': a layer with parameters needs a name");
}

TEST_CASE("mistakes in convolutions, pools and resizing are explained") {
    CHECK_REFUSED(ig::conv1d(x.image, "c", {.filters = 2, .kernel = 3}),
                  "conv1d 'c': its input is [2, 4, 5, 6]; expected [batch, length, channels]");
    CHECK_REFUSED(ig::conv1d(x.signal, "c", {.filters = 2}), "conv1d 'c': kernel is 0; it must be positive");
    CHECK_REFUSED(ig::conv1d(x.signal, "c", {.filters = 2, .kernel = 7}),
                  "conv1d 'c': a window of 7 does not fit input [2, 5, 6], which is 5 with padding");
    CHECK_REFUSED(ig::conv2d(x.image, "c", {.filters = 4, .kernel = 1, .groups = 3}),
                  "conv2d 'c': 3 groups do not divide 6 channels and 4 filters");
    CHECK_REFUSED(ig::conv2d(x.image, x.weight({2, 3, 1, 1}), {}),
                  "conv2d after 'rows': its weight is [2, 3, 1, 1]; input [2, 4, 5, 6] needs [filters, 6, kernel...]");
    CHECK_REFUSED(ig::conv_transpose2d(x.image, "c", {.filters = 2, .kernel = 3, .output_padding = 1}),
                  "conv_transpose2d 'c': output_padding must be at least 0 and below the stride");
    CHECK_REFUSED(ig::conv_transpose2d(
                      x.image, "c", {.filters = 2, .kernel = 3, .stride = 2, .padding = ig::same, .output_padding = 1}),
                  "conv_transpose2d 'c': same padding leaves no room for output_padding");
    CHECK_REFUSED(ig::conv_transpose2d(x.image, "c", {.filters = 2, .kernel = 1, .padding = 3}),
                  "conv_transpose2d 'c': its padding cuts off the whole output");
    CHECK_REFUSED(ig::conv_transpose2d(x.image, "c", {.filters = 2}),
                  "conv_transpose2d 'c': kernel is 0x0; it must be positive");
    CHECK_REFUSED(
        ig::conv_transpose1d(x.signal, x.weight({2, 6, 3}), {}),
        "conv_transpose1d after 'rows': its weight is [2, 6, 3]; input [2, 5, 6] needs [6, filters / groups, kernel...]");
    CHECK_REFUSED(
        ig::max_pool1d(x.signal, {.size = 2, .padding = 2}),
        "max_pool1d after 'rows': padding must be smaller than the window, or some windows would hold nothing else");
    CHECK_REFUSED(ig::global_max_pool(x.rows),
                  "global_max_pool after 'rows': its input is [2, 6]; expected [batch, height, width, channels]");
    CHECK_REFUSED(ig::global_avg_pool(x.rows), "global_avg_pool after 'rows': its input [2, 6] is no image");
    CHECK_REFUSED(ig::resize_nearest(x.image, {}), "resize_nearest after 'rows': give either its size or its scale");
    CHECK_REFUSED(ig::resize_nearest(x.image, {.scale = -1}),
                  "resize_nearest after 'rows': scale is -1x-1; it must be positive");
    CHECK_REFUSED(ig::resize_bilinear(x.signal, {.scale = 2}),
                  "resize_bilinear after 'rows': its input is [2, 5, 6]; expected [batch, height, width, channels]");
}

TEST_CASE("mistakes in products and movement are explained") {
    CHECK_REFUSED(ig::matmul(x.signal, x.signal),
                  "matmul after 'rows': shapes [2, 5, 6] and [2, 5, 6] cannot be multiplied");
    CHECK_REFUSED(ig::matmul(x.rows, x.rows, {.transpose_b = true}),
                  "matmul after 'rows': axis -2 of [2, 6] is the batch, whose extent may vary");
    CHECK_REFUSED(ig::matmul(x.signal, x.weight({6})), "matmul after 'rows': [6] has no axis -2");
    CHECK_REFUSED(ig::matmul(x.image, x.weight({3, 6, 2})),
                  "matmul after 'rows': the leading axes of [2, 4, 5, 6] and [3, 6, 2] do not broadcast");
    CHECK_REFUSED(ig::transpose(x.signal, {0, 1, 1}),
                  "transpose after 'rows': the order must name each axis of [2, 5, 6] once");
    CHECK_REFUSED(ig::transpose(x.signal, {1, 0, 2}), "transpose after 'rows': the batch must stay the first axis");
    CHECK_REFUSED(ig::transpose(x.signal, {0, 1, 3}), "transpose after 'rows': [2, 5, 6] has no axis 3");
    CHECK_REFUSED(ig::concat({x.signal, x.rows}),
                  "concat after 'rows': shapes [2, 5, 6] and [2, 6] differ outside axis -1");
    CHECK_REFUSED(ig::concat({x.rows, x.rows}, 0),
                  "concat after 'rows': axis 0 of [2, 6] is the batch, whose extent may vary");
    CHECK_REFUSED(ig::concat({x.rows, x.whole}), "concat after 'rows': it cannot join reals and integers");
    CHECK_REFUSED(ig::split(x.rows, {2, 3})[1],
                  "split after 'rows': the parts add up to 5, but axis -1 of [2, 6] is 6");
    CHECK_REFUSED(ig::split(x.rows, {7, -1})[0],
                  "split after 'rows': shape [2, -1] needs positive extents; only the first may be the batch");
    CHECK_REFUSED(ig::chunk(x.rows, 4)[3], "chunk after 'rows': axis -1 of [2, 6] does not divide into 4 parts");
    CHECK_REFUSED(ig::chunk(x.weight({9}), 9)[0], "chunk after 'rows': it makes at most 8 parts; use slice for more");
    CHECK_REFUSED(ig::slice(x.rows, {.start = 4, .stop = 2}),
                  "slice after 'rows': it takes nothing from axis -1 of [2, 6]");
    CHECK_REFUSED(ig::slice(x.rows, {.step = 0}), "slice after 'rows': step cannot be 0");
    CHECK_REFUSED(ig::select(x.rows, 1, 6), "select after 'rows': axis 1 of [2, 6] has no index 6");
    CHECK_REFUSED(ig::gather(x.weight({3}), x.rows), "gather after 'rows': its indices hold reals, not integers");
    CHECK_REFUSED(
        ig::gather(x.weight({3, 3}), x.whole, 1),
        "gather after 'rows': indices [2, 6] have a batch axis, which would not stay first along axis 1 of [3, 3]");
    CHECK_REFUSED(ig::embedding(x.whole, "e", {.entries = 3}),
                  "embedding 'e': entries is 3 and width is 0; both must be positive");
    CHECK_REFUSED(ig::max(x.rows, {.axes = 2}), "max after 'rows': [2, 6] has no axis 2");
    CHECK_REFUSED(
        ig::where(x.rows > 0, x.signal, 0),
        "where after 'rows': shapes [2, 6] and [2, 5, 6] do not broadcast; the batch must stay the first axis");
    CHECK_REFUSED(
        ig::clip(x.signal, x.rows, 1),
        "clip after 'rows': shapes [2, 5, 6] and [2, 6] do not broadcast; the batch must stay the first axis");
    CHECK_REFUSED(ig::dense(x.rows, "d", {.units = 2, .lora = {.rank = -1}}),
                  "dense 'd': the rank of LoRA is -1; it must be positive");
}

TEST_CASE("mistakes in attention are explained") {
    CHECK_REFUSED(ig::multi_head_attention(x.signal, "a", {.heads = 4}),
                  "multi_head_attention 'a': 4 heads do not divide a width of 6");
    CHECK_REFUSED(
        ig::multi_head_attention(x.rows, "a", {}),
        "multi_head_attention 'a': its inputs are [2, 6] and [2, 6]; expected [batch, positions, width] of one width");
    CHECK_REFUSED(ig::multi_head_attention(x.signal, "a", {.heads = 2, .mask = x.rows > 0}),
                  "multi_head_attention 'a': its mask [2, 6] does not broadcast to the scores [2, 2, 5, 5]");
    CHECK_REFUSED(ig::multi_head_attention(x.signal, "a", {.heads = 2, .mask = x.weight({3, 3})}),
                  "multi_head_attention 'a': its mask [3, 3] does not broadcast to the scores [2, 2, 5, 5]");
    CHECK_REFUSED(ig::attention(x.signal, x.signal, x.signal, {.mask = x.weight({1, 1, 5, 5})}),
                  "attention after 'rows': its mask [1, 1, 5, 5] does not broadcast to the scores [2, 5, 5]");
    CHECK_REFUSED(
        ig::attention(x.signal, ig::transpose(x.signal, {0, 2, 1}), x.signal),
        "attention after 'rows': query [2, 5, 6], key [2, 6, 5] and value [2, 5, 6] do not fit; the first two need one width, and the last two the same positions");
    CHECK_REFUSED(ig::attention(x.signal, x.signal, x.signal, {.window = 2}),
                  "attention after 'rows': the window is 2; it must be 0, or positive with causal");
    CHECK_REFUSED(ig::packed_attention(x.signal, x.signal, x.signal, x.whole),
                  "packed_attention after 'rows': its positions are integer [2, 6]; expected integer [batch]");
    CHECK_REFUSED(
        ig::packed_attention(x.signal, ig::slice(x.signal, {1, 0, 2}), ig::slice(x.signal, {1, 0, 2}), x.whole),
        "packed_attention after 'rows': 2 key heads do not divide 5 query heads");
    CHECK_REFUSED(ig::cached_attention(x.signal, x.signal, x.signal, ig::select(x.whole, 1, 0), "a", 4),
                  "cached_attention 'a': it cannot be trained; use packed_attention in a trainer");
    CHECK_REFUSED(ig::rotary(x.signal, x.rows, x.rows),
                  "rotary after 'rows': cos [2, 6] and sin [2, 6] do not fit its input [2, 5, 6]; they need one shape, "
                  "which broadcasts to [2, 3]");
}

TEST_CASE("a statistic cannot be frozen once it is tracked") {
    const std::string said = mistake([](const operands& x) {
        const ig::tensor y = ig::batch_norm(x.signal, "n");
        x.g.freeze(x.g.find_parameter("n.running_mean"));
        return y;
    });
    CHECK(said == "'n.running_mean' is frozen after a layer has begun to track it; freeze it first, or in the options");
}

} // namespace layer_mistakes_test
