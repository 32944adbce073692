/// Calls of the builders, both as code and as something to run. Each is made from one list of arguments, so the two
/// cannot differ.
#pragma once

#include <ingrain/io/models/import/description.hpp>
#include <ingrain/ops/all.hpp>

#include <charconv>
#include <cmath>
#include <tuple>

namespace ingrain::detail::importing {

/// A string literal. Three octal digits cannot run into what follows, and an escaped ? starts no trigraph.
inline std::string literal_of(std::string_view raw) {
    std::string code = "\"";
    for (const char letter : raw) {
        const auto byte = static_cast<unsigned char>(letter);
        const auto digit = [byte](unsigned shift) { return static_cast<char>('0' + (byte >> shift & 7)); };
        if (byte < ' ' || byte > '~')
            code += {'\\', digit(6), digit(3), digit(0)};
        else
            code.append(letter == '"' || letter == '\\' || letter == '?' ? "\\" : "").push_back(letter);
    }
    return code + '"';
}

inline std::string spell(int number) { return std::to_string(number); }
inline std::string spell(std::optional<int> number) { return number ? spell(*number) : "{}"; }
inline std::string spell(bool truth) { return truth ? "true" : "false"; }

/// A number that came from a float has a float's digits, unless it may be an integer, which needs all of its own.
inline std::string spell(double number) {
    if (std::isnan(number)) return "std::numeric_limits<double>::quiet_NaN()";
    if (std::isinf(number)) return std::string(number < 0 ? "-" : "") + "std::numeric_limits<double>::infinity()";
    char digits[32];
    const bool single = std::abs(number) < 1e38 && static_cast<float>(number) == number &&
                        (std::abs(number) <= 0x1p24 || std::abs(number) > 0x1p31);
    const std::string code(digits, single ? std::to_chars(digits, std::end(digits), static_cast<float>(number)).ptr
                                          : std::to_chars(digits, std::end(digits), number).ptr);
    return code.find_first_of(".e") == std::string::npos ? code + ".0" : code;
}

inline std::string spell(real_attribute number) { return spell(static_cast<double>(number)); }
inline std::string spell(dtype element) { return "ig::dtype::" + worded(element); }
inline std::string spell(layout_id order) { return "ig::layout_id::" + worded(order); }
inline std::string spell(const dims& numbers) { return "{" + listed(numbers) + "}"; }
inline std::string spell(const axes& list) { return spell(dims(list.begin(), list.end())); }

inline std::string spell(const shape& extents) {
    std::vector<std::string> parts;
    for (int axis = 0; axis < extents.rank; ++axis)
        parts.push_back(axis == 0 && extents.batched ? "ig::batch" : spell(extents[axis]));
    return "{" + joined(parts) + "}";
}

inline std::string spell(const int (&amounts)[max_rank]) {
    dims kept(std::begin(amounts), std::end(amounts));
    while (!kept.empty() && kept.back() == 0) kept.pop_back();
    return spell(kept);
}

inline std::string spell(size2d size) {
    return size.height == size.width ? spell(size.width) : spell(dims{size.height, size.width});
}

inline std::string spell(const padding& border) {
    if (border.automatic) return "ig::same";
    if (border.top == border.bottom && border.left == border.right) return spell(size2d{border.top, border.left});
    return spell(dims{border.top, border.bottom, border.left, border.right});
}

/// Of the two kinds that imported parameters have.
inline std::string spell(const initializer& start) {
    if (start.rule == initializer::kind::fan_in) return "ig::init::fan_in(" + spell(static_cast<int>(start.a)) + ")";
    return start.a == 0 ? "ig::init::zeros" : "ig::init::constant(" + spell(start.a) + ")";
}

inline std::string spell(sampling rule) {
    constexpr std::string_view names[] = {"standard", "origin", "centres", "align_corners"};
    return "ig::sampling::" + std::string(names[static_cast<int>(rule)]);
}

/// The designated initialisers of the members that differ from their defaults.
template <std::default_initializable Options> class fields {
public:
    explicit fields(const Options& options) : options_(options) {}

    template <std::invocable<Options> Member> fields& operator()(std::string_view field, Member member) {
        if (const std::string code = spell(options_.*member); code != spell(Options{}.*member))
            parts_.push_back("." + std::string(field) + " = " + code);
        return *this;
    }
    /// Nothing if all have their defaults, since options come last.
    operator std::string() const { return parts_.empty() ? "" : "{" + joined(parts_) + "}"; }

private:
    const Options& options_;
    std::vector<std::string> parts_;
};

// clang-format off
#define INGRAIN_FIELD(field) (#field, &std::remove_cvref_t<decltype(o)>::field)
inline std::string spell(const dense_options& o) { return fields(o) INGRAIN_FIELD(units) INGRAIN_FIELD(bias); }
inline std::string spell(const embedding_options& o) { return fields(o) INGRAIN_FIELD(entries) INGRAIN_FIELD(width); }
inline std::string spell(const reduce_options& o) { return fields(o) INGRAIN_FIELD(axes) INGRAIN_FIELD(keep_dims); }
inline std::string spell(const quantize_options& o) {
    return fields(o) INGRAIN_FIELD(lowest) INGRAIN_FIELD(highest) INGRAIN_FIELD(recovers)
        INGRAIN_FIELD(ties_away_from);
}
inline std::string spell(const range_options& o) {
    return fields(o) INGRAIN_FIELD(lowest) INGRAIN_FIELD(highest) INGRAIN_FIELD(fixed_zero)
        INGRAIN_FIELD(ties_away_from);
}
inline std::string spell(const matmul_options& o) {
    return fields(o) INGRAIN_FIELD(transpose_a) INGRAIN_FIELD(transpose_b);
}
inline std::string spell(const conv2d_options& o) {
    return fields(o) INGRAIN_FIELD(filters) INGRAIN_FIELD(kernel) INGRAIN_FIELD(stride) INGRAIN_FIELD(padding)
        INGRAIN_FIELD(dilation) INGRAIN_FIELD(groups) INGRAIN_FIELD(bias);
}
inline std::string spell(const depthwise_conv2d_options& o) {
    return fields(o) INGRAIN_FIELD(kernel) INGRAIN_FIELD(stride) INGRAIN_FIELD(padding) INGRAIN_FIELD(dilation)
        INGRAIN_FIELD(multiplier) INGRAIN_FIELD(bias);
}
inline std::string spell(const conv_transpose2d_options& o) {
    return fields(o) INGRAIN_FIELD(filters) INGRAIN_FIELD(kernel) INGRAIN_FIELD(stride) INGRAIN_FIELD(padding)
        INGRAIN_FIELD(output_padding) INGRAIN_FIELD(dilation) INGRAIN_FIELD(groups) INGRAIN_FIELD(bias);
}
inline std::string spell(const pool2d_options& o) {
    return fields(o) INGRAIN_FIELD(size) INGRAIN_FIELD(stride) INGRAIN_FIELD(padding) INGRAIN_FIELD(ceil_mode)
        INGRAIN_FIELD(count_padding);
}
inline std::string spell(const resize_options& o) {
    return fields(o) INGRAIN_FIELD(size) INGRAIN_FIELD(scale) INGRAIN_FIELD(sampling);
}
inline std::string spell(const pad_options& o) {
    return fields(o) INGRAIN_FIELD(before) INGRAIN_FIELD(after) INGRAIN_FIELD(value);
}
inline std::string spell(const slice_options& o) {
    return fields(o) INGRAIN_FIELD(axis) INGRAIN_FIELD(start) INGRAIN_FIELD(stop) INGRAIN_FIELD(step);
}
inline std::string spell(const batch_norm_options& o) {
    return fields(o) INGRAIN_FIELD(momentum) INGRAIN_FIELD(epsilon) INGRAIN_FIELD(keep_statistics)
        INGRAIN_FIELD(always_by_batch);
}
inline std::string spell(const layer_norm_options& o) {
    return fields(o) INGRAIN_FIELD(axes) INGRAIN_FIELD(epsilon) INGRAIN_FIELD(affine) INGRAIN_FIELD(bias);
}
inline std::string spell(const rms_norm_options& o) {
    return fields(o) INGRAIN_FIELD(axes) INGRAIN_FIELD(epsilon) INGRAIN_FIELD(affine);
}
inline std::string spell(const group_norm_options& o) {
    return fields(o) INGRAIN_FIELD(groups) INGRAIN_FIELD(epsilon) INGRAIN_FIELD(affine);
}
#undef INGRAIN_FIELD
// clang-format on

/// "$0, $1, ..."
inline std::string placeholders(std::size_t count) {
    std::vector<std::string> parts;
    while (parts.size() < count) parts.push_back("$" + std::to_string(parts.size()));
    return joined(parts);
}

/// Stands for a layer's name among the arguments of a call. Layers are named once all are known.
struct own_label {};

template <class Argument>
concept call_argument = std::same_as<Argument, variable> || std::same_as<Argument, own_label> ||
                        requires(const Argument& argument) { spell(argument); };

template <call_argument Argument> void write_argument(call& made, const Argument& argument) {
    std::string code;
    if constexpr (std::same_as<Argument, variable>) {
        code = "$" + std::to_string(made.inputs.size());
        made.inputs.push_back(argument);
    } else if constexpr (std::same_as<Argument, own_label>) {
        code = "@";
    } else {
        code = spell(argument);
    }
    if (!code.empty()) made.code.append(made.code.back() == '(' ? "" : ", ").append(code);
}

template <call_argument Argument> auto bound(const bindings& known, const call& made, const Argument& argument) {
    if constexpr (std::same_as<Argument, variable>)
        return known[argument];
    else if constexpr (std::same_as<Argument, own_label>)
        return name{made.label};
    else
        return argument;
}

template <std::copy_constructible Builder, call_argument... Arguments>
call make_call(std::string_view function, Builder builder, const Arguments&... arguments) {
    call made{"ig::" + std::string(function) + "(", [=](bindings& known, const call& self) -> tensor_list {
                  return builder(bound(known, self, arguments)...);
              }};
    (write_argument(made, arguments), ...);
    made.code += ")";
    return made;
}

/// A call of the builder ingrain::function. Its tensors are given as variables.
#define INGRAIN_CALL(function, ...)                                                                                    \
    make_call(#function, [](const auto&... arguments) { return ingrain::function(arguments...); }, __VA_ARGS__)

inline std::vector<std::string> listed(const shortfalls& lacking) {
    std::vector<std::string> all;
    for (const auto& [what, count] : lacking) all.push_back(what + (count > 1 ? " x" + spell(count) : ""));
    return all;
}

} // namespace ingrain::detail::importing
