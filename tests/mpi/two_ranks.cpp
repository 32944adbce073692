/// Under `mpirun -n 2`: two ranks follow one process, and fail together.
#define DOCTEST_CONFIG_IMPLEMENT
#include <ingrain/dist/mpi.hpp>
#include <ingrain/io/checkpoint.hpp>
#include <ingrain/language.hpp>

#include <doctest/doctest.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>

namespace {

namespace ig = ingrain;

struct classifier {
    static constexpr void build(ig::graph& g) {
        auto x = g.input("x", {ig::batch, 300});
        x = ig::tanh(ig::dense(ig::dense(x, "fixed", {.units = 300}), "hidden", {.units = 500}));
        g.output("logits", ig::dense(x, "head", {.units = 3}));
    }
};

struct normalised {
    static constexpr void build(ig::graph& g) {
        g.output("y", ig::dropout(ig::batch_norm(g.input("x", {ig::batch, 64}), "norm", {.momentum = 0.5}), 0.5));
    }
};

/// Its losses are a mean over counted labels, a mean over samples and a sum.
struct three_losses {
    static constexpr void build(ig::graph& g) {
        const ig::tensor scores = ig::dense(g.input("x", {ig::batch, 300}), "head", {.units = 3});
        g.loss("labels", ig::cross_entropy::of({scores, "labels"}));
        g.loss("samples", ig::mean(ig::square(scores)));
        g.loss("sum", ig::sum(ig::tanh(scores)), 0.25);
    }
};

struct centred {
    static constexpr void build(ig::graph& g) {
        const ig::tensor x = ig::dense(g.input("x", {ig::batch, 2}), "head", {.units = 1});
        g.output("y", ig::sub(x, ig::mean(x), "centre"));
    }
};

// The comparison uses the same type as one process, to which it gives whole batches.
using shared_trainer = ig::mpi::trainer<classifier, ig::cross_entropy, ig::sgd_momentum,
                                        ig::options{.batch = 16, .frozen = "fixed", .keep_outputs = true}>;
using planned_trainer = ig::mpi::runtime_trainer<>;
using lone_trainer = shared_trainer::local_type;
constexpr ig::sgd_momentum descent{.learning_rate = 0.05, .momentum = 0.5};

int rank() { return ig::mpi::communicator().rank(); }

struct samples {
    xt::xtensor<float, 2> x;
    std::vector<int> labels;

    samples(std::size_t first, std::size_t last) : x(xt::zeros<float>({last - first, std::size_t{300}})) {
        for (std::size_t at = 0; at < x.size(); ++at)
            x.flat(at) = static_cast<float>(ig::detail::random_stream(7).bits(first * 300 + at) % 201) / 100 - 1;
        for (std::size_t at = first; at < last; ++at) labels.push_back(static_cast<int>(at % 3));
    }
    auto data() const { return ig::in_memory(x, labels); }
};

float distance(const auto& a, const auto& b) {
    float most = 0;
    for (const ig::parameter_info& each : a.parameters()) {
        const auto ours = a.parameter(each.name), theirs = b.parameter(each.name);
        for (std::size_t at = 0; at < ours.size(); ++at)
            if (const float apart = std::abs(ours.flat(at) - theirs.flat(at)); !(apart <= most))
                most = std::isnan(apart) ? 1 : apart;
    }
    return most;
}

bool same_on_both(const ig::array<float>& values) {
    return ig::mpi::communicator().all_same(
        std::hash<std::string_view>{}({reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)}));
}

void check_failure(const ig::status& outcome, std::string_view part) {
    CHECK_MESSAGE(outcome.message().find(part) != std::string_view::npos, std::string(outcome.message()));
}

