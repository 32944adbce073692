/// Folds a batch norm into the 1x1 convolution before it, where that widens a large image several times over. The
/// moments then come from the narrow input, and neither they nor the norm's gradient pass over the wide result.
#pragma once

#include <ingrain/compiler/resolver.hpp>
#include <ingrain/compiler/rewriter.hpp>
#include <ingrain/ops/folded_norm.hpp>
#include <ingrain/ops/standardize.hpp>

namespace ingrain::detail {

/// Runs after dead code has gone and before the backward pass is derived.
class norm_folder {
public:
    constexpr norm_folder(program& p, const targets& all) : p_(p), all_(all), g_(p), readers_(count_readers(p)) {}

    constexpr void run() {
        const list<node> old = take_nodes(p_);
        for (int at = 0; at < old.size(); ++at) {
            const int norm = pays(old[at]) ? find_norm(old, at) : -1;
            if (norm < 0) {
                p_.nodes.add(old[at]);
                continue;
            }
            fold(old, at, norm);
            at = norm;
        }
    }

private:
    constexpr const shape& shape_of(const node& step, role kind, int index) const {
        return p_.tensors[step.tensor_of(kind, index)].shape;
    }

    /// The covariance costs as much as a convolution to as many channels, and needs far more pixels than channels.
    constexpr bool pays(const node& step) {
        constexpr isize least_size = 1 << 19, widening = 4, pixels_per_channel = 16, most_channels = 64;
        if (step.op->id != id_of<ops::conv2d> || step.block != 0 || step.layout != layout_id::nhwc ||
            step.tensor_of(role::input, 2) != 0)
            return false;
        const shape &x = shape_of(step, role::input, 0), &y = shape_of(step, role::output, 0);
        const auto [window, groups] = step.options.as<convolution>();
        return window.taps() == 1 && window.y.stride * window.x.stride == 1 && groups == 1 && x.with(-1, y[-1]) == y &&
               y.size() > least_size && x[-1] <= most_channels && y[-1] >= widening * x[-1] &&
               x.size(1) >= pixels_per_channel * x[-1] * x[-1] &&
               tensor{g_, step.tensor_of(role::input, 0)}.layout() == layout_id::nhwc &&
               all_.offer(step.backend, step.op->id, step.layout).packs &&
               all_.offer(step.backend, id_of<ops::product_moments>, step.layout).exists;
    }

    /// The rank of the ops::standardize that alone, with its moments, reads a convolution's result, or -1. Only views
    /// and moves of statistics lie between those two.
    constexpr int find_norm(const list<node>& nodes, int at) const {
        const node& product = nodes[at];
        const int result = product.tensor_of(role::output, 0), filters = p_.tensors[result].shape[-1];
        const auto is = [&](int rank, op_id wanted) {
            return rank < nodes.size() && nodes[rank].op->id == wanted && nodes[rank].block == 0 &&
                   nodes[rank].backend == product.backend && nodes[rank].tensor_of(role::input, 0) == result;
        };
        if (readers_[result] != 2 || !is(++at, id_of<ops::moments>)) return -1;
        const node& moments = nodes[at++];
        while (at < nodes.size() && (nodes[at].op->family == op_family::view || nodes[at].stage != stage::forward))
            ++at;
        if (!is(at, id_of<ops::standardize>) ||
            nodes[at].tensor_of(role::input, 1) != moments.tensor_of(role::output, 0) ||
            nodes[at].tensor_of(role::input, 2) != moments.tensor_of(role::output, 1))
            return -1;
        for (int slot = 1; slot <= 4; ++slot)
            if (const shape& each = shape_of(nodes[at], role::input, slot);
                each.batched || each.size() != filters || each[-1] != filters)
                return -1;
        return at;
    }

    constexpr void fold(const list<node>& nodes, int first, int last) {
        const node &product = nodes[first], &moments = nodes[first + 1], &norm = nodes[last];
        const auto given = [this](const node& step, int slot) { return tensor{g_, step.tensor_of(role::input, slot)}; };
        const tensor x = given(product, 0);
        const int channels = x.extent(-1), filters = given(norm, 0).extent(-1);
        const kernel_offer offer = all_.offer(product.backend, product.op->id, product.layout);
        signature s = signature_of(p_, product);
        const packing order = offer.weight_packing(s);
        s.operands[s.result()].shape = x.shape();

        continue_from(g_, moments);
        const shape matrix{filters, channels};
        const tensor_type plain{matrix}, each = given(norm, 1).type();
        const tensor weight = g_.apply<ops::repack>({given(product, 1)}, plain, repacking{order, {}});
        const tensor_list found =
            g_.apply_many<ops::product_moments>({x, weight}, {each, each, each, {{channels}}, plain}, moments.options);
        for (int output = 0; output <= ops::product_moments::variance; ++output) take_output(moments, output);
        for (int at = first + 2; at < last; ++at) p_.nodes.add(nodes[at]);

        const tensor_list folded =
            g_.apply_many<ops::fold_norm>({x, weight, given(norm, 3), given(norm, 4), given(norm, 2),
                                           found[ops::product_moments::centre], found[ops::product_moments::spread]},
                                          {plain, {{filters}}}, offer.weight_packing(s));
        continue_from(g_, product);
        convolve_packed(x, folded[0], folded[1], order);
        take_output(norm, 0);
    }

    /// Has the newest node write this output of one that it replaces.
    constexpr void take_output(const node& replaced, int output) {
        node& newest = p_.nodes.back();
        newest.operands[newest.find(role::output, output)].tensor = replaced.tensor_of(role::output, output);
    }

    program& p_;
    const targets& all_;
    graph g_;
    list<int> readers_;
};

/// A plan knows the kernels only of the operations that its graph named before this group of passes.
constexpr void expect_folding(program& p) {
    if (has_kind(p, id_of<ops::moments>) && has_kind(p, id_of<ops::conv2d>))
        p.note_kind(descriptor_of<ops::product_moments>);
}

constexpr void fold_norms(program& p, const targets& all) {
    if (has_kind(p, id_of<ops::product_moments>)) norm_folder(p, all).run();
}

} // namespace ingrain::detail
