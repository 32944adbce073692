/// Training on outputs of the frozen layers that are computed once, against running them in every step.
#include "support/runtime_trainers.hpp"
#include "support/scratch_folder.hpp"
#include "support/trainers.hpp"

#include <ingrain/io/cached_trainer.hpp>

namespace cached_trainer_test {

namespace ig = ingrain;
using support::check_failure, support::cpu_trainer, support::same_bits, support::weights_of;
using cached_trainer = ig::runtime::cached_trainer<ig::runtime::any_optimizer, support::runtime_cpu>;
using model = void (*)(ig::graph&);

constexpr std::size_t width = std::size_t{4} * 6 * 6;

/// Counts the samples that are read.
struct waves {
    using batch_type = std::tuple<std::vector<float>, std::vector<std::int32_t>>;

    std::size_t count = 11;
    bool augmented = false;
    mutable std::size_t reads = 0;

    std::size_t size() const { return count; }
    bool varies() const { return augmented; }
    ig::status gather(std::span<const std::size_t> indices, batch_type& filled) const {
        auto& [x, labels] = filled = {};
        for (const std::size_t index : indices) {
            for (std::size_t at = 0; at < width; ++at)
                x.push_back(std::sin(static_cast<float>(at * (index + at) % 101)));
            labels.push_back(static_cast<std::int32_t>(index % 3));
        }
        reads += indices.size();
        return {};
    }
};

ig::tensor stem(ig::graph& g) {
    const ig::tensor x = g.input("x", {ig::batch, 4, 6, 6}, ig::layout_id::nchw);
    return ig::relu(
        ig::batch_norm(ig::conv2d(x, "body.stem", {.filters = 32, .kernel = 3, .padding = 1}), "body.norm"));
}
ig::tensor block(ig::tensor x, const ig::name& label) {
    return ig::silu(x + ig::conv2d(x, label, {.filters = 32, .kernel = 3, .padding = 1}));
}
ig::tensor pooled(ig::tensor x) { return ig::mean(x, {.axes = {2, 3}}); }
void head(ig::tensor x) { x.graph().output("y", ig::dense(x, "head", {.units = 3})); }

void plain(ig::graph& g) { head(pooled(block(stem(g), "body.block"))); }
void deep_top(ig::graph& g) { head(pooled(block(block(stem(g), "body.block"), "top"))); }
void dropping(ig::graph& g) {
    head(ig::dense(ig::dropout(pooled(block(stem(g), "body.block")), 0.5), "body.last", {.units = 5}));
}
void centring(ig::graph& g) {
    const ig::tensor x = pooled(block(stem(g), "body.block"));
    head(ig::dense(x - ig::mean(x, {.axes = 0}), "body.last", {.units = 5}));
}
void recurrent(ig::graph& g) {
    const ig::tensor x = g.input("x", {ig::batch, 6, 24});
    const ig::tensor below = ig::gru(x, "body.gru", {.units = 64}).output;
    head(ig::mean(ig::gru(ig::concat({below, x}, 2), "top", {.units = 4}).output, {.axes = 1}));
}

support::runtime_settings usual() {
    return {.loss = ig::cross_entropy{},
            .options = {.batch = 4, .frozen = "body", .keep_outputs = true, .max_threads = 2},
            .optimizer = ig::adam{.learning_rate = 0.01}};
}

std::vector<int> kept_sizes(const cached_trainer& trainer) {
    std::vector<int> all;
    for (const ig::port_info& each : trainer.inputs()) all.push_back(static_cast<int>(each.shape.size(1)));
    return all;
}

TEST_CASE("kept outputs of frozen layers give the bits of a plain run") {
    const std::pair<model, std::vector<int>> cases[] = {
        {plain, {32}}, {deep_top, {32 * 36}}, {dropping, {32}}, {centring, {32}}, {recurrent, {6 * 88}}};
    for (int at = 0; const auto& [build, sizes] : cases) {
        CAPTURE(at++);
        const waves data, held_out{5};
        cpu_trainer whole(build, usual());
        const ig::fit_state theirs = ig::fit(whole, data, held_out, {.epochs = 3}, ig::accuracy{});
        cached_trainer top(build, usual());
        CHECK(kept_sizes(top) == sizes);
        const ig::fit_state ours = ig::fit(top, top.cached(data), top.cached(held_out), {.epochs = 3}, ig::accuracy{});
        CHECK(same_bits(weights_of(top), weights_of(whole)));
        for (const char* reading : {"loss", "accuracy", "validation_loss", "validation_accuracy"})
            CHECK(ours.history.back()[reading] == theirs.history.back()[reading]);
    }
}

TEST_CASE("a sample is read once, unless its data varies") {
    cached_trainer top(plain, usual());
    for (const bool augmented : {false, true})
        for (const std::size_t limit : {std::size_t{0}, SIZE_MAX}) {
            const waves data{.augmented = augmented};
            const ig::subset<const waves> some(data, {0, 2, 4, 6, 8, 10});
            auto kept = top.cached(some, {.memory_limit = limit});
            CHECK(kept.keeps() == !augmented);
            CHECK(kept.on_disk() == (!augmented && limit == 0));
            const double first = ig::evaluate(top, kept)["loss"];
            CHECK(ig::evaluate(top, kept)["loss"] == first);
            CHECK(data.reads == (augmented ? 12 : 6));
        }
}

TEST_CASE("a run with kept outputs goes on from a plain one, under the least budget and on more threads") {
    const waves data;
    cpu_trainer whole(deep_top, usual()), begun(deep_top, usual());
    ig::fit(whole, data, {.epochs = 3});
    const ig::fit_state paused =
        ig::fit(begun, data, {.epochs = 3}, ig::after_batch([](ig::fit_run& run) { run.stop(); }));

    support::runtime_settings chosen = usual();
    chosen.threads = 2;
    chosen.options.memory_budget = 1;
    const std::string refusal(cached_trainer::try_create(deep_top, chosen).message());
    chosen.options.memory_budget = std::stol(refusal.substr(refusal.find("reaches is ") + 11)) - 1;
    check_failure(cached_trainer::try_create(deep_top, chosen), {"memory_budget"});
    ++chosen.options.memory_budget;
    cached_trainer top(deep_top, chosen);
    auto kept = top.cached(data);
    CHECK(kept.on_disk());
    const ig::fit_state ours = ig::fit(top, kept, {.epochs = 3}, ig::after_batch([](ig::fit_run& run) { run.stop(); }));
    CHECK(ours.values_fingerprint == paused.values_fingerprint);
    ig::fit(top, top.cached(data), {.epochs = 3, .start = paused});
    CHECK(same_bits(weights_of(top), weights_of(whole)));
    CHECK(std::cmp_less_equal(top.memory_bytes(), chosen.options.memory_budget));
}

TEST_CASE("an output that nothing trains keeps its meaning") {
    const auto both = [](ig::graph& g) {
        const ig::tensor x = pooled(block(stem(g), "body.block"));
        head(x);
        g.output("old", ig::softmax(ig::dense(x, "body.old", {.units = 3})));
    };
    support::runtime_settings chosen = usual();
    chosen.loss = [](ig::graph& g, std::span<const ig::prediction> outputs) {
        ig::losses<ig::cross_entropy>::attach(g, outputs.first(1));
    };
    cpu_trainer whole(both, chosen);
    cached_trainer top(both, chosen);
    const waves data;
    ig::fit(whole, data);
    ig::fit(top, top.cached(data));
    CHECK(top.output(1) == whole.output(1));
    CHECK(top.outputs().at(1).meaning.probabilities);
}

TEST_CASE("keeping outputs pays only where the frozen layers are much of the work") {
    CHECK(cached_trainer::pays(plain, usual()));
    support::runtime_settings chosen = usual();
    chosen.options.frozen = "body.stem,body.norm";
    CHECK_FALSE(cached_trainer::pays(deep_top, chosen));
    chosen.options.frozen = "body.block";
    CHECK_FALSE(cached_trainer::pays(plain, chosen));
    check_failure(cached_trainer::try_create(plain, chosen), {"no frozen layers", "plain trainer"});
}

} // namespace cached_trainer_test