TEST_CASE("two ranks at batch 8 follow one at 16, whatever the last batch, the buckets and the threads") {
    struct setup {
        std::size_t size, bucket_bytes, buckets;
        int threads;
    };
    for (const setup each : {setup{33, 0, 4, 1}, setup{35, 4096, 2, 2}, setup{32, 1U << 30U, 1, 1}}) {
        CAPTURE(each.size);
        const samples training(0, each.size), held_out(100, 117);
        const ig::fit_options plan{.epochs = 2, .batch_size = 16, .seed = 3};
        lone_trainer one({.optimizer = descent, .max_gradient_norm = 2});
        // Rank 1 has other weights and another rate, until rank 0's arrive.
        shared_trainer two({.optimizer = rank() == 0 ? descent : ig::sgd_momentum{},
                            .max_gradient_norm = 2,
                            .seed = static_cast<std::uint64_t>(rank()),
                            .threads = each.threads},
                           {.bucket_bytes = each.bucket_bytes});
        CHECK(two.bucket_count() == each.buckets);
        CHECK(two.threads() == each.threads);
        CHECK(distance(one, two) == 0);

        const auto wanted = ig::fit(one, training.data(), held_out.data(), plan, ig::accuracy{}).history.back();
        CHECK(distance(one, two) > 1e-3);
        const auto found = ig::fit(two, training.data(), held_out.data(), plan, ig::accuracy{}).history.back();
        CHECK(distance(one, two) < 1e-5);
        CHECK(same_on_both(two.parameter("hidden.weight")));
        CHECK(two.steps() == one.steps());
        for (const char* name : {"loss", "accuracy", "validation_loss", "validation_accuracy"})
            CHECK(std::abs(found[name] - wanted[name]) < 1e-5);
        CHECK(ig::evaluate(two, held_out.data(), ig::accuracy{})["loss"] == found["validation_loss"]);
    }
}

void check_uneven_shares(auto one, auto two) {
    const auto padded = [](std::size_t first, std::size_t last) {
        samples some(first, last);
        for (std::size_t at = first; at < last; ++at)
            if (at % 4 == 0 || at > 10) some.labels[at - first] = ig::padding_label;
        return some;
    };
    const auto share = [&](std::size_t first, std::size_t cut, std::size_t last) {
        return rank() == 0 ? padded(first, cut) : padded(cut, last);
    };
    const samples whole = padded(0, 13);
    one.train(whole.x, whole.labels);
    for (const samples& own : {share(0, 1, 6), share(6, 6, 10), share(10, 13, 13)}) two.accumulate(own.x, own.labels);
    two.update();
    CHECK(distance(one, two) < 1e-5);

    const samples own = share(0, 10, 13), none(0, 0);
    CHECK(two.train(own.x, own.labels) == doctest::Approx(one.train(whole.x, whole.labels)).epsilon(1e-5));
    CHECK(distance(one, two) < 1e-5);
    check_failure(two.try_train(none.x, none.labels), "no rank was given a sample");
}

TEST_CASE("shares and accumulated batches count by their labels, even where a rank has none") {
    check_uneven_shares(lone_trainer({.optimizer = descent}), shared_trainer({.optimizer = descent}));
    using mixed = ig::mpi::trainer<three_losses, ig::own_losses, ig::sgd_momentum, ig::options{.batch = 16}>;
    check_uneven_shares(mixed::local_type({.optimizer = descent}), mixed({.optimizer = descent}));
    const planned_trainer::settings_type chosen{.options = {.batch = 16, .updates = ig::updates::deferred},
                                                .optimizer = descent};
    check_uneven_shares(planned_trainer::local_type(three_losses{}, chosen), planned_trainer(three_losses{}, chosen));
}

