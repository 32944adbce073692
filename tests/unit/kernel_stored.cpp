/// Weights in their stored types, and the fused head: cpu against the reference, across the edges of tiles and blocks.
#include "support/fixture.hpp"
#include "support/kernel_tester.hpp"

#include <bit>

namespace kernel_stored_test {

namespace ig = ingrain;
using support::cases;
using enum ig::weight_type;

constexpr std::pair<ig::weight_type, const char*> block_types[] = {{q8_0, "q8_0"}, {q4_0, "q4_0"}, {q4_1, "q4_1"},
                                                                   {q5_0, "q5_0"}, {q5_1, "q5_1"}, {q4_k, "q4_k"},
                                                                   {q5_k, "q5_k"}, {q6_k, "q6_k"}};

/// Any bits, but with scales that keep the elements small.
std::span<const std::byte> random_blocks(ig::weight_type type, ig::isize count) {
    static std::map<ig::weight_type, std::vector<std::byte>> all;
    std::vector<std::byte>& made = all[type];
    if (made.empty()) {
        const ig::detail::random_stream draws(4);
        const auto size = static_cast<std::uint64_t>(ig::bytes_of(type, ig::block_size_of(type)));
        made.emplace_back();
        for (std::uint64_t at = 0; at < 40'000; ++at) {
            const std::uint64_t place = at % size, bits = draws.bits(at);
            const bool top = type == q6_k ? place == 209
                                          : place == 1 || (place == 3 && ig::detail::block_layout_of(type).has_offset);
            made.push_back(static_cast<std::byte>(!top ? bits : (bits & 0x87U) + (size < 100 ? 0x14 : 0)));
        }
    }
    REQUIRE(ig::bytes_of(type, count) < std::ssize(made));
    return std::span(made).subspan(1, static_cast<std::size_t>(ig::bytes_of(type, count)));
}

/// Numbers from -1 to 1, at an odd address.
std::span<const std::byte> random_bytes(ig::weight_type type, ig::isize count) {
    if (ig::block_size_of(type) > 1) return random_blocks(type, count);
    static const auto all = [] {
        std::array<std::vector<std::byte>, 3> made;
        const ig::detail::random_stream draws(3);
        for (std::uint64_t at = 0; at < 60'000; ++at) {
            const auto single = std::bit_cast<std::uint32_t>(static_cast<float>(2 * draws.uniform(at) - 1));
            const auto half = static_cast<std::uint32_t>(draws.bits(at) % 0x1000 + 0x2c00 + (at % 3 == 0 ? 0x8000 : 0));
            for (std::size_t kind = 0; const std::uint32_t bits : {single, single >> 16U, half}) {
                if (at == 0) made[kind].emplace_back();
                for (unsigned byte = 0; byte < (kind == 0 ? 4U : 2U); ++byte)
                    made[kind].push_back(static_cast<std::byte>(bits >> 8 * byte));
                ++kind;
            }
        }
        return made;
    }();
    return std::span(all[static_cast<std::size_t>(type)])
        .subspan(1, static_cast<std::size_t>(ig::bytes_of(type, count)));
}

ig::tensor stored(ig::graph& g, const ig::shape& extents, ig::weight_type type) {
    return ig::stored_weight(g, extents, type, random_bytes(type, extents.size()));
}

/// Every third is ignored.
ig::tensor labels_like(ig::tensor x, int classes) {
    const ig::tensor place = ig::arange(x.graph(), x.extent(1), ig::dtype::real);
    const ig::tensor label =
        ig::where(ig::fmod(place, 3.0) < 2, ig::fmod(place * 37, static_cast<double>(classes)), -100.0);
    return ig::cast(ig::broadcast_to(label, ig::detail::without_axis(x.shape(), -1)), ig::dtype::integer);
}

struct products {
    static void build(ig::graph& g) {
        cases all(g);
        for (const ig::weight_type type : {float32, bfloat16, float16}) {
            all.check(ig::dense(all.source({1}), stored(g, {1, 1}, type)));
            all.check(ig::dense(all.source({33}), stored(g, {65, 33}, type), stored(g, {65}, type)));
            all.check(ig::tanh(ig::matmul(all.source({15}), stored(g, {15, 130}, type))));
            const ig::tensor x = all.source({4, 19}), table = stored(g, {5, 19}, type);
            all.check(x * ig::gather(table, ig::arange(g, 4)) + ig::sum(table));
        }
        all.check(ig::dense(all.source({790}), stored(g, {17, 790}, bfloat16)) * 0.1);
        all.check(ig::dense(all.source({43, 16}), stored(g, {70, 16}, bfloat16)));
        all.check(ig::swiglu(all.source({18}), all.source({18})) + ig::geglu_tanh(all.source({18}), all.source({18})));
    }
};

struct block_products {
    static void build(ig::graph& g) {
        cases all(g);
        for (const auto& [type, label] : block_types) {
            const int row = ig::block_size_of(type) == 32 ? 96 : 256;
            all.check(ig::dense(all.source({row}), stored(g, {19, row}, type)));
            const ig::tensor x = all.source({2, row}), table = stored(g, {3, row}, type);
            all.check(x * ig::gather(table, ig::arange(g, 2)) + ig::mean(table));
        }
        all.check(ig::dense(all.source({800}), stored(g, {17, 800}, q5_0)) * 0.1);
        all.check(ig::matmul(all.source({17}), stored(g, {17, 1280}, q4_k)) * 0.1);
    }
};

struct heads {
    static void build(ig::graph& g) {
        cases all(g);
        const auto add = [&](int rows, ig::tensor weight) {
            const ig::tensor x = all.source({rows, weight.extent(1)});
            all.check(ig::head_cross_entropy(x, weight, labels_like(x, weight.extent(0))));
        };
        add(4, stored(g, {259, 5}, bfloat16));
        add(2, stored(g, {7, 66}, float16));
        add(3, stored(g, {131, 32}, q8_0));
        add(2, stored(g, {9, 256}, q6_k));
        add(4, g.parameter("wide", {131, 3}, ig::init::uniform(-9, 9)));
        add(150, g.parameter("long", {5, 17}, ig::init::uniform(-1, 1)));
    }
};

TEST_CASE("cpu products with stored weights match the reference") { support::check_kernels<products, 7>(); }
TEST_CASE("cpu products with blocks match the reference") { support::check_kernels<block_products, 7>(); }
TEST_CASE("the cpu's fused head matches the reference") { support::check_kernels<heads, 3>(); }

TEST_CASE("integer arithmetic stays near floats, and no thread count changes a bit") {
    const auto results = [](ig::product_arithmetic arithmetic, int threads) {
        const auto build = [=](ig::graph& g) {
            cases all(g);
            const auto weight = [&](const ig::shape& extents, ig::weight_type type) {
                return ig::stored_weight(g, extents, type, random_bytes(type, extents.size()), arithmetic);
            };
            all.check(ig::dense(all.source({101, 32}), weight({70, 32}, q8_0)));
            all.check(ig::dense(all.source({1024}), weight({19, 1024}, q4_k)));
            all.check(ig::matmul(all.source({2, 33}), weight({33, 790}, bfloat16)));
            all.check(ig::dense(all.source({1}) * 1e-12, weight({5, 1}, float16)) * 1e12);
            // Parallel rows of equal elements make the largest sums, and one of zeros has no length.
            static const std::vector<float> ones(std::size_t{2} * 768, 1);
            const ig::tensor equal = ig::broadcast_to(all.source({1, 1}), {ig::batch, 2, 768});
            all.check(ig::dense(equal * ig::reshape(ig::arange(g, 2, ig::dtype::real), {2, 1}),
                                ig::stored_weight(g, {2, 768}, float32, std::as_bytes(std::span(ones)), arithmetic)));
            const ig::tensor x = all.source({150, 32});
            all.check(ig::head_cross_entropy(x, weight({259, 32}, q5_0), labels_like(x, 259)));
        };
        const ig::options chosen = support::swept<3>;
        support::aligned_bytes workspace(support::cpu_trainer(build, {.options = chosen}).bytes(ig::region::workspace));
        support::cpu_trainer trainer(
            build, {.options = chosen, .threads = threads, .buffers = {.workspace = workspace.span()}});
        workspace.poison();
        trainer.accumulate(cases::input(3));
        CHECK(workspace.guard_intact());
        return support::results_of(trainer);
    };
    const support::named_numbers floats = results(ig::product_arithmetic::float32, 1),
                                 alone = results(ig::product_arithmetic::integer, 1),
                                 shared = results(ig::product_arithmetic::integer, 3);
    for (std::size_t at = 0; at < floats.size(); ++at) {
        INFO(floats[at].first);
        // An operand's rounding is at most sqrt(768) / 2 in a length of 32,700, and a gradient has four of them.
        support::check_close(floats[at].first, alone[at].second, floats[at].second, 1.7e-3);
        CHECK(support::same_bits(alone[at].second, shared[at].second));
    }
    CHECK(alone[0].second != floats[0].second);
    CHECK(alone.back().second != floats.back().second);
}

TEST_CASE("a stored weight and a fused head give what parameters and whole logits give") {
    const auto losses_and_gradients = [](bool fused) {
        const auto build = [&](ig::graph& g) {
            const ig::tensor x = cases(g).source({6, 5}), own = g.parameter("head", {140, 5}, ig::init::uniform(-1, 1));
            const ig::tensor labels = labels_like(x, 140), frozen = stored(g, {140, 5}, bfloat16);
            const auto loss = [&](ig::tensor weight) {
                if (fused) return ig::head_cross_entropy(x, weight, labels);
                return -ig::sum(ig::pick(ig::log_softmax(ig::dense(x, weight * 1)), labels, {.ignored = -100})) / 8;
            };
            g.loss("loss", loss(own) + 2 * loss(frozen));
        };
        support::cpu_trainer trainer(build, {.options = {.batch = 2, .updates = ig::updates::deferred}});
        const double loss = trainer.accumulate(cases::input(2));
        return std::array{support::numbers{loss}, support::flat(trainer.gradient("head")),
                          support::flat(trainer.gradient("source0"))};
    };
    const auto fused = losses_and_gradients(true), whole = losses_and_gradients(false);
    for (std::size_t at = 0; at < 3; ++at) support::check_close("fused", fused[at], whole[at], 2e-6);
}

TEST_CASE("every float16 widens exactly") {
    std::vector<std::uint16_t> all(1 << 16);
    std::iota(all.begin(), all.end(), std::uint16_t{0});
    support::cpu_predictor predictor([&](ig::graph& g) {
        g.input("unused", {1});
        g.output("y", ig::stored_weight(g, {1 << 16}, float16, std::as_bytes(std::span(all))));
    });
    const ig::array<float> y = predictor.predict(std::vector{0.0F});
    int wrong = 0;
    for (const int bits : all) {
        const int exponent = bits / 1024 % 32, fraction = bits % 1024;
        const double size = exponent == 31
                                ? std::numeric_limits<double>::infinity()
                                : std::ldexp(fraction + (exponent > 0 ? 1024 : 0), std::max(exponent, 1) - 25);
        const double found = y.data()[bits];
        wrong +=
            (exponent == 31 && fraction > 0 ? std::isnan(found) : found == (bits >= 0x8000 ? -size : size)) ? 0 : 1;
    }
    CHECK(wrong == 0);
    CHECK(predictor.memory_bytes() >= predictor.bytes(ig::region::workspace) + (2 << 16));
}

TEST_CASE("blocks widen to the bits that gguf gives") {
    const support::fixture all("ggml_blocks");
    for (const auto& each : block_types) {
        const ig::weight_type type = each.first;
        const support::fixture own = all.under(each.second);
        const support::numbers& expected = own["widened"];
        const std::vector<std::uint8_t> stored_bytes(own["bytes"].begin(), own["bytes"].end());
        const std::span<const std::byte> bytes = std::as_bytes(std::span(stored_bytes));
        const int rows = 2, width = static_cast<int>(expected.size()) / rows;
        support::cpu_predictor predictor([&](ig::graph& g) {
            const ig::tensor weight = ig::stored_weight(g, {rows, width}, type, bytes);
            g.output("whole", weight);
            g.output("by_panels", ig::matmul(g.input("x", {3, rows}), weight));
        });
        predictor.predict(std::vector{1.0F, 0.0F, 0.0F, 1.0F, 0.0F, 0.0F});
        support::numbers one_by_one, by_panels = support::flat(support::output_of(predictor, 1));
        for (int at = 0; at < rows * width; ++at) one_by_one.push_back(ig::detail::widened(type, bytes.data(), at));
        by_panels.resize(expected.size());
        INFO(std::string(each.second));
        CHECK(support::same_bits(one_by_one, expected));
        CHECK(support::same_bits(support::flat(support::output_of(predictor, 0)), expected));
        CHECK(by_panels == expected); // A sum loses the sign of a zero.
    }
}

TEST_CASE("a label outside the fused head, and bytes of the wrong size, are refused") {
    support::cpu_trainer trainer([](ig::graph& g) {
        const ig::tensor x = ig::dense(g.input("x", {ig::batch, 2}), "layer", {.units = 3});
        g.loss("loss", ig::head_cross_entropy(x, stored(g, {4, 3}, float16),
                                              g.target("label", {{ig::batch}, ig::dtype::integer})));
    });
    CHECK(trainer.try_train(std::vector{1.0F, 2.0F}, std::vector{4}).kind() == ig::failure::out_of_range);
    CHECK(trainer.train(std::vector{1.0F, 2.0F}, std::vector{-100}) == 0);
    const auto made = support::cpu_predictor::try_create(
        [](ig::graph& g) { g.output("y", ig::stored_weight(g, {3, 2}, float32, random_bytes(float16, 6))); });
    CHECK(made.message() == "stored_weight: [3, 2] takes 24 bytes in this type, and 12 are given");
    const auto cut = support::cpu_predictor::try_create(
        [](ig::graph& g) { g.output("y", ig::stored_weight(g, {32, 3}, q8_0, random_bytes(q8_0, 96))); });
    CHECK(cut.message() == "stored_weight: the rows of [32, 3] are no whole number of this type's blocks of 32");
}

} // namespace kernel_stored_test
