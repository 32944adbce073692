/// Padded sequences in passes of like length, against the same batches whole.
#include "support/allocations.hpp"
#include "support/runtime_trainers.hpp"
#include "support/scratch_folder.hpp"
#include "support/trainers.hpp"

#include <ingrain/io/cached_trainer.hpp>

namespace by_length_test {

namespace ig = ingrain;
using ig::runtime::input_shapes;
using support::check_close, support::check_failure, support::cpu_trainer, support::flat, support::same_bits;
using support::weights_of;
using sorting_trainer = ig::runtime::by_length<cpu_trainer>;
using integers = std::vector<std::int32_t>;

constexpr int longest = 40;
const ig::length_options small_passes{.tokens = 80, .overhead = 8};

struct encoded {
    ig::tensor tokens, pooled;
};

encoded encode(ig::graph& g, input_shapes shapes) {
    const ig::shape own{ig::batch, longest};
    const ig::tensor ids = g.input("ids", shapes.empty() ? own : shapes[0], ig::dtype::integer);
    const ig::tensor mask = g.input("attention_mask", shapes.empty() ? own : shapes[1]);
    const int length = ids.extent(1);
    ig::tensor x = ig::embedding(ids, "words", {.entries = 20, .width = 8});
    x = x + ig::multi_head_attention(x, "attention",
                                     {.heads = 2, .mask = ig::reshape(mask, {ig::batch, 1, 1, length}) > 0.0});
    const ig::tensor weights = ig::reshape(mask, {ig::batch, length, 1});
    return {x, ig::sum(x * weights, {.axes = 1}) / ig::sum(weights, {.axes = 1})};
}

void classifier(ig::graph& g, input_shapes shapes) {
    g.output("y", ig::dense(encode(g, shapes).pooled, "head", {.units = 3}));
}

struct texts {
    integers ids, mask, labels;

    explicit texts(const std::vector<int>& lengths, int padded = longest) {
        for (const int length : lengths) {
            for (int at = 0; at < padded; ++at) {
                ids.push_back(at < length ? (at * at + length) % 20 : 0);
                mask.push_back(at < length ? 1 : 0);
            }
            labels.push_back(length == 9 ? -100 : length % 3);
        }
    }

