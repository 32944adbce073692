/// Elementwise operations: folded if all their operands are constant, and otherwise called.
#pragma once

#include <ingrain/io/import/learnt_constants.hpp>

namespace ingrain::detail::importing {

inline value cast(const value& x, dtype element) {
    if (x.element == element) return x;
    if (x.is_constant()) return x.in().reals(x.shape, x.numbers(), element);
    value y = x;
    y.source = x.in().emit(INGRAIN_CALL(cast, x.source, element));
    y.element = element;
    return y;
}

struct elementwise_rule {
    enum class gives : std::uint8_t { alike, real, boolean };

    std::string_view function;
    std::string_view code;                           ///< Its arguments, or all of it if it has an operator.
    tensor (*build)(const tensor_list& x) = nullptr; ///< Null if ingrain has no such builder.
    double (*fold)(const double* x) = nullptr;       ///< Null if it is called even on constants.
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
        {INGRAIN_BINARY(prelu, "$0, $1")},
        {INGRAIN_UNARY(logical_not), INGRAIN_FOLD(x[0] == 0), boolean},
        {INGRAIN_UNARY(neg), INGRAIN_FOLD(-x[0]), alike},
        {INGRAIN_UNARY(abs), INGRAIN_FOLD(std::abs(x[0])), alike},
        {INGRAIN_UNARY(square), INGRAIN_FOLD(x[0] * x[0]), alike},
        {INGRAIN_UNARY(sqrt), INGRAIN_FOLD(std::sqrt(x[0]))},
        {INGRAIN_UNARY(exp), INGRAIN_FOLD(std::exp(x[0]))},
        {INGRAIN_UNARY(log), INGRAIN_FOLD(std::log(x[0]))},
        {INGRAIN_UNARY(erf)}, {INGRAIN_UNARY(tanh)}, {INGRAIN_UNARY(sigmoid)}, {INGRAIN_UNARY(softplus)},
        {INGRAIN_UNARY(relu)}, {INGRAIN_UNARY(relu6)}, {INGRAIN_UNARY(hard_sigmoid)}, {INGRAIN_UNARY(hard_swish)},
        {INGRAIN_UNARY(silu)}, {INGRAIN_UNARY(gelu)}, {INGRAIN_UNARY(gelu_tanh)},
        {"where", "$0, $1, #2", INGRAIN_BUILD(where, x[0], x[1], x[2]), INGRAIN_FOLD(x[0] != 0 ? x[1] : x[2]), alike},
        {"clip", "$0, #1, #2", INGRAIN_BUILD(clip, x[0], x[1], x[2]),
         INGRAIN_FOLD(std::min(std::max(x[0], x[1]), x[2])), alike},
        {"sin", "$0", nullptr, INGRAIN_FOLD(std::sin(x[0]))},
        {"cos", "$0", nullptr, INGRAIN_FOLD(std::cos(x[0]))},
        {"floor", "$0", nullptr, INGRAIN_FOLD(std::floor(x[0])), alike},
        {"round", "$0", nullptr, INGRAIN_FOLD(std::nearbyint(x[0])), alike},
        {"floor_div", "$0, $1", nullptr, INGRAIN_FOLD(std::floor(x[0] / x[1])), alike},
        {"trunc_div", "$0, $1", nullptr, INGRAIN_FOLD(std::trunc(x[0] / x[1])), alike},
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

inline value folded(const elementwise_rule& rule, const values& operands, const dims& extents) {
    using enum elementwise_rule::gives;
    std::vector<std::vector<double>> columns;
    dtype element = rule.result == real ? dtype::real : dtype::boolean;
    for (const value& x : operands) {
        columns.push_back(spread(x, extents).numbers());
        if (rule.result == alike) element = std::min(element, x.element);
    }
    std::vector<double> numbers = columns.front();
    for (std::size_t index = 0; index < numbers.size(); ++index) {
        double row[3]{};
        for (std::size_t column = 0; column < columns.size(); ++column) row[column] = columns[column][index];
        numbers[index] = rule.fold(row);
    }
    return operands.front().in().reals(extents, numbers, element);
}

inline value called(const elementwise_rule& rule, values operands, const dims& extents) {
    importer& in = operands.front().in();
    if (rule.build == nullptr) unsupported("ingrain has ", rule.function, " only for constants");
    const auto emit = [&](const variables& inputs) {
        const std::string code(rule.code);
        return in.emit(
            {code.starts_with('(') ? code : "ig::" + std::string(rule.function) + "(" + code + ")",
             [&rule](bindings& known, const call& self) -> tensor_list { return rule.build(known[self.inputs]); },
             inputs});
    };
    std::vector<usage> uses(operands.size());
    if (operands.size() == 2)
        uses = {usage_in(rule.function, operands[0], operands[1]), usage_in(rule.function, operands[1], operands[0])};
    for (value& x : operands) x = with_rank(x, static_cast<int>(extents.size()));
    const value whole = outline(operands, extents);
    const frame axes(whole);
    // Beside numbers alone, a variable will do in whatever shape it has.
    const bool alone =
        std::ranges::count_if(operands, [](const value& x) { return !x.is_constant() || x.size() > 1; }) == 1 &&
        whole.source != variable::absent;
    variables inputs;
    for (std::size_t index = 0; const value& x : operands) {
        inputs.push_back(alone && !x.is_constant() ? x.source : axes.broadcast_operand(x, uses[index]));
        ++index;
    }
    variable made = emit(inputs);
    if (rule.function == "sigmoid") in.activation_calls[made] = {final_activation::sigmoid, inputs.front()};
    if (const dims sample = sample_shape(whole); in.model[made].type.shape.size() != count_of(sample))
        made = in.emit(INGRAIN_CALL(broadcast_to, made, shape_from(axes.extents(sample), whole.batched)));
    return axes.result(made, sample_shape(whole));
}

inline value composed(std::string_view function, const values& x);

/// `function` is the name of a builder, or one of those in `composed`.
inline value elementwise(std::string_view function, const values& operands) {
    require(!operands.empty() && std::ranges::all_of(operands, &value::operator bool), "an operand is missing");
    if (value made = composed(function, operands)) return made;
    const elementwise_rule& rule = find_elementwise(function);
    const auto expected = 1 + std::ranges::count(rule.code, ',') + (rule.code.starts_with('(') ? 1 : 0);
    require(std::ssize(operands) == expected, "it has ", operands.size(), " operands; expected ", expected);
    dims extents;
    for (const value& x : operands) extents = broadcast_shape(extents, x.shape);
    if (rule.fold != nullptr && std::ranges::all_of(operands, &value::is_constant))
        return folded(rule, operands, extents);
    return called(rule, operands, extents);
}

template <class Operand>
concept operand = std::same_as<Operand, value> || std::same_as<Operand, double>;

template <class A, class B>
concept operands_of = operand<A> && operand<B> && (std::same_as<A, value> || std::same_as<B, value>);

/// A number takes the element type of the value beside it.
template <operand A, operands_of<A> B> value binary(std::string_view function, const A& a, const B& b) {
    if constexpr (std::same_as<A, double>)
        return elementwise(function, {b.in().scalar(a, b.element), b});
    else if constexpr (std::same_as<B, double>)
        return elementwise(function, {a, a.in().scalar(b, a.element)});
    else
        return elementwise(function, {a, b});
}

template <operand A, operands_of<A> B> value operator+(const A& a, const B& b) { return binary("add", a, b); }
template <operand A, operands_of<A> B> value operator-(const A& a, const B& b) { return binary("sub", a, b); }
template <operand A, operands_of<A> B> value operator*(const A& a, const B& b) { return binary("mul", a, b); }
template <operand A, operands_of<A> B> value operator/(const A& a, const B& b) { return binary("div", a, b); }

inline bool is_number(const value& x, double number) {
    return x.is_constant() && x.size() == 1 && x.number() == number;
}

/// Rounds reals towards zero. One that no integer can hold has no fraction.
inline value truncated(const value& x) {
    return elementwise(
        "where", {binary("less", elementwise("abs", {x}), 0x1p31), cast(cast(x, dtype::integer), dtype::real), x});
}

/// What is made of other functions, or has a cheaper form for these operands; otherwise nothing.
inline value composed(std::string_view function, const values& x) {
    const value& a = x.front();
    const value& b = x.back();
    const auto is = [&](std::string_view wanted, std::size_t count) { return function == wanted && x.size() == count; };
    const bool constant = a.is_constant() && b.is_constant();
    if (is("add", 2) && !constant) return a.is_constant() ? with_bias(b, a) : with_bias(a, b);
    if (is("pow", 2) && b.rank() <= a.rank() && a.element == dtype::real) {
        if (is_number(b, 0.5)) return elementwise("sqrt", {a});
        if (is_number(b, 2)) return elementwise("square", {a});
        if (is_number(b, 3)) return elementwise("square", {a}) * a;
    }
    // A counter that has run out ends a loop, whatever else its condition asks.
    if (is("logical_and", 2) && a.size() == 1 && b.size() == 1 && (is_number(a, 0) || is_number(b, 0)))
        return a.in().reals(broadcast_shape(a.shape, b.shape), {0}, dtype::boolean);
    if (is("elu", 2)) {
        const frame axes(a);
        return axes.result(a.in().emit(INGRAIN_CALL(elu, axes.operand(a), b.number())));
    }
    if (is("sign", 1)) return cast(binary("greater", a, 0.0), a.element) - cast(binary("less", a, 0.0), a.element);
    if (is("ceil", 1)) return 0.0 - elementwise("floor", {0.0 - a});
    if (is("floor_mod", 2)) return a - elementwise("floor_div", x) * b;
    if (is("trunc_mod", 2)) return a - elementwise("trunc_div", x) * b;
    if (constant) return {};
    if (is("floor", 1)) {
        if (a.element != dtype::real) return a;
        const value cut = truncated(a);
        return cut - cast(binary("less", a, cut), a.element);
    }
    if (is("floor_div", 2)) return cast(elementwise("floor", {a / b}), a.element);
    if (is("trunc_div", 2)) return cast(a.element == dtype::real ? truncated(a / b) : a / b, a.element);
    return {};
}

} // namespace ingrain::detail::importing
