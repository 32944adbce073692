/// Sets many parameters at once from plain arrays.
#pragma once

#include <ingrain/train/weight_front.hpp>

namespace ingrain {

/// One parameter's values, in PyTorch's order.
struct named_values {
    std::string_view name;
    std::span<const float> values;
};

namespace detail {

constexpr status check_values(std::span<const placed_parameter> table, std::span<const named_values> given) {
    for (const named_values& each : given) {
        const placed_parameter* const found = find_placed(table, each.name);
        if (found == nullptr) return status(failure::unknown_name, "the model has no parameter '", each.name, "'");
        if (std::ssize(each.values) != found->shape.size())
            return status(failure::wrong_shape, "parameter '", each.name, "' is ", found->shape, ", but was given ",
                          each.values.size(), " values");
    }
    return {};
}

} // namespace detail

/// Sets all of these parameters or, if it fails, none. Allocates nothing.
template <weight_owner Owner> status try_set_parameters(Owner& owner, std::span<const named_values> given) {
    const std::span<const detail::placed_parameter> table = detail::table_of(owner);
    if (status fits = detail::check_values(table, given); !fits) return fits;
    for (const named_values& each : given)
        if (const detail::placed_parameter& target = *detail::find_placed(table, each.name);
            detail::trainer_access::executors(std::as_const(owner)).regions().read_only(target))
            return detail::cannot_change(target);
    for (const named_values& each : given)
        if (status set = owner.try_set_parameter(each.name, each.values); !set) return set;
    return {};
}
template <weight_owner Owner> void set_parameters(Owner& owner, std::span<const named_values> given) {
    try_set_parameters(owner, given).check();
}

} // namespace ingrain
