/// Gives a backbone from a .tflite file a new head, and fine-tunes that on 20 images of each of five new classes.
/// Usage: new_head conv4_60classes.tflite cifar5_train.dat cifar5_test.dat
#include <ingrain/ingrain.hpp>
#include <ingrain/prebuilt.hpp>

#include <fstream>
#include <iostream>

namespace ig = ingrain;

/// What `ingrain import` writes for the file, as a loop.
constexpr ig::tensor backbone(ig::tensor x) {
    for (const int i : {1, 2, 3, 4}) {
        x = ig::relu(ig::conv2d(x, {"conv", i}, {.filters = 64, .kernel = 3}));
        if (i != 3) x = ig::max_pool2d(x, {.size = 2});
    }
    return ig::flatten(x);
}

/// The head starts at zero, since so few images would not train a random start away.
struct classifier {
    static constexpr void build(ig::graph& g) {
        const auto features = backbone(g.input("image", {ig::batch, 32, 32, 3}));
        const auto weight = g.parameter("head.weight", {5, features.extent(1)}, ig::init::zeros);
        g.output("logits", ig::dense(features, weight, g.parameter("head.bias", {5}, ig::init::zeros)));
    }
};

/// Each record is an image and then its one-hot label, in float32.
struct records {
    static constexpr std::size_t pixels = std::size_t{32} * 32 * 3, classes = 5;

    xt::xtensor<float, 4> images;
    xt::xtensor<int, 1> labels;

    explicit records(const std::string& path) {
        std::ifstream file(path, std::ios::binary);
        const std::size_t bytes = std::filesystem::file_size(path), each = (pixels + classes) * sizeof(float);
        if (bytes == 0 || bytes % each != 0) throw std::runtime_error(path + ": it is no whole number of records");
        images.resize({bytes / each, 32, 32, 3});
        labels.resize({bytes / each});
        for (std::size_t at = 0; at < labels.size(); ++at) {
            std::array<float, classes> one_hot{};
            file.read(reinterpret_cast<char*>(images.data() + at * pixels), pixels * sizeof(float));
            file.read(reinterpret_cast<char*>(one_hot.data()), sizeof(one_hot));
            labels(at) = static_cast<int>(std::ranges::max_element(one_hot) - one_hot.begin());
        }
        if (!file) throw std::runtime_error(path + ": cannot read it");
    }
};

void fine_tune(const ig::model_file& file, const records& training, const records& test) {
    ig::trainer<classifier, ig::cross_entropy, ig::adam, ig::options{.batch = 20, .train_only = "head"}> trainer;
    file.load_into(trainer);
    const ig::in_memory training_data(training.images, training.labels), test_data(test.images, test.labels);
    const ig::schedule::cosine rate{.from = 1e-2, .steps = 30 * ((std::ssize(training_data) + 19) / 20)};
    const ig::fit_state done =
        ig::fit(trainer, training_data, test_data, {.epochs = 30}, ig::accuracy{}, ig::scheduler(rate));
    std::printf("test accuracy: %.4f\n", done.history.back()["validation_accuracy"]);
}

int main(int argc, char** argv) {
    if (argc != 4) {
        std::cerr << "Usage: new_head BACKBONE.tflite TRAIN.dat TEST.dat\n";
        return 2;
    }
    try {
        fine_tune(ig::prebuilt::read_model(argv[1]), records(argv[2]), records(argv[3]));
    } catch (const std::exception& problem) {
        std::cerr << "new_head: " << problem.what() << '\n';
        return 1;
    }
}
