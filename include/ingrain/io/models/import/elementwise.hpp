/// Elementwise operations: folded if all their operands are constant, and otherwise called.
#pragma once

#include <ingrain/io/models/import/folding.hpp>
#include <ingrain/io/models/import/learnt_constants.hpp>

namespace ingrain::detail::importing {

inline value called(const elementwise_rule& rule, values operands, const dims& extents) {
    importer& in = operands.front().in();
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
inline value prepared(std::string_view function, const values& operands, std::size_t index);

/// `function` is the name of a builder, or one of those in `composed`.
inline value elementwise(std::string_view function, const values& operands) {
    require(!operands.empty() && std::ranges::all_of(operands, &value::operator bool), "an operand is missing");
    if (value made = composed(function, operands)) return made;
    const elementwise_rule& rule = find_elementwise(function);
    const auto expected = 1 + std::ranges::count(rule.code, ',') + (rule.code.starts_with('(') ? 1 : 0);
    require(std::ssize(operands) == expected, "it has ", operands.size(), " operands; expected ", expected);
    dims extents;
    for (const value& x : operands)
        for (const value& other : operands) require_batch_fits(x, other.shape);
    for (const value& x : operands) extents = broadcast_shape(extents, x.shape);
    // What is computed from a parameter must follow it as it trains.
    const bool follows = std::ranges::any_of(operands, is_recorded_parameter);
    if (rule.fold != nullptr && !follows && std::ranges::all_of(operands, &value::is_constant))
        return folded(rule, operands, extents);
    values inputs;
    while (inputs.size() < operands.size()) inputs.push_back(prepared(function, operands, inputs.size()));
    return called(rule, inputs, extents);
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
    return x.is_constant() && x.size() == 1 && !x.counts_samples() && !is_recorded_parameter(x) && x.number() == number;
}

/// The number of samples in the call.
inline value sample_count(importer& in) {
    in.mix_samples();
    const auto apply = [](bindings& known, const call& /*self*/) -> tensor_list { return known.g.sample_count(); };
    return {&in, {}, dtype::real, nullptr, in.emit({"g.sample_count()", apply})};
}

/// Of a value that is sized by the batch: the one axis that the samples can lie along.
inline int axis_for_batch(const value& x) {
    if (std::ranges::count(x.shape, x.in().batch) != 1) refuse_batch_size();
    return position_of(x.shape, x.in().batch);
}

/// A constant that counts samples, computed from their number in each call. It must be one number, linear in theirs.
inline value counted_in_call(const value& x) {
    const auto only = [&x](double other_batches::* which) {
        const std::vector<double> all = x.numbers_at(which);
        if (std::ranges::count(all, all.front()) != std::ssize(all)) refuse_batch_size();
        return all.front();
    };
    const double present = only(nullptr), one = only(&other_batches::at_one);
    const double slope = (only(&other_batches::at_many) - one) / (other_batches::many - 1), offset = one - slope;
    if (!(std::abs(slope * static_cast<double>(x.in().batch) + offset - present) <= 1e-6 * std::abs(present)) ||
        x.element == dtype::boolean || (x.element == dtype::integer && slope != std::trunc(slope)))
        refuse_batch_size();
    value y = cast(sample_count(x.in()), x.element);
    if (slope != 1) y = y * slope;
    if (offset != 0) y = y + offset;
    if (x.sized_by_batch) return for_each_sample(y, x.shape, axis_for_batch(x));
    if (x.size() > 1) refuse_batch_size();
    return reshape(y, x.shape);
}

/// x for the samples that take the present branch or trip, and a harmless number for the others.
inline value if_taken(const value& x, double otherwise) {
    const value& taken = x.in().taken;
    return taken && x.batched ? elementwise("where", {taken, x, x.in().scalar(otherwise, x.element)}) : x;
}

/// An operand as the call needs it.
inline value prepared(std::string_view function, const values& operands, std::size_t index) {
    const value& x = operands[index];
    if (x.counts_samples()) return counted_in_call(x);
    // What a sample does not use must not fail, nor spoil a gradient by being infinite.
    if (is_among(function, {"sqrt", "log", "exp", "div", "pow", "fmod", "integer_div", "integer_pow"}))
        return if_taken(x, 1);
    if (!x.is_constant() || x.element != dtype::integer || x.size() != 1) return x;
    // An integer beyond 32 bits can still be compared with, or be a bound that is never reached.
    const double number = x.number(), held = std::clamp(number, -0x1p31, 0x1p31 - 1);
    if (number == held) return x;
    if (find_elementwise(function).result == elementwise_rule::gives::boolean) return cast(x, dtype::real);
    const bool unreached =
        function == (number > 0 ? "minimum" : "maximum") || (function == "clip" && index == (number > 0 ? 2U : 1U));
    return unreached ? x.in().reals(x.shape, {held}, x.element) : x;
}

/// 1 where the remainder of a quotient that is cut towards zero has another sign than the divisor.
inline value cut_upwards(const value& remainder, const value& divisor) {
    const value opposed = binary("not_equal", binary("less", remainder, 0.0), binary("less", divisor, 0.0));
    return binary("logical_and", binary("not_equal", remainder, 0.0), opposed);
}

/// It has the sign of b.
inline value floor_mod(const value& a, const value& b) {
    const value remainder = binary("fmod", a, b);
    return remainder + elementwise("where", {cut_upwards(remainder, b), b, b.in().scalar(0, b.element)});
}

inline value floor_div(const value& a, const value& b) {
    if (a.element != dtype::real)
        return binary("integer_div", a, b) - cast(cut_upwards(binary("fmod", a, b), b), dtype::integer);
    // A quotient just below a whole number is rounded up to it, which leaves nearly all of b.
    const value quotient = a / b, whole = elementwise("floor", {quotient});
    const value much_left = binary("greater", floor_mod(a, b) / b, 0.5);
    return whole - cast(binary("logical_and", binary("equal", quotient, whole), much_left), dtype::real);
}

/// The nearest whole number, and the even one of two.
inline value nearest_even(const value& x) {
    const value below = elementwise("floor", {x}), rest = x - below;
    const value odd_tie = binary("logical_and", binary("equal", rest, 0.5), binary("fmod", below, 2.0));
    return below + cast(binary("logical_or", binary("greater", rest, 0.5), odd_tie), x.element);
}

/// What x is the sigmoid of, or nothing. Its logarithm comes from that, where nothing has underflowed.
inline value before_sigmoid(value x) {
    const auto found = x.in().activation_calls.find(x.source);
    if (found == x.in().activation_calls.end() || found->second.kind != final_activation::sigmoid) return {};
    x.source = found->second.input;
    return x;
}

/// What is made of other functions, or has a cheaper form for these operands; otherwise nothing.
inline value composed(std::string_view function, const values& x) {
    const value& a = x.front();
    const value& b = x.back();
    const auto is = [&](std::string_view wanted, std::size_t count) { return function == wanted && x.size() == count; };
    const bool constant = a.is_constant() && b.is_constant();
    if (is("add", 2) && !constant && !a.counts_samples() && !b.counts_samples())
        return a.is_constant() ? with_bias(b, a) : with_bias(a, b);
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
    if (is("log", 1))
        if (const value logits = before_sigmoid(a))
            return elementwise("neg", {elementwise("softplus", {elementwise("neg", {logits})})});
    if (is("sign", 1)) return cast(binary("greater", a, 0.0), a.element) - cast(binary("less", a, 0.0), a.element);
    if (is("ceil", 1)) return 0.0 - elementwise("floor", {0.0 - a});
    if (is("round", 1)) return a.element == dtype::real ? nearest_even(a) : a;
    if (is("floor_mod", 2)) return floor_mod(a, b);
    if (is("floor_div", 2)) return floor_div(a, b);
    if (a.element == dtype::real) return {};
    if (is("floor", 1)) return a;
    if (is("div", 2) && b.element != dtype::real) return elementwise("integer_div", x);
    if (is("pow", 2)) return elementwise("integer_pow", x);
    if (is("relu", 1)) return binary("maximum", a, 0.0);
    if (is("relu6", 1)) return binary("minimum", binary("maximum", a, 0.0), 6.0);
    if (is("prelu", 2)) return binary("maximum", a, 0.0) + binary("minimum", a, 0.0) * b;
    return {};
}

} // namespace ingrain::detail::importing
