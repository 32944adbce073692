/// A program in arrays of fixed size, since memory allocated in a constant evaluation cannot outlive it.
#pragma once

#include <ingrain/ir/program.hpp>

#include <bit>

namespace ingrain::detail {

struct table_sizes {
    int tensors, nodes, parameters, ports, blocks, kinds, names, values;

    constexpr bool within(const table_sizes& room) const {
        return tensors <= room.tensors && nodes <= room.nodes && parameters <= room.parameters && ports <= room.ports &&
               blocks <= room.blocks && kinds <= room.kinds && names <= room.names && values <= room.values;
    }

    /// Up to powers of two, so that most programs are stored in the same few types.
    constexpr table_sizes rounded() const {
        const auto up = [](int size) { return static_cast<int>(std::bit_ceil(static_cast<unsigned>(size) | 63U)); };
        return {up(tensors), up(nodes), up(parameters), up(ports), up(blocks), up(kinds), up(names), up(values)};
    }
};

/// If the program does not fit, this holds only the sizes that it needs.
template <table_sizes Room> struct stored_program : program_facts {
    table_sizes needed;
    small_list<tensor_record, Room.tensors> tensors;
    small_list<node, Room.nodes> nodes;
    small_list<parameter_record, Room.parameters> parameters;
    small_list<port, Room.ports> ports;
    small_list<block, Room.blocks> blocks;
    small_list<const op_descriptor*, Room.kinds> kinds;
    small_list<name_record, Room.names> names;
    small_list<double, Room.values> values;

    constexpr explicit stored_program(const program& p)
        : program_facts(p), needed{p.tensors.size(), p.nodes.size(), p.parameters.size(), p.ports.size(),
                                   p.blocks.size(),  p.kinds.size(), p.names.size(),      p.values.size()} {
        if (!fits()) return;
        for_each_table(*this, p, [](auto& to, const auto& from) {
            for (const auto& item : from) to.items[to.count++] = item;
        });
    }

    constexpr bool fits() const { return needed.within(Room); }

    constexpr program load() const {
        program p;
        static_cast<program_facts&>(p) = *this;
        for_each_table(p, *this, [](auto& to, const auto& from) { to = {from.items, from.count}; });
        return p;
    }

private:
    static constexpr void for_each_table(auto& to, const auto& from, auto copy) {
        copy(to.tensors, from.tensors);
        copy(to.nodes, from.nodes);
        copy(to.parameters, from.parameters);
        copy(to.ports, from.ports);
        copy(to.blocks, from.blocks);
        copy(to.kinds, from.kinds);
        copy(to.names, from.names);
        copy(to.values, from.values);
    }
};

template <class Source>
concept program_source = requires {
    { Source::make() } -> std::same_as<program>;
    { Source::guess } -> std::convertible_to<table_sizes>;
};

template <program_source Source, table_sizes Room> inline constexpr stored_program<Room> stored_in{Source::make()};

/// Source::make(), stored. It runs a second time only if Source::guess was too small.
template <program_source Source>
inline constexpr const auto &stored = stored_in < Source,
                            stored_in<Source, Source::guess>.fits() ? Source::guess
                                                                    : stored_in<Source, Source::guess>.needed > ;

} // namespace ingrain::detail
