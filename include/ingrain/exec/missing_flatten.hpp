/// A dense layer works on the last axis of an image too, so a missing flatten shows only in the shape of the targets.
#pragma once

#include <ingrain/exec/user_data.hpp>
#include <ingrain/ops/dense.hpp>

namespace ingrain::detail {

/// How many axes the data has, if its type says so, and otherwise -1.
template <user_data Data>
inline constexpr int fixed_rank = [] {
    if constexpr (requires { std::tuple_size<typename std::remove_cvref_t<Data>::shape_type>::value; })
        return static_cast<int>(std::tuple_size_v<typename std::remove_cvref_t<Data>::shape_type>);
    else
        return -1;
}();

/// Names the first dense layer whose input is an image, if there is one.
template <tensor_tables Tables, callable<int> Layer>
constexpr message first_unflattened(const Tables& tables, const Layer& layer_of) {
    for (int step = 0; step < tables.nodes.size(); ++step) {
        if (tables.nodes[step].op->id != id_of<ops::dense>) continue;
        if (const shape& input = tables.tensors[tables.nodes[step].tensor_of(role::input, 0)].shape; input.rank > 3)
            return {"dense '", layer_of(step), "': its input ", input, " is not flat"};
    }
    return {};
}
template <compiled_plan Plan>
inline constexpr message unflattened_input = first_unflattened(Plan::tables, manifest<Plan>::layer_of);

/// `Ranks` are those of a call's inputs and then its targets.
template <compiled_plan Plan, int... Ranks> struct missing_flatten {
    static constexpr message error = []() -> message {
        constexpr const message& cause = unflattened_input<Plan>;
        constexpr std::array<int, sizeof...(Ranks)> ranks{Ranks...};
        std::size_t at = manifest<Plan>::template ports<port_kind::input>.size();
        for (const placed_port& target : manifest<Plan>::template ports<port_kind::target>)
            if (const int given = ranks[at++]; !cause.empty() && 0 <= given && given < target.shape.rank)
                return {cause,        ", so target '",
                        target.name,  "' is ",
                        target.shape, ", and the data has rank ",
                        given,        "; flatten the input first"};
        return {};
    }();
};

constexpr bool has_spatial_target(std::span<const placed_port> targets) {
    for (const placed_port& target : targets)
        if (target.shape.rank > 2) return true;
    return false;
}

inline status with_flatten_advice(const status& received, const message& cause) {
    if (received.kind() != failure::wrong_shape || cause.empty()) return received;
    return status(failure::wrong_shape, received.message(), "; ", cause, ", so a flatten may be missing");
}

/// For data whose rank shows only at run time: adds that cause to a wrong shape of the targets, if it could be the one.
template <compiled_plan Plan> status with_flatten_advice(const status& received) {
    if constexpr (has_spatial_target(manifest<Plan>::template ports<port_kind::target>) &&
                  !unflattened_input<Plan>.empty())
        return with_flatten_advice(received, unflattened_input<Plan>);
    else
        return received;
}

} // namespace ingrain::detail
