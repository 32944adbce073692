/// The pooling and the dense layer that a front end puts at the end of a file's graph, before it reads that.
#pragma once

#include <ingrain/base/random.hpp>
#include <ingrain/io/model_settings.hpp>
#include <ingrain/io/models/import/dims.hpp>

namespace ingrain::detail::importing {

/// Uniform within 1 / sqrt(inputs), as PyTorch starts a dense layer.
inline std::vector<float> fresh_values(std::int64_t count, std::int64_t inputs, const random_stream& stream) {
    std::vector<float> drawn(at(count));
    for (std::size_t index = 0; index < drawn.size(); ++index)
        drawn[index] = static_cast<float>((2 * stream.uniform(index) - 1) / std::sqrt(inputs));
    return drawn;
}

struct added_head {
    std::size_t output = 0; ///< The one that has the features.
    /// Whether the features are the input of the last convolution instead, whose place the head takes.
    bool replaces_convolution = false;
    int batch_axis = 0; ///< Of that output, or -1 if it has none.
    int width_axis = 1;
    dims pooled{};            ///< The axes that pooling removes.
    bool first_token = false; ///< Otherwise their mean.
    /// The input that tells tokens from padding. It has the axes of the features, but for the width.
    std::optional<std::size_t> mask{};
    std::int64_t width = 0;
    std::int64_t classes = 0;
    final_activation activation = final_activation::none;
    std::string name = "logits";

    std::vector<float> weight() const { return fresh_values(count_of({classes, width}), width, random_stream(0)); }
    std::vector<float> bias() const { return fresh_values(classes, width, random_stream(1)); }
};

/// `wanted`, with a number after it if `is_taken` says so.
inline std::string unused_name(const std::string& wanted, const std::function<bool(const std::string&)>& is_taken) {
    std::string label = wanted;
    for (int count = 2; is_taken(label); ++count) label = wanted + "_" + std::to_string(count);
    return label;
}

} // namespace ingrain::detail::importing
