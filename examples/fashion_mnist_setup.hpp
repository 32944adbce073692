/// What the Fashion-MNIST example gets from its command line and its data folder.
#pragma once

#include <ingrain/base/xtensor.hpp>

#include <cstdint>

struct labelled_images {
    ingrain::array<std::uint8_t> images; ///< [samples, 28, 28, 1]
    ingrain::array<std::uint8_t> labels; ///< [samples]
};

struct setup {
    int epochs = 5;
    int threads = 0;
    labelled_images training;
    labelled_images test;
};

void train(const setup& given);