TEST_CASE("two ranks of the run-time executor follow one compiled trainer, and its checkpoint") {
    const samples training(0, 35), held_out(100, 117);
    const ig::fit_options plan{.epochs = 2, .batch_size = 16, .seed = 3};
    lone_trainer one({.optimizer = descent, .max_gradient_norm = 2});
    planned_trainer::settings_type chosen{.loss = ig::cross_entropy{},
                                          .options = {.batch = 8, .frozen = "fixed", .keep_outputs = true},
                                          .optimizer = rank() == 0 ? descent : ig::sgd_momentum{},
                                          .max_gradient_norm = 2,
                                          .seed = static_cast<std::uint64_t>(rank()),
                                          .threads = 2};
    planned_trainer two(classifier{}, chosen, {.bucket_bytes = 4096});
    CHECK(two.bucket_count() == 2);
    CHECK(distance(one, two) == 0);

    const auto wanted = ig::fit(one, training.data(), held_out.data(), plan, ig::accuracy{}).history.back();
    const auto found = ig::fit(two, training.data(), held_out.data(), plan, ig::accuracy{}).history.back();
    CHECK(distance(one, two) < 1e-5);
    CHECK(same_on_both(two.parameter("hidden.weight")));
    for (const char* name : {"loss", "accuracy", "validation_loss", "validation_accuracy"})
        CHECK(std::abs(found[name] - wanted[name]) < 1e-5);

    const std::string path = "compiled" + std::to_string(rank());
    ig::save_checkpoint(one, path);
    ig::load_checkpoint(two, path);
    std::filesystem::remove(path);
    CHECK(distance(one, two) == 0);

    const samples own(0, 8);
    check_failure(rank() == 0 ? two.try_train(own.x, own.labels) : two.try_train(own.x),
                  "rank 1: the call has 1 tensors");
    CHECK(distance(one, two) == 0);

    // These two keep as much state, so only their kinds tell them apart.
    chosen.optimizer = rank() == 0 ? ig::runtime::any_optimizer(descent) : ig::rmsprop{};
    check_failure(planned_trainer::try_create(classifier{}, chosen), "kind of optimizer");
    check_failure(planned_trainer::try_create(centred{}, {.loss = ig::mse{}}), "'centre' depends on the whole batch");
}

TEST_CASE("the ranks' shares may differ in shape, and one that the model refuses fails on both") {
    const auto model = [](ig::graph& g, ig::runtime::input_shapes shapes) {
        const ig::tensor x = g.input("x", shapes.empty() ? ig::shape{ig::batch, 2, 3} : shapes[0]);
        // Only a long sequence takes this way, so the ranks' plans have different steps.
        const ig::tensor y = ig::dense(x, "body", {.units = 4});
        g.loss("sum", ig::sum(ig::dense(x.extent(1) > 2 ? ig::softmax(ig::softmax(y, 1)) : y, "head", {.units = 2})));
    };
    const auto steps = [](std::size_t length, std::size_t width = 3) {
        auto x = ig::array<float>::from_shape({2, length, width});
        for (std::size_t at = 0; at < x.size(); ++at) x.flat(at) = std::sin(static_cast<float>(at));
        return x;
    };
    const planned_trainer::settings_type chosen{
        .options = {.batch = 2, .reduction = ig::reduction::sum, .updates = ig::updates::deferred},
        .optimizer = descent};
    planned_trainer::local_type one(model, chosen);
    planned_trainer two(model, chosen, {.bucket_bytes = 0});
    for (const std::size_t longer : {5U, 9U}) {
        const float loss = one.accumulate(steps(2)) + one.accumulate(steps(longer));
        one.update();
        CHECK(two.train(steps(rank() == 0 ? 2 : longer)) == doctest::Approx(loss));
        CHECK(distance(one, two) < 1e-5);
    }
    check_failure(two.try_train(steps(2, rank() == 0 ? 3 : 4)), "rank 1: with inputs of [batch, 2, 4]");
    CHECK(distance(one, two) < 1e-5);
}

TEST_CASE("a model that needs the whole batch is refused, unless a share will do") {
    using mixing = ig::mpi::trainer<centred, ig::mse, ig::sgd, ig::options{.batch = 2}>;
    check_failure(mixing::try_create(), "'centre' depends on the whole batch");
    CHECK(mixing::try_create({}, {.reduce_by_share = true}).ok());
}

