/// Optimizers, with PyTorch's formulas and defaults. Below, g is the gradient plus weight_decay * w.
#pragma once

#include <ingrain/base/simd_scale.hpp>
#include <ingrain/ops/update.hpp>

#include <algorithm>
#include <cmath>
#include <limits>

namespace ingrain {
namespace detail {

/// base^exponent by squaring: a few multiplies, where std::pow would show in the step of a small model.
constexpr double whole_power(double base, std::int64_t exponent) {
    double result = 1;
    for (; exponent > 0 && result > 1e-30; exponent /= 2, base = base > 1e-30 ? base * base : 0)
        if (exponent % 2 != 0) result *= base;
    return result;
}

template <std::floating_point Scalar> struct sgd_rule {
    Scalar rate, decay;

    template <simd::value Value> INGRAIN_INLINE void operator()(Value gradient, Value& w) const {
        w = add_scaled(w, -rate, add_scaled(gradient, decay, w));
    }
};

template <std::floating_point Scalar> struct momentum_rule {
    Scalar rate, decay, momentum, fresh, of_gradient, of_velocity;

    template <simd::value Value> INGRAIN_INLINE void operator()(Value gradient, Value& w, Value& velocity) const {
        const Value g = add_scaled(gradient, decay, w);
        velocity = add_scaled(scaled(fresh, g), momentum, velocity);
        w = add_scaled(w, -rate, add_scaled(scaled(of_gradient, g), of_velocity, velocity));
    }
};

/// Every form of Adam: the bias corrections are folded into `rate` and `epsilon`.
template <std::floating_point Scalar> struct adam_rule {
    Scalar rate, decay, shrink, beta1, rest1, beta2, rest2, epsilon;

    template <simd::value Value> INGRAIN_INLINE void operator()(Value gradient, Value& w, Value& m, Value& v) const {
        const Value g = add_scaled(gradient, decay, w);
        m = add_scaled(scaled(rest1, g), beta1, m);
        v = simd::fma(scaled(rest2, g), g, scaled(beta2, v));
        w = add_scaled(scaled(shrink, w), -rate, m / (simd::sqrt(v) + simd::splat<Value>(epsilon)));
    }
};

template <std::floating_point Scalar> struct rmsprop_rule {
    Scalar rate, decay, alpha, rest, epsilon;

    template <simd::value Value> INGRAIN_INLINE void operator()(Value gradient, Value& w, Value& v) const {
        const Value g = add_scaled(gradient, decay, w);
        v = simd::fma(scaled(rest, g), g, scaled(alpha, v));
        w = add_scaled(w, -rate, g / (simd::sqrt(v) + simd::splat<Value>(epsilon)));
    }
};

template <class Rule>
concept rule_of_scalars = requires(const Rule& rule) { rule.rate; };

/// Rounds coefficients that were worked out in double.
template <rule_of_scalars Rule, std::convertible_to<double>... Values> constexpr Rule rounded(Values... values) {
    return {static_cast<decltype(Rule::rate)>(values)...};
}

/// So that an epsilon of 0 makes no 0 / 0 of a gradient of 0, such as that of a packed weight's padding.
template <std::floating_point Scalar> constexpr double nonzero(double epsilon) {
    return std::max<double>(epsilon, std::numeric_limits<Scalar>::min());
}

template <std::floating_point Scalar>
adam_rule<Scalar> adam_at(std::int64_t step, double rate, double beta1, double beta2, double epsilon,
                          bool correct_epsilon, double coupled_decay, double decoupled_decay) {
    const double root = std::sqrt(1 - whole_power(beta2, step));
    return rounded<adam_rule<Scalar>>(rate * root / (1 - whole_power(beta1, step)), coupled_decay,
                                      1 - rate * decoupled_decay, beta1, 1 - beta1, beta2, 1 - beta2,
                                      nonzero<Scalar>(correct_epsilon ? epsilon * root : epsilon));
}

/// Each comparison is one that NaN fails.
constexpr std::string_view settings_problem(std::initializer_list<double> amounts,
                                            std::initializer_list<double> averages = {}) {
    for (const double amount : amounts)
        if (!(amount >= 0) || amount > 1e30)
            return "learning_rate, momentum, dampening, epsilon and weight_decay must be finite and not negative";
    for (const double average : averages)
        if (!(average >= 0) || average >= 1) return "beta1, beta2 and alpha must be at least 0 and below 1";
    return {};
}

} // namespace detail

/// w -= learning_rate * g. Keeps no state.
struct sgd {
    double learning_rate = 1e-3;
    double weight_decay = 0;

