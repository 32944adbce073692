/// Finds where a model mixes its samples, so that the shares of a batch would not add up to the whole.
#pragma once

#include <ingrain/compiler/build_graph.hpp>
#include <ingrain/ops/all.hpp>

namespace ingrain::detail {

/// Sums and means over the batch may go on to a loss by steps that are linear in them. Batch norm is passed over: it
/// works on each share, as it does in every data-parallel library.
class batch_reduction_finder {
public:
    explicit batch_reduction_finder(program p) : p_(std::move(p)), g_(p_), reduced_(p_.tensors.size(), false) {}

    /// The first operation that needs the whole batch, or nothing.
    message find() {
        for (const node& step : p_.nodes) {
            if (step.stage != stage::forward || step.op->id == id_of<ops::moments>) continue;
            bool from_samples = false, from_reduced = false;
            for (const operand& use : step.operands)
                if (use.role == role::input) {
                    from_samples = from_samples || p_.tensors[use.tensor].shape.batched;
                    from_reduced = from_reduced || reduced_[use.tensor];
                }
            const bool gives_samples = p_.tensors[step.tensor_of(role::output, 0)].shape.batched;
            if (from_reduced && (gives_samples || step.op->control)) return p_.label(step);
            for (const operand& use : step.operands)
                if (use.role == role::output && !gives_samples && (from_samples || from_reduced))
                    reduced_[use.tensor] = true;
        }
        for (const port& each : p_.ports)
            if (each.kind == port_kind::loss && !adds_up({g_, each.tensor}, divisor_of({g_, each.tensor}).id()))
                return {"loss '", p_.name(each.name), "'"};
        return {};
    }

private:
    bool adds_up(tensor x, int divisor) const {
        if (!reduced_[x.id()]) return true;
        const producer last(x);
        const auto fixed = [&](int input) { return !reduced_[last.input(input).id()]; };
        const auto part = [&](int input) { return adds_up(last.input(input), divisor); };
        if (last.is<ops::reshape, ops::copy, ops::neg, ops::sum, ops::mean>()) return part(0);
        if (last.is<ops::add, ops::sub>()) return part(0) && part(1);
        if (last.is<ops::mul>()) return (fixed(0) && part(1)) || (fixed(1) && part(0));
        return last.is<ops::div, ops::weighted_mean>() && part(0) &&
               (fixed(1) || (divisor != 0 && divisor_of(x).id() == divisor));
    }

    program p_;
    graph g_;
    list<bool> reduced_; ///< By tensor: whether it depends on several samples.
};

template <std::invocable<graph&> Build, loss_inserter Insert>
message first_batch_reduction(const Build& build, const Insert& add_losses, const options& chosen) {
    program built = build_graph(build, add_losses, {chosen, purpose::train, 0});
    return built.failed() ? message{} : batch_reduction_finder(std::move(built)).find();
}

} // namespace ingrain::detail
