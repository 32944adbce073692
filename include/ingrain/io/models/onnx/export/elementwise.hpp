/// Elementwise operations, as ONNX nodes. ingrain mixes element types freely, where ONNX needs casts.
#pragma once

#include <ingrain/io/models/onnx/export/exporter.hpp>

#include <numbers>

namespace ingrain::detail::onnx {

/// Real if the result is, or an input from `first` on. A whole number counts as an integer beside others.
inline dtype working_type(const exported_node& n, int first = 0) {
    bool real = n.output_record().element == dtype::real;
    for (int at = first; n.input_id(at) != 0; ++at) {
        const double literal = n.input_record(at).literal;
        const bool whole =
            n.out.is_literal(n.input_id(at)) && literal == std::trunc(literal) && std::abs(literal) < 0x1p53;
        real = real || (n.input_record(at).element == dtype::real && !whole);
    }
    return real ? dtype::real : dtype::integer;
}

inline names inputs_as(const exported_node& n, dtype element, int first = 0) {
    names all;
    for (int at = first; n.input_id(at) != 0; ++at) all.push_back(n.input(at, element));
    return all;
}

/// The rule of an operation that `make(out, inputs)` computes in the working type.
template <std::invocable<exporter&, const names&> Make> export_rules::mapped_type formula(Make make) {
    return [make](const exported_node& n) {
        const dtype element = working_type(n);
        n.give(n.out.cast(make(n.out, inputs_as(n, element)), element, n.output_record().element));
    };
}

inline export_rules::mapped_type same_as(const char* type) {
    return formula([type](exporter& out, const names& x) { return out.add(type, x); });
}

inline export_rules::mapped_type comparison(const char* type) {
    return [type](const exported_node& n) {
        const bool negates = type == std::string_view("Equal") && n.input_record(0).element == dtype::boolean &&
                             n.out.is_literal(n.input_id(1)) && n.input_record(1).literal == 0;
        const std::string truth =
            negates ? n.out.add("Not", {n.input()}) : n.out.add(type, inputs_as(n, working_type(n)));
        n.give(n.out.cast(truth, dtype::boolean, n.output_record().element));
    };
}

inline void export_copy(const exported_node& n) {
    const std::string x = n.out.cast(n.input(), n.input_record().element, n.output_record().element);
    const bool repeats = n.input_record().shape != n.output_record().shape;
    n.give(repeats ? n.out.add("Expand", {x, n.out.extents(n.output_shape())}) : x);
}

inline void export_where(const exported_node& n) {
    const dtype element = working_type(n, 1);
    names operands = inputs_as(n, element, 1);
    operands.insert(operands.begin(), n.input(0, dtype::boolean));
    n.give(n.out.cast(n.out.add("Where", operands), element, n.output_record().element));
}

inline void export_clip(const exported_node& n) {
    const bool plain = n.input_record(1).shape.rank == 0 && n.input_record(2).shape.rank == 0;
    formula([plain](exporter& out, const names& x) {
        return plain ? out.add("Clip", x) : out.add("Min", {out.add("Max", {x[0], x[1]}), x[2]});
    })(n);
}

inline void export_prelu(const exported_node& n) {
    const std::string x = n.input(0, dtype::real);
    if (n.out.is_literal(n.input_id(1)))
        return n.give(n.out.add("LeakyRelu", {x}, {real_named("alpha", n.input_record(1).literal)}));
    // Only PRelu's slopes broadcast.
    const bool whole = n.input_record().shape == n.output_record().shape;
    n.give(n.out.add("PRelu",
                     {whole ? x : n.out.add("Expand", {x, n.out.extents(n.output_shape())}), n.input(1, dtype::real)}));
}

inline void export_elu(const exported_node& n) {
    require(n.out.is_literal(n.input_id(1)), "ONNX needs its alpha to be a number, not a tensor");
    n.give(n.out.add("Elu", {n.input(0, dtype::real)}, {real_named("alpha", n.input_record(1).literal)}));
}

/// x * (1 + gate) / 2, where the gate goes from -1 to 1.
inline std::string gated(exporter& out, const std::string& x, const std::string& gate) {
    return out.add("Mul", {out.add("Mul", {x, out.add("Add", {gate, out.number(1)})}), out.number(0.5)});
}

inline std::string export_silu(exporter& out, const names& x) {
    return out.add("Mul", {x[0], out.add("Sigmoid", {x[0]})});
}

inline std::string export_gelu(exporter& out, const names& x) {
    return gated(out, x[0], out.add("Erf", {out.add("Div", {x[0], out.number(std::numbers::sqrt2)})}));
}

inline std::string export_gelu_tanh(exporter& out, const names& x) {
    const std::string cube = out.add("Mul", {x[0], out.add("Mul", {x[0], x[0]})});
    const std::string inner = out.add("Add", {x[0], out.add("Mul", {cube, out.number(0.044715)})});
    return gated(out, x[0], out.add("Tanh", {out.add("Mul", {inner, out.number(std::sqrt(2 / std::numbers::pi))})}));
}

inline export_rules::mapped_type rounding_to(data_type type) {
    return formula([type](exporter& out, const names& x) {
        const std::string narrow = out.add("Cast", x, {integer_named("to", static_cast<int>(type))});
        return out.add("Cast", {narrow}, {integer_named("to", static_cast<int>(data_type::float32))});
    });
}

/// An integer base stays one, whatever its exponent is.
inline void export_pow(const exported_node& n) {
    if (n.output_record().element == dtype::real || n.input_record().element == dtype::real) return same_as("Pow")(n);
    n.give(n.out.add("Pow", {n.input(0, dtype::integer), n.input(1, working_type(n))}));
}

inline std::string export_bernoulli_loss(exporter& out, const names& x) {
    const auto term = [&out](const std::string& p, const std::string& t) {
        const std::string logarithm = out.add("Log", {out.add("Max", {p, out.number(0)})});
        return out.add("Mul", {t, out.add("Max", {logarithm, out.number(-100)})});
    };
    const std::string hit = term(x[0], x[1]), other = out.add("Sub", {out.number(1), x[0]});
    return out.add("Neg", {out.add("Add", {hit, term(other, out.add("Sub", {out.number(1), x[1]}))})});
}

inline void export_counted(const exported_node& n) {
    const std::string ignored = n.out.add("Equal", inputs_as(n, dtype::integer));
    n.give(n.out.cast(n.out.add("Not", {ignored}), dtype::boolean, n.output_record().element));
}

inline std::string export_fake_quantize(exporter& out, const names& x) {
    const std::string steps = out.add("Round", {out.add("Div", {x[0], x[1]})});
    return out.add("Mul", {out.add("Min", {out.add("Max", {steps, x[2]}), x[3]}), x[1]});
}

inline export_rules elementwise_exports() {
    return {
        {"abs", same_as("Abs")},
        {"add", same_as("Add")},
        {"bernoulli_loss", formula(export_bernoulli_loss)},
        {"clip", export_clip},
        {"copy", export_copy},
        {"cos", same_as("Cos")},
        {"counted", export_counted},
        {"div", same_as("Div")},
        {"elu", export_elu},
        {"equal", comparison("Equal")},
        {"erf", same_as("Erf")},
        {"exp", same_as("Exp")},
        {"fake_quantize", formula(export_fake_quantize)},
        {"floor", same_as("Floor")},
        {"fmod", formula([](exporter& out, const names& x) { return out.add("Mod", x, {integer_named("fmod", 1)}); })},
        {"geglu_tanh",
         formula([](exporter& out, const names& x) { return out.add("Mul", {export_gelu_tanh(out, x), x[1]}); })},
        {"gelu", formula(export_gelu)},
        {"gelu_tanh", formula(export_gelu_tanh)},
        {"hard_sigmoid", formula([](exporter& out, const names& x) {
             return out.add("HardSigmoid", x, {real_named("alpha", 1.0 / 6), real_named("beta", 0.5)});
         })},
        {"hard_swish", same_as("HardSwish")},
        {"less", comparison("Less")},
        {"less_equal", comparison("LessOrEqual")},
        {"log", same_as("Log")},
        {"logistic_loss", formula([](exporter& out, const names& x) {
             return out.add("Sub", {out.add("Softplus", {x[0]}), out.add("Mul", x)});
         })},
        {"maximum", same_as("Max")},
        {"minimum", same_as("Min")},
        {"mul", same_as("Mul")},
        {"neg", same_as("Neg")},
        {"pow", export_pow},
        {"prelu", export_prelu},
        {"relu", same_as("Relu")},
        {"recovering_quantize", formula(export_fake_quantize)},
        {"relu6",
         formula([](exporter& out, const names& x) { return out.add("Clip", {x[0], out.number(0), out.number(6)}); })},
        {"round_to_bfloat16", rounding_to(data_type::bfloat16)},
        {"round_to_float16", rounding_to(data_type::float16)},
        {"sigmoid", same_as("Sigmoid")},
        {"silu", formula(export_silu)},
        {"sin", same_as("Sin")},
        {"softplus", same_as("Softplus")},
        {"sqrt", same_as("Sqrt")},
        {"square", formula([](exporter& out, const names& x) { return out.add("Mul", {x[0], x[0]}); })},
        {"stop_gradient", export_copy},
        {"sub", same_as("Sub")},
        {"swiglu", formula([](exporter& out, const names& x) { return out.add("Mul", {export_silu(out, x), x[1]}); })},
        {"tanh", same_as("Tanh")},
        {"weighted_mean", formula([](exporter& out, const names& x) {
             return out.add("Where", {out.add("Equal", {x[1], out.number(0)}), x[1], out.add("Div", x)});
         })},
        {"where", export_where},
    };
}

} // namespace ingrain::detail::onnx
