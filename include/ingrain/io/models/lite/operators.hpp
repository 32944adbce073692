/// The operators of .tflite and .circle that ingrain reads.
#pragma once

#include <ingrain/io/models/lite/layers.hpp>
#include <ingrain/io/models/lite/movement.hpp>

namespace ingrain::detail::lite {
namespace rules {

inline value mapped(const node& n) { return elementwise(n.function, n.inputs); }
inline value arithmetic(const node& n) { return n.activated(mapped(n), option::arithmetic::activation); }

inline std::optional<stored_type> narrow_type_of(element_type type) {
    switch (type) {
    case element_type::float16: return stored_type::f16;
    case element_type::uint8: return stored_type::u8;
    case element_type::int8: return stored_type::i8;
    case element_type::int16: return stored_type::i16;
    default: return std::nullopt;
    }
}

inline value converted(const node& n) {
    value x = n[0];
    x.narrow_type.reset();
    return importing::converted(x, element_of(n.outputs[0]), narrow_type_of(type_of(n.outputs[0])));
}

inline value concatenated(const node& n) {
    return n.activated(concat(n.inputs, n.options.get(option::concatenation::axis)), option::concatenation::activation);
}

inline value scaled_softmax(const node& n) {
    const double beta = n.options.get(option::softmax::beta);
    return softmax(beta == 1 ? n[0] : n[0] * beta, -1);
}

inline value summed(const node& n) {
    value total = n[0];
    for (std::size_t index = 1; index < n.inputs.size(); ++index) total = total + n[index];
    return total;
}

inline value clipped(const node& n) {
    return elementwise("clip", {n[0], n.in.scalar(n.function == "from_zero" ? 0 : -1), n.in.scalar(1)});
}

/// A condition with one axis chooses whole rows.
inline value selected(const node& n) {
    dims extents = n[0].shape;
    if (n[0].rank() == 1) extents.resize(at(std::max(n[1].rank(), 1)), 1);
    return elementwise("where", {reshape(n[0], extents), n[1], n[2]});
}

inline value reduced(const node& n) {
    return reduce(n.function, n[0], n[1].integers(), n.options.get(option::reducer::keep_dims));
}

/// LiteRT starts from the first element only along the last axis.
inline value extreme(const node& n) {
    const int axis = n[0].axis(integer_in(n[1]));
    return arg_extreme(n.function, without_nan(n.function, n[0], axis, axis == n[0].rank() - 1), axis, false);
}

/// Quantised tensors are read as reals, and the reader rounds each result that is one.
inline value as_real(const node& n) { return n[0]; }

inline values branched(const node& n) {
    const value& condition = n[0];
    const values arguments(n.inputs.begin() + 1, n.inputs.end());
    return branch(
        condition, [&] { return n.run(n.options.get(option::if_else::then_subgraph), arguments); },
        [&] { return n.run(n.options.get(option::if_else::else_subgraph), arguments); });
}

inline values looped(const node& n) {
    const auto test = [&n](const values& state) {
        const values verdict = n.run(n.options.get(option::while_loop::cond_subgraph), state);
        require(verdict.size() == 1, "its condition has ", verdict.size(), " results");
        return verdict.front();
    };
    return loop(n.inputs, test,
                [&n](const values& state) { return n.run(n.options.get(option::while_loop::body_subgraph), state); });
}

} // namespace rules

struct operator_rule {
    std::string_view type;
    value (*one)(const node&) = nullptr;
    std::string_view function{};
    values (*several)(const node&) = nullptr;
};

inline std::span<const operator_rule> operator_rules() {
    using namespace rules;
    // clang-format off
#define INGRAIN_RULE(result) [](const node& n) { return result; }
    static constexpr operator_rule all[] = {
        {"ABS", mapped, "abs"},
        {"ADD", rules::arithmetic, "add"},
        {"ADD_N", summed},
        {"ARG_MAX", extreme, "max"},
        {"ARG_MIN", extreme, "min"},
        {"AVERAGE_POOL_2D", rules::pool, "mean"},
        {"BATCH_MATMUL", batch_matmul},
        {"BATCH_TO_SPACE_ND", batch_to_space},
        {"BROADCAST_ARGS", broadcast_extents},
        {"BROADCAST_TO", INGRAIN_RULE(expanded(n[0], n[1]))},
        {"CAST", rules::converted},
        {"CEIL", mapped, "ceil"},
        {"CONCATENATION", concatenated},
        {"CONV_2D", conv},
        {"COS", mapped, "cos"},
        {"DEPTHWISE_CONV_2D", depthwise_conv},
        {"DEPTH_TO_SPACE", blocks_moved, "to_space"},
        {"DEQUANTIZE", as_real},
        {"DIV", rules::arithmetic, "div"},
        {"DYNAMIC_UPDATE_SLICE", updated},
        {"ELU", INGRAIN_RULE(binary("elu", n[0], 1.0))},
        {"EMBEDDING_LOOKUP", INGRAIN_RULE(gather_from_start(n[1], n[0], 0))},
        {"EQUAL", mapped, "equal"},
        {"EXP", mapped, "exp"},
        {"EXPAND_DIMS", INGRAIN_RULE(unsqueeze(n[0], {integer_in(n[1])}))},
        {"FILL", INGRAIN_RULE(expanded(reshape(n[1], {}), n[0]))},
        {"FLOOR", mapped, "floor"},
        {"FLOOR_DIV", mapped, "floor_div"},
        {"FLOOR_MOD", mapped, "floor_mod"},
        {"FULLY_CONNECTED", fully_connected},
        {"GATHER", gathered},
        {"GELU", INGRAIN_RULE(elementwise(n.options.get(option::gelu::approximate) ? "gelu_tanh" : "gelu", n.inputs))},
        {"GREATER", mapped, "greater"},
        {"GREATER_EQUAL", mapped, "greater_equal"},
        {"HARD_SWISH", mapped, "hard_swish"},
        {"IF", nullptr, {}, branched},
        {"INSTANCE_NORM", instance_norm},
        {"L2_NORMALIZATION", l2_normalization},
        {"L2_POOL_2D", rules::pool, "l2"},
        {"LEAKY_RELU", INGRAIN_RULE(binary("prelu", n[0], double{n.options.get(option::leaky_relu::alpha)}))},
        {"LESS", mapped, "less"},
        {"LESS_EQUAL", mapped, "less_equal"},
        {"LOG", mapped, "log"},
        {"LOGICAL_AND", mapped, "logical_and"},
        {"LOGICAL_NOT", mapped, "logical_not"},
        {"LOGICAL_OR", mapped, "logical_or"},
        {"LOGISTIC", mapped, "sigmoid"},
        {"LOG_SOFTMAX", INGRAIN_RULE(log_softmax(n[0], -1))},
        {"MAXIMUM", mapped, "maximum"},
        {"MAX_POOL_2D", rules::pool, "max"},
        {"MEAN", rules::reduced, "mean"},
        {"MINIMUM", mapped, "minimum"},
        {"MIRROR_PAD", padded, "mirror"},
        {"MUL", rules::arithmetic, "mul"},
        {"NEG", mapped, "neg"},
        {"NOT_EQUAL", mapped, "not_equal"},
        {"ONE_HOT", rules::one_hot},
        {"PACK", packed},
        {"PAD", padded},
        {"PADV2", padded},
        {"POW", mapped, "pow"},
        {"PRELU", mapped, "prelu"},
        {"QUANTIZE", as_real},
        {"RANGE", INGRAIN_RULE(range(n[0], n[1], n[2]))},
        {"RANK", INGRAIN_RULE(n.in.scalar(n[0].rank(), dtype::integer))},
        {"REDUCE_ALL", rules::reduced, "min"},
        {"REDUCE_ANY", rules::reduced, "max"},
        {"REDUCE_MAX", rules::reduced, "max"},
        {"REDUCE_MIN", rules::reduced, "min"},
        {"REDUCE_PROD", rules::reduced, "prod"},
        {"RELU", mapped, "relu"},
        {"RELU6", mapped, "relu6"},
        {"RELU_0_TO_1", clipped, "from_zero"},
        {"RELU_N1_TO_1", clipped},
        {"RESHAPE", rules::reshaped},
        {"RESIZE_BILINEAR", resized, "bilinear"},
        {"RESIZE_NEAREST_NEIGHBOR", resized},
        {"REVERSE_V2", reversed},
        {"RMS_NORM", root_mean_square_norm},
        {"ROUND", mapped, "round"},
        {"RSQRT", INGRAIN_RULE(1.0 / elementwise("sqrt", n.inputs))},
        {"SELECT", selected},
        {"SELECT_V2", mapped, "where"},
        {"SHAPE", INGRAIN_RULE(shape_of(n[0]))},
        {"SIGN", mapped, "sign"},
        {"SIN", mapped, "sin"},
        {"SLICE", sliced},
        {"SOFTMAX", scaled_softmax},
        {"SPACE_TO_BATCH_ND", space_to_batch},
        {"SPACE_TO_DEPTH", blocks_moved},
        {"SPLIT", nullptr, {}, split_evenly},
        {"SPLIT_V", nullptr, {}, split_unevenly},
        {"SQRT", mapped, "sqrt"},
        {"SQUARE", mapped, "square"},
        {"SQUARED_DIFFERENCE", INGRAIN_RULE(elementwise("square", {n[0] - n[1]}))},
        {"SQUEEZE", INGRAIN_RULE(squeeze(n[0], n.options.get(option::squeeze::squeeze_dims)))},
        {"STRIDED_SLICE", strided_slice},
        {"SUB", rules::arithmetic, "sub"},
        {"SUM", rules::reduced, "sum"},
        {"TANH", mapped, "tanh"},
        {"TILE", INGRAIN_RULE(tile(n[0], n[1]))},
        {"TRANSPOSE", INGRAIN_RULE(transpose(n[0], n[1].integers()))},
        {"TRANSPOSE_CONV", transpose_conv},
        {"UNIDIRECTIONAL_SEQUENCE_LSTM", sequence_lstm},
        {"UNPACK", nullptr, {}, unpacked},
        {"WHILE", nullptr, {}, looped},
        {"ZEROS_LIKE", rules::zeros_like},
    };
#undef INGRAIN_RULE
    // clang-format on
    return all;
}

} // namespace ingrain::detail::lite
