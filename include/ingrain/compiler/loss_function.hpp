/// What may stand for a trainer's loss, besides one loss for every output.
#pragma once

#include <ingrain/ops/losses.hpp>

namespace ingrain {

/// For a model whose `build` declares its own targets and losses, or one that is never trained.
struct own_losses {
    static constexpr void attach(graph& /*g*/, std::span<const prediction> /*outputs*/) {}
};

/// In place of a loss, for a trainer's `forward`, `backward` and `update`: the caller gives the gradient of each real
/// output. Updates are then deferred and outputs kept, whatever the options say.
struct caller_gradients {
    static constexpr void attach(graph& g, std::span<const prediction> /*outputs*/) {
        detail::program& p = detail::internals::tables(g);
        p.from_caller = true;
        for (const detail::port& each : p.ports)
            g.require(each.kind == port_kind::input || each.kind == port_kind::output,
                      "under caller_gradients a model declares no target or loss, such as '", p.name(each.name), "'");
    }
};

/// One loss for each output, in order.
template <output_loss... Losses> struct losses {
    static constexpr void attach(graph& g, std::span<const prediction> outputs) {
        if (!g.require(outputs.size() == sizeof...(Losses), "the model has ", outputs.size(), " outputs and there are ",
                       sizeof...(Losses), " losses"))
            return;
        std::size_t at = 0;
        (attach_one<Losses>(g, outputs[at++]), ...);
    }

private:
    template <output_loss Loss> static constexpr void attach_one(graph& g, const prediction& output) {
        const graph::layer scope(g, "loss of", output.name, false);
        if constexpr (requires { Loss::weight; })
            g.loss(output.name, Loss::of(output), Loss::weight);
        else
            g.loss(output.name, Loss::of(output));
    }
};

/// A loss that counts `Weight` times in the total.
template <output_loss Loss, real_attribute Weight> struct weighted_loss : Loss {
    static constexpr double weight = Weight;
};

/// One loss for every output, or a type that attaches losses as it likes.
template <class Loss>
concept loss_function =
    output_loss<Loss> || requires(graph& g, std::span<const prediction> outputs) { Loss::attach(g, outputs); };

} // namespace ingrain
