/// What .tflite and .circle files number: the slots of their tables, element types and operators.
#pragma once

#include <ingrain/io/models/lite/table.hpp>

namespace ingrain::detail::lite {

// `kinds` has a letter for each slot: o for an offset, or the bytes of a number.
namespace slot {

struct model {
    enum { version, codes, subgraphs, description, buffers, metadata_buffers, metadata, signatures };
    static constexpr std::string_view kinds = "4ooooooooo";
};
struct code {
    enum { old_builtin, custom, version, builtin };
};
struct subgraph {
    enum { tensors, inputs, outputs, operators, name };
    static constexpr std::string_view kinds = "ooooo4", circle_kinds = "ooooo1";
};
struct tensor {
    enum { shape, type, buffer, name, quantization, is_variable, sparsity, signature, has_rank, variants, external };
    static constexpr std::string_view kinds = "o14oo1oo1o4";
};
struct quantization {
    enum { min, max, scales, zeros, details_type, details, axis };
    static constexpr std::string_view kinds = "oooo1o4";
};
struct node {
    enum { code, inputs, outputs, options_type, options, large_options_offset = 9 };
    static constexpr std::string_view kinds = "4oo1oo1oo881o4";
};
struct buffer {
    enum { data, offset, size };
};
/// Metadata names a buffer, and a signature names tensors.
struct named {
    enum { name, index };
};
struct signature {
    enum { inputs, outputs, key, subgraph = 4 };
    static constexpr std::string_view kinds = "oooo4";
};

} // namespace slot

enum class element_type : std::uint8_t { float32, float16, int32, uint8, int64, boolean = 6, int16, int8 = 9, float64 };

inline element_type type_of(const table& tensor) {
    return static_cast<element_type>(tensor.number<std::uint8_t>(slot::tensor::type));
}

/// For a message.
inline std::string name_of(element_type type) {
    static constexpr std::string_view names[] = {
        "float32", "float16",    "int32",  "uint8",    "int64",   "string", "bool",   "int16", "complex64", "int8",
        "float64", "complex128", "uint64", "resource", "variant", "uint32", "uint16", "int4",  "bfloat16",  "int2"};
    const auto index = static_cast<std::size_t>(type);
    return index < std::size(names) ? std::string(names[index]) : std::to_string(static_cast<std::int8_t>(type));
}

/// An operator's name in the schemas, from its entry among the model's codes.
inline std::string operator_name(const table& code) {
    // clang-format off
    static constexpr std::string_view builtin[] = {
        "ADD", "AVERAGE_POOL_2D", "CONCATENATION", "CONV_2D", "DEPTHWISE_CONV_2D", "DEPTH_TO_SPACE", "DEQUANTIZE",
        "EMBEDDING_LOOKUP", "FLOOR", "FULLY_CONNECTED", "HASHTABLE_LOOKUP", "L2_NORMALIZATION", "L2_POOL_2D",
        "LOCAL_RESPONSE_NORMALIZATION", "LOGISTIC", "LSH_PROJECTION", "LSTM", "MAX_POOL_2D", "MUL", "RELU",
        "RELU_N1_TO_1", "RELU6", "RESHAPE", "RESIZE_BILINEAR", "RNN", "SOFTMAX", "SPACE_TO_DEPTH", "SVDF", "TANH",
        "CONCAT_EMBEDDINGS", "SKIP_GRAM", "CALL", "CUSTOM", "EMBEDDING_LOOKUP_SPARSE", "PAD",
        "UNIDIRECTIONAL_SEQUENCE_RNN", "GATHER", "BATCH_TO_SPACE_ND", "SPACE_TO_BATCH_ND", "TRANSPOSE", "MEAN", "SUB",
        "DIV", "SQUEEZE", "UNIDIRECTIONAL_SEQUENCE_LSTM", "STRIDED_SLICE", "BIDIRECTIONAL_SEQUENCE_RNN", "EXP",
        "TOPK_V2", "SPLIT", "LOG_SOFTMAX", "DELEGATE", "BIDIRECTIONAL_SEQUENCE_LSTM", "CAST", "PRELU", "MAXIMUM",
        "ARG_MAX", "MINIMUM", "LESS", "NEG", "PADV2", "GREATER", "GREATER_EQUAL", "LESS_EQUAL", "SELECT", "SLICE",
        "SIN", "TRANSPOSE_CONV", "SPARSE_TO_DENSE", "TILE", "EXPAND_DIMS", "EQUAL", "NOT_EQUAL", "LOG", "SUM", "SQRT",
        "RSQRT", "SHAPE", "POW", "ARG_MIN", "FAKE_QUANT", "REDUCE_PROD", "REDUCE_MAX", "PACK", "LOGICAL_OR", "ONE_HOT",
        "LOGICAL_AND", "LOGICAL_NOT", "UNPACK", "REDUCE_MIN", "FLOOR_DIV", "REDUCE_ANY", "SQUARE", "ZEROS_LIKE", "FILL",
        "FLOOR_MOD", "RANGE", "RESIZE_NEAREST_NEIGHBOR", "LEAKY_RELU", "SQUARED_DIFFERENCE", "MIRROR_PAD", "ABS",
        "SPLIT_V", "UNIQUE", "CEIL", "REVERSE_V2", "ADD_N", "GATHER_ND", "COS", "WHERE", "RANK", "ELU",
        "REVERSE_SEQUENCE", "MATRIX_DIAG", "QUANTIZE", "MATRIX_SET_DIAG", "ROUND", "HARD_SWISH", "IF", "WHILE",
        "NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5", "SCATTER_ND", "SELECT_V2", "DENSIFY", "SEGMENT_SUM",
        "BATCH_MATMUL", "PLACEHOLDER_FOR_GREATER_OP_CODES", "CUMSUM", "CALL_ONCE", "BROADCAST_TO", "RFFT2D", "CONV_3D",
        "IMAG", "REAL", "COMPLEX_ABS", "HASHTABLE", "HASHTABLE_FIND", "HASHTABLE_IMPORT", "HASHTABLE_SIZE",
        "REDUCE_ALL", "CONV_3D_TRANSPOSE", "VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE", "BROADCAST_ARGS",
        "RANDOM_STANDARD_NORMAL", "BUCKETIZE", "RANDOM_UNIFORM", "MULTINOMIAL", "GELU", "DYNAMIC_UPDATE_SLICE",
        "RELU_0_TO_1", "UNSORTED_SEGMENT_PROD", "UNSORTED_SEGMENT_MAX", "UNSORTED_SEGMENT_SUM", "ATAN2",
        "UNSORTED_SEGMENT_MIN", "SIGN", "BITCAST", "BITWISE_XOR", "RIGHT_SHIFT",
    };
    // clang-format on
    static constexpr std::string_view circle[] = {
        "INSTANCE_NORM", "BCQ_FULLY_CONNECTED", "BCQ_GATHER", "GRU", "RMS_NORM", "ROPE"};
    const auto wide = code.number<std::int32_t>(slot::code::builtin);
    const std::int64_t number = wide != 0 ? wide : code.number<std::int8_t>(slot::code::old_builtin);
    if (-2 - std::ssize(circle) < number && number <= -2) return std::string(circle[-2 - number]);
    if (number < 0 || number >= std::ssize(builtin)) return "operator " + std::to_string(number);
    if (builtin[number] == "CUSTOM") return "CUSTOM " + in_quotes(code.text(slot::code::custom));
    return std::string(builtin[number]);
}

/// A buffer's bytes, which large files keep after the FlatBuffer.
inline byte_span contents(const table& buffer, byte_span file) {
    const auto offset = buffer.number<std::uint64_t>(slot::buffer::offset),
               size = buffer.number<std::uint64_t>(slot::buffer::size);
    if (offset <= 1) return buffer.bytes(slot::buffer::data);
    require(offset <= file.size() && size <= file.size() - offset, "it is truncated: a buffer lies beyond its end");
    return file.subspan(static_cast<std::size_t>(offset), static_cast<std::size_t>(size));
}

} // namespace ingrain::detail::lite
