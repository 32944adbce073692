/// A batch norm of a 1x1 convolution's result, as a change to that convolution's weight. compiler/fold_norms.hpp makes
/// these. Their input x is the convolution's, in NHWC, and their weights are plain [filters, channels].
#pragma once

#include <ingrain/ops/convolution.hpp>
#include <ingrain/ops/permute.hpp>
#include <ingrain/ops/reshape.hpp>

namespace ingrain {
namespace ops {

/// What ops::moments gives for x * transpose(weight), from the mean and covariance of x. Then that mean, and
/// weight * covariance.
struct product_moments {
    static constexpr std::string_view name = "product_moments";
    static constexpr int mean = 0, scale = 1, variance = 2, centre = 3, spread = 4; ///< Outputs.
};

/// The weight and bias with which the convolution gives the norm's result. As in ops::standardize, the gradient takes
/// in the part of the moments. The options are the packing of a 1x1 convolution from x to its own shape.
struct fold_norm {
    static constexpr std::string_view name = "fold_norm";
    /// Inputs. `factor` and `offset` are the norm's weight and bias, and the last three come from product_moments.
    static constexpr int x = 0, weight = 1, factor = 2, offset = 3, scale = 4, centre = 5, spread = 6;
    static constexpr void derive(derivation& d);
};

/// Takes the inputs of fold_norm, with the gradients of its bias in place of the offset and of its weight at the end.
/// Gives the gradients of the weight and the factor, and the weight and bias of the convolution that takes x to the
/// gradient which reaches it through the moments.
struct fold_norm_gradient {
    static constexpr std::string_view name = "fold_norm_gradient";
    static constexpr int bias_gradient = fold_norm::offset, weight_gradient = 7;
};

} // namespace ops

template <> struct registry<id_of<ops::product_moments>> : registered<ops::product_moments> {};
template <> struct registry<id_of<ops::fold_norm>> : registered<ops::fold_norm> {};
template <> struct registry<id_of<ops::fold_norm_gradient>> : registered<ops::fold_norm_gradient> {};

namespace detail {

/// The 1x1 convolution of x by a plain weight, whose kernel wants it in this order.
constexpr tensor convolve_packed(tensor x, tensor weight, tensor bias, const packing& order) {
    graph& g = x.graph();
    const tensor packed = g.apply<ops::repack>({weight}, {{static_cast<int>(order.size())}}, repacking{{}, order});
    return g.apply<ops::conv2d>({x, packed, bias}, {x.shape().with(-1, order.outputs)}, convolution{});
}

} // namespace detail

constexpr void ops::fold_norm::derive(derivation& d) {
    const int channels = d.input(x).extent(-1);
    const tensor_list found = d.graph().apply_many<fold_norm_gradient>(
        {d.input(x), d.input(weight), d.input(factor), d.output_gradient(1), d.input(scale), d.input(centre),
         d.input(spread), d.output_gradient(0)},
        {d.input(weight).type(), d.input(factor).type(), {{channels, channels}}, {{channels}}});
    d.set(weight, found[0]);
    d.set(factor, found[1]);
    d.set(offset, ingrain::reshape(d.output_gradient(1), d.input(offset).shape()));
    if (d.wanted(x)) d.set(x, detail::convolve_packed(d.input(x), found[2], found[3], d.options<packing>()));
}

} // namespace ingrain
