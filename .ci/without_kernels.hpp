/// For the linter alone: steps that do nothing, so that a program's own code is checked without its models' kernels.
#pragma once

#include <ingrain/exec/step.hpp>

template <ingrain::detail::compiled_plan Plan, int Rank>
    requires(Rank >= 0)
class ingrain::detail::step<Plan, Rank> {
public:
    static void run(const frame_of<Plan>& /*f*/) {}
};
