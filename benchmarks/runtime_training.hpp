/// Any model of one input and one target on the run-time executor, with a random batch.
#pragma once

#include "random_batch.hpp"
#include "registry.hpp"

#include <ingrain/compiler/print.hpp>
#include <ingrain/prebuilt.hpp>

#include <stdexcept>
#include <variant>

namespace benchmarks {

using runtime_trainer = ingrain::runtime::trainer<ingrain::adam, ingrain::backend::prebuilt>;

/// Tokens are below `vocabulary` or, if that is 0, below the classes of the output.
inline training on_random_batch(const std::shared_ptr<runtime_trainer>& model, int vocabulary) {
    if (model->inputs().size() != 1 || model->targets().size() != 1)
        throw std::invalid_argument("only a model of one input and one output can be timed");
    std::mt19937 generator(1);
    const auto draw = [&](const ingrain::port_info& port,
                          int limit) -> std::variant<std::vector<float>, std::vector<std::int32_t>> {
        if (port.element == ingrain::dtype::real)
            return random_values<ingrain::dtype::real>(port.shape, limit, generator);
        return random_values<ingrain::dtype::integer>(port.shape, limit, generator);
    };
    const int classes = model->outputs()[0].shape[-1];
    auto inputs = draw(model->inputs()[0], vocabulary > 0 ? vocabulary : classes);
    auto targets = draw(model->targets()[0], classes);
    return {.step =
                [model, x = std::move(inputs), y = std::move(targets)] {
                    return std::visit([&](const auto&... data) { return model->train(data...); }, x, y);
                },
            .profile = [model] { return to_string(model->profile()); },
            .parameters = model->parameter_count(),
            .memory_bytes = model->memory_bytes(),
            .threads = model->threads()};
}

} // namespace benchmarks
