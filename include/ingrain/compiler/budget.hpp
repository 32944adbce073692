/// The search for a plan within options.memory_budget, over the limits that the recomputer may be given.
#pragma once

#include <ingrain/ir/program.hpp>

namespace ingrain::detail {

constexpr message beyond_budget(isize budget, isize least) {
    return {"options.memory_budget is ", budget, " bytes; the least that the planner reaches is ", least,
            "; raise it, lower the batch, or freeze more layers"};
}

/// The limits form a ladder that does not depend on the budget, each rung a tenth below the last. So the least memory
/// that a failed search reports is a budget that succeeds.
struct budget_search {
    isize budget = 0;
    isize limit = 0; ///< To try next: 0 at first, and -1 once there is none.
    isize rung = 0;  ///< The last one tried, starting from the workspace without a limit.
    isize least = 0;
    int misses = -2; ///< Rungs in a row that gained nothing; -2 and -1 while the two guesses are tried.

    constexpr bool accepts(const program_facts& tried) const {
        return budget == 0 || !tried.error.empty() || tried.memory_bytes() <= budget;
    }

    /// After a plan that is too large. The first guess is the rung that ought to fit, and the second the one below. If
    /// neither does, all are tried, from the top.
    constexpr budget_search after(const program_facts& tried) const {
        budget_search next = *this;
        const isize bytes = tried.memory_bytes(), workspace = tried.region_bytes[static_cast<int>(region::workspace)];
        if (limit == 0) {
            next.least = bytes;
            next.limit = next.rung = workspace;
            for (int down = 0; down < 20 && next.limit + bytes - workspace > budget; ++down)
                next.limit = below(next.limit);
            return next;
        }
        if (misses == -2) {
            next.misses = -1;
            next.limit = below(limit);
            return next;
        }
        next.misses = misses < 0 || bytes < least ? 0 : misses + 1;
        if (misses >= 0) next.least = lesser(least, bytes);
        next.rung = below(rung);
        next.limit = next.misses < 3 ? next.rung : -1;
        return next;
    }

    /// Once the search has ended without a plan.
    constexpr void refuse(program& p) const {
        p.least_bytes = least;
        p.fail(beyond_budget(budget, least));
        p.nodes = {};
    }

private:
    static constexpr isize below(isize bytes) { return bytes - bytes / 10; }
};

} // namespace ingrain::detail
