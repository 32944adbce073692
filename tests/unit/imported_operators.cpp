/// Imported operators at the edges where runtimes are particular. tests/peers/operator_fixtures.py writes the models,
/// and records what ONNX Runtime and LiteRT compute.
#include "support/fixture.hpp"
#include "support/gradient_tester.hpp"
#include "support/scratch_folder.hpp"
#include "unit/lite_operators.hpp"
#include "unit/onnx_guarded.hpp"
#include "unit/onnx_operators.hpp"

#include <ingrain/prebuilt.hpp>

namespace imported_operators_test {

using namespace support;

/// Larger than the three samples of a call, so that their number cannot be taken from it.
constexpr ig::options roomy{.batch = 4};

ig::model_file opened(const std::string& name) {
    return ig::prebuilt::try_read_model(INGRAIN_FIXTURES "/" + name).value();
}

TEST_CASE("a dynamic batch, wide integers, training mode, NaN and a long loop give ONNX Runtime's results") {
    const fixture run("imported_operators");
    const ig::model_file file = opened("onnx_operators.onnx");
    CHECK(file.mixes_samples());
    support::predictor<onnx_operators, roomy> model;
    file.load_into(model);
    std::vector ids{16777217, -16777219, 214748364, 5, -7, 7, 100000007, -100000007, 0, 1, -1, 33554435};
    model.predict(run["x"], run["odd"], ids);
    run.check_tensor("reals", output_of(model, 0));
    numbers digits;
    for (const double each : output_of(model, 1))
        for (const unsigned shift : {0U, 8U, 16U, 24U})
            digits.push_back(static_cast<std::uint32_t>(static_cast<std::int32_t>(each)) >> shift & 255U);
    CHECK(digits == run["digits"]);

    ids[0] = ids[1] = std::numeric_limits<int>::max();
    check_failure(model.try_predict(run["x"], run["odd"], ids), {"beyond 32 bits"});
}

TEST_CASE("a dynamic batch, remainders, NaN and nearest pixels give LiteRT's results, and a bad index fails") {
    const fixture run("imported_operators");
    support::predictor<lite_operators, roomy> model;
    opened("lite_operators.tflite").load_into(model);
    run.check_tensor("lite", model.predict(run["x"], run["odd"], run["column"], std::vector{3, 0, 2}));
    check_failure(model.try_predict(run["x"], run["odd"], run["column"], std::vector{3, 4, 2}),
                  {"index 4", "out of range"});
}

TEST_CASE("what a sample does not use, in a branch, a loop, a product or a LogSumExp, leaves its gradient right") {
    exact_trainer<onnx_guarded, ig::mse, 3> trainer;
    opened("onnx_guarded.onnx").load_into(trainer);
    const numbers x{9, 8, 7, -3, 0.5, -2, 0.5, -0.25, 0.25};
    check_gradients_of(trainer, x, numbers(12, 0.5));
}

} // namespace imported_operators_test
