/// Runs a plan on labels instead of numbers. Each cell of memory remembers which value was last written to it, so a
/// step that would read something overwritten is caught without consulting the planner's lifetimes.
#pragma once

#include <ingrain/compiler/passes.hpp>

#include <array>
#include <string>
#include <vector>

namespace support {

namespace ig = ingrain;

struct traced_program {
    ig::detail::program tables;
    /// By tensor: which value it is. A view is its source's value; a result computed in place is a new one.
    std::vector<int> values;
};

/// Runs the passes as make_plan does. Views are resolved by the time that kernels are planned, and nothing works in
/// place yet, so from then on a new tensor's base is its value.
template <class Loss, class Backend>
traced_program trace(const auto& build, const ig::detail::job& task, ig::layout_id order) {
    traced_program traced{ig::detail::build_graph<Loss>(build, task), {}};
    ig::detail::program& p = traced.tables;
    const ig::detail::targets all = ig::detail::resolution<Backend>::describe(order, ig::detail::library_operations{});
    for (int group = 0; group < ig::detail::pass_groups && !p.failed(); ++group) {
        run_pass_group(group, p, task, all);
        if (p.failed() || p.nodes[0].kernel.empty()) continue;
        for (auto id = static_cast<int>(traced.values.size()); id < p.tensors.size(); ++id)
            traced.values.push_back(p.tensors[id].base);
    }
    return traced;
}

class plan_simulator {
public:
    /// The first thing that goes wrong; empty if nothing does.
    static std::string first_fault(const traced_program& traced) {
        for (const bool first_branch : {true, false}) {
            plan_simulator simulator(traced, first_branch);
            simulator.run();
            if (!simulator.fault_.empty() || traced.tables.blocks.size() == 1) return simulator.fault_;
        }
        return {};
    }

private:
    static constexpr int updated = -1; ///< What a weight becomes, so that a late reader of its old value shows.

    struct extent {
        std::size_t region = 0;
        ig::isize begin = 0, end = 0; ///< In cells of memory_alignment bytes.
    };

    plan_simulator(const traced_program& traced, bool first_branch)
        : p_(traced.tables), values_(traced.values), first_branch_(first_branch) {
        for (std::size_t region = 0; region < cells_.size(); ++region)
            cells_[region].resize(static_cast<std::size_t>(p_.region_bytes[region] / ig::memory_alignment));
    }

    void run() {
        for (int id = 1; id < p_.tensors.size(); ++id)
            if (p_.tensors[id].storage == ig::detail::storage::optimizer_state) write(id);
        for (const auto& parameter : p_.parameters) write(parameter.tensor);
        for (const auto& port : p_.ports)
            if (port.kind <= ig::port_kind::target) write(port.tensor);
        for (const ig::stage when : {ig::stage::forward, ig::stage::backward, ig::stage::update}) run_block(0, when);
        for (const auto& port : p_.ports)
            if (port.kind > ig::port_kind::target) read(port.tensor);
    }

    void run_block(int block, ig::stage when) {
        for (int rank = 0; rank < p_.nodes.size(); ++rank) {
            const ig::detail::node& step = p_.nodes[rank];
            if (step.block != block || step.stage != when) continue;
            if (step.op->control) run_bodies(step);
            rank_ = rank;
            run(step);
        }
    }

    /// Every loop makes its most trips.
    void run_bodies(const ig::detail::node& step) {
        const auto [first, second, descending] = step.options.as<ig::detail::bodies>();
        const ig::detail::block& body = p_.blocks[second];
        const auto decide = [&] {
            if (body.trips > 0 && first != second) run_block(first, step.stage);
            read(step.operands[0].tensor);
        };
        if (body.trips == 0) {
            decide();
            return run_block(first_branch_ ? first : second, step.stage);
        }
        const auto depth = static_cast<std::size_t>(body.loops);
        for (int done = 0; done < body.trips; ++done) {
            trips_[depth] = trips_[depth - 1] * body.trips + (descending != 0 ? body.trips - 1 - done : done);
            decide();
            began_[depth] = done > 0;
            run_block(second, step.stage);
        }
        decide();
    }

