/// Any split of a batch gives the whole batch's loss, gradient and metrics, whatever labels are ignored or weighted.
#include "support/trainers.hpp"

namespace counted_labels_test {

namespace ig = ingrain;
using support::check_close;
using support::flat;
using support::numbers;

constexpr std::size_t samples = 4, tokens = 4;

constexpr ig::tensor token_scores(ig::graph& g) {
    return ig::dense(g.input("x", {ig::batch, int{tokens}, 2}), "head", {.units = 3});
}

struct tagger {
    static constexpr void build(ig::graph& g) { g.output("tags", token_scores(g)); }
};

/// Means over the labels, over their weights, over a mask of the model's own and over the samples; and a sum.
struct five_losses {
    static constexpr void build(ig::graph& g) {
        const ig::tensor scores = token_scores(g);
        g.loss("plain",
               0.5 * ig::cross_entropy::of({scores, "plain"}) + ig::sum(ig::square(g.find_parameter("head.weight"))));
        using weighted = ig::cross_entropy_with<ig::cross_entropy_options{.ignored = 0, .class_weights = true}>;
        g.loss("weighted", weighted::of({scores, "weighted"}), 2);
        const ig::tensor mask = g.target("mask", {{ig::batch, int{tokens}, 1}});
        g.loss("masked", ig::sum(ig::square(scores) * mask) / ig::maximum(ig::sum(mask), 1.0));
        g.loss("by_samples", ig::mean(ig::tanh(scores)));
        g.loss("summed", 0.125 * ig::sum(ig::sigmoid(scores)));
        const auto seen = g.parameter("seen", {1}, ig::init::zeros, ig::parameter_kind::statistic);
        ig::track(seen, ig::full(g, {1}, 1), 0.5);
        g.output("tags", scores);
    }
};

constexpr ig::options chosen{.batch = int{samples}, .updates = ig::updates::deferred, .keep_outputs = true};

const numbers x = [] {
    numbers all(samples * tokens * 2);
    for (std::size_t at = 0; at < all.size(); ++at) all[at] = std::sin(1.7 * static_cast<double>(at));
    return all;
}();
// The first sample is all padding.
const numbers padded{-100, -100, -100, -100, 2, -100, -100, -100, 0, 1, 2, 1, 1, 0, -100, -100};
const numbers zero_padded{0, 0, 0, 0, 1, 2, 2, 1, 2, 0, 0, 0, 1, 1, 0, 0};
const numbers mask{1, 1, 1, 0, 0, 0, 0, 0, 1, 0, 0, 0, 1, 1, 0, 0};

numbers rows(const numbers& all, std::size_t first, std::size_t count) {
    const auto each = static_cast<std::ptrdiff_t>(all.size() / samples);
    const auto start = all.begin() + static_cast<std::ptrdiff_t>(first) * each;
    return {start, start + static_cast<std::ptrdiff_t>(count) * each};
}

template <class Trainer, class... Columns> void check_gradients(Trainer& t, const Columns&... columns) {
    t.accumulate(columns...);
    const numbers whole = flat(t.gradient("head.weight"));
    for (const auto& split : std::vector<std::vector<std::size_t>>{{1, 1, 1, 1}, {2, 2}, {1, 3}, {3, 1}}) {
        CAPTURE(split[0]);
        t.discard_gradients();
        for (std::size_t first = 0; const std::size_t count : split) {
            t.accumulate(rows(columns, first, count)...);
            first += count;
        }
        check_close("gradient", flat(t.gradient("head.weight")), whole, 1e-5);
    }
    t.discard_gradients();
}

/// The samples, `copies` times each, so that `evaluate` meets a batch of nothing but padding.
template <class... Columns> struct repeated {
    using batch_type = std::tuple<Columns...>;
    std::size_t copies;
    batch_type columns;

    std::size_t size() const { return samples * copies; }
    ig::status gather(std::span<const std::size_t> indices, batch_type& batch) const {
        const auto chosen_from = [&](const numbers& all) {
            numbers some;
            for (const std::size_t index : indices)
                std::ranges::copy(rows(all, index / copies, 1), std::back_inserter(some));
            return some;
        };
        batch = std::apply([&](const auto&... each) { return batch_type(chosen_from(each)...); }, columns);
        return {};
    }
};

/// The share of the labels from `lowest` up that have the highest score.
double accuracy_of(const numbers& scores, const numbers& labels, double lowest) {
    ig::tally right;
    for (std::size_t at = 0; at < labels.size(); ++at) {
        const double* const own = &scores[3 * at];
        if (labels[at] < lowest) continue;
        right.sum += static_cast<double>(std::max_element(own, own + 3) - own) == labels[at] ? 1 : 0;
        right.count += 1;
    }
    return right.mean();
}

TEST_CASE("labels of -100 count in no loss, gradient or metric, however the batch is split") {
    support::trainer<tagger, ig::cross_entropy, ig::sgd, chosen> t({.optimizer = {.learning_rate = 0}});
    const numbers scores = flat(t.predict(x));
    double expected = 0;
    for (std::size_t at = 0; at < padded.size(); ++at)
        if (const double* const own = &scores[3 * at]; padded[at] >= 0)
            expected += (std::log(std::exp(own[0]) + std::exp(own[1]) + std::exp(own[2])) - own[int(padded[at])]) / 7;
    check_close("the batch", {t.evaluate(x, padded), t.divisor(0)}, {expected, 7}, 1e-6);
    check_gradients(t, x, padded);

    const repeated<numbers, numbers> data{samples, {x, padded}};
    const numbers wanted{expected, accuracy_of(scores, padded, 0)};
    const ig::readings found = ig::evaluate(t, data, ig::accuracy{});
    check_close("evaluate", {found["loss"], found["accuracy"]}, wanted, 1e-6);
    const auto epoch = ig::fit(t, data, {.batch_size = 3}, ig::accuracy{}).history.back();
    check_close("an epoch", {epoch["loss"], epoch["accuracy"]}, wanted, 1e-6);
}

TEST_CASE("losses that are means over different counts each add up by their own") {
    support::trainer<five_losses, ig::own_losses, ig::sgd, chosen> t;
    t.set_parameter("weighted.class_weights", numbers{1, 0.25, 3});
    t.accumulate(x, padded, zero_padded, mask);
    CHECK(t.parameter("seen")(0) == 0.5F);
    CHECK(numbers{t.divisor(0), t.divisor(1), t.divisor(2), t.divisor(3)} == numbers{7, 10, 6, 4});
    t.discard_gradients();
    check_gradients(t, x, padded, zero_padded, mask);

    const double total = t.evaluate(x, padded, zero_padded, mask);
    const numbers wanted{total - t.loss(4), t.loss(0), t.loss(1), t.loss(3),
                         accuracy_of(flat(t.output()), zero_padded, 1)};
    const repeated<numbers, numbers, numbers, numbers> data{samples, {x, padded, zero_padded, mask}};
    const ig::readings found = ig::evaluate(t, data, ig::accuracy{.target = "weighted"});
    check_close("evaluate",
                {found["loss"] - found["summed.loss"], found["plain.loss"], found["weighted.loss"],
                 found["by_samples.loss"], found["accuracy"]},
                wanted, 1e-6);

    t.accumulate(x, padded, zero_padded, mask);
    const numbers by_groups = flat(t.gradient("head.weight"));
    t.discard_gradients();
    t.train(x, padded, zero_padded, mask);
    CHECK(flat(t.gradient("head.weight")) == by_groups);
}

} // namespace counted_labels_test
