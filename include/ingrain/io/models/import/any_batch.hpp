/// Reading a file so that the model is right at any size of its dynamic first axis. The samples lie along that axis, so
/// the file is read at a batch of several, where whatever mixes them shows.
#pragma once

#include <ingrain/io/models/import/ports.hpp>

namespace ingrain::detail::importing {

/// Reads the file at a batch that none of its fixed extents is a multiple of. False if it is unsound there.
template <std::invocable Read> bool read_at_several(importer& in, const Read& read) {
    const auto is_sound_at = [&](std::int64_t samples) {
        in.restart(samples);
        try {
            read();
            return true;
        } catch (const refusal&) {
            if (!in.dynamic_batch) throw;
            return !in.model.lacking.empty();
        }
    };
    const bool sound = is_sound_at(stand_in_batches[0]);
    const auto* const distinct = std::ranges::find_if(stand_in_batches, [&in](std::int64_t samples) {
        return std::ranges::none_of(in.fixed_extents,
                                    [=](auto extent) { return extent != 0 && extent % samples == 0; });
    });
    if (!in.dynamic_batch || distinct == std::end(stand_in_batches) || *distinct == in.batch) return sound;
    return is_sound_at(*distinct);
}

/// A file that is unsound at a batch of several, such as one that reshapes to a batch of 1, is read again at 1. So is
/// one that computes the same for each sample, as on a decoder's learnt queries, since there it does that once.
template <std::invocable Read> void read_at_any_batch(importer& in, const Read& read) {
    const bool sound = read_at_several(in, read);
    if (sound && (!in.repeats_work || !in.model.lacking.empty())) return;
    const int mixings = in.mixings;
    in.restart(1);
    read();
    if (sound && in.mixings != mixings && in.model.lacking.empty())
        unsupported("working along the dynamic first axis, in a model that repeats a computation for each sample");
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
    for (int axis = 0; axis < x.rank(); ++axis)
        if (x.follows_batch(axis)) extents[at(axis)] /= x.in().batch;
    return extents;
}

} // namespace ingrain::detail::importing