    static constexpr int state_slots = 0;
    constexpr std::string_view problem() const { return detail::settings_problem({learning_rate, weight_decay}); }
    template <std::floating_point Scalar> auto at(std::int64_t /*step*/, const tuning& own) const {
        return detail::rounded<detail::sgd_rule<Scalar>>(learning_rate * own.learning_rate,
                                                         weight_decay * own.weight_decay);
    }
};

/// v = momentum * v + (1 - dampening) * g, and v = g at the first step; w -= learning_rate * v, or with Nesterov's
/// rule w -= learning_rate * (g + momentum * v).
struct sgd_momentum {
    double learning_rate = 1e-3;
    double momentum = 0.9;
    double dampening = 0;
    bool nesterov = false;
    double weight_decay = 0;

    static constexpr int state_slots = 1;
    constexpr std::string_view problem() const {
        return detail::settings_problem({learning_rate, momentum, dampening, weight_decay});
    }
    template <std::floating_point Scalar> auto at(std::int64_t step, const tuning& own) const {
        return detail::rounded<detail::momentum_rule<Scalar>>(
            learning_rate * own.learning_rate, weight_decay * own.weight_decay, momentum,
            step == 1 || momentum == 0 ? 1 : 1 - dampening, nesterov ? 1 : 0, nesterov ? momentum : 1);
    }
};

/// m and v are moving averages of g and g^2; w -= learning_rate * m' / (sqrt(v') + epsilon), where m' = m / (1 -
/// beta1^step) and v' = v / (1 - beta2^step).
struct adam {
    double learning_rate = 1e-3;
    double beta1 = 0.9;
    double beta2 = 0.999;
    double epsilon = 1e-8;
    double weight_decay = 0;

    static constexpr int state_slots = 2;
    constexpr std::string_view problem() const {
        return detail::settings_problem({learning_rate, epsilon, weight_decay}, {beta1, beta2});
    }
    template <std::floating_point Scalar> auto at(std::int64_t step, const tuning& own) const {
        return detail::adam_at<Scalar>(step, learning_rate * own.learning_rate, beta1, beta2, epsilon, true,
                                       weight_decay * own.weight_decay, 0);
    }
};

/// Adam on the plain gradient, after w *= 1 - learning_rate * weight_decay.
struct adamw {
    double learning_rate = 1e-3;
    double beta1 = 0.9;
    double beta2 = 0.999;
    double epsilon = 1e-8;
    double weight_decay = 1e-2;

    static constexpr int state_slots = 2;
    constexpr std::string_view problem() const {
        return detail::settings_problem({learning_rate, epsilon, weight_decay}, {beta1, beta2});
    }
    template <std::floating_point Scalar> auto at(std::int64_t step, const tuning& own) const {
        return detail::adam_at<Scalar>(step, learning_rate * own.learning_rate, beta1, beta2, epsilon, true, 0,
                                       weight_decay * own.weight_decay);
    }
};

/// Adam as TensorFlow and onert have it, with epsilon beside the uncorrected v:
/// w -= learning_rate * sqrt(1 - beta2^step) / (1 - beta1^step) * m / (sqrt(v) + epsilon).
struct tensorflow_adam {
    double learning_rate = 1e-3;
    double beta1 = 0.9;
    double beta2 = 0.999;
    double epsilon = 1e-7;

    static constexpr int state_slots = 2;
    constexpr std::string_view problem() const {
        return detail::settings_problem({learning_rate, epsilon}, {beta1, beta2});
    }
    template <std::floating_point Scalar> auto at(std::int64_t step, const tuning& own) const {
        return detail::adam_at<Scalar>(step, learning_rate * own.learning_rate, beta1, beta2, epsilon, false, 0, 0);
    }
};

/// v = alpha * v + (1 - alpha) * g^2; w -= learning_rate * g / (sqrt(v) + epsilon).
struct rmsprop {
    double learning_rate = 1e-2;
    double alpha = 0.99;
    double epsilon = 1e-8;
    double weight_decay = 0;

    static constexpr int state_slots = 1;
    constexpr std::string_view problem() const {
        return detail::settings_problem({learning_rate, epsilon, weight_decay}, {alpha});
    }
    template <std::floating_point Scalar> auto at(std::int64_t /*step*/, const tuning& own) const {
        return detail::rounded<detail::rmsprop_rule<Scalar>>(learning_rate * own.learning_rate,
                                                             weight_decay * own.weight_decay, alpha, 1 - alpha,
                                                             detail::nonzero<Scalar>(epsilon));
    }
};

} // namespace ingrain
