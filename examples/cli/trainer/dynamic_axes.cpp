#include "dynamic_axes.hpp"

#include "data.hpp"
#include "formats.hpp"

namespace ingrain::cli {
namespace {

/// In a pattern of extents: any.
constexpr std::size_t open_extent = 0;

/// The extents of `found` that stand where `pattern` is open, if it has the pattern's others.
std::optional<extent_list> match_axes(const extent_list& found, const extent_list& pattern) {
    if (found.size() != pattern.size()) return std::nullopt;
    extent_list taken;
    for (std::size_t axis = 0; axis < found.size(); ++axis) {
        if (pattern[axis] == open_extent)
            taken.push_back(found[axis]);
        else if (pattern[axis] != found[axis])
            return std::nullopt;
    }
    return taken;
}

extent_list without_ones(extent_list extents) {
    std::erase(extents, 1);
    return extents;
}

[[noreturn]] void ask_for_shape(const std::string& path, std::string_view cause, const model_port& port) {
    refuse(path, ": ", cause, ", so it does not tell the extents of input ", in_quotes(port.name), ", which is ",
           declared_shape(port), "; give --shape");
}

bool is_fixed(const model_port& port) { return port.dynamic_axes.empty(); }

/// One for each dynamic axis. As elsewhere, extents of 1 may be left out and a sample may be a flat row.
extent_list extents_in(const array_file& file, const model_port& port) {
    const int first = port.shape.batched ? 1 : 0;
    extent_list pattern = sample_of(port);
    for (const dynamic_axis& each : port.dynamic_axes)
        pattern[static_cast<std::size_t>(each.axis - first)] = open_extent;
    const extent_list found(file.shape().begin() + (file.shape().empty() ? 0 : first), file.shape().end());
    const std::string described = "it is " + in_brackets(file.shape());
    if (product_of(found) == 0) refuse(file.path(), ": ", described, ", so its samples are empty");

    if (const auto taken = match_axes(found, pattern)) return *taken;
    for (const extent_list& axes : {found, without_ones(found)})
        if (const auto taken = match_axes(axes, without_ones(pattern))) return *taken;

    std::erase(pattern, open_extent);
    const bool flat = without_ones(found).size() <= 1 && product_of(found) % product_of(pattern) == 0;
    // With several dynamic axes, it may have left out any that is 1.
    const bool lacks_some = port.dynamic_axes.size() > 1 && found.size() < pattern.size() + port.dynamic_axes.size() &&
                            product_of(found) % product_of(pattern) == 0;
    if (!flat && !lacks_some && without_ones(found) != without_ones(pattern))
        refuse(file.path(), ": ", described, ", and input ", in_quotes(port.name), " of the model is ",
               declared_shape(port));
    const std::size_t rest = product_of(found) / product_of(pattern);
    if (rest > 1 && port.dynamic_axes.size() > 1) ask_for_shape(file.path(), described, port);
    return extent_list(port.dynamic_axes.size(), rest);
}

} // namespace

std::string declared_shape(const model_port& port) {
    std::vector<std::string> parts;
    for (int axis = 0; axis < port.shape.rank; ++axis)
        parts.push_back(axis == 0 && port.shape.batched ? "batch" : std::to_string(port.shape[axis]));
    for (const dynamic_axis& each : port.dynamic_axes)
        parts[static_cast<std::size_t>(each.axis)] = each.name.empty() ? "?" : printable(each.name);
    return "[" + joined(parts) + "]";
}

std::vector<model_port> ports_for_data(std::vector<model_port> inputs, const data_request& data) {
    if (std::ranges::all_of(inputs, is_fixed)) return inputs;
    check_data_flags(data, inputs);
    const bool raw = !data.raw_inputs.empty();
    const std::vector<std::string> paths =
        raw ? std::vector(inputs.size(), data.raw_inputs) : input_files(data, inputs);
    for (auto next = paths.begin(); model_port & port : inputs) {
        const std::string& path = *next++;
        if (is_fixed(port)) continue;
        if (raw || is_raw(path)) ask_for_shape(path, "it has no header", port);
        for (std::size_t at = 0; const std::size_t extent : extents_in(open_input(data, path, {}), port))
            port.shape.extents[port.dynamic_axes[at++].axis] = static_cast<int>(std::min<std::size_t>(extent, INT_MAX));
    }
    return inputs;
}

std::vector<shape> shapes_of(const std::vector<model_port>& ports) {
    std::vector<shape> shapes;
    std::ranges::transform(ports, std::back_inserter(shapes), &model_port::shape);
    return shapes;
}

result<model_file> at_shapes(const model_file& model, const model_source& source, import_options chosen,
                             const std::vector<shape>& shapes) {
    if (std::ranges::all_of(model.inputs(), is_fixed)) return model;
    if (result<model_file> varying = model.try_with_shapes(shapes)) return varying;
    // A shape without a name is for the input in its position, and says all that the earlier ones did.
    chosen.shapes.clear();
    for (const shape& each : shapes) {
        const shape one = each.for_samples(1);
        chosen.shapes.push_back({"", {one.extents, one.extents + one.rank}});
    }
    return source(chosen);
}

model_source shaped_by(model_source source, std::function<std::vector<shape>(const model_file&)> shapes) {
    return [source = std::move(source), shapes = std::move(shapes)](const import_options& chosen) {
        result<model_file> read = source(chosen);
        return read ? at_shapes(read.value(), source, chosen, shapes(read.value())) : read;
    };
}

model_source shaped_by(model_source source, const data_request& data) {
    return shaped_by(std::move(source),
                     [data](const model_file& model) { return shapes_of(ports_for_data(model.inputs(), data)); });
}

} // namespace ingrain::cli
