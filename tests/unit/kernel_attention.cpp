/// Attention over tokens and rotary embedding: cpu against the reference, and the reference against its definition.
#include "support/allocations.hpp"
#include "support/gradient_tester.hpp"
#include "support/kernel_tester.hpp"

#include <numeric>

namespace kernel_attention_test {

namespace ig = ingrain;
using integers = std::vector<std::int32_t>;
using support::flat, support::numbers;

/// As support::cases, where a sample is a token. Each operand is a parameter, of which the input picks rows.
struct tokens {
    ig::graph& g;
    int most;
    ig::tensor rows = g.input("rows", {ig::batch}, ig::dtype::integer);
    ig::tensor positions = g.input("positions", {ig::batch}, ig::dtype::integer);
    int sources = 0, checks = 0;

    constexpr ig::tensor table(int heads, int width) {
        return g.parameter({"source", sources++}, {most, heads, width}, ig::init::uniform(-2, 2));
    }
    constexpr ig::tensor source(int heads, int width) { return ig::gather(table(heads, width), rows); }
    constexpr void check(ig::tensor y) {
        g.output({"case", checks}, y);
        g.loss({"case", checks++}, ig::sum(ig::square(y + 0.5)));
    }
    constexpr void attend(int heads, int key_heads, int width, int value_width,
                          const ig::token_attention_options& options = {}) {
        const ig::tensor q = source(heads, width), k = source(key_heads, width), v = source(key_heads, value_width);
        check(ig::packed_attention(q, k, v, positions, options));
    }
};

integers counting(int first, int count) {
    integers all(static_cast<std::size_t>(count));
    std::iota(all.begin(), all.end(), first);
    return all;
}

integers positions_of(const integers& lengths) {
    integers all;
    for (const int length : lengths)
        for (const int place : counting(0, length)) all.push_back(place);
    return all;
}

integers rows_for(const integers& positions) { return counting(0, static_cast<int>(positions.size())); }

constexpr int most_tokens = 140;

/// Blocks have 64 queries and 64 keys, and tiles 6 rows.
struct packed {
    static constexpr void build(ig::graph& g) {
        tokens all{g, most_tokens};
        all.attend(3, 1, 64, 16);
        all.attend(2, 2, 7, 19, {.window = 65});
        all.attend(1, 1, 67, 70, {.window = 5, .scale = 0.05});
        all.attend(8, 4, 2, 1, {.scale = 2});
        const ig::tensor q = all.source(2, 5), kv = all.source(1, 5);
        all.check(ig::packed_attention(ig::stop_gradient(q), kv, kv, all.positions) + q);
        all.check(ig::packed_attention(q, ig::stop_gradient(kv), ig::stop_gradient(kv), all.positions));
    }
};

template <ig::options Options> using packed_trainer = support::trainer<packed, ig::own_losses, ig::sgd, Options>;

TEST_CASE("packed attention matches the reference, in the same bits on any number of threads") {
    for (const integers& lengths : {integers{most_tokens}, integers{1, 63, 2, 65}, integers{64, 30, 1}, integers{2}}) {
        CAPTURE(lengths.size());
        const integers positions = positions_of(lengths), rows = rows_for(positions);
        packed_trainer<support::swept<most_tokens>> alone({.seed = 7, .threads = 1});
        support::exact_trainer<packed, ig::own_losses, most_tokens> oracle({.seed = 7});
        for (const ig::parameter_info& each : alone.parameters())
            oracle.set_parameter(each.name, alone.parameter(each.name));
        alone.accumulate(rows, positions);
        oracle.accumulate(rows, positions);
        for (const int threads : {2, 3}) {
            support::aligned_bytes workspace(alone.bytes(ig::region::workspace));
            packed_trainer<support::swept<most_tokens>> fast(
                {.seed = 7, .threads = threads, .buffers = {.workspace = workspace.span()}});
            workspace.poison();
            fast.accumulate(rows, positions);
            support::check_results(support::results_of(fast), support::results_of(alone), support::results_of(oracle));
            CHECK(workspace.guard_intact());
        }
    }
}

struct one_layer {
    static constexpr void build(ig::graph& g) { tokens{g, 512}.attend(3, 1, 16, 16); }
};

TEST_CASE("an example's result does not depend on what it is packed with") {
    support::predictor<one_layer, ig::options{.batch = 128}> net({.seed = 7});
    const numbers alone = flat(net.predict(counting(21, 70), counting(0, 70)));
    const numbers among = flat(net.predict(counting(0, 100), positions_of({21, 70, 9})));
    constexpr std::ptrdiff_t row = std::ptrdiff_t{3} * 16;
    CHECK(support::same_bits(alone, {among.begin() + 21 * row, among.begin() + 91 * row}));
}

TEST_CASE("attention's memory is linear in the length, and a step allocates nothing") {
    const auto workspace = [](int length) {
        return ig::make_plan<ig::own_losses, ig::sgd, ig::backend::cpu<>>(one_layer::build, {.batch = length})
            .bytes(ig::region::workspace);
    };
    CHECK(workspace(8192) <= 4 * workspace(2048));

    support::trainer<one_layer, ig::own_losses, ig::sgd, ig::options{.batch = 128}> learner({.seed = 7});
    const integers positions = positions_of({70, 30}), rows = rows_for(positions);
    learner.train(rows, positions);
    const long before = support::allocations();
    learner.train(rows, positions);
    CHECK(support::allocations() == before);
}

struct small {
    static constexpr void build(ig::graph& g) {
        tokens all{g, 6};
        all.attend(4, 2, 3, 2);
        all.attend(1, 1, 2, 2, {.window = 2, .scale = 0.7});
        const ig::tensor angles =
            ig::stop_gradient(ig::cast(ig::reshape(all.positions, {ig::batch, 1}), ig::dtype::real) *
                              (ig::arange(g, 2, ig::dtype::real) + 0.3));
        for (const bool interleaved : {false, true})
            all.check(ig::rotary(all.source(2, 4), ig::cos(angles), ig::sin(angles), {interleaved}));
        all.check(ig::sin(all.source(1, 2) * 3) + ig::cos(all.source(1, 2) * 3));
    }
};

TEST_CASE("the gradients of packed attention, rotary, sin and cos match finite differences") {
    support::exact_trainer<small, ig::own_losses, 7> learner({.seed = 7});
    support::check_gradients_of(learner, counting(0, 6), positions_of({4, 2}));
}

/// Two examples, of 5 and 3 tokens, with a window of 4.
struct beside_composed {
    static constexpr void build(ig::graph& g) {
        tokens all{g, 8};
        const ig::tensor q = all.table(6, 3), k = all.table(2, 3), v = all.table(2, 5);
        all.check(ig::packed_attention(ig::gather(q, all.rows), ig::gather(k, all.rows), ig::gather(v, all.rows),
                                       all.positions, {.window = 4}));
        double bias[64]{};
        for (int at = 0; at < 64; ++at)
            if (const int query = at / 8, key = at % 8; key > query || key <= query - 4 || (key < 5) != (query < 5))
                bias[at] = -1e9;
        const auto by_head = [](ig::tensor x) {
            return ig::reshape(ig::transpose(x, {1, 0, 2}), {2, -1, 8, x.extent(-1)});
        };
        const ig::tensor scores = ig::matmul(by_head(q), by_head(k), {.transpose_b = true}) / std::numbers::sqrt3;
        const ig::tensor weights = ig::exp(ig::log_softmax(scores + g.constant("bias", {8, 8}, bias)));
        all.check(
            ig::gather(ig::transpose(ig::reshape(ig::matmul(weights, by_head(v)), {6, 8, 5}), {1, 0, 2}), all.rows));
    }
};

TEST_CASE("packed attention is the composed form under its mask") {
    support::exact_trainer<beside_composed, ig::own_losses, 8> learner({.seed = 7});
    learner.accumulate(counting(0, 8), positions_of({5, 3}));
    support::check_close("result", flat(support::output_of(learner, 0)), flat(support::output_of(learner, 1)), 1e-12);
}

constexpr int capacity = 100;

template <bool Cached> struct decoder {
    static constexpr int layers = 3;
    static constexpr void build(ig::graph& g) {
        tokens all{g, capacity};
        const auto add = [&](int heads, int key_heads, int width, const ig::token_attention_options& options) {
            const ig::tensor q = all.source(heads, width), k = all.source(key_heads, width);
            const ig::tensor v = all.source(key_heads, width);
            const ig::name label{"layer", all.checks++};
            g.output(label, Cached ? ig::cached_attention(q, k, v, all.positions, label, capacity, options)
                                   : ig::packed_attention(q, k, v, all.positions, options));
        };
        add(9, 3, 64, {});
        add(7, 1, 16, {.window = 21, .scale = 0.5});
        add(2, 2, 5, {.window = 66});
    }
};

template <class Backend> void check_cache() {
    constexpr ig::options options{.batch = capacity, .frozen = "*"};
    support::predictor<decoder<false>, options, Backend> whole({.seed = 7});
    support::predictor<decoder<true>, options, Backend> alone({.threads = 1}), shared({.threads = 2});
    for (const ig::parameter_info& each : whole.parameters())
        for (auto* net : {&alone, &shared}) net->set_parameter(each.name, whole.parameter(each.name));
    whole.predict(counting(0, capacity), counting(0, capacity));

    // The second sequence starts over, on what the first left in the cache.
    for (const integers& calls : {integers{1, 1, 66, 1, 2, 1, 27, 1}, integers{63, 1, 1, 35}}) {
        numbers made[decoder<true>::layers];
        int next = 0;
        for (const int count : calls) {
            for (auto* net : {&alone, &shared}) net->predict(counting(next, count), counting(next, count));
            next += count;
            for (std::size_t layer = 0; layer < std::size(made); ++layer) {
                const numbers part = flat(support::output_of(alone, layer));
                CHECK(support::same_bits(part, flat(support::output_of(shared, layer))));
                made[layer].insert(made[layer].end(), part.begin(), part.end());
            }
        }
        for (std::size_t layer = 0; layer < std::size(made); ++layer)
            support::check_close("layer", made[layer], flat(support::output_of(whole, layer)), 2e-5);
    }

    const auto refusal = [](auto& net, const integers& positions) {
        return std::string(net.try_predict(rows_for(positions), positions).message());
    };
    CHECK(refusal(alone, {99, 100}) ==
          "'layer0': place in the cache 100 at position 1 is out of range; expected 0 to 99");
    CHECK(refusal(alone, {-1}) == "'layer0': place in the cache -1 at position 0 is out of range; expected 0 to 99");
    CHECK(refusal(alone, {4, 5, 0}) == "attention at or after 'layer0': token 2 has position 0; expected 6, since the "
                                       "tokens of a call continue one sequence");
    CHECK(refusal(whole, {1, 2}) == "attention at or after 'positions': token 0 has position 1; expected 0, since each "
                                    "example counts up from 0");
    CHECK(refusal(whole, {0, 1, 0, 1, 1}) == "attention at or after 'positions': token 4 has position 1; expected 2, "
                                             "since each example counts up from 0");
}

TEST_CASE("attention from a cache is packed attention, however the tokens arrive, and bad positions are refused") {
    check_cache<ig::backend::cpu<>>();
    check_cache<ig::backend::reference>();
}

struct rotations {
    static constexpr void build(ig::graph& g) {
        support::cases all(g);
        const auto turn = [&](const ig::shape& sample, ig::tensor angles) {
            const ig::tensor fixed = ig::stop_gradient(angles * 3);
            for (const bool interleaved : {false, true})
                all.check(ig::rotary(all.source(sample), ig::cos(fixed), ig::sin(fixed), {interleaved}));
            all.check(ig::sin(angles * 3) * ig::cos(angles));
        };
        turn({3, 64}, all.source({32}));
        turn({5, 2, 38}, g.parameter("by_position", {5, 19}, ig::init::uniform(-1, 1)));
        turn({5, 1, 6}, all.source({1, 3}));
    }
};

TEST_CASE("rotary embedding, sin and cos match the reference") { support::check_kernels<rotations, 3>(); }

struct quarter_turn {
    static constexpr void build(ig::graph& g) {
        constexpr double cosines[] = {0, 1}, sines[] = {1, 0};
        const ig::tensor x = g.input("x", {ig::batch, 1, 4});
        const ig::tensor cos = g.constant("cos", {2}, cosines), sin = g.constant("sin", {2}, sines);
        g.output("y", ig::concat({ig::rotary(x, cos, sin), ig::rotary(x, cos, sin, {.interleaved = true})}));
    }
};

TEST_CASE("rotary embedding pairs halves, or neighbours") {
    support::predictor<quarter_turn> net;
    CHECK(flat(net.predict(std::vector<float>{1, 2, 3, 4})) == numbers{-3, 2, 1, 4, -2, 1, 3, 4});
}

} // namespace kernel_attention_test
