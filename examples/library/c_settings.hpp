/// The C API's settings, as those of C++.
#pragma once

#include <ingrain/ingrain.h>
#include <ingrain/prebuilt.hpp>

#include <sstream>

namespace ingrain::c_api {

template <text_part... Parts> void require(bool holds, const Parts&... cause) {
    if (!holds) status(failure::invalid_argument, cause...).check();
}

inline std::vector<input_shape> shapes_in(const char* given) {
    std::vector<input_shape> all;
    std::istringstream parts(given != nullptr ? given : "");
    for (std::string part; std::getline(parts >> std::ws, part, ',');) {
        const std::size_t equals = part.rfind('=');
        std::istringstream number(part.substr(equals + 1));
        std::int64_t extent = 0;
        require(equals != std::string::npos && equals > 0 && number >> extent && (number >> std::ws).eof() &&
                    extent > 0,
                "shapes has '", part, "', which is not like height=96");
        all.push_back({part.substr(0, equals), {extent}});
    }
    return all;
}

inline import_options import_options_of(const ingrain_settings& given) {
    require(given.train_last >= 0, "train_last is ", given.train_last, "; 0 trains all layers");
    require(given.output_holds <= INGRAIN_PROBABILITIES, "output_holds is no ingrain_content");
    return {.shapes = shapes_in(given.shapes),
            .classes = given.classes,
            .train_last = given.train_last > 0 ? given.train_last : -1,
            .max_trips = given.max_trips != 0 ? given.max_trips : import_options{}.max_trips,
            .freeze = given.freeze != nullptr ? given.freeze : "",
            .train = given.train != nullptr ? given.train : "",
            .output_holds = static_cast<output_kind>(given.output_holds)};
}

inline options options_of(const ingrain_settings& given) {
    return {.batch = given.batch != 0 ? given.batch : 1,
            .updates = given.max_gradient_norm > 0 ? updates::deferred : updates::eager,
            .memory_budget = static_cast<isize>(std::min<std::size_t>(given.memory_budget, PTRDIFF_MAX)),
            .max_threads = std::max(given.threads, options{}.max_threads)};
}

inline int threads_of(const ingrain_settings& given) { return given.threads != 0 ? given.threads : 1; }

/// An output of integers, such as an argmax beside the scores, takes no part in training.
template <output_loss Loss> struct on_real_outputs {
    static void attach(graph& g, std::span<const prediction> outputs) {
        for (const prediction& output : outputs)
            if (output.value.element() == dtype::real) losses<Loss>::attach(g, {&output, 1});
    }
};

inline runtime::any_loss loss_of(const ingrain_settings& given) {
    switch (given.loss) {
    case INGRAIN_MSE: return on_real_outputs<mse>{};
    case INGRAIN_CROSS_ENTROPY: return on_real_outputs<cross_entropy>{};
    case INGRAIN_SOFT_CROSS_ENTROPY: return on_real_outputs<soft_cross_entropy>{};
    case INGRAIN_BINARY_CROSS_ENTROPY: return on_real_outputs<binary_cross_entropy>{};
    default: throw error(failure::invalid_argument, "loss is no ingrain_loss");
    }
}

inline runtime::any_optimizer optimizer_of(const ingrain_settings& given) {
    require(given.learning_rate > 0, "a model with a loss needs a positive learning_rate");
    const auto with_settings = [&](auto chosen) -> runtime::any_optimizer {
        chosen.learning_rate = given.learning_rate;
        if (given.weight_decay != 0) chosen.weight_decay = given.weight_decay;
        if constexpr (requires { chosen.momentum; })
            chosen.momentum = given.momentum;
        else
            require(given.momentum == 0, "momentum is for SGD");
        return chosen;
    };
    switch (given.optimizer) {
    case INGRAIN_ADAM: return with_settings(adam{});
    case INGRAIN_ADAMW: return with_settings(adamw{});
    case INGRAIN_SGD: return given.momentum != 0 ? with_settings(sgd_momentum{}) : with_settings(sgd{});
    case INGRAIN_RMSPROP: return with_settings(rmsprop{});
    default: throw error(failure::invalid_argument, "optimizer is no ingrain_optimizer");
    }
}

inline prebuilt::trainer trainer_of(const model_file& file, const ingrain_settings& given) {
    return prebuilt::trainer(file, {.loss = loss_of(given),
                                    .options = options_of(given),
                                    .optimizer = optimizer_of(given),
                                    .max_gradient_norm = given.max_gradient_norm,
                                    .seed = given.seed,
                                    .threads = threads_of(given)});
}

inline prebuilt::predictor predictor_of(const model_file& file, const ingrain_settings& given) {
    return prebuilt::predictor(file, {.options = options_of(given), .threads = threads_of(given)});
}

} // namespace ingrain::c_api
