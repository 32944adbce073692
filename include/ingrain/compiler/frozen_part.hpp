/// Cuts a model in two: a front whose results for a sample never change, and the rest, which trains.
#pragma once

#include <ingrain/compiler/build_graph.hpp>
#include <ingrain/compiler/frozen_graph.hpp>
#include <ingrain/compiler/value_numbers.hpp>

namespace ingrain::detail {

/// Where a model is cut in two. Both parts keep every node, and so store all weights alike; what a part does not need
/// goes as dead code.
class frozen_part {
public:
    /// What it costs to read a stored byte again.
    static constexpr double flops_a_byte = 64;

    /// `build` makes the model and its losses. The cut is the one that saves the most or, with `whole`, the last.
    template <callable<graph&> Build> frozen_part(const Build& build, const options& chosen, bool whole) {
        const program training = built(build, chosen, purpose::train);
        const auto is_unbatched = [&](const port& each) {
            return each.kind <= port_kind::target && !training.tensors[each.tensor].shape.batched;
        };
        const auto is_frozen = [](const parameter_record& each) { return each.frozen; };
        if (training.failed() || training.from_caller || chosen.input_gradients ||
            std::ranges::any_of(training.ports, is_unbatched) || std::ranges::none_of(training.parameters, is_frozen))
            return;
        const program evaluating = built(build, chosen, purpose::evaluate);
        if (evaluating.failed()) return;

        frozen_graph ours(training, numbering_.of(training));
        const frozen_graph theirs(evaluating, numbering_.of(evaluating));
        ours.mark(theirs);
        frozen_graph::cut best = whole ? ours.cut_at(ours.size()) : frozen_graph::cut{};
        const auto gain = [](const frozen_graph::cut& each) { return each.flops - flops_a_byte * each.bytes; };
        for (isize end = 1; !whole && end <= ours.size(); ++end) {
            if (!ours.is_frozen(end - 1)) continue;
            if (frozen_graph::cut next = ours.cut_at(end); !next.frontier.empty() && gain(next) >= gain(best))
                best = std::move(next);
        }
        for (const int id : best.frontier)
            if (std::ranges::count(frontier_, ours.number_of(id)) == 0) {
                frontier_.push_back(ours.number_of(id));
                shapes_.push_back(training.tensors[id].shape.for_samples(batch));
            }
        if (!theirs.is_cut_by(frontier_)) frontier_.clear();
        // A backward pass takes about twice its forward one. Below the floor, a step's time goes to other things.
        const double step = best.flops + 3 * (ours.flops() - best.flops);
        pays_ = !frontier_.empty() && gain(best) >= step / 5 && best.flops >= 0x1p17 * training.batch;
    }

    bool found() const { return !frontier_.empty(); }
    bool pays() const { return pays_; }
    /// Of the frontier.
    const std::vector<shape>& shapes() const { return shapes_; }

    /// Makes the frontier the outputs of a graph that `build` has just filled in.
    void keep_front(graph& g) {
        program& p = internals::tables(g);
        const list<int> numbers = numbering_.of(p);
        drop_ports(p, port_kind::output);
        for (std::size_t at = 0; at < frontier_.size() && !p.failed(); ++at)
            g.output({"frozen.", at}, first_with(g, numbers, frontier_[at]));
    }

    /// Makes it the inputs.
    void keep_rest(graph& g) {
        program& p = internals::tables(g);
        const list<int> numbers = numbering_.of(p);
        drop_ports(p, port_kind::input);
        for (std::size_t at = 0; at < frontier_.size() && !p.failed(); ++at) {
            const tensor old = first_with(g, numbers, frontier_[at]);
            tensor_record given{.shape = old.shape(), .element = old.element(), .layout = record_of(old).layout};
            // Metrics ask what an output holds, and can no longer look past here.
            if (const value_range range = old.element() == dtype::real ? range_of(old) : value_range{};
                range.probabilities() || range.distributions != 0) {
                given.content = range.probabilities() ? output_kind::probabilities : output_kind::logits;
                given.class_axes = static_cast<std::uint8_t>(range.distributions);
            }
            const int input = p.add_tensor(given);
            const auto redirect = [&](int& id) {
                id = id < numbers.size() && numbers[id] == frontier_[at] ? input : id;
            };
            for (node& step : p.nodes)
                for (operand& use : step.operands)
                    if (use.role == role::input) redirect(use.tensor);
            for (port& each : p.ports) redirect(each.tensor);
            p.ports.add({port_kind::input, p.intern(name{"frozen.", at}), input});
        }
    }

private:
    template <callable<graph&> Build> static program built(const Build& build, const options& chosen, purpose use) {
        program p = empty_program({chosen, use, 0});
        graph g(p, {chosen.frozen, chosen.train_only});
        if (!p.failed()) build(g);
        return p;
    }

    static tensor first_with(graph& g, const list<int>& numbers, int wanted) {
        const auto id = static_cast<int>(std::ranges::find(numbers, wanted) - numbers.begin());
        return g.require(id < numbers.size(), "the model must build the same graph each time") ? tensor{g, id}
                                                                                               : g.nothing();
    }

    static void drop_ports(program& p, port_kind kind) {
        list<port> kept;
        for (const port& each : p.ports)
            if (each.kind != kind) kept.add(each);
        p.ports = kept;
    }

    value_numbers numbering_;
    std::vector<int> frontier_; ///< As value numbers.
    std::vector<shape> shapes_;
    bool pays_ = false;
};

} // namespace ingrain::detail