    ig::array<std::int32_t> rows(const integers& values) const {
        auto made = ig::array<std::int32_t>::from_shape({labels.size(), values.size() / labels.size()});
        std::ranges::copy(values, made.data());
        return made;
    }
    auto as_data() const { return ig::in_memory(rows(ids), rows(mask), integers(labels)); }
};

const std::vector<int> mixed{33, 1, 8, 40, 9, 17, 3, 16, 25, 2, 7};

support::runtime_settings usual() {
    return {.loss = ig::cross_entropy{},
            .options = {.batch = 12, .updates = ig::updates::deferred, .keep_outputs = true},
            .optimizer = ig::sgd{.learning_rate = 0.5},
            .max_gradient_norm = 0.3};
}

TEST_CASE("passes hold each sample once, within its length and the bound on tokens") {
    const ig::detail::length_ladder ladder{.longest = 300, .batch = 32, .tokens = 256};
    CHECK(ladder.rungs() == std::vector{8, 16, 24, 32, 48, 64, 96, 128, 192, 256, 300});
    std::vector<int> lengths;
    for (int at = 0; at < 32; ++at) lengths.push_back(1 + at * at * at % (at % 8 == 0 ? 300 : 50));
    ig::detail::length_passes passes;
    std::size_t most_passes = lengths.size();
    for (const int overhead : {0, 48, 100000}) {
        std::vector<int> seen(lengths.size());
        const auto cut = passes.cut(lengths, ladder, overhead);
        for (const auto& [samples, length] : cut) {
            CHECK((samples.size() == 1 || std::ssize(samples) * length <= ladder.tokens));
            for (const std::size_t sample : samples) {
                ++seen[sample];
                CHECK(lengths[sample] <= length);
                CHECK((overhead > 0 || ladder.rung_for(lengths[sample]) == length));
            }
        }
        CHECK(seen == std::vector(lengths.size(), 1));
        CHECK(cut.size() <= std::exchange(most_passes, cut.size()));
    }
}

TEST_CASE("passes by length give the losses, outputs and steps of the whole batch") {
    for (const ig::reduction how : {ig::reduction::mean, ig::reduction::sum_of_sample_means}) {
        support::runtime_settings chosen = usual();
        chosen.options.reduction = how;
        chosen.options.max_threads = 1;
        cpu_trainer whole(classifier, chosen);
        sorting_trainer sorting(classifier, chosen, small_passes);
        REQUIRE(sorting.shortens());
        CHECK(sorting.bytes(ig::region::workspace) < whole.bytes(ig::region::workspace) / 2);
        for (const texts& each : {texts(mixed), texts({9, 9}), texts({40})}) {
            const double loss = whole.train(each.ids, each.mask, each.labels);
            CHECK(std::abs(sorting.train(each.ids, each.mask, each.labels) - loss) <= 1e-5 * loss);
            CHECK(sorting.divisor(0) == whole.divisor(0));
            check_close("outputs", flat(sorting.output()), flat(whole.output()), 1e-5);
            check_close("weights", weights_of(sorting), weights_of(whole), 1e-5);
            check_close("prediction", flat(sorting.predict(each.ids, each.mask)),
                        flat(whole.predict(each.ids, each.mask)), 1e-5);
        }
        CHECK(sorting.steps() == 3);

        const auto data = texts(mixed).as_data();
        const ig::readings ours = ig::evaluate(sorting, data, ig::accuracy{});
        const ig::readings theirs = ig::evaluate(whole, data, ig::accuracy{});
        CHECK(ours["accuracy"] == theirs["accuracy"]);
        check_close("evaluation", {ours["loss"]}, {theirs["loss"]}, 1e-5);
    }
}

TEST_CASE("passes by length keep their bits under threads, a budget and less padding") {
    const texts padded({19, 2, 17, 5, 11}), tight({19, 2, 17, 5, 11}, 19);
    sorting_trainer plain(classifier, usual(), small_passes);
    plain.train(padded.ids, padded.mask, padded.labels);

    support::runtime_settings chosen = usual();
    chosen.threads = 3;
    chosen.options.memory_budget = 1;
    const std::string refusal(sorting_trainer::try_create(classifier, chosen, small_passes).message());
    chosen.options.memory_budget = std::stol(refusal.substr(refusal.find("reaches is ") + 11));
    sorting_trainer other(classifier, chosen, small_passes);
    other.train(tight.rows(tight.ids), tight.rows(tight.mask), tight.labels);
    CHECK(same_bits(weights_of(other), weights_of(plain)));
    const texts all(mixed);
    CHECK(other.evaluate(all.ids, all.mask, all.labels) == plain.evaluate(all.ids, all.mask, all.labels));
    CHECK(other.train(all.ids, all.mask, all.labels) == plain.train(all.ids, all.mask, all.labels));
    CHECK(std::cmp_less_equal(other.memory_bytes(), chosen.options.memory_budget));

    const long before = support::allocations();
    plain.train(padded.ids, padded.mask, padded.labels);
    CHECK(support::allocations() == before);
}

TEST_CASE("a model that cannot be cut short runs its batches whole") {
    const auto fixed = [](ig::graph& g) { classifier(g, {}); };
    const auto tagger = [](ig::graph& g, input_shapes shapes) { g.output("y", encode(g, shapes).tokens); };
    const auto normalised = [](ig::graph& g, input_shapes shapes) {
        g.output("y", ig::batch_norm(encode(g, shapes).pooled, "norm"));
    };
    CHECK_FALSE(sorting_trainer(tagger, usual()).shortens());
    CHECK_FALSE(sorting_trainer(normalised, usual()).shortens());
    sorting_trainer same(fixed, usual());
    cpu_trainer whole(fixed, usual());
    const texts all(mixed);
    CHECK(same.train(all.ids, all.mask, all.labels) == whole.train(all.ids, all.mask, all.labels));
    CHECK(same.output() == whole.output());
}

TEST_CASE("a batch that fails in one pass leaves no gradients") {
    check_failure(sorting_trainer::try_create(classifier, usual(), {.mask = "padding"}),
                  {".mask", "attention_mask [batch, 40]"});
    sorting_trainer sorting(classifier, usual(), small_passes), fresh(classifier, usual(), small_passes);
    const texts all(mixed);
    texts spoilt(mixed);
    spoilt.ids[longest] = 20;
    check_failure(sorting.try_train(spoilt.ids, all.mask, all.labels), {"index 20", "out of range"});
    check_failure(sorting.try_output(), {"not made"});
    check_failure(sorting.try_train(all.ids, all.mask), {"2 tensors"});
    check_failure(sorting.try_train(all.ids, texts({3}).mask, all.labels), {"attention_mask", "[11, 40]"});
    CHECK(sorting.train(all.ids, all.mask, all.labels) == fresh.train(all.ids, all.mask, all.labels));
    CHECK(same_bits(weights_of(sorting), weights_of(fresh)));
}

TEST_CASE("a frozen encoder runs by length, if what it keeps has no length") {
    using cached_trainer = ig::runtime::cached_trainer<ig::runtime::any_optimizer, support::runtime_cpu>;
    support::runtime_settings chosen = usual();
    chosen.options.frozen = "words";
    check_failure(cached_trainer::try_create(classifier, chosen, small_passes), {"without their length"});

    chosen.options.train_only = "head";
    cpu_trainer whole(classifier, chosen);
    cached_trainer kept(classifier, chosen, small_passes);
    chosen.options.memory_budget = 1 << 24;
    cached_trainer anew(classifier, chosen, small_passes);
    const auto data = texts(mixed).as_data();
    const ig::fit_options course{.epochs = 3, .batch_size = 4};
    ig::fit(whole, data, course);
    ig::fit(kept, kept.cached(data), course);
    ig::fit(anew, anew.cached(data, {.keep = false}), course);
    check_close("weights", weights_of(kept), weights_of(whole), 1e-5);
    CHECK(same_bits(weights_of(anew), weights_of(kept)));
}

} // namespace by_length_test
