/// What a front end says about quantised tensors. It reads them as reals, and marks where the file rounds. Until the
/// model is finished, a mark is a call that passes its input on.
#pragma once

#include <ingrain/io/models/import/views.hpp>

namespace ingrain::detail::importing {

/// Says how the tensor that importer::stored has just added is written.
inline void set_coding(importer& in, coding how) {
    stored_tensor& whole = in.model.stored.back();
    if (whole.resized && !how.own.scales.empty()) how.own = how.own.emptied_for(whole.shape);
    whole.coding = std::move(how);
}

/// A weight's grid, with the conventions that its integers show: whether it is symmetric, and then without -128.
inline grid weight_grid(grid own, const dims& integers) {
    const std::int64_t middle = (std::int64_t{own.lowest} + own.highest + 1) / 2;
    own.fixed_zero = std::ranges::count(own.zeros, middle) == std::ssize(own.zeros);
    if (own.fixed_zero && std::ranges::count(integers, own.lowest) == 0) ++own.lowest;
    return own;
}

/// Returns its place in description::grids. Converters leave out a ReLU or a clip that the range does the work of, so
/// a range from 0 goes on starting there, and one with the ends of a usual clip stays as it is. Neither holds for a
/// range `at_port`, of the model's real inputs or outputs, which the data must be free to move.
inline int add_activation_grid(importer& in, activation_grid made, bool at_port) {
    if (made.scales.size() != 1) unsupported("a scale for each channel of a computed tensor");
    require(made.scales.front() > 0, "a computed tensor has a scale of 0");
    const auto lies_between = [&made](float low, float high) {
        const float scale = made.scales.front(), width = scale * static_cast<float>(made.highest - made.lowest);
        return std::abs(width - (high - low)) < 1e-4F * width && std::abs(made.low(0) - low) < 0.75F * scale;
    };
    if (!at_port && made.zeros.front() == made.lowest) made.may_rectify = !std::exchange(made.fixed_zero, true);
    if (!at_port && made.tied == activation_grid::tie::none &&
        (lies_between(0, 6) || lies_between(0, 1) || lies_between(-1, 1)))
        made.tied = activation_grid::tie::format;
    in.model.grids.push_back(std::move(made));
    return static_cast<int>(in.model.grids.size()) - 1;
}

inline variable marked_rounding(importer& in, const rounding_mark& mark) {
    const variable made = in.emit_anew({"ig::fake_quantize($0)", pass_on, {mark.input}});
    in.roundings[made] = mark;
    return made;
}

/// x as the file holds it on one of description::grids.
inline value rounded(value x, int grid, bool ties_away = false) {
    importer& in = x.in();
    if (in.depth > 0) unsupported("quantised tensors inside a branch, a loop or a function");
    require(x.element == dtype::real, "it quantises what is not real");
    if (!x.is_constant()) {
        x.source = marked_rounding(in, {x.source, grid, ties_away});
        return x;
    }
    // No step will see these values, so nothing could keep them within a range that moves.
    activation_grid& own = in.model.grids[at(grid)];
    own.tied = std::max(own.tied, activation_grid::tie::format);
    std::vector<double> numbers = x.numbers();
    for (double& each : numbers) each = own.real_for(own.integer_for(static_cast<float>(each), 0), 0);
    return in.reals(x.shape, numbers);
}

/// An input that the file takes as integers, and the model as the reals that they stand for.
inline value rounded_input(const value& x, std::size_t position, int grid) {
    description& model = x.in().model;
    model.inputs[position].quantized_range = {model.grids[at(grid)].low(0), model.grids[at(grid)].high(0)};
    return rounded(x, grid);
}

/// x as a file holds it that finds a range from the values in each call. Each sample has its own, as it does on a
/// device that runs one at a time.
inline value rounded_dynamically(const value& x, const range_options& options) {
    if (!x.batched) unsupported("dynamic quantisation of what no sample gives");
    value y = x;
    y.source = x.in().emit(INGRAIN_CALL(fake_quantize_dynamic, x.source, options));
    return y;
}

} // namespace ingrain::detail::importing
