/// An imported model's weights as C++, to follow its header.
#pragma once

#include <ingrain/io/imported_model.hpp>

namespace ingrain::detail::importing {

/// It reads back as the same float.
inline std::string float_literal(float number) {
    if (std::isnan(number)) return "std::numeric_limits<float>::quiet_NaN()";
    if (std::isinf(number)) return std::string(number < 0 ? "-" : "") + "std::numeric_limits<float>::infinity()";
    char digits[32];
    const std::string code(digits, std::to_chars(digits, std::end(digits), number).ptr);
    return code + (code.find_first_of(".e") == std::string::npos ? ".F" : "F");
}

inline std::string array_initializer(std::span<const float> numbers) {
    constexpr std::size_t width = 120;
    std::string code = "{";
    std::size_t column = width;
    for (const float number : numbers) {
        const std::string entry = " " + float_literal(number) + ",";
        if ((column += entry.size()) > width) {
            code += "\n   ";
            column = 3 + entry.size();
        }
        code += entry;
    }
    return code + "\n}";
}

/// Defines `type`_weights. Each parameter is an array of its own, so a program holds only those that it reads.
inline std::string embedded_weights(const model_file& file, const std::string& type) {
    std::string arrays, entries;
    int count = 0;
    for (const model_parameter& each : file.parameters()) {
        const std::string array = type + "_values" + spell(count++);
        arrays += "\ninline constexpr float " + array + "[] = " + array_initializer(file.values(each.name)) + ";\n";
        entries += "    {" + literal_of(each.name) + ", " + array + "},\n";
    }
    return arrays + "\n// For ig::set_parameters or ig::embedded.\ninline constexpr std::array<ig::named_values, " +
           spell(count) + "> " + type + "_weights{{\n" + entries + "}};\n";
}

} // namespace ingrain::detail::importing
