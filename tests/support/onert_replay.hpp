/// Replays onert's published cases. tests/unit/onert_cases.py writes the calls.
#pragma once

#include "support/trainers.hpp"

namespace support::onert {

namespace ig = ingrain;

/// Each step holds the model's inputs and then its target.
template <std::size_t Tensors> struct training {
    double learning_rate = 0;
    std::vector<std::pair<std::string_view, numbers>> parameters;
    std::vector<std::array<numbers, Tensors>> steps;
    numbers epoch_losses;
    double tolerance = 0;
};

/// An epoch's loss is the mean of its steps' losses.
template <class Model, class Loss, ig::options Options, std::size_t Tensors>
void replay(const training<Tensors>& published) {
    support::trainer<Model, Loss, ig::sgd, Options> trainer({.optimizer = {.learning_rate = published.learning_rate}});
    REQUIRE(published.parameters.size() == trainer.parameters().size());
    for (const auto& [name, values] : published.parameters) trainer.set_parameter(name, values);
    for (const double expected : published.epoch_losses) {
        double total = 0;
        for (const auto& step : published.steps)
            total += std::apply([&](const auto&... data) { return trainer.train(data...); }, step);
        CAPTURE(expected);
        CHECK(std::abs(total / static_cast<double>(published.steps.size()) - expected) <= published.tolerance);
    }
}

/// One evaluation of a loss, with a row for each sample.
struct evaluation {
    std::vector<numbers> scores;
    std::vector<numbers> targets;
    numbers losses;
    std::vector<numbers> gradients; ///< Of the scores, if published.
    double tolerance = 0;
};

/// Its output is the column of `scores` that a one-hot input chooses, so that the output's gradient can be read.
template <int Samples, int Features, bool Softmax> struct lookup {
    static constexpr void build(ig::graph& g) {
        const ig::tensor y = ig::dense(g.input("choice", {ig::batch, Samples}),
                                       g.parameter("scores", {Features, Samples}, ig::init::zeros));
        g.output("y", Softmax ? ig::softmax(y) : y);
    }
};

template <int Samples, int Features, bool Softmax, class Loss, ig::reduction Reduction>
void evaluate(const evaluation& published) {
    support::trainer<lookup<Samples, Features, Softmax>, Loss, ig::sgd,
                     ig::options{.batch = Samples, .reduction = Reduction, .updates = ig::updates::deferred}>
        trainer;
    numbers scores, choices, targets;
    for (std::size_t feature = 0; feature < Features; ++feature)
        for (const numbers& row : published.scores) scores.push_back(row[feature]);
    trainer.set_parameter("scores", scores);
    for (std::size_t sample = 0; sample < Samples; ++sample) {
        for (std::size_t other = 0; other < Samples; ++other) choices.push_back(other == sample ? 1 : 0);
        targets.insert(targets.end(), published.targets[sample].begin(), published.targets[sample].end());
    }

    trainer.accumulate(choices, targets);
    const numbers gradient = flat(trainer.gradient("scores"));
    for (std::size_t sample = 0; sample < Samples; ++sample) {
        CAPTURE(sample);
        const double alone =
            trainer.accumulate(std::span(choices).subspan(sample * Samples, Samples), published.targets[sample]);
        CHECK(std::abs(alone - published.losses[sample]) <= published.tolerance);
        for (std::size_t feature = 0; feature < Features && !published.gradients.empty(); ++feature)
            CHECK(std::abs(gradient[feature * Samples + sample] - published.gradients[sample][feature]) <=
                  published.tolerance);
    }
}

} // namespace support::onert
