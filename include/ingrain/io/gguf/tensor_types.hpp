/// ggml's types of tensor, by their numbers in a GGUF file.
#pragma once

#include <ingrain/base/text.hpp>
#include <ingrain/base/weight_type.hpp>

#include <optional>

namespace ingrain::detail::gguf {

struct tensor_type {
    std::uint32_t number;
    std::string_view name;
    std::optional<weight_type> stored{}; ///< Nothing if it is not supported.
};

inline constexpr tensor_type tensor_types[] = {{0, "F32", weight_type::float32},
                                               {1, "F16", weight_type::float16},
                                               {30, "BF16", weight_type::bfloat16},
                                               {8, "Q8_0", weight_type::q8_0},
                                               {2, "Q4_0", weight_type::q4_0},
                                               {3, "Q4_1", weight_type::q4_1},
                                               {6, "Q5_0", weight_type::q5_0},
                                               {7, "Q5_1", weight_type::q5_1},
                                               {12, "Q4_K", weight_type::q4_k},
                                               {13, "Q5_K", weight_type::q5_k},
                                               {14, "Q6_K", weight_type::q6_k},
                                               {9, "Q8_1"},
                                               {10, "Q2_K"},
                                               {11, "Q3_K"},
                                               {15, "Q8_K"},
                                               {16, "IQ2_XXS"},
                                               {17, "IQ2_XS"},
                                               {18, "IQ3_XXS"},
                                               {19, "IQ1_S"},
                                               {20, "IQ4_NL"},
                                               {21, "IQ3_S"},
                                               {22, "IQ2_S"},
                                               {23, "IQ4_XS"},
                                               {24, "I8"},
                                               {25, "I16"},
                                               {26, "I32"},
                                               {27, "I64"},
                                               {28, "F64"},
                                               {29, "IQ1_M"},
                                               {34, "TQ1_0"},
                                               {35, "TQ2_0"},
                                               {39, "MXFP4"},
                                               {40, "NVFP4"},
                                               {41, "Q1_0"},
                                               {42, "Q2_0"},
                                               {43, "F8_E4M3"}};

constexpr tensor_type type_numbered(std::uint32_t number) {
    for (const tensor_type& each : tensor_types)
        if (each.number == number) return each;
    return {number, ""};
}

/// Follows "is stored as".
constexpr message unsupported(const tensor_type& type) {
    message said = type.name.empty() ? message{"type ", type.number} : message{type.name};
    said.append(", which is not supported; a type may be one of");
    for (const tensor_type& each : tensor_types)
        if (each.stored) said.append(" ", each.name);
    return said;
}

} // namespace ingrain::detail::gguf
