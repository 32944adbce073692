/// fit, and the data sets, metrics and callbacks that it takes.
#include "support/scratch_folder.hpp"
#include "support/trainers.hpp"

#include <doctest/doctest.h>

#include <set>

namespace fit_test {

namespace ig = ingrain;
using indices = std::vector<std::size_t>;

struct classifier {
    static constexpr void build(ig::graph& g) {
        g.output("logits", ig::dense(g.input("x", {ig::batch, 2}), "head", {.units = 3}));
    }
};
using small_trainer =
    support::trainer<classifier, ig::cross_entropy, ig::adam, ig::options{.batch = 4}, ig::backend::reference>;

struct two_heads {
    static constexpr void build(ig::graph& g) {
        const auto x = g.input("x", {ig::batch, 2});
        const auto offset = g.input("offset", {ig::batch, 1});
        g.output("kind", ig::dense(x, "kinds", {.units = 3}));
        g.output("size", ig::dense(x, "sizes", {.units = 1}) + offset);
    }
};
using two_headed_trainer = support::trainer<two_heads, ig::losses<ig::cross_entropy, ig::mse>, ig::sgd,
                                            ig::options{.batch = 4, .keep_outputs = true}, ig::backend::reference>;

small_trainer fresh_trainer() { return small_trainer({.optimizer = {.learning_rate = 0.1}, .seed = 3}); }

auto weights_of(const small_trainer& trainer) {
    return std::pair{trainer.parameter("head.weight"), trainer.parameter("head.bias")};
}

bool says(const ig::status& outcome, std::string_view part) {
    INFO(std::string(outcome.message()));
    CHECK(!outcome.ok());
    return outcome.message().find(part) != std::string_view::npos;
}

/// Three separable classes, made on demand as a file would be read. It notes what it is asked for.
struct points {
    using batch_type = std::tuple<std::vector<float>, std::vector<int>>;

    std::size_t count = 10;
    std::size_t label_shift = 0;
    std::size_t unreadable = 1000;
    std::vector<indices> asked{};

