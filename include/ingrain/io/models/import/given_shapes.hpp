/// The shapes that a call brings, held against a file's inputs.
#pragma once

#include <ingrain/io/model_settings.hpp>
#include <ingrain/io/models/import/dims.hpp>

#include <span>

namespace ingrain::detail::importing {

/// Such as "[batch, 3, height, ?]".
inline std::string declared_extents(const model_port& port) {
    std::vector<std::string> parts;
    for (int axis = 0; axis < port.shape.rank; ++axis)
        parts.push_back(axis == 0 && port.shape.batched ? "batch" : std::to_string(port.shape[axis]));
    for (const dynamic_axis& each : port.dynamic_axes)
        parts[at(each.axis)] = each.name.empty() ? "?" : printable(each.name);
    return "[" + joined(parts) + "]";
}

/// Nothing if they suit the inputs as the file declares them, or if there are none.
inline std::string mistake_in(std::span<const shape> shapes, const std::vector<model_port>& inputs) {
    if (!shapes.empty() && shapes.size() != inputs.size())
        return phrase::all({"the model has ", inputs.size(), " inputs, but was given ", shapes.size(), " shapes"});
    for (std::size_t index = 0; index < shapes.size(); ++index) {
        const model_port& port = inputs[index];
        const shape& given = shapes[index];
        shape allowed = port.shape;
        for (const dynamic_axis& each : port.dynamic_axes) allowed.extents[each.axis] = std::max(given[each.axis], 1);
        if (given.for_samples(batch) != allowed)
            return phrase::all({"input ", in_quotes(port.name), " is ", declared_extents(port),
                                ", so it cannot have the shape ", given});
    }
    return {};
}

inline bool are_own(std::span<const shape> shapes, const std::vector<model_port>& inputs) {
    const auto unbatched = [](const shape& given) { return given.for_samples(batch); };
    return shapes.empty() || std::ranges::equal(shapes, inputs, {}, unbatched, &model_port::shape);
}

/// Why there can be no header for a model with this input.
inline std::string needs_fixing(const model_port& port) {
    const dynamic_axis& first = port.dynamic_axes.front();
    return phrase::all({"input ", in_quotes(port.name), " has a dynamic dimension, ",
                        first.name.empty() ? "" : in_quotes(first.name) + " on ", "axis ", first.axis,
                        "; in a header only the batch may vary, so fix it with --shape or import_options::shapes"});
}

} // namespace ingrain::detail::importing
