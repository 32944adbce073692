/// Reading a file so that the model is right at any size of its dynamic first axis. The samples lie along that axis, so
/// the file is read at a batch of several, where whatever mixes them shows.
#pragma once

#include <ingrain/io/import/ports.hpp>

namespace ingrain::detail::importing {

/// A file that is unsound at a batch of several, such as one that reshapes to a batch of 1, is read again at 1.
template <std::invocable Read> void read_at_any_batch(importer& in, const Read& read) {
    try {
        read();
    } catch (const refusal&) {
        if (!in.dynamic_batch) throw;
        if (!in.model.lacking.empty()) return;
        in.restart();
        in.batch_may_vary = false;
        read();
    }
    require(
        !in.options.update_statistics || in.has_batch_norm || !in.model.lacking.empty(),
        "it has no batch norm whose statistics could be updated, since exporters usually fold those into the layers "
        "before them; leave out --update-statistics, or export the model without folding");
}

/// An output that is a constant for each sample of a dynamic batch, as one that has the batch.
inline value as_output(const value& y) {
    if (y.counts_samples()) return counted_in_call(y);
    return y.sized_by_batch && y.is_known() ? for_each_sample(y, y.shape, axis_for_batch(y)) : y;
}

/// The shape that the file would declare for x, which has a dynamic batch as 1.
inline dims declared_shape(const value& x) {
    if (!x || !x.in().dynamic_batch) return x.shape;
    dims extents = sample_shape(x);
    if (const auto found = std::ranges::find_if(extents, could_hold_batch); x.sized_by_batch && found != extents.end())
        *found /= stand_in_batch;
    return extents;
}

} // namespace ingrain::detail::importing
