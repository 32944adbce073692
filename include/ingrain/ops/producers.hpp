/// Looking back from a tensor to the operations that made it.
#pragma once

#include <ingrain/ops/reduce.hpp>

namespace ingrain::detail {

/// The node that made a tensor. It is empty for an input, a parameter or a number.
class producer {
public:
    constexpr explicit producer(tensor x) : graph_(x.graph()) {
        const program& p = internals::tables(graph_);
        if (p.tensors[x.id()].storage != storage::workspace) return;
        for (int at = p.nodes.size() - 1; at >= 0 && op_ == 0; --at)
            for (const operand& use : p.nodes[at].operands)
                if (use.tensor == x.id() && use.role == role::output && writes(use.access))
                    op_ = p.nodes[position_ = at].op->id;
    }

    template <operation... Ops> constexpr bool is() const { return ((op_ == id_of<Ops>) || ...); }
    constexpr tensor input(int index = 0) const { return {graph_, step().tensor_of(role::input, index)}; }
    template <attribute_struct Options> constexpr Options options() const { return step().options.as<Options>(); }

private:
    constexpr const node& step() const { return internals::tables(graph_).nodes[position_]; }

    graph& graph_;
    op_id op_ = 0;
    int position_ = 0;
};

constexpr const tensor_record& record_of(tensor x) { return internals::tables(x.graph()).tensors[x.id()]; }
constexpr bool is_literal(tensor x) { return record_of(x).storage == storage::literal; }

/// What x is a reshape of, or else x.
constexpr tensor before_reshapes(tensor x) {
    const producer last(x);
    return last.is<ops::reshape>() ? before_reshapes(last.input()) : x;
}

/// The sum in a divisor such as sum + 1e-9 or max(sum, 1), or nothing if it is not of that form.
constexpr tensor sum_in_divisor(tensor divisor) {
    const producer last(divisor);
    if (last.is<ops::sum>()) return divisor;
    if (last.is<ops::reshape, ops::copy, ops::clip>()) return sum_in_divisor(last.input());
    if (last.is<ops::add, ops::maximum>())
        for (const int side : {0, 1})
            if (is_literal(last.input(side))) return sum_in_divisor(last.input(1 - side));
    return divisor.graph().nothing();
}

} // namespace ingrain::detail
