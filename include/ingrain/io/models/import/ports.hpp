/// The model's inputs, and the names of ports.
#pragma once

#include <ingrain/io/models/import/reductions.hpp>

namespace ingrain::detail::importing {

struct input_declaration {
    std::string name;
    dims shape; ///< Negative where the file leaves an extent open.
    dtype element = dtype::real;
    std::vector<std::string> axis_names{};
    dims usual{}; ///< The extents that the file suggests, if any.
};

/// As near to `wanted` as a port's name can be.
inline std::string port_name(std::string_view wanted, const std::vector<model_port>& others, std::string_view kind) {
    const std::string stem(wanted.empty() ? kind : wanted.substr(0, std::min(wanted.find('\0'), most_name_bytes)));
    const bool taken = stem.empty() || std::ranges::count(others, stem, &model_port::name) > 0;
    return taken ? stem + "_" + std::to_string(others.size()) : stem;
}

/// False if `given` is not about this input.
inline bool fix_extents(input_declaration& input, const input_shape& given, bool same_position) {
    bool named = false;
    for (std::size_t axis = 0; axis < input.axis_names.size() && given.extents.size() == 1; ++axis) {
        if (given.name.empty() || input.axis_names[axis] != given.name) continue;
        named = true;
        if (axis > 0 && input.shape[axis] <= 0) input.shape[axis] = given.extents.front();
    }
    if (named || (given.name.empty() ? !same_position : given.name != input.name)) return named;
    bool fits = given.extents.size() == input.shape.size();
    for (std::size_t axis = 1; fits && axis < input.shape.size(); ++axis)
        fits = input.shape[axis] <= 0 ? given.extents[axis] > 0 : given.extents[axis] == input.shape[axis];
    require(fits, "input ", in_quotes(input.name), " is ", input.shape, ", so it cannot have the shape ",
            given.extents);
    for (std::size_t axis = 1; axis < input.shape.size(); ++axis) input.shape[axis] = given.extents[axis];
    return true;
}

/// Gives each axis that is still open an extent for this reading, and lists those.
inline std::vector<dynamic_axis> fill_open_axes(importer& in, input_declaration& input) {
    const reading_plan& plan = in.plan;
    std::vector<dynamic_axis> open;
    for (std::size_t axis = 1; axis < input.shape.size(); ++axis) {
        std::int64_t& extent = input.shape[axis];
        require(extent != 0, "input ", in_quotes(input.name), " has no elements: its axis ", axis, " is empty");
        if (extent > 0) continue;
        open.push_back({static_cast<int>(axis), axis < input.axis_names.size() ? input.axis_names[axis] : ""});
        const bool suggested = plan.attempt == 0 && axis < input.usual.size() && input.usual[axis] > 1;
        extent = plan.own != nullptr ? plan.inputs[in.model.inputs.size()][open.back().axis]
                 : suggested         ? input.usual[axis]
                                     : stand_in_extents[plan.attempt];
        in.fixed_extents.insert(extent);
    }
    return open;
}

/// The first axis of each input is the batch, unless it has none, or one that differs from the first input's.
inline values declare_inputs(importer& in, std::vector<input_declaration> inputs) {
    require(!inputs.empty(), "it has no inputs");
    require(inputs.size() <= most_ports, "it has over ", most_ports, " inputs");
    for (const input_shape& given : in.options.shapes) {
        bool used = false;
        for (input_declaration& input : inputs)
            used = fix_extents(input, given, &input - inputs.data() == &given - in.options.shapes.data()) || used;
        require(used, "a shape is given for ", in_quotes(given.name), ", which is no input or dimension of the model");
    }
    const auto is_open = [](const input_declaration& input) { return !input.shape.empty() && input.shape[0] < 0; };
    const auto first = std::ranges::find_if(inputs, [](const auto& input) { return input.shape.size() > 1; });
    const bool open = std::ranges::any_of(inputs, is_open), lacks_batch = !open && first == inputs.end();
    const std::int64_t fixed_batch = open || lacks_batch ? 1 : std::max<std::int64_t>(first->shape[0], 1);
    in.dynamic_batch = open && in.batch > 1;
    if (!in.dynamic_batch) in.batch = fixed_batch;

    values made;
    for (input_declaration& input : inputs) {
        std::vector<dynamic_axis> open_axes = fill_open_axes(in, input);
        const bool varies = is_open(input);
        if (varies) input.shape[0] = in.batch;
        value x{&in, input.shape, input.element, nullptr, {}, counting(std::ssize(input.shape))};
        x.batched = x.rank() > 0 && (varies || lacks_batch || x.extent(0) == fixed_batch);
        if (x.batched && (varies || fixed_batch > 1)) x.batch.axis = 0;
        require(x.size() > 0, "input ", in_quotes(input.name), " is ", x.shape, ", which has no elements");
        const shape extents = shape_from(frame(x).extents(sample_shape(x)), x.batched);
        x.source = in.add_variable({{extents.for_samples(1), x.element}});
        in.model.main.arguments.push_back(x.source);
        in.model.inputs.push_back({port_name(input.name, in.model.inputs, "input"), extents, x.element});
        in.model.inputs.back().dynamic_axes = std::move(open_axes);
        made.push_back(x);
    }
    return made;
}

} // namespace ingrain::detail::importing
