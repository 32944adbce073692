/// An optimizer's settings, and what they come to for each parameter at a step.
#pragma once

#include <ingrain/base/pattern.hpp>
#include <ingrain/base/sized.hpp>
#include <ingrain/base/status.hpp>
#include <ingrain/exec/frame.hpp>
#include <ingrain/exec/manifest.hpp>

namespace ingrain::detail {

template <optimizer Optimizer, std::floating_point Scalar, std::size_t Parameters> struct update_rules {
    Optimizer settings;
    sized<tuning, Parameters> tunings{};
    sized<rule_of<Optimizer, Scalar>, Parameters> rules{};
    std::size_t kind = 0; ///< Of an optimizer that is chosen at run time, when its kernels were.

    void begin(const Optimizer& chosen, std::size_t parameters) {
        settings = chosen;
        tunings.resize(parameters);
        rules.resize(parameters);
        if constexpr (requires { chosen.kind(); }) kind = chosen.kind();
    }

    status tune(std::span<const placed_parameter> table, std::string_view names, const tuning& factors) {
        for (const double factor : {factors.learning_rate, factors.weight_decay})
            if (!(factor >= 0 && factor < 1e30))
                return status(failure::invalid_argument, "the factors for '", names,
                              "' must be finite and not negative");
        if (const std::string_view stray = first_unmatched(names, table, &placed_parameter::name); !stray.empty())
            return status(failure::unknown_name, "'", stray, "' matches no parameter");
        for (std::size_t at = 0; at < table.size(); ++at)
            if (matches(names, table[at].name)) tunings[at] = factors;
        return {};
    }

    status prepare(std::int64_t step) {
        if (step < 1) return status(failure::invalid_argument, "step is ", step, "; steps count from 1");
        if constexpr (requires { settings.kind(); })
            if (settings.kind() != kind)
                return status(failure::invalid_argument, "optimizer: its settings may change, but not its kind");
        if constexpr (requires { settings.problem(); })
            if (const std::string_view problem = settings.problem(); !problem.empty())
                return status(failure::invalid_argument, "optimizer: ", problem);
        for (std::size_t at = 0; at < rules.size(); ++at)
            rules[at] = at > 0 && tunings[at] == tunings[at - 1] ? rules[at - 1]
                                                                 : settings.template at<Scalar>(step, tunings[at]);
        return {};
    }
};

} // namespace ingrain::detail
