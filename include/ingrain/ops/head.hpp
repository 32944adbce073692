/// A classifier's last layer and its cross-entropy as one operation, for when the logits would be large.
#pragma once

#include <ingrain/ops/cross_entropy.hpp>
#include <ingrain/ops/stored.hpp>

namespace ingrain {

/// The options of its node.
struct head_form {
    weight_type type = weight_type::float32; ///< Of a weight that is stored.
    int ignored = padding_label;
    product_arithmetic arithmetic = product_arithmetic::float32;
};

namespace ops {

/// With p = softmax(weight * x) for each row of x: the loss -log(p[label]); its slope in x, which is
/// transpose(weight) * p - weight[label]; and the logarithm of the softmax's divisor. All are 0 for an ignored label.
struct head_cross_entropy {
    static constexpr std::string_view name = "head_cross_entropy";
    static constexpr bool skips_unused_outputs = true;
    static constexpr isize multiply_adds(const signature& s, layout_id /*order*/) {
        return s.output().size() * s.input(1).size() * (s.backward() || s.uses(role::output, 1) ? 2 : 1);
    }
    static constexpr void derive(derivation& d) {
        if (d.wanted(0)) d.set(0, d.output(1) * ingrain::reshape(d.output_gradient(), d.input(0).shape().with(-1, 1)));
        d.by_kernel({1}, {.inputs = {0, 1, 2}, .outputs = {2}});
    }
};

} // namespace ops

template <> struct registry<id_of<ops::head_cross_entropy>> : registered<ops::head_cross_entropy> {};

/// The mean cross-entropy of the logits dense(x, weight) over the labels that are not `ignored`, or 0 if all are. The
/// logits are made a chunk at a time, and only for those labels. `weight` is [classes, width], and `labels` are
/// integers in the shape of x without its last axis.
constexpr tensor head_cross_entropy(tensor x, tensor weight, tensor labels, int ignored = padding_label) {
    graph& g = x.graph();
    const graph::layer scope(g, "head_cross_entropy");
    const shape w = weight.shape(), rows = detail::without_axis(x.shape(), -1);
    if (!detail::require_fixed_axis(x, -1) || !detail::require_real(x) || !detail::require_real(weight) ||
        !g.require(w.rank == 2 && !w.batched && w[1] == x.extent(-1), "its weight is ", w, "; input ", x.shape(),
                   " needs [classes, ", x.extent(-1), "]") ||
        !g.require(labels.element() == dtype::integer && labels.shape() == rows, "labels are ", labels.element(), " ",
                   labels.shape(), "; ", x.shape(), " needs integer ", rows))
        return g.nothing();
    const detail::stored_source stored(weight);
    const tensor losses = g.apply_many<ops::head_cross_entropy>({x, stored.bytes ? stored.bytes : weight, labels},
                                                                {{rows}, x.type(), {rows}},
                                                                head_form{stored.type, ignored, stored.arithmetic})[0];
    return prediction{losses, {}}.reduce(losses, map<ops::counted>({labels, g.scalar(ignored, dtype::integer)}));
}

} // namespace ingrain