    void run(const ig::detail::node& step) {
        if (step.op->id == ig::id_of<ig::ops::put_step> &&
            began_[static_cast<std::size_t>(p_.blocks[step.block].loops)])
            read(step.operands[1].tensor); // It keeps the other steps.
        std::vector<ig::detail::operand> uses(step.operands.begin(), step.operands.end());
        std::erase_if(uses, [](const auto& use) { return use.access == ig::access::none; });
        if (step.scratch != 0) uses.push_back({step.scratch, ig::role::output, -1, ig::access::write});

        for (const auto& use : uses)
            if (use.access != ig::access::write) read(use.tensor);
        for (const auto& use : uses) {
            if (use.access == ig::access::read) continue;
            for (const auto& other : uses)
                if (&other != &use && overlap(use.tensor, other.tensor) && !may_replace(step, use, other))
                    fail(use.tensor, "overlaps another operand");
            const bool is_weight = p_.tensors[use.tensor].parameter >= 0;
            fill(use.tensor, is_weight ? updated : value_of(use.tensor));
        }
    }

    /// The contract's one exception: a result may replace, element for element, what only instructions read.
    bool may_replace(const ig::detail::node& step, const ig::detail::operand& result,
                     const ig::detail::operand& old) const {
        const auto &made = p_.tensors[result.tensor], &replaced = p_.tensors[old.tensor];
        return old.access == ig::access::read && result.index >= 0 &&
               (old.role == ig::role::fused || step.op->family == ig::op_family::elementwise) &&
               extent_of(result.tensor).begin == extent_of(old.tensor).begin &&
               made.shape.size() == replaced.shape.size() && made.element == replaced.element;
    }

    /// Empty for a scalar that is not in memory.
    extent extent_of(int id) const {
        const ig::detail::tensor_record &own = p_.tensors[id], &home = p_.tensors[own.base];
        if (home.storage > ig::detail::storage::workspace) return {};
        const ig::isize begin = home.offset + (home.copies > 1 ? trip_of(id) * p_.bytes_of(home) : 0);
        const ig::isize end = begin + own.shape.size() * p_.element_bytes(own.element);
        return {static_cast<std::size_t>(home.storage),
                home.offset < 0 || begin % ig::memory_alignment != 0 ? -1 : begin / ig::memory_alignment,
                ig::detail::divide_up(end, ig::memory_alignment)};
    }
    bool overlap(int first, int second) const {
        const extent a = extent_of(first), b = extent_of(second);
        return a.region == b.region && std::max(a.begin, b.begin) < std::min(a.end, b.end);
    }
    std::span<int> cells_of(int id) {
        const auto [region, begin, end] = extent_of(id);
        if (begin >= 0 && end <= std::ssize(cells_[region]))
            return {cells_[region].begin() + begin, cells_[region].begin() + end};
        fail(id, "is misaligned or outside its region");
        return {};
    }

    int trip_of(int id) const { return trips_[static_cast<std::size_t>(p_.blocks[p_.tensors[id].block].loops)]; }
    /// What a loop makes is another value on each trip.
    int value_of(int id) const { return values_[static_cast<std::size_t>(id)] + trip_of(id) * p_.tensors.size(); }
    void fill(int id, int value) { std::ranges::fill(cells_of(id), value); }
    void write(int id) { fill(id, value_of(id)); }
    void read(int id) {
        for (const int held : cells_of(id))
            if (held != value_of(id)) return fail(id, "was overwritten, or never written");
    }
    void fail(int id, std::string_view what) {
        if (fault_.empty()) fault_ = ig::name{"at step ", rank_, " tensor ", id, " ", what}.view();
    }

    const ig::detail::program& p_;
    const std::vector<int>& values_;
    std::array<std::vector<int>, ig::detail::region_count> cells_;
    bool first_branch_;
    std::array<int, ig::detail::max_nested_loops + 1> trips_{}; ///< By depth, counted through the loops around.
    std::array<bool, ig::detail::max_nested_loops + 1> began_{};
    int rank_ = 0;
    std::string fault_;
};

} // namespace support
