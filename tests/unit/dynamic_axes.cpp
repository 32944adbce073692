/// Model files whose inputs vary from call to call, on the run-time executor.
#include "support/lite_file.hpp"
#include "support/onnx_file.hpp"
#include "support/runtime_trainers.hpp"

#include <ingrain/backend/reference/reference.hpp>
#include <ingrain/io/models/import/formulas.hpp>
#include <ingrain/runtime.hpp>

namespace dynamic_axes_test {

using namespace support;
using onnx::integer_named;
using predictor = ig::runtime::predictor<ig::backend::reference>;
using nodes = std::vector<onnx::node_proto>;

floats counted(std::size_t count, float first = 0) {
    floats all(count);
    std::iota(all.begin(), all.end(), first);
    return all;
}

floats flat(const ig::array<float>& values) { return {values.begin(), values.end()}; }

ig::array<float> filled(const std::vector<std::size_t>& extents, float number = 0) {
    auto made = ig::array<float>::from_shape(extents);
    made.fill(number);
    return made;
}

/// From "x" [batch, length, 2] to "y". The nodes may read "length", which is a list of one, and "positions".
ig::result<ig::model_file> sequence_model(const nodes& rest, std::vector<onnx::tensor_proto> stored,
                                          const ig::import_options& options = {}) {
    nodes all{{"Shape", {"x"}, {"length"}, {integer_named("start", 1), integer_named("end", 2)}},
              {"Range", {"zero", "length", "one"}, {"positions"}}};
    all.insert(all.end(), rest.begin(), rest.end());
    stored.insert(stored.end(), {list("zero", {0}), list("one", {1})});
    onnx::model_proto whole = model_of(all, stored);
    whole.graph.inputs = {port("x", {-1, -1, 2})};
    whole.graph.inputs[0].dims[1].symbol = "length";
    return ig::prebuilt::try_read_model(scratch_folder().holding(onnx::encode(whole), "model.onnx"), options);
}

/// x times an identity that trains, plus "added", which the nodes make.
ig::model_file adding(nodes making, std::vector<onnx::tensor_proto> stored, const ig::import_options& options = {}) {
    making.insert(making.end(), {{"MatMul", {"x", "w"}, {"product"}}, {"Add", {"product", "added"}, {"y"}}});
    stored.push_back(reals("w", {2, 2}, {1, 0, 0, 1}));
    return sequence_model(making, stored, options).value();
}

ig::status built(const ig::model_file& file, const std::vector<ig::shape>& shapes) {
    ig::detail::program tables;
    ig::graph g(tables);
    file.build(g, shapes);
    return tables.failed() ? ig::status(ig::failure::wrong_shape, tables.error) : ig::status{};
}

TEST_CASE("a table of positions is one parameter, of which each length takes its part") {
    onnx::node_proto taking{"Gather", {"table.weight", "positions"}, {"added"}};
    SUBCASE("by indices") {}
    SUBCASE("as a slice") { taking = {"Slice", {"table.weight", "zero", "length"}, {"added"}}; }
    ig::model_file file = adding({taking}, {reals("table.weight", {40, 2}, counted(80))});
    CHECK(file.inputs()[0].shape == ig::shape{ig::batch, 32, 2});
    CHECK(file.inputs()[0].dynamic_axes == std::vector<ig::dynamic_axis>{{1, "length"}});
    CHECK(std::ranges::none_of(file.parameters(), &ig::model_parameter::frozen));

    predictor model(file);
    for (const float first : {0.F, 100.F}) {
        if (first != 0) model.set_parameter("table.weight", counted(80, first));
        for (const std::size_t length : {1U, 2U, 11U, 22U, 32U, 40U})
            CHECK(flat(model.predict(filled({1, length, 2}))) == counted(2 * length, first));
    }
    check_failure(model.try_predict(filled({1, 41, 2})), {"41"});

    const ig::model_file shorter = file.with_shapes(std::array{ig::shape{ig::batch, 5, 2}});
    CHECK(shorter.outputs()[0].shape == ig::shape{ig::batch, 5, 2});
    CHECK(shorter.values("table.weight") == counted(80));
    CHECK(flat(predictor(shorter).predict(floats(10))) == counted(10));
    CHECK(flat(predictor(shorter).predict(filled({1, 32, 2}))) == counted(64));
    check_failure(file.try_with_shapes(std::array{ig::shape{ig::batch, 41, 2}}), {"40"});

    const scratch_folder folder;
    file.take_from(model);
    file.save(folder / "tuned.onnx");
    CHECK(stored_in(decoded(folder / "tuned.onnx"), "table.weight") == counted(80, 100));
}

TEST_CASE("a table whose rows repeat trains as a whole") {
    const ig::model_file file =
        adding({{"Min", {"positions", "one"}, {"near"}}, {"Gather", {"table.weight", "near"}, {"added"}}},
               {reals("table.weight", {2, 2}, counted(4))});
    CHECK(std::ranges::none_of(file.parameters(), &ig::model_parameter::frozen));
    predictor model(file);
    model.set_parameter("table.weight", floats{5, 6, 7, 8});
    CHECK(flat(model.predict(filled({1, 3, 2}))) == floats{5, 6, 7, 8, 7, 8});
}

TEST_CASE("a mask and a count follow the length") {
    const ig::model_file file =
        sequence_model({{"Concat", {"length", "length"}, {"square"}, {integer_named("axis", 0)}},
                        {"Expand", {"unit", "square"}, {"ones"}},
                        {"Trilu", {"ones"}, {"mask"}, {integer_named("upper", 0)}},
                        {"MatMul", {"mask", "x"}, {"sums"}},
                        {"Cast", {"length"}, {"count"}, {integer_named("to", 1)}},
                        {"Mul", {"sums", "count"}, {"y"}}},
                       {reals("unit", {}, {1})})
            .value();
    predictor model(file);
    for (const std::size_t length : {1U, 3U, 64U, 70U}) {
        floats sums;
        for (std::size_t index = 0; index < 2 * length; ++index) {
            const std::size_t terms = index / 2 + 1;
            sums.push_back(static_cast<float>(terms * length));
        }
        CHECK(flat(model.predict(filled({1, length, 2}, 1))) == sums);
    }
}

/// The sine of each position, as a column of this name.
nodes sines_as(const std::string& label) {
    return {{"Cast", {"positions"}, {"real"}, {integer_named("to", 1)}},
            {"Unsqueeze", {"real", "one"}, {"column"}},
            {"Sin", {"column"}, {label}}};
}

nodes followed(nodes first, const nodes& rest) {
    first.insert(first.end(), rest.begin(), rest.end());
    return first;
}

/// The same as data of the shape [1, length, 2], plus a number.
ig::array<float> sines(std::size_t length, float shift = 0) {
    ig::array<float> all = filled({1, length, 2});
    for (std::size_t position = 0; position < length; ++position)
        all(0, position, 0) = all(0, position, 1) = static_cast<float>(std::sin(static_cast<double>(position))) + shift;
    return all;
}

TEST_CASE("sines of the positions follow the length, in training and predicting over one set of weights") {
    std::optional<ig::model_file> file = adding(sines_as("added"), {});
    const std::size_t parameters = file->parameters().size();
    SUBCASE("from the file's own shapes") {}
    SUBCASE("from others") { file = file->with_shapes(std::array{ig::shape{ig::batch, 400, 2}}); }
    cpu_trainer model(*file, {.loss = ig::mse{}, .optimizer = ig::sgd{.learning_rate = 0.25}});
    file.reset();
    CHECK(model.parameters().size() == parameters);

    // With x = 1, each step halves the distance from the column sums of the weight to 3.
    float sum = 1;
    for (const std::size_t length : {512U, 2U, 1024U, 64U, 512U}) {
        const ig::array<float> x = filled({1, length, 2}, 1);
        CHECK(xt::allclose(model.predict(x), sines(length, sum), 0, 1e-5));
        CHECK(model.train(x, sines(length, 3)) == doctest::Approx((3 - sum) * (3 - sum)));
        sum = (sum + 3) / 2;
        CHECK(flat(model.predict(filled({1, length, 2}))) == flat(sines(length)));
    }
}

TEST_CASE("the constants of each length count once as memory, and a budget bounds their sum") {
    const ig::model_file file = adding(sines_as("added"), {});
    cpu_trainer model(file, {.loss = ig::mse{}});
    const auto outside = [&model] {
        return model.memory_bytes() - model.bytes(ig::region::frozen_weights) -
               model.bytes(ig::region::trainable_weights) - model.bytes(ig::region::optimizer_state) -
               model.bytes(ig::region::workspace);
    };
    for (const std::size_t length : {64U, 300U, 500U, 300U}) {
        model.train(filled({1, length, 2}), sines(length));
        model.predict(filled({1, length, 2}));
    }
    CHECK(outside() == (300 + 500) * sizeof(float));

    predictor unbound(file);
    for (const std::size_t length : {1000U, 300U}) unbound.predict(filled({1, length, 2}));
    predictor bound(file, {.options = {.memory_budget = static_cast<ig::isize>(unbound.memory_bytes())}});
    bound.predict(filled({1, 1000, 2}));
    check_failure(bound.try_predict(filled({1, 301, 2})), {"[batch, 301, 2]", "memory_budget"});
    CHECK(flat(bound.predict(filled({1, 300, 2}))) == flat(sines(300)));
    CHECK(bound.memory_bytes() == unbound.memory_bytes());
}

TEST_CASE("under a budget, by_length has room for the constants of all its lengths") {
    onnx::model_proto whole = model_of(followed({{"Shape", {"mask"}, {"length"}, {integer_named("start", 1)}},
                                                 {"Range", {"zero", "length", "one"}, {"positions"}}},
                                                followed(sines_as("sines"), {{"MatMul", {"mask", "sines"}, {"y"}}})),
                                       {list("zero", {0}), list("one", {1})});
    whole.graph.inputs = {port("mask", {-1, -1})};
    whole.graph.inputs[0].dims[1].symbol = "length";
    const ig::model_file file = ig::prebuilt::try_read_model(scratch_folder().holding(onnx::encode(whole), "m.onnx"))
                                    .value()
                                    .with_shapes(std::array{ig::shape{ig::batch, 768}});
    ig::runtime::by_length<predictor> model(file, {.options = {.memory_budget = 1 << 20}});
    REQUIRE(model.shortens());
    const std::size_t at_first = model.memory_bytes();
    CHECK(at_first > (384 + 512 + 768) * sizeof(float));
    for (const std::size_t length : {300U, 500U, 700U}) {
        const double sum = xt::sum<double>(sines(length))() / 2;
        CHECK(model.predict(filled({1, length}, 1))(0, 0) == doctest::Approx(sum).epsilon(1e-4));
    }
    CHECK(model.memory_bytes() == at_first);
}

TEST_CASE("a constant that a product reads packed may change with the length") {
    ig::model_file file =
        sequence_model(
            followed(sines_as("sines"), {{"Transpose", {"x"}, {"rows"}, {onnx::integers_named("perm", {0, 2, 1})}},
                                         {"MatMul", {"rows", "sines"}, {"y"}}}),
            {})
            .value();
    SUBCASE("from the file's own shapes") {}
    SUBCASE("from others") { file = file.with_shapes(std::array{ig::shape{ig::batch, 400, 2}}); }
    cpu_predictor model(file);
    for (const std::size_t length : {5U, 64U, 300U}) {
        const double squares = xt::sum<double>(xt::square(sines(length)))() / 2;
        CHECK(model.predict(sines(length))(0, 1, 0) == doctest::Approx(squares));
    }
}

TEST_CASE("irregular integers and booleans stay exact, also as the indices of a table that trains") {
    const nodes scattering{{"Mul", {"positions", "positions"}, {"squares"}}, {"Mod", {"squares", "prime"}, {"rests"}}};
    constexpr std::size_t length = 900, prime = 1009;
    const auto rest_at = [](std::size_t index) { return (index / 2) * (index / 2) % prime; };
    floats wanted(2 * length);

    // With 64 positions the indices have a formula, so the whole table is the parameter.
    predictor table(adding(followed(scattering, {{"Gather", {"table.weight", "rests"}, {"added"}}}),
                           {list("prime", {prime}), reals("table.weight", {prime, 2}, floats(2 * prime))}));
    table.set_parameter("table.weight", counted(2 * prime));
    for (std::size_t index = 0; index < wanted.size(); ++index)
        wanted[index] = static_cast<float>(2 * rest_at(index) + index % 2);
    CHECK(flat(table.predict(filled({1, length, 2}))) == wanted);

    const nodes choosing{{"Unsqueeze", {"rests", "one"}, {"column"}},
                         {"Mul", {"column", "factor"}, {"large"}},
                         {"Cast", {"x"}, {"whole"}, {integer_named("to", 7)}},
                         {"Add", {"whole", "large"}, {"sum"}},
                         {"Less", {"column", "half"}, {"low"}},
                         {"Where", {"low", "sum", "whole"}, {"y"}}};
    predictor model(sequence_model(followed(scattering, choosing),
                                   {list("prime", {prime}), list("factor", {2'000'003}), list("half", {500})})
                        .value());
    const ig::array<float> x = filled({1, length, 2}, 1);
    auto y = ig::array<std::int32_t>::from_shape(x.shape()), exact = y;
    model.predict_into(x, y);
    for (std::size_t index = 0; index < exact.size(); ++index)
        exact.flat(index) = static_cast<std::int32_t>(1 + (rest_at(index) < 500 ? 2'000'003 * rest_at(index) : 0));
    CHECK((y == exact));
}

TEST_CASE("a branch that the length decides shares the weights, and may neither add any nor fold them") {
    const auto choosing = [](const nodes& shorter) {
        const auto side = [](const char* label, const nodes& inside) {
            return onnx::graph_named(label, {label, inside, {}, {}, {port("out", {})}});
        };
        return sequence_model(
                   {{"Greater", {"length", "one"}, {"long"}},
                    {"If",
                     {"long"},
                     {"y"},
                     {side("then_branch", {{"MatMul", {"x", "w"}, {"out"}}}), side("else_branch", shorter)}}},
                   {reals("w", {2, 2}, {1, 2, 3, 4}), reals("other", {2, 2}, {5, 6, 7, 8})})
            .value();
    };
    predictor model(choosing({{"MatMul", {"x", "w"}, {"once"}}, {"MatMul", {"once", "w"}, {"out"}}}));
    model.set_parameter("dense1.weight", floats{2, 0, 0, 3});
    CHECK(flat(model.predict(filled({1, 1, 2}, 1))) == floats{4, 9});
    CHECK(flat(model.predict(filled({1, 2, 2}, 1))) == floats{2, 3, 2, 3});

    check_failure(built(choosing({{"Cast", {"length"}, {"count"}, {integer_named("to", 1)}},
                                  {"Concat", {"count", "count"}, {"pair"}, {integer_named("axis", 0)}},
                                  {"Unsqueeze", {"pair", "zero"}, {"row"}},
                                  {"Slice", {"w", "zero", "one"}, {"top"}},
                                  {"Concat", {"row", "top"}, {"mixed"}, {integer_named("axis", 0)}},
                                  {"MatMul", {"x", "mixed"}, {"out"}}}),
                        {{ig::batch, 1, 2}}),
                  {"part of a weight which trains"});
    check_failure(built(choosing({{"MatMul", {"x", "other"}, {"out"}}}), {{ig::batch, 1, 2}}), {"If uses 'other'"});
    check_failure(
        built(choosing({{"Neg", {"w"}, {"minus"}}, {"MatMul", {"x", "minus"}, {"out"}}}), {{ig::batch, 1, 2}}),
        {"a constant from 'dense1.weight'"});
}

TEST_CASE("every length has the same parameters in the same order, and a batch norm still tracks its statistics") {
    const ig::model_file file =
        sequence_model({{"MatMul", {"x", "w"}, {"product"}},
                        {"Slice", {"table", "zero", "length"}, {"added"}},
                        {"Add", {"product", "added"}, {"sum"}},
                        {"Transpose", {"sum"}, {"turned"}, {onnx::integers_named("perm", {0, 2, 1})}},
                        {"BatchNormalization", {"turned", "scale", "shift", "mean", "variance"}, {"y"}}},
                       {reals("w", {2, 2}, {1, 2, 3, 4}), reals("table", {80, 2}, counted(160)),
                        reals("scale", {2}, {1, 2}), reals("shift", {2}, {3, 4}), reals("mean", {2}, {5, 6}),
                        reals("variance", {2}, {7, 8})},
                       {.update_statistics = true})
            .value();
    const auto outline = [&file](int length) {
        ig::detail::program tables;
        tables.batch = 4;
        ig::graph g(tables);
        file.build(g, std::vector<ig::shape>{{ig::batch, length, 2}});
        REQUIRE_FALSE(tables.failed());
        std::vector<std::string> all;
        for (const auto& each : tables.parameters)
            all.emplace_back(tables.name(each.name)).append(each.frozen ? " frozen" : "");
        for (const auto& step : tables.nodes)
            if (step.op->name == ig::ops::track::name) all.emplace_back("tracked");
        return all;
    };
    CHECK(outline(64).back() == "tracked");
    for (const int length : {1, 5, 80}) CHECK(outline(length) == outline(64));
}

TEST_CASE("shapes that a file does not declare fail the graph, and a header needs fixed ones") {
    const nodes copying{{"Relu", {"x"}, {"y"}}};
    const ig::model_file file = sequence_model(copying, {}).value();
    CHECK(built(file, {}).ok());
    CHECK(built(file, {{ig::batch, 5, 2}}).ok());
    for (const ig::shape& wrong : {ig::shape{ig::batch, 5, 3}, {ig::batch, 0, 2}, {ig::batch, 5}, {1, 5, 2}})
        check_failure(built(file, {wrong}), {"input 'x' is [batch, length, 2], so it cannot have the shape"});
    check_failure(built(file, {{ig::batch, 5, 2}, {1}}), {"1 inputs", "2 shapes"});
    check_failure(built(file, {{ig::batch, 1 << 30, 2}}), {"elements"});
    check_failure(file.try_header(), {"dynamic dimension, 'length' on axis 1", "--shape"});

    const ig::model_file fixed = sequence_model(copying, {}, {.shapes = {{"length", {7}}}}).value();
    CHECK(fixed.inputs()[0].dynamic_axes.empty());
    CHECK(fixed.try_header().ok());
    check_failure(built(fixed, {{ig::batch, 5, 2}}), {"input 'x' is [batch, 7, 2]"});
}

TEST_CASE("a file that takes only one extent after all gets that, or asks for it") {
    const auto flattening = [](std::int64_t length) {
        return sequence_model({{"Flatten", {"x"}, {"flat"}}, {"MatMul", {"flat", "w"}, {"y"}}},
                              {reals("w", {2 * length, 1}, counted(2 * static_cast<std::size_t>(length)))});
    };
    CHECK(flattening(28).value().inputs()[0].shape == ig::shape{ig::batch, 28, 2});
    check_failure(flattening(27), {"no usual extent", "--shape", "MatMul"});
}

TEST_CASE("a .tflite varies where its signature has -1, also with a new head and with biases that were stored once") {
    lite_file made;
    const int x = made.tensor({1, 1, 2}, {.signature = {-1, -1, 2}}), zeros = made.weight({2}, {0, 0});
    int y = made.apply(mean, {x, made.integers({1})}, made.tensor({1, 2}));
    for (const float scale : {1.F, 2.F})
        y = made.apply(fully_connected, {y, made.weight({2, 2}, {scale, 0, 0, scale}), zeros}, made.tensor({1, 2}));
    const scratch_folder folder;
    const ig::model_file file =
        ig::prebuilt::try_read_model(folder.holding(made.finish({x}, {y})), {.classes = 3}).value();
    CHECK(file.inputs()[0].dynamic_axes == std::vector<ig::dynamic_axis>{{1}});

    predictor model(file);
    model.set_parameter("dense1.bias", floats{1, 2});
    model.set_parameter("dense2.weight", floats{1, 0, 0, 1, 1, 1});
    model.set_parameter("dense2.bias", floats{10, 20, 30});
    for (const std::size_t length : {1U, 4U, 64U})
        CHECK(flat(model.predict(filled({1, length, 2}, 1))) == floats{12, 23, 35});
}

TEST_CASE("a formula gives its constant exactly") {
    constexpr int planes = 2, rows = 300, columns = 290;
    constexpr float infinity = std::numeric_limits<float>::infinity();
    float (*const rules[])(int, int, int) = {
        [](int, int, int) { return 0.25F; },
        [](int plane, int row, int column) { return static_cast<float>(7 - plane + 1000 * row - 3 * column); },
        [](int, int row, int column) { return column <= row && column > row - 9 ? 0 : -infinity; },
        [](int plane, int row, int column) { return static_cast<float>(2 * std::clamp(column - row, -4, 4) + plane); },
        [](int, int row, int) { return static_cast<float>(std::abs(row - 5)); },
    };
    for (const auto rule : rules) {
        floats numbers;
        for (int index = 0; index < planes * rows * columns; ++index)
            numbers.push_back(rule(index / columns / rows, index / columns % rows, index % columns));
        const auto formula = ig::detail::importing::formula_for(numbers, {planes, rows, columns});
        REQUIRE(static_cast<bool>(formula));
        predictor model([&formula](ig::graph& g) { g.output("y", g.input("x", {ig::batch, 1, 1, 1}) + formula(g)); });
        CHECK((flat(model.predict(filled({1, 1, 1, 1}))) == numbers));
    }
}

} // namespace dynamic_axes_test
