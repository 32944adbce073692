/// What a plan keeps for the backward pass, and how a budget makes it keep less without changing a bit.
#include "support/aligned_bytes.hpp"
#include "support/plan_simulator.hpp"
#include "support/runtime_trainers.hpp"
#include "support/trainers.hpp"

#include <autoencoder.hpp>
#include <cnn.hpp>
#include <dscnn.hpp>
#include <mlp.hpp>
#include <mlp_tiny.hpp>
#include <mobilenetv2.hpp>
#include <resnet18.hpp>
#include <resnet8.hpp>
#include <transformer.hpp>

namespace budget_test {

using support::flat;
constexpr ig::isize mebibyte = 1 << 20;

template <class Loss>
ig::plan planned(void (*build)(ig::graph&), const ig::options& chosen, ig::purpose use = ig::purpose::train) {
    return ig::make_plan<Loss, ig::adam, ig::backend::cpu<>>(build, chosen, use);
}

auto repeats(const ig::plan& compiled) { return std::ranges::count_if(compiled.steps(), &ig::plan::step::repeats); }

/// Equal residual blocks, which share their kernels.
struct tower {
    static constexpr void build(ig::graph& g) {
        ig::tensor x = g.input("x", {ig::batch, 64, 32});
        for (int block = 0; block < 6; ++block) {
            const ig::tensor y = ig::batch_norm(ig::dense(x, {"dense", block}, {.units = 32}), {"norm", block});
            x = x + ig::dropout(ig::relu(y), 0.25);
        }
        g.output("y", x);
    }
};

constexpr ig::options roomy{.batch = 32, .max_threads = 2, .profile = true};
constexpr ig::options tight{.batch = 32, .memory_budget = 3 * mebibyte, .max_threads = 2};

TEST_CASE_TEMPLATE("the arena is within 5% of the bytes that are live at once", Workload, workloads::mlp_tiny,
                   workloads::mlp, workloads::autoencoder, workloads::cnn, workloads::resnet8, workloads::dscnn,
                   workloads::mobilenetv2, workloads::resnet18, workloads::transformer) {
    for (const ig::purpose use : {ig::purpose::train, ig::purpose::predict}) {
        const ig::plan compiled = planned<typename Workload::loss>(Workload::build, {.batch = Workload::batch}, use);
        const ig::isize bound = compiled.fullest().bytes, arena = compiled.bytes(ig::region::workspace);
        CHECK(bound <= arena);
        CHECK(arena * 100 <= bound * 105);
    }
}

TEST_CASE("without a budget, only what is cheap for its size is made again") {
    const ig::plan compiled = planned<ig::cross_entropy>(workloads::mobilenetv2::build, {.batch = 8});
    CHECK(compiled.memory_bytes() < 160 * mebibyte);
    for (const ig::plan::step& step : compiled.steps())
        if (step.repeats && step.operation != "standardize")
            CHECK((step.operation == "conv2d" && step.flops <= step.result.size() * 2 * 32));
    const ig::plan residual = planned<ig::cross_entropy>(workloads::resnet18::build, {.batch = 8, .max_threads = 1});
    CHECK(residual.memory_bytes() < 216 * mebibyte);
    for (const ig::plan::step& step : residual.steps())
        if (step.repeats) CHECK((step.operation == "standardize" || step.layer == "conv1"));
    CHECK(repeats(planned<ig::mse>(tower::build, roomy)) == 0);
}

TEST_CASE("a norm is folded into a convolution that widens a large image, if it alone reads the result") {
    const auto folds = [](int side, int filters, ig::conv2d_options options, bool read_twice = false) {
        options.filters = filters;
        const auto build = [=](ig::graph& g) {
            const ig::tensor wide = ig::conv2d(g.input("x", {ig::batch, side, side, 8}), "conv", options);
            const ig::tensor y = ig::batch_norm(wide, "norm");
            g.output("y", read_twice ? y + wide : y);
        };
        const ig::plan compiled = ig::make_plan<ig::mse, ig::sgd, ig::backend::cpu<>>(build, {.batch = 8});
        REQUIRE(compiled.error() == "");
        return std::ranges::count(compiled.steps(), "fold_norm", &ig::plan::step::operation) == 1;
    };
    constexpr ig::conv2d_options pointwise{.kernel = 1, .bias = false};
    CHECK(folds(64, 32, pointwise));
    CHECK(!folds(64, 32, pointwise, true));
    CHECK(!folds(64, 31, pointwise));
    CHECK(!folds(32, 32, pointwise));
    CHECK(!folds(64, 32, {.kernel = 1}));
    CHECK(!folds(64, 32, {.kernel = 1, .padding = 1, .bias = false}));
    CHECK(!folds(64, 32, {.kernel = 1, .groups = 2, .bias = false}));
    CHECK(!folds(64, 32, {.kernel = 3, .padding = 1, .bias = false}));
}

TEST_CASE("a ReLU before a max pool runs after it, unless something else reads it") {
    CHECK(to_string(planned<ig::cross_entropy>(workloads::cnn::build, {.batch = 2})).find("max_pool2d + relu") !=
          std::string::npos);
    const auto shared = [](ig::graph& g) {
        const ig::tensor x =
            ig::relu(ig::conv2d(g.input("x", {ig::batch, 4, 4, 1}), "conv", {.filters = 2, .kernel = 1}));
        g.output("pooled", ig::max_pool2d(x, {.size = 2}));
        g.output("whole", x);
    };
    CHECK(planned<ig::mse>(shared, {.batch = 2}).steps()[0].fused.at(0) == "relu");
}

TEST_CASE("MobileNetV2 fits 150 MiB for less than a tenth more arithmetic, and 100 MiB for less than a quarter") {
    for (const auto& [budget, share] : {std::pair{150 * mebibyte, 10}, std::pair{100 * mebibyte, 4}}) {
        const ig::plan bounded =
            planned<ig::cross_entropy>(workloads::mobilenetv2::build, {.batch = 8, .memory_budget = budget});
        ig::isize once = 0, again = 0;
        for (const ig::plan::step& step : bounded.steps()) (step.repeats ? again : once) += step.flops;
        CHECK(bounded.error() == "");
        CHECK(bounded.memory_bytes() <= budget);
        CHECK(once / 1'000'000 == 14'350);
        CHECK(again * share < once);
    }
}

TEST_CASE("a long plan whose largest buffers are placed first overwrites nothing that is needed") {
    const auto traced = support::trace<ig::cross_entropy, ig::backend::cpu<>>(
        workloads::mobilenetv2::build, {{.batch = 8}, ig::purpose::train, 2, 90 * mebibyte}, ig::layout_id::nhwc);
    const ig::plan compiled(traced.tables);
    CHECK(support::plan_simulator::first_fault(traced) == "");
    CHECK(compiled.bytes(ig::region::workspace) * 100 <= compiled.fullest().bytes * 105);
}

TEST_CASE("a budget that cannot be met names one that can") {
    const std::string refusal(planned<ig::mse>(tower::build, {.batch = 32, .memory_budget = 1000}).error());
    const std::string opening = "options.memory_budget is 1000 bytes; the least that the planner reaches is ";
    REQUIRE(refusal.starts_with(opening));
    const ig::isize least = std::stol(refusal.substr(opening.size()));
    const ig::plan smallest = planned<ig::mse>(tower::build, {.batch = 32, .memory_budget = least});
    CHECK(smallest.error() == "");
    CHECK(smallest.memory_bytes() <= least);
    CHECK(least * 10 < planned<ig::mse>(tower::build, {.batch = 32}).memory_bytes() * 6);
}

TEST_CASE("training under a budget gives the same bits, with dropout and batch norm; a profile covers every step") {
    using small = support::trainer<tower, ig::mse, ig::adam, tight>;
    using large = support::trainer<tower, ig::mse, ig::adam, roomy>;
    static_assert(ig::trainer<tower, ig::mse, ig::adam, tight>::memory_bytes <= tight.memory_budget);
    static_assert(ig::trainer<tower, ig::mse, ig::adam, roomy>::memory_bytes > tight.memory_budget);
    support::aligned_bytes workspace(small().bytes(ig::region::workspace));
    small bounded({.seed = 1, .threads = 2, .buffers = {.workspace = workspace.span()}});
    large free({.seed = 1, .threads = 2});
    CHECK(bounded.plan().memory_bytes() <= tight.memory_budget);
    CHECK(repeats(bounded.plan()) > 0);
    for (const std::size_t samples : {32U, 5U}) {
        std::vector<float> x(samples * 64 * 32);
        for (std::size_t at = 0; at < x.size(); ++at) x[at] = std::sin(static_cast<float>(at * at % 1009));
        workspace.poison();
        CHECK(bounded.train(x, x) == free.train(x, x));
    }
    for (const ig::parameter_info& each : bounded.parameters())
        CHECK(support::same_bits(flat(bounded.parameter(each.name)), flat(free.parameter(each.name))));

    const ig::profile measured = free.profile();
    CHECK(std::ranges::count(measured.times, 2, &ig::step_time::runs) == std::ssize(measured.steps));
    CHECK(measured.steps[0].flops == 2 * 32 * 64 * 32 * 32);
    CHECK(measured.steps[0].bytes == 4 * (2 * 32 * 64 * 32 + 32 * 32 + 32));
    CHECK(to_string(measured).find("GFLOP/s") != std::string::npos);
}

TEST_CASE("training biases alone keeps a byte for each ReLU, and no layer's input") {
    const auto deep = [](ig::graph& g) {
        ig::tensor x = g.input("x", {ig::batch, 256});
        for (int layer = 0; layer < 8; ++layer) x = ig::relu(ig::dense(x, {"dense", layer}, {.units = 256}));
        g.output("y", ig::dense(x, "head", {.units = 1}));
    };
    const ig::plan compiled = planned<ig::mse>(deep, {.batch = 64, .train_only = "*.bias"});
    const auto turn = std::ranges::count(compiled.steps(), ig::stage::forward, &ig::plan::step::stage);
    ig::isize kept = 0;
    for (const ig::plan::buffer& each : compiled.buffers())
        if (each.region == ig::region::workspace && each.first_step < turn && each.last_step >= turn &&
            each.bytes > 1024)
            kept += each.bytes;
    CHECK(kept == 8 * 64 * 256);
    CHECK(compiled.bytes(ig::region::optimizer_state) == 2 * (8 * 256 * 4 + 64));
}

TEST_CASE("a printed plan shows what fills the peak, and a drawn one keeps names as text") {
    const auto build = [](ig::graph& g) {
        g.output("y", ig::softmax(ig::dense(g.input("x", {ig::batch, 16}), "a \"b\" \\ &", {.units = 64})));
    };
    const ig::plan compiled =
        ig::make_plan<ig::mse, ig::sgd, ig::backend::reference>(build, {.batch = 2}, ig::purpose::predict);
    CHECK(to_string(compiled).ends_with("the workspace is fullest at step 1, with 1024 bytes:\n"
                                        "bytes  from  until  layer      work\n"
                                        "512    0     1      a \"b\" \\ &  dense\n"
                                        "512    1     2      -          softmax\n"));
    CHECK(to_graphviz(compiled) == R"(digraph plan {
  node [shape=box]
  0 [label="a \"b\" \\ &amp;\ndense\n[2, 64]"]
  1 [label="softmax\n[2, 64]"]
  0 -> 1
}
)");
}

/// Its second output is large, and training has no use for it.
struct wide_in_prediction {
    static constexpr void build(ig::graph& g) {
        const ig::tensor y = ig::dense(g.input("x", {ig::batch, 8}), "head", {.units = 1});
        g.loss("sum", ig::sum(y));
        g.output("wide", y * g.parameter("ramp", {1024}, ig::init::ones));
    }
};

TEST_CASE("a budget bounds prediction too, and the least that is named covers it") {
    const auto mistake = []<ig::isize Budget>() {
        return std::string(ig::detail::mistake_in<ig::detail::recipe<wide_in_prediction, ig::own_losses, ig::adam,
                                                                     ig::options{.batch = 64, .memory_budget = Budget},
                                                                     ig::backend::cpu<>, ig::layout::nhwc>>::error);
    };
    constexpr ig::isize needed =
        ig::executors<wide_in_prediction, ig::own_losses, ig::adam, ig::options{.batch = 64}>::memory_bytes;
    const std::string least = "reaches is " + std::to_string(needed) + ";";
    CHECK(mistake.template operator()<100>().find(least) != std::string::npos);
    CHECK(mistake.template operator()<needed - 1>().find(least) != std::string::npos);
    CHECK(mistake.template operator()<needed>() == "");

    const auto refusal = [](ig::isize budget) {
        const ig::options chosen{.batch = 64, .memory_budget = budget};
        return std::string(ig::runtime::trainer<>::try_create(wide_in_prediction{}, {.options = chosen}).message());
    };
    CHECK(refusal(100).find(least) != std::string::npos);
    CHECK(refusal(needed - 1).find(least) != std::string::npos);
    CHECK(refusal(needed) == "");
}

} // namespace budget_test
