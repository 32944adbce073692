/// A family is the tensors of integers that have one scale and zero point, and must go on so.
#pragma once

#include <ingrain/io/models/onnx/quantized/plan.hpp>

#include <list>

namespace ingrain::detail::importing::from_onnx {

/// A node's word on what some integers stand for.
struct scaling {
    const node_proto* node = nullptr;
    std::string_view integers;
    slot scale{}, zero{};                     ///< None for the bias of an operator on integers.
    std::optional<setting> scales{}, zeros{}; ///< If they are constant.
    std::optional<std::int64_t> axis{};       ///< That may have a scale for each index.
    std::optional<std::size_t> operand{};     ///< Of the node's step. None for its result.

    bool is_constant() const { return scales && (zeros || zero.name().empty()); }

    /// Of constant ones.
    bool has_numbers_of(const scaling& other) const {
        const auto is_zero = [](const std::optional<setting>& each) {
            return !each || each->value.data.view.find_first_not_of('\0') == std::string_view::npos;
        };
        return scales->value.data.view == other.scales->value.data.view &&
               (zeros && other.zeros ? zeros->value.data.view == other.zeros->value.data.view
                                     : is_zero(zeros) && is_zero(other.zeros));
    }
};

struct family {
    data_type type = data_type::undefined;
    std::list<scaling> scalings{}; ///< With none, its integers are plain ones.
    std::list<const tensor_proto*> stored{};
    std::list<const node_proto*> movers{};   ///< The Casts, Pads and Resizes among its tensors.
    std::list<const node_proto*> rounders{}; ///< The nodes that put reals onto it.
    std::list<std::string_view> ports{};
    const node_proto* dynamic = nullptr; ///< The DynamicQuantizeLinear that makes it.
    bool computed = false;               ///< Whether it has other numbers than stored ones.
    bool of_input = true;                ///< Whether no layer comes before it.
    activation_grid::tie tied = activation_grid::tie::none;
    std::string problem{};
    family* heir = nullptr; ///< That it has become part of.

    void spoil(std::string cause) {
        if (problem.empty()) problem = std::move(cause);
    }

    family& whole() {
        family* last = this;
        while (last->heir != nullptr) last = last->heir;
        if (heir != nullptr) heir = last;
        return *last;
    }

    void take_in(family& other) {
        if (&other == this) return;
        if (other.type != type || other.dynamic != dynamic)
            spoil("integers that are joined with others of another kind");
        spoil(other.problem);
        scalings.splice(scalings.end(), other.scalings);
        stored.splice(stored.end(), other.stored);
        movers.splice(movers.end(), other.movers);
        rounders.splice(rounders.end(), other.rounders);
        ports.splice(ports.end(), other.ports);
        computed = computed || other.computed;
        of_input = of_input && other.of_input;
        tied = std::max(tied, other.tied);
        other.heir = this;
    }
};

} // namespace ingrain::detail::importing::from_onnx