TEST_CASE("a failure on one rank is a failure on both, and changes nothing") {
    const lone_trainer untouched;
    shared_trainer two;
    samples all(0, 16);
    all.labels[12] = 3;
    const auto fitted = ig::try_fit(two, all.data(), {.shuffle = false});
    CHECK(fitted.kind() == ig::failure::out_of_range);
    check_failure(fitted, "epoch 1, batch 1: rank 1: ");

    all.labels[12] = 0;
    const samples fewer(0, 15);
    const samples& uneven = rank() == 0 ? all : fewer;
    check_failure(two.try_train(all.x, uneven.labels), "rank 1: target");
    check_failure(ig::try_fit(two, ig::in_memory(all.x, uneven.labels)), "rank 1: in_memory");
    check_failure(ig::try_fit(two, uneven.data()), "the whole data set");
    check_failure(ig::try_fit(two, all.data(), {.batch_size = 33}), "takes 1 to 32");
    check_failure(shared_trainer::try_create({.threads = -rank()}), "rank 1: threads is -1");
    check_failure(shared_trainer::try_create({}, {.bucket_bytes = uneven.labels.size()}), "same bucket_bytes");
    CHECK(two.steps() == 0);
    CHECK(distance(untouched, two) == 0);
    CHECK(two.try_train(all.x, all.labels).ok());
}

TEST_CASE("frozen images are compared, not sent") {
    const lone_trainer source({.seed = 5});
    const ig::aligned_vector image = ig::frozen_image(source);
    const ig::buffers given{.frozen_image = image};
    CHECK(shared_trainer({.buffers = given}).parameter("fixed.bias")(0) == source.parameter("fixed.bias")(0));
    check_failure(shared_trainer::try_create({.buffers = rank() == 0 ? given : ig::buffers{}}), "same frozen_image");
}

TEST_CASE("a callback that stops or fails on one rank does so on both") {
    shared_trainer two;
    const samples all(0, 8);
    int calls = 0;
    const ig::fit_state stopped =
        ig::fit(two, all.data(), {.epochs = 5}, ig::mpi::on_root(ig::after_epoch([&](ig::fit_run& run) {
                    if (++calls == 2) run.stop();
                })));
    CHECK(stopped.epoch == 2);
    CHECK(calls == (rank() == 0 ? 2 : 0));
    const auto fails = [](ig::fit_run&) {
        return rank() == 1 ? ig::status(ig::failure::bad_file, "full") : ig::status();
    };
    check_failure(ig::try_fit(two, all.data(), {}, ig::after_batch(fails)), "rank 1: full");
}

TEST_CASE("running statistics are averaged by samples, summed losses add up, and each rank drops other values") {
    ig::mpi::trainer<normalised, ig::mse, ig::sgd,
                     ig::options{.batch = 6, .reduction = ig::reduction::sum, .keep_outputs = true}>
        two;
    // Rank 0 has 1 and 3, and rank 1 has 9 and 11 three times over.
    std::vector<float> x(rank() == 0 ? 2 * 64 : 6 * 64);
    for (std::size_t at = 0; at < x.size(); ++at)
        x[at] = (rank() == 0 ? 1.0F : 9.0F) + (at / 64 % 2 == 0 ? 0.0F : 2.0F);
    const std::vector<float> zeros(x.size());
    double both = two.local().evaluate(x, zeros);
    two.ranks().add_up({&both, 1});
    CHECK(two.evaluate(x, zeros) == doctest::Approx(both));

    two.train(x, zeros);
    CHECK(two.parameter("norm.running_mean")(5) == doctest::Approx(0.5 * (2 * 2 + 6 * 10) / 8));
    CHECK(two.parameter("norm.running_var")(5) == doctest::Approx(0.5 + 0.5 * (2 * 2 + 6 * 1.2) / 8));
    CHECK(same_on_both(two.parameter("norm.running_var")));
    std::uint64_t mask = 0;
    for (const auto y = two.output(); const std::size_t at : ig::detail::natural_order(64))
        mask = 2 * mask + (y(0, at) == 0);
    CHECK_FALSE(two.ranks().all_same(mask));
}