    std::size_t size() const { return count; }
    ig::status gather(std::span<const std::size_t> wanted, batch_type& batch) {
        asked.emplace_back(wanted.begin(), wanted.end());
        auto& [x, labels] = batch = {};
        for (const std::size_t at : wanted) {
            if (at == unreadable) return ig::status(ig::failure::invalid_argument, "cannot read sample ", at);
            const float jitter = static_cast<float>(at) / 100;
            x.insert(x.end(), {at % 3 == 1 ? 1 + jitter : -jitter, at % 3 == 2 ? 1 - jitter : jitter});
            labels.push_back(static_cast<int>((at + label_shift) % 3));
        }
        return {};
    }
};

struct logger {
    std::string log;
    void before_fit(auto& /*trainer*/, const ig::fit_run& /*run*/) { log += '<'; }
    void before_batch(auto& /*trainer*/, const ig::fit_run& /*run*/) { log += '('; }
    void after_batch(auto& /*trainer*/, const ig::fit_run& /*run*/) { log += ')'; }
    void after_epoch(auto& /*trainer*/, const ig::fit_run& /*run*/) { log += 'e'; }
    void after_fit(auto& /*trainer*/, const ig::fit_run& /*run*/) { log += '>'; }
};

auto stop_after(int batches) {
    return ig::after_batch([batches](ig::fit_run& run) mutable {
        if (--batches == 0) run.stop();
    });
}

std::vector<ig::epoch_record> history_of(std::string_view label, std::initializer_list<double> values) {
    std::vector<ig::epoch_record> history;
    for (const double value : values) history.emplace_back().readings.add(label, {value, 1});
    return history;
}

ig::result<ig::tally> measure(const ig::metric auto& metric, const ig::shape& shape, const std::vector<double>& output,
                              const std::vector<double>& target, ig::layout_id layout = ig::layout_id::none) {
    return metric.measure({output, target, shape, layout});
}

std::string shown_by(ig::progress_style style, int batches) {
    std::FILE* const file = std::tmpfile();
    REQUIRE(file != nullptr);
    small_trainer trainer = fresh_trainer();
    ig::fit(trainer, points{}, {.epochs = 2}, ig::progress(file, style), stop_after(batches));
    std::string shown(static_cast<std::size_t>(std::ftell(file)), ' ');
    CHECK(std::fseek(file, 0, SEEK_SET) == 0);
    CHECK(std::fread(shown.data(), 1, shown.size(), file) == shown.size());
    CHECK(std::fclose(file) == 0);
    return shown;
}

TEST_CASE("a shuffle is uniform and depends on size, seed and epoch alone") {
    const indices order = ig::shuffled_order(50, 1, 2);
    CHECK(std::ranges::is_permutation(order, ig::detail::natural_order(50)));
    CHECK(order == ig::shuffled_order(50, 1, 2));
    CHECK(order != ig::shuffled_order(50, 1, 3));
    CHECK(order != ig::shuffled_order(50, 2, 2));
    CHECK(ig::shuffled_order(0, 1, 2).empty());
    // Saved positions in an epoch depend on this order.
    CHECK(ig::shuffled_order(8, 1, 2) == indices{7, 3, 2, 4, 6, 1, 0, 5});

    std::multiset<indices> seen;
    for (int epoch = 0; epoch < 6000; ++epoch) seen.insert(ig::shuffled_order(3, 0, epoch));
    indices each{0, 1, 2};
    do CHECK(static_cast<double>(seen.count(each)) == doctest::Approx(1000).epsilon(0.12));
    while (std::ranges::next_permutation(each).found);
}

TEST_CASE("in_memory gathers rows of containers, views, lazy expressions and vectors") {
    const xt::xtensor<int, 3> x{{{1, 2}, {3, 4}}, {{5, 6}, {7, 8}}, {{9, 10}, {11, 12}}};
    const xt::xtensor<int, 3, xt::layout_type::column_major> by_columns = x;
    const ig::in_memory data(x, by_columns, x * 0.5, xt::view(x, xt::all(), xt::all(), 1), std::vector{7, 8, 9});
    decltype(data)::batch_type batch;
    CHECK(data.size() == 3);
    for (const indices& wanted : {indices{2, 0}, indices{1}, indices{1, 2, 1, 0}}) {
        REQUIRE(data.gather(wanted, batch).ok());
        const auto& [plain, columns, halves, strided, flat] = batch;
        REQUIRE(plain.shape() == indices{wanted.size(), 2, 2});
        REQUIRE(strided.shape() == indices{wanted.size(), 2});
        REQUIRE(flat.size() == wanted.size());
        for (std::size_t at = 0; at < plain.size(); ++at) {
            const int expected = x.data()[wanted[at / 4] * 4 + at % 4];
            CHECK(plain.data()[at] == expected);
            CHECK(columns.data()[at] == expected);
            CHECK(halves.data()[at] == expected * 0.5);
            CHECK(strided.data()[at / 2] == expected + expected % 2);
            CHECK(std::cmp_equal(flat[at / 4], 7 + wanted[at / 4]));
        }
    }
    CHECK(says(data.gather(indices{3}, batch), "no sample 3 among 3"));

    const ig::in_memory uneven(x, std::vector{1, 2});
    decltype(uneven)::batch_type unused;
    CHECK(says(uneven.gather(indices{0}, unused), "argument 2 has 2 samples and the first has 3"));
}

TEST_CASE("hold_out parts the samples") {
    points data;
    const auto asked_by = [&](const ig::subset<points>& part) {
        points::batch_type batch;
        CHECK(part.gather(ig::detail::natural_order(part.size()), batch).ok());
        return data.asked.back();
    };
    const auto last = ig::hold_out(data, {.fraction = 0.3, .shuffle = false});
    CHECK(asked_by(last.training) == indices{0, 1, 2, 3, 4, 5, 6});
    CHECK(asked_by(last.validation) == indices{7, 8, 9});

    const auto random = ig::hold_out(data, {.fraction = 0.3, .seed = 1});
    indices both = asked_by(random.validation);
    CHECK(both.size() == 3);
    CHECK(!std::ranges::is_permutation(both, indices{7, 8, 9}));
    std::ranges::copy(asked_by(random.training), std::back_inserter(both));
    CHECK(std::ranges::is_permutation(both, ig::detail::natural_order(10)));

    CHECK(says(ig::try_hold_out(data, {.fraction = 20}), "above 0 and below 1"));
    CHECK(says(ig::try_hold_out(data, {.fraction = 0.01}), "none for validation"));
    CHECK(says(ig::try_hold_out(data, {.fraction = 0.99}), "none for training"));
}

TEST_CASE("hold_out draws by the seed, and from each class in proportion") {
    // Sorted by class: 50, 30 and 20 samples, and one of a class of its own.
    std::vector<int> numbers(101), labels(101);
    auto one_hot = ig::array<float>::from_shape({101, 4});
    one_hot.fill(0);
    for (std::size_t at = 0; at < labels.size(); ++at) {
        numbers[at] = static_cast<int>(at);
        labels[at] = (at >= 50 ? 1 : 0) + (at >= 80 ? 1 : 0) + (at >= 100 ? 1 : 0);
        one_hot(at, static_cast<std::size_t>(labels[at])) = 1;
    }
    const auto held_out = [&](const auto& targets, std::uint64_t seed) {
        const ig::in_memory data(numbers, targets);
        const auto part = ig::hold_out(data, {.fraction = 0.2, .seed = seed}).validation;
        typename decltype(part)::batch_type batch;
        part.gather(ig::detail::natural_order(part.size()), batch).check();
        return indices(std::get<0>(batch).begin(), std::get<0>(batch).end());
    };
    for (std::uint64_t seed = 0; seed < 5; ++seed) {
        indices counts(4);
        for (const std::size_t at : held_out(labels, seed)) ++counts[static_cast<std::size_t>(labels[at])];
        CHECK(counts == indices{10, 6, 4, 0});
        CHECK(held_out(one_hot, seed) == held_out(labels, seed));
        CHECK(held_out(labels, seed) != held_out(labels, seed + 1));
        // Amounts are no classes, and are drawn from everywhere.
        CHECK(held_out(numbers, seed).front() < 50);
    }
}

TEST_CASE("an epoch's loss is the mean over its counted labels, however the batches fall") {
    const auto x = ig::array<float>{{1, 0}, {0, 1}, {2, 1}, {-1, 3}, {0, 2}, {1, 1}, {3, 0}};
    const ig::in_memory data(x, std::vector{0, -100, -100, -100, 2, 1, 1});
    small_trainer trainer({.optimizer = {.learning_rate = 0}});
    const double whole = trainer.evaluate(ig::array<float>{{1, 0}, {0, 2}, {1, 1}, {3, 0}}, std::vector{0, 2, 1, 1});
    for (const int batch_size : {1, 2, 3, 4})
        CHECK(ig::fit(trainer, data, {.batch_size = batch_size}).history[0]["loss"] == doctest::Approx(whole));
}

TEST_CASE("a fit goes on inside an epoch only over the same data, and at an epoch's start over any") {
    const auto x = ig::array<float>{{1, 0}, {0, 1}, {2, 1}, {-1, 3}, {0, 2}, {1, 1}};
    const ig::in_memory data(x, std::vector{0, 1, 2, 0, 1, 2}), other(x, std::vector{0, 1, 2, 0, 1, 1});
    small_trainer trainer = fresh_trainer();
    const ig::fit_state stopped = ig::fit(trainer, data, {}, stop_after(1));
    CHECK(says(ig::try_fit(trainer, other, {.start = stopped}), "inside epoch 1 over other data"));
    CHECK(says(ig::try_fit(trainer, points{}, {.start = stopped}), "inside epoch 1 over other data"));
    CHECK(says(ig::try_fit(trainer, data, {.seed = 1, .start = stopped}), "another shuffle or seed"));
    CHECK(trainer.steps() == 1);
    const ig::fit_state finished = ig::fit(trainer, data, {.start = stopped});
    CHECK(ig::fit(trainer, other, {.epochs = 2, .start = finished}).epoch == 2);
}

TEST_CASE("metrics count as defined") {
    const double nan = std::nan("");
    const std::vector<double> scores{1, 3, 2, 5, 5, 0};
    CHECK(measure(ig::accuracy{}, {2, 3}, scores, {1, 0}).value() == ig::tally{2, 2});
    CHECK(measure(ig::accuracy{}, {2, 3}, scores, {2, 1}).value() == ig::tally{0, 2});
    CHECK(measure(ig::accuracy{.top = 2}, {2, 3}, scores, {2, 2}).value() == ig::tally{1, 2});
    CHECK(measure(ig::accuracy{}, {2, 3}, scores, {1, -100}).value() == ig::tally{1, 1});
    CHECK(measure(ig::accuracy{}, {2, 3}, scores, {0.1, 0.8, 0.1, 0, 0, 1}).value() == ig::tally{1, 2});
    CHECK(measure(ig::accuracy{}, {2, 2}, {nan, 0, 1, nan}, {0, 0}).value() == ig::tally{0, 2});
    CHECK(measure(ig::accuracy{}, {2, 2, 2}, {0, 3, 1, 2, 5, 6, 4, 7}, {1, 0, 0, 1}, ig::layout_id::nchw).value() ==
          ig::tally{4, 4});
    CHECK(says(measure(ig::accuracy{}, {2, 1}, {1, 2}, {0, 0}), "binary_accuracy"));
    CHECK(says(measure(ig::accuracy{}, {2, 3}, scores, {0, 0, 0}), "expected 2 labels"));

    CHECK(measure(ig::binary_accuracy{}, {4}, {0.2, -1, 3, nan}, {1, 0, 0, 0}).value() == ig::tally{2, 4});
    CHECK(measure(ig::binary_accuracy{.threshold = 0.5}, {2}, {0.2, 0.7}, {0, 1}).value() == ig::tally{2, 2});
    CHECK(measure(ig::mean_absolute_error{}, {1, 2}, {1, -2}, {2, 2}).value() == ig::tally{5, 2});
    CHECK(says(measure(ig::mean_absolute_error{}, {1, 2}, {1, -2}, {2}), "[1, 2]"));
}

TEST_CASE("fit is the plain loop over the shuffled order, with a short last batch and a schedule") {
    const ig::schedule::cosine rate{.from = 0.1, .steps = 6};
    small_trainer fitted = fresh_trainer(), looped = fresh_trainer();
    const ig::fit_state done = ig::fit(fitted, points{}, {.epochs = 2, .seed = 5}, ig::scheduler(rate));
    REQUIRE(done.history.size() == 2);
    for (const ig::epoch_record& record : done.history) {
        const indices order = ig::shuffled_order(10, 5, record.epoch);
        double sum = 0;
        for (const auto wanted :
             {std::span(order).first(4), std::span(order).subspan(4, 4), std::span(order).last(2)}) {
            points::batch_type batch;
            points{}.gather(wanted, batch).check();
            looped.optimizer().learning_rate = rate(looped.steps());
            sum += looped.train(std::get<0>(batch), std::get<1>(batch)) * static_cast<double>(wanted.size());
        }
        CHECK(record["loss"] == doctest::Approx(sum / 10));
    }
    CHECK(weights_of(fitted) == weights_of(looped));
    CHECK(done.epoch == 2);
    CHECK(done.sample == 0);
}

TEST_CASE("fit heeds batch_size, shuffle and drop_last, and calls hooks in order") {
    small_trainer trainer = fresh_trainer();
    points data{.count = 7};
    logger heard;
    ig::fit(trainer, data, {.epochs = 2, .batch_size = 3, .shuffle = false, .drop_last = true}, heard);
    CHECK(data.asked == std::vector<indices>{{0, 1, 2}, {3, 4, 5}, {0, 1, 2}, {3, 4, 5}});
    CHECK(heard.log == "<()()e()()e>");
}

TEST_CASE("fit learns, and its validation is evaluate's") {
    small_trainer trainer = fresh_trainer();
    points data{.count = 30};
    const auto parts = ig::hold_out(data, {.fraction = 0.3});
    const ig::fit_state done = ig::fit(trainer, parts.training, parts.validation, {.epochs = 5}, ig::accuracy{});
    const ig::epoch_record& last = done.history.back();
    CHECK(last["validation_accuracy"] == 1);
    CHECK(last["loss"] < done.history.front()["loss"] / 2);
    CHECK(last["validation_loss"] == ig::evaluate(trainer, parts.validation)["loss"]);
    CHECK(says(last.readings.try_mean("accuracy"), "loss, validation_loss, validation_accuracy"));
    CHECK(ig::evaluate(trainer, points{.label_shift = 1}, ig::accuracy{})["accuracy"] == 0);
}

TEST_CASE("a fit stopped after any batch resumes bit for bit") {
    const auto run = [](small_trainer& trainer, ig::early_stopping& stopper, const ig::fit_state& start, int batches) {
        return ig::fit(trainer, points{}, points{.label_shift = 1}, {.epochs = 5, .seed = 9, .start = start},
                       ig::scheduler(ig::schedule::cosine{.from = 0.1, .steps = 15}), ig::accuracy{}, stopper,
                       stop_after(batches));
    };
    small_trainer unbroken = fresh_trainer();
    ig::early_stopping stopper{.patience = 2};
    const ig::fit_state expected = run(unbroken, stopper, {}, -1);
    REQUIRE(unbroken.steps() >= 9);
    for (int batches = 1; batches <= unbroken.steps(); ++batches) {
        CAPTURE(batches);
        small_trainer trainer = fresh_trainer();
        const ig::fit_state stopped = run(trainer, stopper, {}, batches);
        CHECK(trainer.steps() == batches);
        ig::early_stopping reloaded{.patience = 2, .best_weights = stopper.best_weights};
        const ig::fit_state resumed = run(trainer, reloaded, stopped, -1);
        CHECK(weights_of(trainer) == weights_of(unbroken));
        CHECK(std::ranges::equal(resumed.history, expected.history, {}, &ig::epoch_record::readings,
                                 &ig::epoch_record::readings));
        run(trainer, reloaded, resumed, -1);
        CHECK(trainer.steps() == unbroken.steps());
    }
    ig::early_stopping forgetful;
    CHECK_THROWS_WITH_AS(run(unbroken, forgetful, expected, -1), doctest::Contains("best_weights"), ig::error);
}

TEST_CASE("fit starts from a bare position") {
    small_trainer trainer = fresh_trainer();
    points data;
    const ig::fit_state done = ig::fit(trainer, data, {.epochs = 4, .start = {.epoch = 3, .sample = 8}});
    const indices order = ig::shuffled_order(10, 0, 3);
    CHECK(data.asked == std::vector<indices>{{order[8], order[9]}});
    CHECK(done.history.at(0).epoch == 3);
}

TEST_CASE("early stopping finds the best epoch") {
    const double nan = std::nan("");
    CHECK(ig::early_stopping{}.best(history_of("validation_loss", {nan, 3, 2, 2, nan})) == 2U);
    CHECK(!ig::early_stopping{}.best(history_of("validation_loss", {nan})));
    CHECK(ig::early_stopping{.min_delta = 0.5}.best(history_of("validation_loss", {3, 2.7, 2.4, 2})) == 2U);
    CHECK(ig::early_stopping{.monitor = "accuracy"}.best(history_of("accuracy", {1, 3, 2})) == 1U);
    CHECK(ig::early_stopping{.monitor = "f", .goal = ig::goal::higher}.best(history_of("f", {1, 3, 2})) == 1U);
}

TEST_CASE("early stopping ends the fit and restores the best weights") {
    points wrong{.label_shift = 1};
    for (const int epochs : {2, 50})
        for (const bool restore : {true, false}) {
            small_trainer trainer = fresh_trainer();
            ig::early_stopping stopper{.patience = 2, .restore_best = restore};
            const auto history = ig::fit(trainer, points{}, wrong, {.epochs = epochs}, stopper).history;
            const std::size_t best = stopper.best(history).value_or(99);
            REQUIRE(best + 1 < history.size());
            CHECK(history.size() == (epochs == 2 ? 2 : best + 3));
            CHECK(ig::evaluate(trainer, wrong)["loss"] ==
                  (restore ? history[best] : history.back())["validation_loss"]);
        }
}

TEST_CASE("fit takes several inputs and targets, and measures training where outputs are kept") {
    const xt::xtensor<float, 2> x{{1, 0}, {0, 1}, {-1, -1}, {2, 0}, {0, 2}};
    const std::vector<float> offsets{1, 2, 3, 4, 5}, sizes{2, 2, 2, 6, 5};
    const std::vector kinds{0, 1, 2, 0, 1};
    const ig::in_memory data(x, offsets, kinds, sizes);
    const ig::accuracy right{.output = "kind"};
    const ig::mean_absolute_error off{.output = "size"};

    two_headed_trainer trainer({.optimizer = {.learning_rate = 0}});
    const ig::epoch_record still = ig::fit(trainer, data, data, {}, right, off).history.at(0);
    for (const std::string label : {"loss", "kind.loss", "size.loss", "kind.accuracy", "size.mean_absolute_error"})
        CHECK(still[label] == doctest::Approx(still["validation_" + label]));
    CHECK(still["loss"] == doctest::Approx(still["kind.loss"] + still["size.loss"]));

    trainer.optimizer().learning_rate = 0.1;
    const ig::epoch_record last = ig::fit(trainer, data, data, {.epochs = 60}, right, off).history.back();
    CHECK(last["kind.accuracy"] == 1);
    CHECK(last["size.mean_absolute_error"] < 0.01);

    CHECK(says(ig::try_evaluate(trainer, data, ig::accuracy{}), "set .output to one of the model's: kind, size"));
    CHECK(says(ig::try_evaluate(trainer, data, ig::accuracy{.output = "kind", .target = "k"}), "set .target"));
    CHECK(says(ig::try_fit(trainer, data, data, {}, right, right), "two metrics are named 'kind.accuracy'"));
}

TEST_CASE("fit refuses what cannot work before it takes a step") {
    small_trainer trainer = fresh_trainer();
    points data, none{.count = 0}, few{.count = 3};
    CHECK(says(ig::try_fit(trainer, data, {.epochs = 0}), "epochs is 0"));
    CHECK(says(ig::try_fit(trainer, data, {.batch_size = 5}), "takes 1 to 4"));
    CHECK(says(ig::try_fit(trainer, data, {.start = {.sample = 11}}), "sample 11"));
    CHECK(says(ig::try_fit(trainer, data, {.start = {.epoch = 2}}), "after 2 epochs"));
    CHECK(says(ig::try_fit(trainer, none), "no samples"));
    CHECK(says(ig::try_fit(trainer, few, {.drop_last = true}), "nothing of 3 samples"));
    CHECK(says(ig::try_fit(trainer, data, none), "validation: the data has no samples"));
    CHECK(says(ig::try_fit(trainer, data, ig::in_memory(xt::xtensor<float, 2>{{1, 2, 3}}, std::vector{0})), "[1, 3]"));
    CHECK(says(ig::try_fit(trainer, data, {}, ig::scheduler(ig::schedule::cosine{.from = 1})), "rate at step 0"));
    CHECK(says(ig::try_fit(trainer, data, {}, ig::early_stopping{.patience = 0}), "patience"));
    CHECK_THROWS_AS(ig::fit(trainer, none), ig::error);
    CHECK(trainer.steps() == 0);
}

TEST_CASE("a failure in the data, the step or a callback ends the fit with its cause") {
    small_trainer trainer = fresh_trainer();
    logger heard;
    CHECK(says(ig::try_fit(trainer, points{.unreadable = 5}, {.shuffle = false}, heard),
               "epoch 1, batch 2: cannot read sample 5"));
    CHECK(heard.log == "<()(>");
    CHECK(trainer.steps() == 1);

    const auto before = weights_of(trainer);
    const ig::in_memory spoilt(xt::xtensor<float, 2>{{1, std::nanf("")}}, std::vector{0});
    CHECK(ig::try_fit(trainer, spoilt).kind() == ig::failure::not_finite);
    CHECK(weights_of(trainer) == before);

    const auto full = [](const ig::fit_run&) { return ig::status(ig::failure::out_of_resources, "the disk is full"); };
    CHECK(says(ig::try_fit(trainer, points{}, {.epochs = 3}, ig::after_epoch(full)), "the disk is full"));
    CHECK(trainer.steps() == 4);
    CHECK(says(ig::try_fit(trainer, points{}, {}, ig::early_stopping{}), "no reading named 'validation_loss'"));
}

TEST_CASE("progress is one line an epoch in a file, and a bar that leaves no trace on a terminal") {
    const std::string lines = shown_by(ig::progress_style::automatic, -1);
    CHECK(lines.starts_with("epoch 1/2  loss "));
    CHECK(lines.find(" s\nepoch 2/2  loss ") != std::string::npos);
    CHECK(std::ranges::count(lines, '\n') == 2);
    CHECK(lines.find_first_of("\r\033") == std::string::npos);

    const std::string bar = shown_by(ig::progress_style::bar, 4);
    CHECK(bar.starts_with("\repoch 1/2  [#########...............]  40%  loss "));
    CHECK(bar.find("\r\033[Kepoch 1/2  loss ") != std::string::npos);
    CHECK(bar.ends_with("left\033[K\r\033[K"));
}

TEST_CASE("the callbacks after one that fails do not hear of that batch") {
    small_trainer trainer = fresh_trainer();
    logger earlier, later;
    auto failing =
        ig::after_batch([](ig::fit_run& /*run*/) { return ig::status(ig::failure::bad_file, "the disk is full"); });
    support::check_failure(ig::try_fit(trainer, points{}, {}, earlier, failing, later), {"the disk is full"});
    CHECK(earlier.log == "<()>");
    CHECK(later.log == "<(>");
}

struct unflattened {
    static constexpr void build(ig::graph& g) {
        g.output("logits", ig::dense(g.input("image", {ig::batch, 2, 3, 1}), "head", {.units = 5}));
    }
};

TEST_CASE("labels that do not fit a dense layer on an image point to the missing flatten") {
    support::trainer<unflattened, ig::cross_entropy, ig::sgd, ig::options{.batch = 4}, ig::backend::reference> trainer;
    const xt::xtensor<float, 4> images = xt::zeros<float>({4, 2, 3, 1});
    support::check_failure(
        ig::try_fit(trainer, ig::in_memory(images, std::vector{0, 1, 2, 3})),
        {"target 'logits' has 4 values", "dense 'head': its input [4, 2, 3, 1] is not flat", "flatten"});
    CHECK(trainer.try_train(images, std::vector<int>(24)).ok());
}

struct failing_at_the_end {
    static ig::status after_fit(auto& /*trainer*/, const ig::fit_run& /*run*/) {
        return ig::status(ig::failure::bad_file, "the disk is full");
    }
};

TEST_CASE("every callback hears of the end, even after one has failed at it") {
    small_trainer trainer = fresh_trainer();
    logger heard;
    support::check_failure(ig::try_fit(trainer, points{}, {}, failing_at_the_end{}, heard), {"the disk is full"});
    CHECK(heard.log.ends_with("e>"));
}

} // namespace fit_test
