/// Weights that are part of the program, and frozen weights that stay in read-only memory.
#pragma once

#include <ingrain/train/model_front.hpp>
#include <ingrain/train/named_values.hpp>

#include <vector>

namespace ingrain {

namespace detail {

/// Whether the model itself says what the parameter holds.
constexpr bool is_known(const placed_parameter& each) {
    return each.kind == parameter_kind::constant &&
           (each.start.rule == initializer::kind::constant || each.start.rule == initializer::kind::listed);
}

template <weight_owner Owner, const auto& Weights> struct mistake_in_embedding {
    static constexpr message error = []() -> message {
        if (const status fits = check_values(Owner::executors_type::placed, Weights); !fits) return fits.message();
        for (const placed_parameter& each : Owner::executors_type::placed)
            if (each.frozen && !is_known(each) && std::ranges::count(Weights, each.name, &named_values::name) == 0)
                return {"the embedded weights lack '", each.name, "', which is frozen"};
        return {};
    }();
};

/// stored[position(at)] = plain[at]. The inner loop calls nothing, since compilers limit the steps of a constant.
template <std::floating_point Scalar, std::floating_point Plain>
constexpr void pack_values(const placed_parameter& each, const Plain* plain, Scalar* stored) {
    const packing& order = each.packing;
    if (order.plain()) {
        for (isize at = 0, count = each.shape.size(); at < count; ++at) stored[at] = static_cast<Scalar>(plain[at]);
        return;
    }
    for (isize output = 0, depth = order.depth(); output < order.outputs; ++output, plain += depth) {
        const isize first = order.position(output * depth);
        const isize width = order.panel_width(output % order.group_outputs() / order.panel);
        for (isize at = 0; at < depth; ++at)
            stored[first + (at % order.taps * order.inputs + at / order.taps) * width] = static_cast<Scalar>(plain[at]);
    }
}

template <std::floating_point Scalar, std::size_t Bytes> struct image_constant {
    image_label label;
    Scalar values[Bytes > 0 ? Bytes / sizeof(Scalar) : 1]{};

    operator std::span<const std::byte>() const { return std::as_bytes(std::span(this, 1)); }
};

} // namespace detail

/// Weights from a constexpr array of named_values, sorted at compile time for one type of trainer or predictor. The
/// array must have each frozen parameter. The plain arrays of those are then no part of the program.
template <weight_owner Owner, const auto& Weights>
class embedded : detail::checked<detail::mistake_in_embedding<Owner, Weights>> {
    using executors = typename Owner::executors_type;
    using scalar = typename Owner::scalar;

    static constexpr bool valid = detail::mistake_in_embedding<Owner, Weights>::error.empty();
    static constexpr auto trains = [](const named_values& each) {
        return valid && !detail::find_placed(executors::placed, each.name)->frozen;
    };

public:
    /// For buffers::frozen_image.
    static constexpr auto frozen = [] {
        detail::image_constant<scalar, Owner::bytes(region::frozen_weights)> image{executors::label};
        for (const detail::placed_parameter& each : executors::placed) {
            if (!valid || !each.frozen) continue;
            scalar* const stored = image.values + each.offset / isize{sizeof(scalar)};
            if (const auto given = std::ranges::find(Weights, each.name, &named_values::name);
                given != std::ranges::end(Weights))
                detail::pack_values(each, given->values.data(), stored);
            else if (each.start.rule == initializer::kind::listed)
                detail::pack_values(each, executors::listed_values.data() + static_cast<isize>(each.start.a), stored);
            else
                for (isize at = 0; at < each.shape.size(); ++at)
                    stored[each.packing.position(at)] = static_cast<scalar>(each.start.a);
        }
        return image;
    }();

    /// The others, for set_parameters.
    static constexpr auto trainable = [] {
        std::array<named_values, static_cast<std::size_t>(std::ranges::count_if(Weights, trains))> others{};
        std::ranges::copy_if(Weights, others.begin(), trains);
        return others;
    }();
};

/// Bytes that start on a multiple of memory_alignment.
using aligned_vector = std::vector<std::byte, xsimd::aligned_allocator<std::byte, memory_alignment>>;

/// The present frozen weights, for buffers::frozen_image: as they are, or saved and later mapped.
template <weight_owner Owner> aligned_vector frozen_image(const Owner& owner) {
    const detail::image_label& label = detail::trainer_access::executors(owner).label;
    const auto weights = detail::region_of(owner, region::frozen_weights);
    aligned_vector image(sizeof label + weights.size());
    const auto start = std::ranges::copy(std::as_bytes(std::span(&label, 1)), image.begin()).out;
    // The gaps between parameters hold whatever the memory held before.
    for (const detail::placed_parameter& each : detail::table_of(owner))
        if (each.frozen)
            std::copy_n(weights.begin() + each.offset, each.stored_size * isize{sizeof(typename Owner::scalar)},
                        start + each.offset);
    return image;
}

} // namespace ingrain
