/// The model's outputs.
#pragma once

#include <ingrain/io/models/import/ports.hpp>
#include <ingrain/io/models/import/quantized.hpp>

namespace ingrain::detail::importing {

/// y with the file's axes, after the batch. The batch replaces the axis that held it alone.
inline variable presented(const value& y, dims& shown) {
    shown = counting(y.rank());
    const dims sample = sample_shape(y);
    const int dropped = std::max(y.batch.axis, 0);
    if (y.batched && y.rank() > 0 && sample[at(dropped)] == 1) shown.erase(shown.begin() + dropped);
    // An image that says it is channels first has its classes there.
    if (y.batched && shown == dims{1, 2, 3} && y.order == dims{0, 2, 3, 1} && y.element == dtype::real)
        return y.in().emit(INGRAIN_CALL(to_layout, arranged(y, y.order, in_order(sample, {2, 3, 1})), layout_id::nchw));
    return arranged(y, counting(y.rank()), in_order(sample, shown));
}

/// The axis of y along which its softmax works, or -1 if a reshape has cut that up.
inline int softmax_axis(const value& y, const activation_call& last) {
    const dims held = in_order(sample_shape(y), y.order);
    for (int slot = y.rank() - 1; slot >= 0; --slot)
        if (held[at(slot)] == last.extent && product_from(held, slot + 1) == last.inner)
            return narrow(y.order[at(slot)]);
    return -1;
}

inline void declare_output(std::string_view label, value y) {
    importer& in = y.in();
    require(in.model.outputs.size() < most_ports, "it has over ", most_ports, " outputs");
    if (!y.is_known()) return;
    model_port port{port_name(label, in.model.outputs, "output"), {}, y.element};
    int classes = -1;
    // Roundings go last again, after the activation.
    std::vector<rounding_mark> marks;
    for (; in.roundings.contains(y.source); y.source = in.roundings[y.source].input)
        marks.insert(marks.begin(), in.roundings[y.source]);
    if (const auto last = in.activation_calls.find(y.source); last != in.activation_calls.end()) {
        classes = softmax_axis(y, last->second);
        if (classes > 0 || (classes == 0 && y.extent(0) > in.batch) || last->second.kind == final_activation::sigmoid) {
            port.activation = last->second.kind;
            y.source = last->second.input;
        }
    }
    dims shown;
    variable made = presented(y, shown);
    port.shape = in.model[made].type.shape.for_samples(batch);
    const bool channels_first = y.batched && y.order == dims{0, 2, 3, 1};
    port.class_axis = channels_first ? 1 : port.shape.rank - 1;
    if (port.activation != final_activation::none && classes >= 0)
        port.class_axis = position_of(shown, classes) + (y.batched ? 1 : 0);
    if (port.activation != final_activation::none && !in.options.logits)
        made =
            in.emit(activation(port.activation, made, port.class_axis == port.shape.rank - 1 ? -1 : port.class_axis));
    if (port.activation == final_activation::none || !in.options.logits)
        for (const rounding_mark& each : marks) made = marked_rounding(in, {made, each.grid, each.ties_away});
    if (const activation_grid* const last = marks.empty() ? nullptr : &in.model.grids[at(marks.back().grid)]) {
        if (last->tied == activation_grid::tie::output)
            port.quantized_range = {last->low(0), last->high(0)};
        else if (last->may_rectify && port.activation == final_activation::none && !in.plan.has_new_head())
            port.quantized_range = {0.F, std::numeric_limits<float>::infinity()};
    }
    in.model.main.results.push_back(made);
    in.model.outputs.push_back(port);
    const int batch_axis = std::ssize(shown) < y.rank() ? std::max(y.batch.axis, 0) : -1;
    const auto inner = std::find_if(y.order.rbegin(), y.order.rend(), [=](auto axis) { return axis != batch_axis; });
    in.model.output_layouts.push_back({y.shape, batch_axis, inner == y.order.rend() ? 0 : narrow(*inner), y.source});
}

} // namespace ingrain::detail::importing
