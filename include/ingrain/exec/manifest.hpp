/// The little of a plan that a running program keeps: names, shapes and offsets.
#pragma once

#include <ingrain/compiler/compiled.hpp>

#include <array>
#include <span>

namespace ingrain {

/// An input, a target, an output or a loss.
struct port_info {
    std::string_view name;
    ingrain::shape shape; ///< At the largest batch, in the caller's layout.
    dtype element = dtype::real;
    layout_id layout = layout_id::none;
    port_meaning meaning{};
};

struct parameter_info {
    std::string_view name;
    ingrain::shape shape; ///< In PyTorch's order.
    parameter_kind kind = parameter_kind::weight;
    bool frozen = false;
    bool has_gradient = false; ///< In a trainer: it is a weight that is not frozen, and some loss depends on it.
};

namespace detail {

struct placed_port : port_info {
    isize offset = 0; ///< In the workspace.
    double weight = 1;
    int group = 0;
    bool averages = false;
};

struct placed_parameter : parameter_info {
    isize offset = 0;
    isize stored_size = 0;      ///< Elements, padding included.
    isize state_offset = -1;    ///< Of its first slot in the optimizer's region, if it has a gradient.
    isize state_stride = 0;     ///< From one slot to the next.
    isize gradient_offset = -1; ///< In the optimizer's region, under the deferred schedule.
    ingrain::packing packing;
    initializer start;
    int gradient_step = -1; ///< The last that writes the gradient there.

    constexpr region home() const { return frozen ? region::frozen_weights : region::trainable_weights; }
};

/// Null if there is none of that name.
constexpr const placed_parameter* find_placed(std::span<const placed_parameter> table, std::string_view label) {
    for (const placed_parameter& each : table)
        if (each.name == label) return &each;
    return nullptr;
}

/// Whether two plans can run on the same weights.
constexpr bool stored_alike(std::span<const placed_parameter> ours, std::span<const placed_parameter> theirs) {
    return std::equal(ours.begin(), ours.end(), theirs.begin(), theirs.end(),
                      [](const placed_parameter& a, const placed_parameter& b) {
                          return a.name == b.name && a.shape == b.shape && a.packing == b.packing &&
                                 a.frozen == b.frozen;
                      });
}

template <tensor_tables Tables>
constexpr placed_port place_port(const Tables& tables, const port& each, std::string_view label) {
    const tensor_record& record = tables.tensors[each.tensor];
    return {{label, record.shape, record.element, record.layout, each.meaning},
            tables.tensors[record.base].offset,
            each.weight,
            each.group,
            each.averages};
}

template <tensor_tables Tables>
constexpr placed_parameter place_parameter(const Tables& tables, const parameter_record& each, std::string_view label) {
    const tensor_record &stored = tables.tensors[each.tensor], &gradient = tables.tensors[each.gradient];
    return {{label, each.shape, each.kind, each.frozen, each.state_offset >= 0},
            stored.offset,
            stored.shape.size(),
            each.state_offset,
            tables.slot_bytes,
            gradient.storage == storage::optimizer_state ? gradient.offset : -1,
            each.packing,
            each.start};
}

/// Fills in each parameter's `gradient_step`.
template <tensor_tables Tables>
constexpr void note_gradient_steps(const Tables& tables, std::span<placed_parameter> all) {
    list<int> owner(tables.tensors.size(), -1);
    bool any = false;
    for (int at = 0; at < tables.parameters.size(); ++at)
        if (all[static_cast<std::size_t>(at)].gradient_offset >= 0) {
            owner[tables.tensors[tables.parameters[at].gradient].base] = at;
            any = true;
        }
    for (int step = 0; any && step < tables.nodes.size(); ++step)
        for (const operand& use : tables.nodes[step].operands)
            if (const int at = owner[tables.tensors[use.tensor].base];
                at >= 0 && writes(use.access) && tables.nodes[step].stage == stage::backward)
                all[static_cast<std::size_t>(at)].gradient_step = step;
}

/// Copies of exact size, so that a program never refers to the plan itself.
template <compiled_plan Plan> class manifest {
    static constexpr const auto& tables = Plan::tables;

    template <copyable Item, int Size, callable<int> Make> static constexpr auto collect(Make make) {
        std::array<Item, static_cast<std::size_t>(Size)> all{};
        for (int at = 0; Item & item : all) item = make(at++);
        return all;
    }

    /// Where each name starts among the letters of all, and where the last ends.
    static constexpr auto starts =
        collect<std::size_t, tables.names.size() + 1>([end = std::size_t{0}](int at) mutable {
            return end += at == 0 ? 0 : tables.names[at - 1].spelling.view().size();
        });

    static constexpr auto letters = [] {
        std::array<char, starts.back() + 1> all{};
        char* next = all.data();
        for (const name_record& each : tables.names)
            for (const char letter : each.spelling.view()) *next++ = letter;
        return all;
    }();

    static constexpr std::string_view name_of(int index) {
        return {letters.data() + starts.data()[index], tables.names[index].spelling.view().size()};
    }

    template <port_kind Kind> static constexpr auto ports_of_kind() {
        constexpr auto count = count_ports(tables, Kind);
        return collect<placed_port, count>([next = 0](int /*at*/) mutable {
            while (tables.ports[next].kind != Kind) ++next;
            const port& each = tables.ports[next++];
            return place_port(tables, each, name_of(each.name));
        });
    }

public:
    template <port_kind Kind> static constexpr auto ports = ports_of_kind<Kind>();

    static constexpr auto parameters = [] {
        auto all = collect<placed_parameter, tables.parameters.size()>(
            [](int at) { return place_parameter(tables, tables.parameters[at], name_of(tables.parameters[at].name)); });
        note_gradient_steps(tables, all);
        return all;
    }();

    static constexpr auto values = collect<double, tables.values.size()>([](int at) { return tables.values[at]; });

    static constexpr std::string_view layer_of(int rank) { return name_of(tables.nodes[rank].layer); }
};

} // namespace detail
} // namespace ingrain
