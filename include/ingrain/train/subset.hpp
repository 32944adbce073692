/// Parts of a data set.
#pragma once

#include <ingrain/train/dataset.hpp>

#include <cmath>

namespace ingrain {

/// The chosen samples of a data set, which must outlive it.
template <dataset Data> class subset {
public:
    using batch_type = detail::batch_of<Data>;

    subset(Data& whole, std::vector<std::size_t> chosen) : whole_(&whole), chosen_(std::move(chosen)) {}

    std::size_t size() const { return chosen_.size(); }

    status gather(std::span<const std::size_t> indices, batch_type& filled) const {
        if (status known = detail::check_indices(indices, size()); !known) return known;
        std::vector<std::size_t> in_whole(indices.size());
        for (std::size_t at = 0; at < indices.size(); ++at) in_whole[at] = chosen_[indices[at]];
        return whole_->gather(in_whole, filled);
    }

private:
    Data* whole_;
    std::vector<std::size_t> chosen_;
};

template <dataset Data> struct data_split {
    subset<Data> training;
    subset<Data> validation;
};

struct hold_out_options {
    double fraction = 0;  ///< Of the samples, rounded to the nearest whole number.
    bool shuffle = false; ///< Holds out a random choice instead of the last ones: for data that is sorted by class.
    std::uint64_t seed = 0;
};

/// Sets part of a data set aside for validation.
template <dataset Data> result<data_split<Data>> try_hold_out(Data& whole, const hold_out_options& chosen) {
    if (!(chosen.fraction > 0) || chosen.fraction >= 1)
        return status(failure::invalid_argument, "hold_out: the fraction must be above 0 and below 1");
    const std::size_t size = whole.size();
    const auto held = static_cast<std::size_t>(std::llround(chosen.fraction * static_cast<double>(size)));
    if (held == 0 || held == size)
        return status(failure::invalid_argument, "hold_out: that fraction of ", size, " samples leaves none for ",
                      held == 0 ? "validation" : "training");
    // No epoch is numbered -1, so the choice is independent of every epoch's order.
    const auto order = chosen.shuffle ? shuffled_order(size, chosen.seed, -1) : detail::natural_order(size);
    const auto cut = order.end() - static_cast<isize>(held);
    return data_split<Data>{{whole, {order.begin(), cut}}, {whole, {cut, order.end()}}};
}

template <dataset Data> data_split<Data> hold_out(Data& whole, const hold_out_options& chosen) {
    return try_hold_out(whole, chosen).value();
}

} // namespace ingrain
