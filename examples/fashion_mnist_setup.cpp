/// The Fashion-MNIST example's command line and data. The model and its training are in fashion_mnist.cpp.
#include "fashion_mnist_setup.hpp"

#include <ingrain/io/idx.hpp>

#include <CLI/CLI.hpp>

#include <filesystem>
#include <iostream>

namespace {

namespace fs = std::filesystem;

/// The file as it is published, or unpacked.
fs::path find_file(const fs::path& folder, const std::string& name) {
    for (const fs::path& path : {folder / (name + ".gz"), folder / name})
        if (fs::is_regular_file(path)) return path;
    throw std::runtime_error(folder.string() + " has no file named " + name + " or " + name + ".gz");
}

labelled_images load(const fs::path& folder, const std::string& part) {
    const fs::path images = find_file(folder, part + "-images-idx3-ubyte");
    const fs::path labels = find_file(folder, part + "-labels-idx1-ubyte");
    labelled_images data{ingrain::read_idx<std::uint8_t>(images), ingrain::read_idx<std::uint8_t>(labels)};
    const std::size_t count = data.images.shape()[0];
    if (count == 0 || data.images.shape() != std::vector<std::size_t>{count, 28, 28})
        throw std::runtime_error(images.string() + ": expected images of 28 x 28 pixels");
    if (data.labels.shape() != std::vector{count} || *std::ranges::max_element(data.labels.storage()) > 9)
        throw std::runtime_error(labels.string() + ": expected " + std::to_string(count) + " labels from 0 to 9");
    data.images.reshape(std::vector<std::size_t>{count, 28, 28, 1});
    return data;
}

} // namespace

int main(int argc, char** argv) try {
    setup given;
    std::string folder = "/usr/share/datasets/fashion-mnist";
    CLI::App app("Trains a small convolutional network on Fashion-MNIST.");
    app.option_defaults()->always_capture_default();
    app.add_option("folder", folder, "Holds the four IDX files, gzipped or not");
    app.add_option("--epochs", given.epochs, "Passes over the training images")->check(CLI::Range(1, 10000));
    app.add_option("--threads", given.threads, "0 is one for each core")->check(CLI::Range(0, 1024));
    CLI11_PARSE(app, argc, argv);

    given.training = load(folder, "train");
    given.test = load(folder, "t10k");
    train(given);
    return 0;
} catch (const std::exception& problem) {
    std::cerr << "fashion_mnist: " << problem.what() << '\n';
    return 1;
}
