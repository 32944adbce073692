/// Outputs and gradients that can be worked out on paper, where finite differences say nothing: ties, corners, unused
/// cells and the meaning of options. Each case runs on both backends.
#include "support/trainers.hpp"

namespace known_values_test {

namespace ig = ingrain;
using support::flat;
using support::numbers;

/// Each case has a parameter, an output and a loss of one name. The loss is the output's sum.
struct model {
    static constexpr void build(ig::graph& g) {
        const auto source = [&](const ig::name& label, const ig::shape& extents) {
            return g.parameter(label, extents, ig::init::zeros);
        };
        const auto check = [&](const ig::name& label, ig::tensor y) {
            g.output(label, y);
            g.loss(label, ig::sum(y));
        };
        constexpr std::array<double, 3> taps{1, 10, 100};
        const ig::tensor weight = g.constant("taps", {1, 1, 1, 3}, taps);

        check("maxima", ig::max_pool2d(source("maxima", {1, 1, 5, 1}), {.size = {1, 2}, .stride = 1}));
        check("border", ig::max_pool2d(source("border", {1, 3, 3, 1}), {.size = 2, .padding = ig::same}));
        const ig::tensor row = source("averages", {1, 1, 4, 1});
        check("same", ig::avg_pool2d(row, {.size = {1, 3}, .stride = 2, .padding = ig::same}));
        check("ceil", ig::avg_pool2d(row, {.size = {1, 3}, .stride = 2, .padding = {0, 1}, .ceil_mode = true}));
        const ig::tensor corners = source("corners", {5});
        check("rectified", ig::relu(corners) + 10 * ig::relu6(corners));
        check("odd", ig::conv2d(source("odd", {1, 1, 4, 1}), weight, {}, {.stride = 2, .padding = ig::same}));
        for (const int left_over : {1, 2})
            check({"unused", left_over},
                  ig::conv2d(source({"unused", left_over}, {1, 1, 6 + left_over, 1}), weight, {}, {.stride = 3}));
        check("multiplied", ig::depthwise_conv2d(source("multiplied", {1, 1, 1, 2}), "filters",
                                                 {.kernel = 1, .multiplier = 2, .bias = false}));
        check("padded", ig::pad(source("padded", {2, 2}), {.before = {1, -1}, .after = {0, 1}, .value = 9}));
    }
};

constexpr ig::options readable{.updates = ig::updates::deferred, .keep_outputs = true};

template <class Backend> class outcome {
public:
    /// Of a step with these parameters, the others being 0.
    outcome(std::initializer_list<std::pair<std::string_view, numbers>> parameters) {
        for (const auto& [name, values] : parameters) trainer_.set_parameter(name, values);
        trainer_.accumulate();
    }
    numbers gradient(std::string_view name) const { return flat(trainer_.gradient(name)); }
    numbers output(std::string_view name) const {
        const auto& ports = support::ports_of(trainer_);
        for (std::size_t at = 0; at < ports.output_count; ++at)
            if (ports.output_info(at).name == name) return flat(support::output_of(trainer_, at));
        return {};
    }

private:
    support::trainer<model, ig::own_losses, ig::sgd, readable, Backend> trainer_;
};

using cpu = ig::backend::cpu<>;
using ig::backend::reference;

TEST_CASE_TEMPLATE("each window of a max pool has one winner, the first of a tie", Backend, cpu, reference) {
    const outcome<Backend> varied{{"maxima", {5, 3, 1, 2, 5}}};
    CHECK(varied.output("maxima") == numbers{5, 3, 2, 5});
    CHECK(varied.gradient("maxima") == numbers{1, 1, 0, 1, 1});
    const outcome<Backend> constant{{"maxima", numbers(5, 7)}};
    CHECK(constant.gradient("maxima") == numbers{1, 1, 1, 1, 0});
}

TEST_CASE_TEMPLATE("padding never wins a max pool", Backend, cpu, reference) {
    const outcome<Backend> negative{{"border", numbers(9, -2)}};
    CHECK(negative.output("border") == numbers(4, -2));
    CHECK(negative.gradient("border") == numbers{1, 0, 1, 0, 0, 0, 1, 0, 1});
}

TEST_CASE_TEMPLATE("an average counts explicit padding only, forward and backward", Backend, cpu, reference) {
    const outcome<Backend> step{{"averages", {3, 6, 12, 24}}};
    support::check_close("same", step.output("same"), {21.0 / 3, 36.0 / 2}, 1e-7);
    // The last window holds 24, one cell of padding and one beyond the padding.
    support::check_close("ceil", step.output("ceil"), {9.0 / 3, 42.0 / 3, 24.0 / 2}, 1e-7);
    support::check_close("gradient", step.gradient("averages"),
                         {1.0 / 3 + 1.0 / 3, 1.0 / 3 + 2.0 / 3, 1.0 / 3 + 0.5 + 1.0 / 3, 0.5 + 1.0 / 3 + 0.5}, 2e-7);
}

TEST_CASE_TEMPLATE("rectifiers have slope 0 at their corners", Backend, cpu, reference) {
    const outcome<Backend> step{{"corners", {-1, 0, 3, 6, 7}}};
    CHECK(step.output("rectified") == numbers{0, 0, 33, 66, 67});
    CHECK(step.gradient("corners") == numbers{0, 0, 11, 1, 1});
}

TEST_CASE_TEMPLATE("same padding puts the odd cell at the end", Backend, cpu, reference) {
    const outcome<Backend> step{{"odd", {1, 2, 3, 4}}};
    CHECK(step.output("odd") == numbers{321, 43});
    CHECK(step.gradient("odd") == numbers{1, 10, 101, 10});
}

TEST_CASE_TEMPLATE("cells that a stride leaves unused get a gradient of exactly 0", Backend, cpu, reference) {
    const outcome<Backend> step{{"unused1", {1, 2, 3, 4, 5, 6, 7}}};
    CHECK(step.output("unused1") == numbers{321, 654});
    CHECK(step.gradient("unused1") == numbers{1, 10, 100, 1, 10, 100, 0});
    CHECK(step.gradient("unused2") == numbers{1, 10, 100, 1, 10, 100, 0, 0});
}

TEST_CASE_TEMPLATE("filter m of channel c is output channel c * multiplier + m", Backend, cpu, reference) {
    const outcome<Backend> step{{"multiplied", {1, 10}}, {"filters.weight", {1, 2, 3, 4}}};
    CHECK(step.output("multiplied") == numbers{1, 2, 30, 40});
    CHECK(step.gradient("multiplied") == numbers{3, 7});
    CHECK(step.gradient("filters.weight") == numbers{1, 1, 10, 10});
}

TEST_CASE_TEMPLATE("pad fills with its value, and crops by a negative amount", Backend, cpu, reference) {
    const outcome<Backend> step{{"padded", {1, 2, 3, 4}}};
    CHECK(step.output("padded") == numbers{9, 9, 2, 9, 4, 9});
    CHECK(step.gradient("padded") == numbers{0, 1, 0, 1});
}

} // namespace known_values_test
