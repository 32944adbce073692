/// Decides how and where each parameter is stored. The result depends on neither the batch nor the purpose, so all
/// plans of a model share their weights.
#pragma once

#include <ingrain/compiler/resolver.hpp>
#include <ingrain/compiler/rewriter.hpp>
#include <ingrain/ops/permute.hpp>

namespace ingrain::detail {

/// A weight is stored in the order that its first user wants. Any other user, and any kernel whose weight is computed,
/// gets a repacked copy.
class weight_packer {
public:
    constexpr weight_packer(program& p, const targets& all)
        : p_(p), all_(all), g_(p), used_(p.parameters.size(), false) {}

    constexpr void run() {
        for (parameter_record& each : p_.parameters)
            if (each.settled) pack(each, each.packing);
        for (node& step : take_nodes(p_)) {
            const kernel_offer offer = all_.offer(step.backend, step.op->id, step.layout);
            for (operand& use : step.operands) {
                if (use.role != role::input) continue;
                const bool packed = offer.packs && use.index == 1;
                if (packed || p_.tensors[use.tensor].parameter >= 0)
                    use.tensor =
                        supply(step, use.tensor, packed ? offer.weight_packing(signature_of(p_, step)) : packing{});
            }
            p_.nodes.add(step);
        }
    }

private:
    static constexpr shape flat(const packing& order) { return {static_cast<int>(order.size())}; }

    constexpr void pack(parameter_record& parameter, packing order) {
        if (order.plain()) return;
        tensor_record stored = p_.tensors[parameter.tensor];
        stored.shape = flat(order);
        parameter.tensor = p_.add_tensor(stored);
        parameter.packing = order;
    }

    /// The tensor that gives `user` the values of `id` in the order it wants.
    constexpr int supply(const node& user, int id, const packing& wanted) {
        continue_from(g_, user);
        tensor values{g_, id};
        if (const int index = p_.tensors[id].parameter; index >= 0) {
            parameter_record& parameter = p_.parameters[index];
            if (!std::exchange(used_[index], true) && !parameter.settled) pack(parameter, wanted);
            if (parameter.packing == wanted) return parameter.tensor;
            if (!parameter.packing.plain())
                values = g_.apply<ops::repack>({tensor{g_, parameter.tensor}}, {parameter.shape},
                                               repacking{parameter.packing, {}});
        }
        return wanted.plain() ? values.id()
                              : g_.apply<ops::repack>({values}, {flat(wanted)}, repacking{{}, wanted}).id();
    }

    program& p_;
    const targets& all_;
    graph g_;
    list<bool> used_;
};

constexpr void place_weights(program& p, const targets& all) {
    weight_packer(p, all).run();
    for (const parameter_record& parameter : p.parameters) {
        tensor_record& record = p.tensors[parameter.tensor];
        isize& end = p.region_bytes[static_cast<int>(record.storage)];
        record.offset = end;
        end += p.bytes_of(parameter.tensor);
    }
}

} // namespace ingrain::detail
