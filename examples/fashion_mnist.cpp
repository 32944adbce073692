/// Trains a small convolutional network on Fashion-MNIST.
#include "fashion_mnist_setup.hpp"

#include <ingrain/ingrain.hpp>

namespace ig = ingrain;

struct cnn {
    static constexpr void build(ig::graph& g) {
        auto x = g.input("image", {ig::batch, 28, 28, 1}, ig::layout::nhwc{}) / 255.0;
        for (const int i : {0, 1}) {
            x = ig::conv2d(x, {"conv", i}, {.filters = 32 << i, .kernel = 3, .padding = ig::same});
            x = ig::max_pool2d(ig::relu(x), {.size = 2});
        }
        x = ig::relu(ig::dense(ig::flatten(x), "hidden", {.units = 128}));
        g.output("logits", ig::dense(x, "head", {.units = 10}));
    }
};

/// `given` holds the command line and the images, as xtensor arrays.
void train(const setup& given) {
    ig::trainer<cnn, ig::cross_entropy, ig::adam, ig::options{.batch = 64}> trainer({.threads = given.threads});
    const ig::in_memory training(given.training.images, given.training.labels);
    const ig::in_memory test(given.test.images, given.test.labels);
    const ig::schedule::cosine rate{.from = 2e-3, .steps = (std::ssize(training) + 63) / 64 * given.epochs};
    const ig::fit_state done =
        ig::fit(trainer, training, test, {.epochs = given.epochs}, ig::accuracy{}, ig::scheduler(rate), ig::progress());
    std::printf("test accuracy: %.4f\n", done.history.back()["validation_accuracy"]);
}
