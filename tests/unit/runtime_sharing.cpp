/// Weights and runs that pass between trainers and predictors of the run-time executor, and to the compiled one.
#include "support/allocations.hpp"
#include "support/runtime_trainers.hpp"
#include "support/scratch_folder.hpp"
#include "support/trainers.hpp"

#include <ingrain/io/checkpoint.hpp>

#include <thread>

namespace runtime_sharing_test {

namespace ig = ingrain;
using support::check_close, support::check_failure, support::cpu_predictor, support::cpu_trainer, support::flat;
using support::numbers, support::same_bits, support::weights_of;

struct net {
    static constexpr void build(ig::graph& g) {
        const ig::tensor x = ig::dense(g.input("x", {ig::batch, 2}), "body", {.units = 19});
        g.output("y", ig::dense(ig::dropout(x, 0.25), "head", {.units = 3}));
    }
};

constexpr ig::options tuning{.batch = 4, .frozen = "body"};
using compiled_trainer = ig::trainer<net, ig::cross_entropy, ig::adam, tuning>;
using planned_trainer = support::planned::trainer<net, ig::cross_entropy, ig::adam, tuning>;
const ig::runtime::predictor_settings alike{.options = {.batch = 2, .frozen = "body"}};

const numbers x{1, 2, -3, 0.5}, labels{2, 0};

TEST_CASE("a run-time predictor has weights of its own, from its seed, and no memory for training") {
    cpu_predictor own(net{}, {.options = {.batch = 2}, .seed = 5});
    planned_trainer learner({.seed = 5});
    CHECK(same_bits(weights_of(own), weights_of(learner)));
    CHECK(own.bytes(ig::region::optimizer_state) == 0);
    const numbers before = flat(own.predict(x));
    check_close("y", before, flat(learner.predict(x)), 1e-6);
    learner.train(x, labels);
    CHECK(flat(own.predict(x)) == before);
}

TEST_CASE("a run-time predictor follows a trainer of either executor, if it stores weights alike") {
    const auto check = []<class Predictor>(auto learner, std::type_identity<Predictor> /*kind*/) {
        Predictor follower(net{}, learner, alike);
        const numbers before = flat(follower.predict(x));
        learner.train(x, labels);
        CHECK(flat(follower.predict(x)) != before);
        check_close("y", flat(follower.predict(x)), flat(learner.predict(x)), 1e-6);
        check_failure(Predictor::try_create(net{}, learner), {"stores weights otherwise", "copy_weights"});
    };
    check(planned_trainer(), std::type_identity<cpu_predictor>{});
    check(compiled_trainer(), std::type_identity<ig::runtime::predictor<>>{});
}

TEST_CASE("a run-time predictor takes what a mailbox last published, and only when it asks") {
    planned_trainer learner;
    ig::mailbox box(learner);
    cpu_predictor actor(net{}, box, alike);
    check_failure(cpu_predictor::try_create(net{}, box, alike), {"has a predictor already"});
    const numbers first = weights_of(learner);

    learner.train(x, labels);
    CHECK_FALSE(actor.refresh());
    box.publish();
    learner.train(x, labels);
    const long before = support::allocations();
    box.publish();
    CHECK(support::allocations() == before);
    CHECK(same_bits(weights_of(actor), first));
    CHECK(actor.refresh());
    CHECK(same_bits(weights_of(actor), weights_of(learner)));

    // The learner keeps all biases equal, so a mix of two publications would show.
    learner.set_parameter("head.weight", numbers(57));
    learner.set_parameter("head.bias", numbers(3));
    box.publish();
    std::jthread publisher([&] {
        for (int round = 1; round <= 200; ++round) {
            learner.set_parameter("head.bias", numbers(3, round));
            box.publish();
        }
    });
    for (double last = 0; last < 200; std::this_thread::yield()) {
        actor.refresh();
        const numbers y = flat(actor.predict(x));
        if (y != numbers(6, y[0]) || y[0] < last) FAIL("the predictor saw ", y, " after ", last);
        last = y[0];
    }
}

TEST_CASE_TEMPLATE("a checkpoint from either executor goes on in the other", Order,
                   std::pair<compiled_trainer, planned_trainer>, std::pair<planned_trainer, compiled_trainer>) {
    using first_trainer = typename Order::first_type;
    const support::scratch_folder folder;
    const ig::in_memory data(ig::array<float>{{1, 0}, {0, 1}, {2, 1}, {-1, 3}, {0, 2}, {1, 1}},
                             std::vector{0, 1, 2, 0, 1, 2});
    first_trainer first({.optimizer = {.learning_rate = 0.05, .beta1 = 0.8}, .seed = 3});
    first.tune("head.bias", {.learning_rate = 2});
    const ig::fit_state whole = ig::fit(first, data, {.epochs = 3, .seed = 7}, ig::checkpoints{folder / "latest", 1},
                                        ig::after_batch([&](ig::fit_run& /*run*/) {
                                            if (first.steps() == 3)
                                                std::filesystem::copy_file(folder / "latest", folder / "third");
                                        }));

    typename Order::second_type second;
    const ig::fit_options rest = ig::load_checkpoint(second, folder / "third");
    CHECK(second.steps() == 3);
    first_trainer again;
    ig::load_checkpoint(again, folder / "third");
    ig::save_checkpoint(again, folder / "by_first");
    ig::save_checkpoint(second, folder / "by_second");
    CHECK(support::content_of(folder / "by_first") == support::content_of(folder / "by_second"));

    const ig::fit_state resumed = ig::fit(second, data, rest);
    CHECK(second.steps() == first.steps());
    check_close("loss", {resumed.history.at(2)["loss"]}, {whole.history.at(2)["loss"]}, 1e-5);
    check_close("weights", weights_of(second), weights_of(first), 1e-5);
}

} // namespace runtime_sharing_test
