/// The code in docs/executors.md, docs/fit.md and docs/library.md. It is only compiled: the unit tests make the same
/// calls.
#include <ingrain/io/cached_trainer.hpp>
#include <ingrain/io/model_file.hpp>
#include <ingrain/library.hpp>
#include <ingrain/runtime.hpp>

namespace ig = ingrain;

extern template struct ig::runtime::kernels<ig::backend::cpu<>>;

void tune(const std::string& path, const std::string& tuned_path, const ig::array<float>& inputs,
          const ig::array<float>& targets) {
    ig::model_file file = ig::read_model(path);
    ig::runtime::trainer<> trainer(
        file, {.loss = ig::mse{}, .options = {.batch = 8}, .optimizer = ig::adamw{.learning_rate = 1e-4}});
    ig::fit(trainer, ig::in_memory(inputs, targets), {.epochs = 3});
    file.take_from(trainer);
    file.save(tuned_path);
}

std::size_t predicted_values() {
    const auto any_length = [](ig::graph& g, ig::runtime::input_shapes shapes) {
        const auto x = g.input("frames", shapes.empty() ? ig::shape{ig::batch, 16, 4} : shapes[0]);
        g.output("y", ig::dense(x, "head", {.units = 2}));
    };
    ig::runtime::predictor<> predictor(any_length);
    const ig::array<float> y = predictor.predict(xt::ones<float>({1, 50, 4}));
    return y.size();
}

void tune_on_texts(const ig::model_file& file, const ig::array<float>& ids, const ig::array<float>& attention_mask,
                   const ig::array<float>& labels) {
    ig::runtime::by_length<ig::runtime::trainer<>> trainer(
        file, {.loss = ig::cross_entropy{}, .options = {.batch = 32}, .optimizer = ig::adam{}});
    ig::fit(trainer, ig::in_memory(ids, attention_mask, labels), {.epochs = 3});
}

void tune_head(const ig::model_file& file, const ig::array<float>& inputs, const ig::array<float>& labels) {
    const auto data = ig::in_memory(inputs, labels), validation = data;
    ig::runtime::cached_trainer<> trainer(
        file, {.loss = ig::cross_entropy{}, .options = {.batch = 32, .train_only = "fc"}, .optimizer = ig::adam{}});
    ig::fit(trainer, trainer.cached(data), trainer.cached(validation), {.epochs = 10});
}

std::size_t tune_in_library(const std::string& path, const std::string& tuned_path, const ig::array<float>& inputs,
                            const ig::array<float>& targets) {
    ig::library::model model(path, {.loss = INGRAIN_MSE, .learning_rate = 1e-3, .batch = 8});
    for (int step = 0; step < 20; ++step) model.train(inputs, targets);
    const ig::array<float> predicted = model.predict(inputs);
    model.save(tuned_path);
    return predicted.size();
}
