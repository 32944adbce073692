/// ONNX's elementwise operators.
#pragma once

#include <ingrain/io/models/onnx/import/node_call.hpp>

namespace ingrain::detail::importing::from_onnx {

/// An operator that ingrain has under another name. One that takes any number of operands takes them in pairs.
template <name Function> outcome known_as(const node_call& n) {
    if (n.inputs.size() <= 2 || Function.view() == "where") return elementwise(Function, n.inputs);
    value y = n[0];
    for (std::size_t index = 1; index < n.inputs.size(); ++index) y = elementwise(Function, {y, n[index]});
    return y;
}

template <name Function> outcome of_any_number(const node_call& n) {
    return n.inputs.size() == 1 ? n[0] : known_as<Function>(n);
}

inline value clipped(const value& x, const value& low, const value& high) {
    if (!high) return low ? elementwise("maximum", {x, low}) : x;
    if (!low) return elementwise("minimum", {x, high});
    if (is_number(low, 0) && is_number(high, 6) && x.element == dtype::real) return elementwise("relu6", {x});
    return elementwise("clip", {x, low, high});
}

inline outcome read_hard_sigmoid(const node_call& n) {
    const double alpha = n.real("alpha", 0.2F), beta = n.real("beta", 0.5F);
    if (std::abs(6 * alpha - 1) < 1e-6 && beta == 0.5) return elementwise("hard_sigmoid", {n[0]});
    return clipped(n[0] * alpha + beta, n.in.scalar(0), n.in.scalar(1));
}

inline value exponential_unit(const value& x, double alpha) { return elementwise("elu", {x, x.in().scalar(alpha)}); }

inline outcome read_is_infinite(const node_call& n) {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    const bool above = n.flag("detect_positive", true), below = n.flag("detect_negative", true);
    if (above == below) return binary(above ? "equal" : "greater", elementwise("abs", {n[0]}), infinity);
    return binary("equal", n[0], above ? infinity : -infinity);
}

inline outcome read_cast(const node_call& n) {
    const auto type = static_cast<data_type>(n.integer("to"));
    return converted(n[0], element_of(type), narrow_type_of(type));
}

inline rules elementwise_rules() {
    using call = const node_call&;
    return {
        {"Abs", known_as<"abs">},
        {"Add", known_as<"add">},
        {"And", known_as<"logical_and">},
        {"Cast", read_cast},
        {"CastLike", [](call n) -> outcome { return converted(n[0], n[1].element, n[1].narrow_type); }},
        {"Ceil", known_as<"ceil">},
        {"Celu", [](call n) -> outcome { return exponential_unit(n[0] / n.real("alpha", 1), 1) * n.real("alpha", 1); }},
        {"Clip", [](call n) -> outcome { return clipped(n[0], n.optional(1), n.optional(2)); }},
        {"Cos", known_as<"cos">},
        {"Div", known_as<"div">},
        {"Elu", [](call n) -> outcome { return exponential_unit(n[0], n.real("alpha", 1)); }},
        {"Equal", known_as<"equal">},
        {"Erf", known_as<"erf">},
        {"Exp", known_as<"exp">},
        {"Floor", known_as<"floor">},
        {"Gelu",
         [](call n) -> outcome {
             return elementwise(n.text("approximate", "none") == "tanh" ? "gelu_tanh" : "gelu", n.inputs);
         }},
        {"Greater", known_as<"greater">},
        {"GreaterOrEqual", known_as<"greater_equal">},
        {"HardSigmoid", read_hard_sigmoid},
        {"HardSwish", known_as<"hard_swish">},
        {"IsInf", read_is_infinite},
        {"IsNaN", [](call n) -> outcome { return binary("not_equal", n[0], n[0]); }},
        {"LeakyRelu", [](call n) -> outcome { return binary("prelu", n[0], n.real("alpha", 0.01F)); }},
        {"Less", known_as<"less">},
        {"LessOrEqual", known_as<"less_equal">},
        {"Log", known_as<"log">},
        {"Max", of_any_number<"maximum">},
        {"Mean",
         [](call n) -> outcome { return of_any_number<"add">(n).front() / static_cast<double>(n.inputs.size()); }},
        {"Min", of_any_number<"minimum">},
        {"Mish", [](call n) -> outcome { return n[0] * elementwise("tanh", {elementwise("softplus", n.inputs)}); }},
        {"Mod", [](call n) -> outcome { return elementwise(n.flag("fmod") ? "fmod" : "floor_mod", n.inputs); }},
        {"Mul", known_as<"mul">},
        {"Neg", known_as<"neg">},
        {"Not", known_as<"logical_not">},
        {"Or", known_as<"logical_or">},
        {"PRelu", known_as<"prelu">},
        {"Pow", known_as<"pow">},
        {"Reciprocal", [](call n) -> outcome { return 1.0 / n[0]; }},
        {"Relu", known_as<"relu">},
        {"Round", known_as<"round">},
        {"Selu",
         [](call n) -> outcome {
             return exponential_unit(n[0], n.real("alpha", 1.6732632F)) * n.real("gamma", 1.050701F);
         }},
        {"Sigmoid", known_as<"sigmoid">},
        {"Sign", known_as<"sign">},
        {"Sin", known_as<"sin">},
        {"Softplus", known_as<"softplus">},
        {"Softsign", [](call n) -> outcome { return n[0] / (elementwise("abs", n.inputs) + 1.0); }},
        {"Sqrt", known_as<"sqrt">},
        {"Sub", known_as<"sub">},
        {"Sum", of_any_number<"add">},
        {"Swish",
         [](call n) -> outcome {
             const double alpha = n.real("alpha", 1);
             return alpha == 1 ? elementwise("silu", n.inputs) : n[0] * elementwise("sigmoid", {n[0] * alpha});
         }},
        {"Tanh", known_as<"tanh">},
        {"ThresholdedRelu",
         [](call n) -> outcome {
             return elementwise("where", {binary("greater", n[0], n.real("alpha", 1)), n[0], n.in.scalar(0)});
         }},
        {"Where", known_as<"where">},
        {"Xor", known_as<"not_equal">},
    };
}

} // namespace ingrain::detail::importing::from_onnx
