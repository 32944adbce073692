/// The elementwise functions, and their results on constants.
#pragma once

#include <ingrain/io/models/import/views.hpp>

namespace ingrain::detail::importing {

/// A constant of compute(which), where `which` is for value::numbers_at on these operands.
template <std::invocable<double other_batches::*> Compute>
value computed(const values& operands, const dims& extents, dtype element, const Compute& compute) {
    importer& in = operands.front().in();
    value y = in.reals(extents, compute(nullptr), element);
    if (std::ranges::none_of(operands, &value::counts_samples)) return y;
    const auto as_element = [element](double number) {
        if (element == dtype::real || std::isnan(number)) return number;
        return element == dtype::integer ? std::trunc(number) : number != 0 ? 1.0 : 0.0;
    };
    const auto present = compute(nullptr), one = compute(&other_batches::at_one),
               many = compute(&other_batches::at_many);
    for (std::size_t index = 0; index < present.size(); ++index) {
        const double own = as_element(present[index]);
        if (const other_batches others{as_element(one[index]), as_element(many[index])};
            others != other_batches{own, own})
            in.by_batch.note(element, (*y.origins)[index], others);
    }
    return y;
}

inline value cast(const value& x, dtype element) {
    if (x.element == element) return x;
    if (x.is_constant()) return computed({x}, x.shape, element, [&x](auto which) { return x.numbers_at(which); });
    value y = x;
    y.source = x.in().emit(INGRAIN_CALL(cast, x.source, element));
    y.element = element;
    return y;
}

struct elementwise_rule {
    enum class gives : std::uint8_t { alike, real, integer, boolean };

