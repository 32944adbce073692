/// What a model file says about its inputs and outputs, beside its graph.
#pragma once

#include <ingrain/io/pixel_scaling.hpp>

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace ingrain {

/// All text is UTF-8.
struct model_metadata {
    std::vector<std::string> classes{}; ///< By index.
    std::optional<pixel_scaling> pixels{};
    std::optional<bool> bgr{}; ///< Whether blue is the first channel, if the file says.
    /// ingrain's own entries. The file has each as "ingrain.KEY".
    std::map<std::string, std::string> notes{};

    friend bool operator==(const model_metadata&, const model_metadata&) = default;
};

} // namespace ingrain
