/// Moving weights between models, by name.
#pragma once

#include <ingrain/train/weight_front.hpp>

namespace ingrain {

namespace detail {

template <std::floating_point Scalar> struct weight_store {
    std::span<const placed_parameter> table;
    const memory& regions;

    Scalar* values(const placed_parameter& each) const { return regions.at<Scalar>(each.home(), each.offset); }
    /// It looks at `likely` first, which spares equal models the search.
    const placed_parameter* find(std::string_view label, std::size_t likely) const {
        return likely < table.size() && table[likely].name == label ? &table[likely] : find_placed(table, label);
    }
};

template <std::floating_point To, std::floating_point From>
status blend(const weight_store<To>& to, const weight_store<From>& from, double share) {
    if (!(0 <= share && share <= 1)) return status(failure::invalid_argument, "the share must be from 0 to 1");
    for (std::size_t index = 0; index < to.table.size(); ++index) {
        const placed_parameter &ours = to.table[index], *theirs = from.find(ours.name, index);
        if (theirs == nullptr)
            return status(failure::unknown_name, "the source has no parameter named '", ours.name, "'");
        if (theirs->shape != ours.shape)
            return status(failure::wrong_shape, "'", ours.name, "' is ", theirs->shape,
                          " in the source; the model expects ", ours.shape);
        if (to.regions.read_only(ours))
            for (isize at = 0; at < ours.shape.size(); ++at)
                if (to.values(ours)[ours.packing.position(at)] !=
                    static_cast<To>(from.values(*theirs)[theirs->packing.position(at)]))
                    return cannot_change(ours);
    }
    const auto move = [part = static_cast<To>(share)](To& value, From goal) {
        value = part == 1 ? static_cast<To>(goal) : value + part * (static_cast<To>(goal) - value);
    };
    for (std::size_t index = 0; index < to.table.size(); ++index) {
        const placed_parameter &ours = to.table[index], &theirs = *from.find(ours.name, index);
        if (to.regions.read_only(ours)) continue;
        To* const target = to.values(ours);
        const From* const source = from.values(theirs);
        if (ours.packing == theirs.packing)
            for (isize at = 0; at < ours.stored_size; ++at) move(target[at], source[at]);
        else
            for (isize at = 0; at < ours.shape.size(); ++at)
                move(target[ours.packing.position(at)], source[theirs.packing.position(at)]);
    }
    return {};
}

template <class Owner>
    requires weight_owner<std::remove_const_t<Owner>>
weight_store<typename Owner::scalar> store_of(Owner& owner) {
    return {table_of(owner), trainer_access::executors(owner).regions()};
}

} // namespace detail

/// to += share * (from - to), for each parameter and running statistic of `to`: the moving average that a target
/// network keeps. `from` may have more of them, and another backend. Allocates nothing; a failure changes nothing.
template <weight_owner To, weight_owner From> status try_average_weights(To& to, const From& from, double share) {
    return detail::blend(detail::store_of(to), detail::store_of(from), share);
}
template <weight_owner To, weight_owner From> void average_weights(To& to, const From& from, double share) {
    try_average_weights(to, from, share).check();
}

/// The same with a share of 1.
template <weight_owner To, weight_owner From> status try_copy_weights(To& to, const From& from) {
    return try_average_weights(to, from, 1);
}
template <weight_owner To, weight_owner From> void copy_weights(To& to, const From& from) {
    try_copy_weights(to, from).check();
}

} // namespace ingrain
