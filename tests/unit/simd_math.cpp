/// Vector functions against the standard library's in double.
#include <ingrain/base/simd_math.hpp>

#include <doctest/doctest.h>

#include <array>

namespace simd_math_test {

namespace simd = ingrain::simd;
using floats = simd::floats<ingrain::arch::native>;

constexpr float infinity = std::numeric_limits<float>::infinity();
constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

float on_vector(auto function, float x) {
    float result = 0;
    simd::store(&result, function(simd::splat<floats>(x)), 1);
    return result;
}

/// The largest relative error, in units of float's epsilon, at points `spacing(t)` for t in [0, 1].
double worst_error(auto function, auto spacing) {
    constexpr int points = 200'000;
    double worst = 0;
    for (int at = 0; at <= points; ++at) {
        const auto x = static_cast<float>(spacing(static_cast<double>(at) / points));
        const double exact = function(static_cast<double>(x));
        const double error =
            std::abs(static_cast<double>(on_vector(function, x)) - exact) / std::max(std::abs(exact), 1e-37);
        if (std::isnan(error) || error > worst) worst = error;
    }
    return worst / static_cast<double>(std::numeric_limits<float>::epsilon());
}

TEST_CASE("exp is accurate over its whole range") {
    const auto exp = [](auto x) { return simd::exp(x); };
    CHECK(worst_error(exp, [](double t) { return -87 + 175.7 * t; }) < 2);
    CHECK(on_vector(exp, 0) == 1);
    CHECK(on_vector(exp, 89) == infinity);
    CHECK(on_vector(exp, infinity) == infinity);
    CHECK(on_vector(exp, -infinity) == 0);
    CHECK(std::isnan(on_vector(exp, not_a_number)));
}

TEST_CASE("log is accurate over its whole range") {
    const auto log = [](auto x) { return simd::log(x); };
    CHECK(worst_error(log, [](double t) { return std::exp(-87 + 175 * t); }) < 3);
    CHECK(worst_error(log, [](double t) { return 0.5 + 1.5 * t; }) < 3);
    CHECK(on_vector(log, 0) == -infinity);
    CHECK(on_vector(log, infinity) == infinity);
    CHECK(std::isnan(on_vector(log, -1)));
    CHECK(std::isnan(on_vector(log, not_a_number)));
}

TEST_CASE("expm1, log1p and tanh are accurate near 0 too") {
    const auto expm1 = [](auto x) { return simd::expm1(x); };
    const auto log1p = [](auto x) { return simd::log1p(x); };
    const auto tanh = [](auto x) { return simd::tanh(x); };
    for (const double sign : {-1, 1}) {
        const auto magnitudes = [sign](double t) { return sign * std::exp(-40 + 44 * t); };
        CHECK(worst_error(expm1, magnitudes) < 5);
        CHECK(worst_error(tanh, magnitudes) < 5);
        CHECK(on_vector(tanh, static_cast<float>(sign) * infinity) == sign);
    }
    CHECK(worst_error(log1p, [](double t) { return std::exp(-40 + 120 * t); }) < 5);
    CHECK(worst_error(log1p, [](double t) { return -0.999 * t; }) < 5);
    CHECK(on_vector(expm1, -infinity) == -1);
    CHECK(on_vector(log1p, -1) == -infinity);
    CHECK(on_vector(log1p, infinity) == infinity);
    CHECK(std::isnan(on_vector(tanh, not_a_number)));
}

TEST_CASE("sigmoid and erf are accurate and saturate") {
    const auto sigmoid = [](auto x) { return simd::sigmoid(x); };
    const auto erf = [](auto x) { return simd::erf(x); };
    CHECK(worst_error(sigmoid, [](double t) { return -80 + 160 * t; }) < 3);
    CHECK(worst_error(erf, [](double t) { return -6 + 12 * t; }) < 5);
    CHECK(on_vector(sigmoid, -infinity) == 0);
    CHECK(on_vector(sigmoid, infinity) == 1);
    CHECK(on_vector(erf, -infinity) == -1);
    CHECK(std::isnan(on_vector(erf, not_a_number)));
}

TEST_CASE("sin and cos are accurate for angles of any size") {
    const auto sin = [](auto x) { return simd::sin(x); };
    const auto cos = [](auto x) { return simd::cos(x); };
    for (const double sign : {-1, 1}) {
        const auto up_to_1e5 = [sign](double t) { return sign * std::exp(-40 + 51.6 * t); };
        CHECK(worst_error(sin, up_to_1e5) < 2);
        CHECK(worst_error(cos, up_to_1e5) < 2);
        // Beyond that only the absolute error stays small.
        const auto larger = [sign](double t) { return sign * std::exp(11 + 20 * t); };
        CHECK(worst_error([](auto x) { return simd::sin(x) + simd::like(x, 2); }, larger) < 2);
        CHECK(worst_error([](auto x) { return simd::cos(x) + simd::like(x, 2); }, larger) < 2);
    }
    CHECK(on_vector(sin, 0) == 0);
    CHECK(on_vector(cos, 0) == 1);
    CHECK(std::isnan(on_vector(sin, infinity)));
    CHECK(std::isnan(on_vector(cos, not_a_number)));
}

TEST_CASE("pow follows the standard library for every sign") {
    for (const float exponent : {-3.F, -0.5F, 0.F, 1.F, 2.F, 2.5F}) {
        const auto pow = [exponent](auto x) { return simd::pow(x, simd::like(x, exponent)); };
        CAPTURE(exponent);
        CHECK(worst_error(pow, [](double t) { return 0.01 + 100 * t; }) < 20);
        for (const float base : {-1.F, 0.F, 1.F, infinity, not_a_number}) {
            CAPTURE(base);
            const float actual = on_vector(pow, base), expected = std::pow(base, exponent);
            CHECK((actual == expected || (std::isnan(actual) && std::isnan(expected))));
        }
    }
}

TEST_CASE_TEMPLATE("a partial load and store touch only their elements", Element, float, std::uint8_t, std::int32_t) {
    constexpr int lanes = simd::lanes<floats>;
    for (int count = 1; count <= lanes; ++count) {
        std::array<Element, lanes + 1> source{}, target{}, expected{};
        source.fill(200);
        target.fill(7);
        expected.fill(7);
        std::fill_n(expected.begin(), count, 200);
        simd::store(target.data(), simd::load<floats>(source.data(), count), count);
        CHECK(target == expected);

        std::fill_n(expected.begin() + count, lanes - count, 0);
        simd::store(target.data(), simd::load<floats>(source.data(), count));
        CHECK(target == expected);
    }
}

} // namespace simd_math_test