    std::string_view function;
    std::string_view code; ///< Its arguments, or all of it if it has an operator.
    tensor (*build)(const tensor_list& x) = nullptr;
    double (*fold)(const double* x) = nullptr; ///< Null if it is called even on constants.
    gives result = gives::real;
};

inline const elementwise_rule& find_elementwise(std::string_view function) {
    using enum elementwise_rule::gives;
    // clang-format off
#define INGRAIN_BUILD(f, ...) [](const tensor_list& x) { return ingrain::f(__VA_ARGS__); }
#define INGRAIN_FOLD(formula) [](const double* x) -> double { return formula; }
#define INGRAIN_UNARY(f) #f, "$0", INGRAIN_BUILD(f, x[0])
#define INGRAIN_BINARY(f, code) #f, code, INGRAIN_BUILD(f, x[0], x[1])
    static constexpr elementwise_rule rules[] = {
        {INGRAIN_BINARY(add, "(#0 + #1)"), INGRAIN_FOLD(x[0] + x[1]), alike},
        {INGRAIN_BINARY(sub, "(#0 - #1)"), INGRAIN_FOLD(x[0] - x[1]), alike},
        {INGRAIN_BINARY(mul, "(#0 * #1)"), INGRAIN_FOLD(x[0] * x[1]), alike},
        {INGRAIN_BINARY(div, "(#0 / #1)"), INGRAIN_FOLD(x[0] / x[1])},
        {INGRAIN_BINARY(maximum, "#0, #1"), INGRAIN_FOLD(std::max(x[0], x[1])), alike},
        {INGRAIN_BINARY(minimum, "#0, #1"), INGRAIN_FOLD(std::min(x[0], x[1])), alike},
        {INGRAIN_BINARY(less, "#0, #1"), INGRAIN_FOLD(x[0] < x[1]), boolean},
        {INGRAIN_BINARY(less_equal, "#0, #1"), INGRAIN_FOLD(x[0] <= x[1]), boolean},
        {INGRAIN_BINARY(greater, "#0, #1"), INGRAIN_FOLD(x[0] > x[1]), boolean},
        {INGRAIN_BINARY(greater_equal, "#0, #1"), INGRAIN_FOLD(x[0] >= x[1]), boolean},
        {INGRAIN_BINARY(equal, "#0, #1"), INGRAIN_FOLD(x[0] == x[1]), boolean},
        {INGRAIN_BINARY(not_equal, "#0, #1"), INGRAIN_FOLD(x[0] != x[1]), boolean},
        {INGRAIN_BINARY(logical_and, "$0, $1"), INGRAIN_FOLD(x[0] != 0 && x[1] != 0), boolean},
        {INGRAIN_BINARY(logical_or, "$0, $1"), INGRAIN_FOLD(x[0] != 0 || x[1] != 0), boolean},
        {INGRAIN_BINARY(pow, "$0, $1"), INGRAIN_FOLD(std::pow(x[0], x[1]))},
        {INGRAIN_BINARY(fmod, "$0, $1"), INGRAIN_FOLD(std::fmod(x[0], x[1])), alike},
        {INGRAIN_BINARY(integer_div, "$0, $1"), INGRAIN_FOLD(x[0] / x[1]), integer},
        {INGRAIN_BINARY(integer_pow, "$0, $1"), INGRAIN_FOLD(std::pow(x[0], x[1])), integer},
        {INGRAIN_BINARY(prelu, "$0, $1")},
        {INGRAIN_UNARY(logical_not), INGRAIN_FOLD(x[0] == 0), boolean},
        {INGRAIN_UNARY(neg), INGRAIN_FOLD(-x[0]), alike},
        {INGRAIN_UNARY(abs), INGRAIN_FOLD(std::abs(x[0])), alike},
        {INGRAIN_UNARY(square), INGRAIN_FOLD(x[0] * x[0]), alike},
        {INGRAIN_UNARY(sqrt), INGRAIN_FOLD(std::sqrt(x[0]))},
        {INGRAIN_UNARY(exp), INGRAIN_FOLD(std::exp(x[0]))},
        {INGRAIN_UNARY(log), INGRAIN_FOLD(std::log(x[0]))},
        {INGRAIN_UNARY(sin), INGRAIN_FOLD(std::sin(x[0]))},
        {INGRAIN_UNARY(cos), INGRAIN_FOLD(std::cos(x[0]))},
        {INGRAIN_UNARY(floor), INGRAIN_FOLD(std::floor(x[0])), alike},
        {INGRAIN_UNARY(round_to_float16), INGRAIN_FOLD(ops::round_to_float16::forward(x[0]))},
        {INGRAIN_UNARY(round_to_bfloat16), INGRAIN_FOLD(ops::round_to_bfloat16::forward(x[0]))},
        {INGRAIN_UNARY(erf)}, {INGRAIN_UNARY(tanh)}, {INGRAIN_UNARY(sigmoid)}, {INGRAIN_UNARY(softplus)},
        {INGRAIN_UNARY(relu)}, {INGRAIN_UNARY(relu6)}, {INGRAIN_UNARY(hard_sigmoid)}, {INGRAIN_UNARY(hard_swish)},
        {INGRAIN_UNARY(silu)}, {INGRAIN_UNARY(gelu)}, {INGRAIN_UNARY(gelu_tanh)},
        {"where", "$0, $1, #2", INGRAIN_BUILD(where, x[0], x[1], x[2]), INGRAIN_FOLD(x[0] != 0 ? x[1] : x[2]), alike},
        {"clip", "$0, #1, #2", INGRAIN_BUILD(clip, x[0], x[1], x[2]),
         INGRAIN_FOLD(std::min(std::max(x[0], x[1]), x[2])), alike},
    };
#undef INGRAIN_BUILD
#undef INGRAIN_FOLD
#undef INGRAIN_UNARY
#undef INGRAIN_BINARY
    // clang-format on
    const auto* const found = std::ranges::find(rules, function, &elementwise_rule::function);
    if (found == std::end(rules)) unsupported("ingrain has no ", function);
    return *found;
}

/// Integers are folded in doubles. One beyond 2^53, such as the end of a slice, may stay that large, but nothing exact
/// can come of it.
inline void require_exact(std::string_view function, const double (&row)[3], double result) {
    if (!std::isfinite(result)) unsupported("an integer that is undefined, as after a division by zero");
    if (std::max(std::abs(row[0]), std::abs(row[1])) > 0x1p53 && std::abs(result) <= 0x1p53 &&
        is_among(function, {"add", "sub", "fmod", "integer_div"}))
        unsupported("arithmetic on an integer beyond 2^53");
}

/// What a function gives at the other batches is unknown if an operand is, or if it may differ at a batch between them.
inline bool is_unknown(std::string_view function, const double (&row)[3], const double (&at_one)[3]) {
    return std::ranges::any_of(row, [](double number) { return std::isnan(number); }) ||
           (is_among(function, {"equal", "not_equal"}) && (row[0] < row[1]) != (at_one[0] < at_one[1]));
}

inline value folded(const elementwise_rule& rule, values operands, const dims& extents) {
    using enum elementwise_rule::gives;
    dtype element = rule.result == real ? dtype::real : rule.result == integer ? dtype::integer : dtype::boolean;
    for (value& x : operands) {
        x = spread(x, extents);
        if (rule.result == alike) element = std::min(element, x.element);
    }
    using columns = std::vector<std::vector<double>>;
    const auto columns_at = [&operands](double other_batches::* which) {
        columns all;
        for (const value& x : operands) all.push_back(x.numbers_at(which));
        return all;
    };
    return computed(operands, extents, element, [&](double other_batches::* which) {
        const columns own = columns_at(which),
                      lowest = which == nullptr ? columns{} : columns_at(&other_batches::at_one);
        std::vector<double> numbers = own.front();
        for (std::size_t index = 0; index < numbers.size(); ++index) {
            double row[3]{}, at_one[3]{};
            for (std::size_t column = 0; column < own.size(); ++column) row[column] = own[column][index];
            for (std::size_t column = 0; column < lowest.size(); ++column) at_one[column] = lowest[column][index];
            numbers[index] = rule.fold(row);
            if (which == nullptr && element == dtype::integer) require_exact(rule.function, row, numbers[index]);
            if (which != nullptr && is_unknown(rule.function, row, at_one)) numbers[index] = other_batches{}.at_one;
        }
        return numbers;
    });
}

} // namespace ingrain::detail::importing
