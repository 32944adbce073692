/// Finds which axes of a model's inputs are the length of its sequences, and whether they may be cut short.
#pragma once

#include <ingrain/base/status.hpp>
#include <ingrain/compiler/sample_mixing.hpp>
#include <ingrain/exec/runtime/model.hpp>
#include <ingrain/train/length_passes.hpp>

namespace ingrain {

struct length_options {
    /// The input, [batch, length], that is 0 where a sequence is padded. By default, the one with "mask" in its name.
    std::string mask{};
    int tokens = 512; ///< The most in a pass, unless one sample has more. The workspace grows with it.
    /// What one more pass costs, in tokens. With 0, the length at which a sample runs does not depend on its batch.
    int overhead = 48;
};

namespace detail {

inline std::vector<shape> shapes_of(const program& p, port_kind kind) {
    std::vector<shape> all;
    for (const port& each : p.ports)
        if (each.kind == kind) all.push_back(p.tensors[each.tensor].shape.for_samples(batch));
    return all;
}

struct length_model {
    length_ladder ladder;
    int overhead = 0;
    std::size_t mask = 0;
    std::vector<shape> inputs;  ///< At the model's own length.
    std::vector<unsigned> axes; ///< For each input, a bit for each axis that is the length.
    bool shortens = false;
    isize constant_bytes = 0; ///< Under a budget: of the plans of all lengths, so that each leaves room for them.

    /// `given` is what `model` was made from. One that knows its dynamic axes says which may be the length.
    template <runtime::model Model>
    static result<length_model> of(const Model& given, const any_model& model, const runtime::any_loss& loss,
                                   const job& task, const length_options& chosen) {
        if (chosen.tokens < 1 || chosen.overhead < 0)
            return status(failure::invalid_argument, "tokens must be at least 1, and overhead at least 0");
        const auto built = [&](runtime::input_shapes shapes) {
            return build_graph([&](graph& g) { model.build(g, shapes); }, loss.insert, task);
        };
        const program own = built({});
        if (own.failed()) return status(failure::invalid_argument, own.error);
        result<std::size_t> mask = find_mask(own, chosen.mask);
        if (!mask) return status(mask);

        length_model made{{}, chosen.overhead, mask.value(), shapes_of(own, port_kind::input), {}};
        const int longest = made.inputs[made.mask][1];
        made.ladder = {longest, task.options.batch, chosen.tokens};
        for (const shape& each : made.inputs) {
            unsigned candidates = each.batched ? 1U << 1U : 0;
            if constexpr (requires { given.inputs().front().dynamic_axes; }) {
                candidates = 0;
                for (const auto& open : given.inputs()[made.axes.size()].dynamic_axes) candidates |= 1U << open.axis;
            }
            for (int axis = 0; axis < max_rank; ++axis)
                if (axis >= each.rank || each[axis] != longest) candidates &= ~(1U << axis);
            made.axes.push_back(candidates);
        }
        const int shortest = made.ladder.rung_for(1);
        if (!model.varies || made.axes[made.mask] == 0 || shortest == longest || mixes_samples(own)) return made;
        const program other = built(made.inputs_at(shortest));
        made.shortens = !other.failed() && shapes_of(other, port_kind::input) == made.inputs_at(shortest) &&
                        shapes_of(other, port_kind::target) == shapes_of(own, port_kind::target) &&
                        shapes_of(other, port_kind::output) == shapes_of(own, port_kind::output);
        if (made.shortens && task.options.memory_budget > 0)
            for (const int rung : made.ladder.rungs())
                made.constant_bytes += built(made.inputs_at(rung)).constant_bytes;
        return made;
    }

    shape input_at(std::size_t index, int length) const {
        shape made = inputs[index];
        for (int axis = 0; axis < made.rank; ++axis)
            if ((axes[index] >> axis & 1U) != 0) made.extents[axis] = length;
        return made;
    }
    std::vector<shape> inputs_at(int length) const {
        std::vector<shape> all;
        for (std::size_t index = 0; index < inputs.size(); ++index) all.push_back(input_at(index, length));
        return all;
    }

    /// The same model, but each length is planned for no more samples than a pass takes.
    any_model in_passes(any_model model) const {
        model.build = [whole = std::move(model.build), steps = ladder, at = mask,
                       room = constant_bytes](graph& g, runtime::input_shapes shapes) {
            internals::tables(g).batch = steps.samples_at(shapes.empty() ? steps.longest : shapes[at][1]);
            whole(g, shapes);
            internals::tables(g).count_constants(room);
        };
        return model;
    }

private:
    static result<std::size_t> find_mask(const program& p, std::string_view wanted) {
        std::size_t index = 0, found = 0, count = 0;
        message known;
        for (const port& each : p.ports) {
            if (each.kind != port_kind::input) continue;
            const std::string_view label = p.name(each.name);
            const shape& extents = p.tensors[each.tensor].shape;
            known.append(index > 0 ? ", " : "", label, " ", extents.for_samples(batch));
            const bool named = wanted.empty() ? label.find("mask") != std::string_view::npos : label == wanted;
            if (named && extents.batched && extents.rank == 2 && count++ == 0) found = index;
            ++index;
        }
        if (count == 1) return found;
        return status(failure::unknown_name, "set .mask to an input that is [batch, length]; the model has ", known);
    }
};

} // namespace detail
} // namespace ingrain
