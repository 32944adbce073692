/// If, While and scan equal the same model written out, in values and gradients, however they are nested.
#include "support/aligned_bytes.hpp"
#include "support/trainers.hpp"

namespace control_test {

namespace ig = ingrain;
using ig::tensor;
using ig::tensor_list;
using support::check_close;
using support::flat;

constexpr int steps = 3, most_trips = 3;

/// The constructs under test.
struct decided_at_run_time {
    static constexpr tensor choose(tensor condition, auto then, auto otherwise) {
        return ig::if_else(condition, then, otherwise);
    }
    static constexpr tensor_list repeat(tensor trips, tensor a, tensor b, auto body) {
        const tensor_list last = ig::while_loop(
            tensor_list{a, b, a.graph().scalar(0, ig::dtype::integer)},
            [&](tensor_list state) { return state[2] < trips; },
            [&](tensor_list state) {
                const tensor_list next = body(state[0], state[1]);
                return tensor_list{next[0], next[1], state[2] + 1};
            },
            {.max_trips = most_trips});
        return {last[0], last[1]};
    }
    static constexpr ig::scanned<tensor> walk(tensor state, tensor sequence, auto body) {
        return ig::scan(state, sequence, body, {.reverse = true});
    }
};

/// Their definitions: everything is computed, and `where` keeps what counts.
struct written_out {
    static constexpr tensor choose(tensor condition, auto then, auto otherwise) {
        const tensor first = then();
        return ig::where(condition, first, otherwise());
    }
    static constexpr tensor_list repeat(tensor trips, tensor a, tensor b, auto body) {
        for (int trip = 0; trip < most_trips; ++trip) {
            const tensor_list next = body(a, b);
            a = ig::where(trips > trip, next[0], a);
            b = ig::where(trips > trip, next[1], b);
        }
        return {a, b};
    }
    static constexpr ig::scanned<tensor> walk(tensor state, tensor sequence, auto body) {
        tensor outputs[steps];
        for (int step = steps - 1; step >= 0; --step) {
            const ig::scanned<tensor> next = body(state, ig::select(sequence, 1, step));
            state = next.state;
            outputs[step] = ig::reshape(next.output, {ig::batch, 1, -1});
        }
        return {state, ig::concat(outputs, 1)};
    }
};

constexpr int width = 128; // enough for some steps of a body to be shared among threads, and some not

/// An If in a While in a scan. `b` gets a gradient only from the trip after, and `shared` is used at every depth.
template <class Control> struct nested {
    static constexpr void build(ig::graph& g) {
        const tensor x = g.input("x", {ig::batch, steps, width}), trips = g.input("trips", {}, ig::dtype::integer);
        const tensor flag = g.input("flag", {}, ig::dtype::boolean);
        const auto weight = [&](const char* label) {
            return g.parameter(label, {width, width}, ig::init::fan_in(width));
        };
        const tensor shared = weight("shared"), left = weight("left"),
                     gain = g.parameter("gain", {width}, ig::init::normal(1, 0.1));
        const auto trip = [&](tensor a, tensor b) {
            const tensor c =
                Control::choose(flag, [&] { return ig::tanh(ig::dense(a, left)); }, [&] { return a * gain; });
            return tensor_list{ig::tanh(ig::dense(c, shared) + b), a};
        };
        const auto step = [&](tensor state, tensor now) {
            const tensor next = Control::repeat(trips, state + now, now, trip)[0];
            return ig::scanned{next, next * gain};
        };
        const auto [last, all] = Control::walk(ig::full(g, {ig::batch, width}, 0.5), ig::dense(x, shared), step);
        g.output("y", all);
        g.loss("y", ig::mean(ig::square(all)) + ig::mean(last));
    }
};

constexpr ig::options options{.batch = 48,
                              .updates = ig::updates::deferred,
                              .keep_outputs = true,
                              .max_threads = 3,
                              .kernels = ig::kernel_calls::shared};
using looping = support::trainer<nested<decided_at_run_time>, ig::own_losses, ig::sgd, options>;

std::vector<float> wave(int count) {
    std::vector<float> values;
    for (int at = 0; at < count; ++at) values.push_back(std::sin(static_cast<float>(at * at % 1009)));
    return values;
}

/// Images and weights in a branch, computed in the other layout, with eager updates.
struct branches {
    static constexpr void build(ig::graph& g) {
        const tensor x =
            ig::conv2d(g.input("x", {ig::batch, 3, 4, 5}, ig::layout::nchw{}), "stem", {.filters = 2, .kernel = 1});
        const tensor y = ig::if_else(
            g.input("flag", {1}),
            [&] {
                return ig::batch_norm(ig::conv2d(x, "then", {.filters = 2, .kernel = 3, .padding = ig::same}), "norm");
            },
            [&] { return ig::relu(x) * g.parameter("otherwise", {1}, ig::init::ones); });
        g.output("y", ig::max_pool2d(y + x, {.size = 2}));
    }
};

std::string mistake_of(const auto& build) {
    return std::string(
        ig::make_plan<ig::mse, ig::sgd, ig::backend::reference>(
            [&](ig::graph& g) { g.output("y", build(ig::dense(g.input("x", {ig::batch, 4}), "fc", {.units = 3}))); },
            {.batch = 2})
            .error());
}

TEST_CASE("nested control flow equals the model written out, for any trips, branch and number of threads") {
    static_assert(ig::executors<nested<decided_at_run_time>, ig::own_losses, ig::sgd, options>::subgraph_count == 6);
    for (const auto& [samples, trips, flag] : {std::tuple{48, 3, 1}, {48, 2, 0}, {5, 1, 1}, {1, 0, 0}}) {
        CAPTURE(trips);
        const auto run = [&](auto& trainer) {
            return trainer.accumulate(wave(samples * steps * width), std::array{trips}, std::array{flag});
        };
        support::aligned_bytes workspace(looping().bytes(ig::region::workspace));
        looping alone({.seed = 3, .buffers = {.workspace = workspace.span()}}), together({.seed = 3, .threads = 3});
        support::trainer<nested<written_out>, ig::own_losses, ig::sgd, options> plain({.seed = 3});
        REQUIRE(together.threads() == 3);
        workspace.poison();
        CHECK(run(alone) == doctest::Approx(run(plain)));
        run(together);
        check_close("y", flat(alone.output()), flat(plain.output()), 1e-5);
        for (const ig::parameter_info& each : alone.parameters()) {
            const support::numbers gradient = flat(alone.gradient(each.name));
            CHECK(support::same_bits(gradient, flat(together.gradient(each.name))));
            if (each.name == "left" && (flag == 0 || trips == 0))
                CHECK(gradient == support::numbers(gradient.size(), 0));
            else
                check_close(each.name, gradient, flat(plain.gradient(each.name)), 2e-5);
        }
    }
}

TEST_CASE("a loop that passes its bound is an error, and changes nothing") {
    looping trainer({.threads = 2});
    const auto outcome = trainer.try_accumulate(wave(steps * width), std::array{most_trips + 1}, std::array{1});
    CHECK(outcome.kind() == ig::failure::out_of_range);
    CHECK(outcome.message().ends_with("its condition still holds after max_trips = 3"));
    CHECK(trainer.try_update().kind() == ig::failure::wrong_order);
}

TEST_CASE("only the weights and statistics of the branch that is taken change") {
    for (const float flag : {1.0F, 0.0F}) {
        support::trainer<branches, ig::mse, ig::sgd, ig::options{.batch = 2}> trainer(
            {.optimizer = {.learning_rate = 0.1F}});
        const auto all = [&] {
            return std::array{flat(trainer.parameter("stem.weight")), flat(trainer.parameter("then.weight")),
                              flat(trainer.parameter("norm.running_mean")), flat(trainer.parameter("otherwise"))};
        };
        const auto before = all();
        const float first = trainer.train(wave(120), std::array{flag}, wave(16));
        CHECK(trainer.train(wave(120), std::array{flag}, wave(16)) < first);
        const auto after = all();
        CHECK(after[0] != before[0]);
        CHECK((after[1] != before[1]) == (flag != 0));
        CHECK((after[2] != before[2]) == (flag != 0));
        CHECK((after[3] != before[3]) == (flag == 0));
    }
}

TEST_CASE("a wrong branch or loop says what is wrong") {
    const auto always = [](tensor x) { return ig::sum(x) > 0; };
    const auto same = [](tensor x) { return x; };
    CHECK(
        mistake_of([&](tensor x) { return ig::if_else(x > 0, [&] { return x; }, [&] { return -x; }); }) ==
        "if_else after 'fc': its condition is [2, 3]; it must be one value for the whole batch, so reduce it, or use where");
    CHECK(mistake_of([&](tensor x) {
              return ig::if_else(always(x), [&] { return x; }, [&] { return ig::sum(x); }, "gate");
          }) == "if_else 'gate': the second branch gives real [] where the first gives real [2, 3]");
    CHECK(mistake_of([&](tensor x) { return ig::while_loop(x, always, same, {}); }) ==
          "while_loop after 'fc': max_trips is 0; it must be positive");
    CHECK(mistake_of([&](tensor x) {
              return ig::while_loop(x, always, [](tensor s) { return s > 0; }, {.max_trips = 2, .name = "loop"});
          }) == "while_loop 'loop': the body gives boolean [2, 3] where the initial state gives real [2, 3]");
    CHECK(mistake_of([&](tensor x) {
              tensor leaked;
              ig::while_loop(x, always, [&](tensor s) { return leaked = -s; }, {.max_trips = 2});
              return ig::relu(leaked);
          }).ends_with("it uses a tensor from inside a branch or loop; return that from the body instead"));
    CHECK(mistake_of([&](tensor x) {
              return ig::while_loop(x, always, [](tensor s) { return ig::batch_norm(s, "norm"); }, {.max_trips = 2});
          }).starts_with("batch_norm 'norm': running statistics cannot move inside a loop"));
    CHECK(mistake_of([&](tensor x) { return ig::lstm(x, "memory", {.units = 2}).output; }) ==
          "lstm 'memory': its input is [2, 3]; expected [samples, steps, features]");
}

} // namespace control_test