TEST_CASE("the last layer's bucket leaves before the backward pass ends") {
    const ig::detail::gradient_exchange<float> exchange({}, shared_trainer::executors_type::placed, 4096);
    CHECK(exchange.buckets()[0].last_step + 1 < exchange.buckets()[1].last_step);
    CHECK(exchange.buckets()[0].bytes + exchange.buckets()[1].bytes == shared_trainer::gradient_bytes);
}

TEST_CASE("two ranks train an adapter as one process does, though their shares take unequal passes or none") {
    const auto folder = std::filesystem::path(__FILE__).parent_path() / "../fixtures/data/language/qwen3/model";
    const ig::language_model model = ig::language_model::read(folder);
    std::vector<ig::example> examples;
    for (const std::size_t length : {200U, 150U, 9U, 5U, 30U}) {
        std::vector<ig::token> ids(length);
        std::iota(ids.begin(), ids.end(), static_cast<ig::token>(length));
        examples.push_back({ids, ids});
    }
    const ig::packed data(examples);
    const ig::adapter start(model, {.rank = 2});
    const ig::lora_trainer_settings chosen{.batch_size = 4, .max_length = 200, .optimizer = descent};
    ig::lora_trainer one(model, start, chosen);
    ig::lora_trainer<planned_trainer> two(model, start, chosen);
    const ig::fit_options plan{.epochs = 2, .batch_size = 4, .shuffle = false};
    const ig::fit_state alone = ig::fit(one, data, data, plan), shared = ig::fit(two, data, data, plan);
    for (const char* reading : {"loss", "validation_loss"})
        CHECK(std::abs(shared.history[1][reading] - alone.history[1][reading]) < 1e-5);
    CHECK(alone.history[1]["loss"] < alone.history[0]["loss"] - 1e-3);
    CHECK(distance(one, two) < 1e-5);
    CHECK(two.trained_tokens() == one.trained_tokens());
}

// Each is a job of its own, in one folder and in this order. Those in which a rank leaves must end with an error.
TEST_SUITE("restart" * doctest::skip()) {
    const ig::fit_options three_epochs{.epochs = 3, .batch_size = 16};

    TEST_CASE("dies") {
        shared_trainer two({.optimizer = descent});
        const auto dies = [&](ig::fit_run&) {
            if (rank() == 1 && two.steps() == 5) static_cast<void>(std::raise(SIGKILL));
        };
        const samples all(0, 33);
        const ig::checkpoints saving{.path = "rank" + std::to_string(rank()), .every_steps = 2};
        ig::fit(two, all.data(), three_epochs, saving, ig::after_batch(dies));
    }

    TEST_CASE("exits") {
        shared_trainer two({.optimizer = descent});
        if (rank() == 1) std::exit(3);
        const samples all(0, 33);
        ig::fit(two, all.data(), three_epochs);
    }

    TEST_CASE("returns") {
        shared_trainer two({.optimizer = descent});
        if (rank() == 1) return;
        const samples all(0, 33);
        ig::fit(two, all.data(), three_epochs);
    }

    TEST_CASE("resumes") {
        CHECK_FALSE(std::filesystem::exists("rank1"));
        const samples all(0, 33);
        shared_trainer unbroken({.optimizer = descent}), resumed;
        const ig::fit_options rest = ig::load_checkpoint(resumed, "rank0");
        CHECK(resumed.steps() == 4);
        const ig::fit_state wanted = ig::fit(unbroken, all.data(), three_epochs);
        CHECK(ig::fit(resumed, all.data(), rest).history[1].readings == wanted.history[1].readings);
        CHECK(distance(unbroken, resumed) == 0);
    }
}

} // namespace

int main(int argc, char** argv) {
    if (shared_trainer::try_create().kind() != ig::failure::wrong_order) return 1;
    const ig::mpi::session session;
    return doctest::Context(argc, argv).run();
}
