/// How the frozen weights are held and multiplied by, as `train` and `generate` take it.
#pragma once

#include "../trainer/request.hpp"

#include <ingrain/language/quantize.hpp>

#include <CLI/CLI.hpp>

namespace ingrain::cli {

inline void add_weight_flags(CLI::App& command, weight_request& request) {
    command.add_option("--weights", request.precision, "Quantise the frozen matrices as they load")
        ->check(CLI::IsMember({"int8", "int4"}));
    command
        .add_option("--arithmetic", request.arithmetic,
                    "For products with them; integer is faster, and float32 the default")
        ->check(CLI::IsMember({"float32", "integer"}));
}

inline weight_options weight_options_of(const weight_request& request) {
    using enum weight_precision;
    return {.weights = request.precision == "int8"   ? int8
                       : request.precision == "int4" ? int4
                                                     : as_stored,
            .arithmetic = request.arithmetic == "integer" ? product_arithmetic::integer : product_arithmetic::float32};
}

} // namespace ingrain::cli
