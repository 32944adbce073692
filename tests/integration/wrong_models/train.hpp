/// Uses a trainer as a program would, so that an error that a mistake causes further on shows too.
#pragma once

#include <ingrain/ingrain.hpp>

namespace ig = ingrain;

template <class Model, ig::options Options = ig::options{.batch = 4}, class Backend = ig::backend::cpu<>> void train() {
    ig::trainer<Model, ig::mse, ig::sgd, Options, Backend> trainer;
    const xt::xtensor<float, 2> data;
    trainer.train(data, data);
    trainer.predict(data);
}
