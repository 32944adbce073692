/// Recurrent layers, control flow and clipping against PyTorch.
#include "support/pytorch.hpp"

namespace pytorch_sequences_test {

namespace ig = ingrain;
using support::tested_backend;

struct recurrent {
    static constexpr void build(ig::graph& g) {
        const auto [y, hidden, cell] =
            ig::lstm(g.input("x", {ig::batch, 4, 3}), "lstm", {.units = 5, .layers = 2, .bidirectional = true});
        const ig::recurrent_result second =
            ig::gru(y, "gru", {.units = 5, .hidden = ig::slice(cell, {.axis = 1, .stop = 1})});
        g.output("hidden", hidden);
        g.output("last", second.hidden);
        g.output("z", second.output);
        g.loss("z", ig::sum(ig::square(second.output)) + ig::sum(hidden));
    }
};

/// The data decides both the number of trips and the branch of each.
struct control_flow {
    static constexpr void build(ig::graph& g) {
        const ig::tensor x = g.input("x", {ig::batch, 3});
        const auto trip = [&](const ig::tensor_list& state) {
            const ig::tensor next = ig::if_else(
                ig::sum(state[0]) > 0, [&] { return ig::tanh(ig::dense(state[0], "first", {.units = 3})) + x; },
                [&] { return ig::tanh(ig::dense(state[0], "second", {.units = 3})) - x; });
            return ig::tensor_list{next, state[1] + 1 + ig::sum(ig::abs(next))};
        };
        const auto goes_on = [](const ig::tensor_list& state) { return state[1] < 7; };
        g.output("y", ig::while_loop(ig::tensor_list{x, g.scalar(0)}, goes_on, trip, {.max_trips = 7})[0]);
    }
};

struct two_layers {
    static constexpr void build(ig::graph& g) {
        g.output("y", ig::dense(ig::tanh(ig::dense(g.input("x", {ig::batch, 3}), "body", {.units = 5})), "head",
                                {.units = 3}));
    }
};

TEST_CASE("a stacked bidirectional LSTM, and a GRU from a given state, equal PyTorch's") {
    support::trainer<recurrent, ig::own_losses, ig::sgd, support::observed<>, tested_backend> trainer(
        {.optimizer = {0.05}});
    support::check_training(trainer, support::fixture("recurrent"));
}

TEST_CASE("a branch in a loop trains as Python's if and while do") {
    support::trainer<control_flow, ig::mse, ig::sgd, ig::options{.batch = 3}, tested_backend> trainer(
        {.optimizer = {0.1}});
    const support::fixture run("control_flow");
    support::check_training(trainer, run);
    support::check_prediction(trainer, run);
}

TEST_CASE("clipping and per-layer settings equal clip_grad_norm_ and parameter groups") {
    support::trainer<two_layers, ig::mse, ig::adamw, ig::options{.batch = 3, .updates = ig::updates::deferred},
                     tested_backend>
        trainer({.optimizer = {.learning_rate = 0.1}, .max_gradient_norm = 0.7});
    trainer.tune("body", {.learning_rate = 0.1, .weight_decay = 0});
    support::check_training(trainer, support::fixture("clipped"));
}

} // namespace pytorch_sequences_test
