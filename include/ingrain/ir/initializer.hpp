/// The values that a parameter starts with.
#pragma once

#include <ingrain/base/sizes.hpp>

#include <cstdint>

namespace ingrain {

struct initializer {
    enum class kind : std::uint8_t { constant, uniform, normal, fan_in, listed };

    kind rule = kind::constant;
    double a = 0;
    double b = 0;
};

namespace init {

constexpr initializer constant(double value) { return {initializer::kind::constant, value, 0}; }
constexpr initializer uniform(double low, double high) { return {initializer::kind::uniform, low, high}; }
constexpr initializer normal(double mean, double deviation) { return {initializer::kind::normal, mean, deviation}; }

/// Uniform within 1 / sqrt(inputs) of zero: PyTorch's default for weights and biases.
constexpr initializer fan_in(isize inputs) { return {initializer::kind::fan_in, static_cast<double>(inputs), 0}; }

inline constexpr initializer zeros = constant(0);
inline constexpr initializer ones = constant(1);

} // namespace init
} // namespace ingrain
