/// Every operation of the library.
#pragma once

#include <ingrain/base/type_list.hpp>
#include <ingrain/ops/activations.hpp>
#include <ingrain/ops/arithmetic.hpp>
#include <ingrain/ops/attention.hpp>
#include <ingrain/ops/comparisons.hpp>
#include <ingrain/ops/concat.hpp>
#include <ingrain/ops/control.hpp>
#include <ingrain/ops/convolution.hpp>
#include <ingrain/ops/cross_entropy.hpp>
#include <ingrain/ops/dense.hpp>
#include <ingrain/ops/dropout.hpp>
#include <ingrain/ops/folded_norm.hpp>
#include <ingrain/ops/functions.hpp>
#include <ingrain/ops/gather.hpp>
#include <ingrain/ops/head.hpp>
#include <ingrain/ops/losses.hpp>
#include <ingrain/ops/matmul.hpp>
#include <ingrain/ops/normalization.hpp>
#include <ingrain/ops/optimizers.hpp>
#include <ingrain/ops/pad.hpp>
#include <ingrain/ops/permute.hpp>
#include <ingrain/ops/pick.hpp>
#include <ingrain/ops/pool.hpp>
#include <ingrain/ops/quantization.hpp>
#include <ingrain/ops/rectifiers.hpp>
#include <ingrain/ops/recurrent.hpp>
#include <ingrain/ops/reduce.hpp>
#include <ingrain/ops/reshape.hpp>
#include <ingrain/ops/resize.hpp>
#include <ingrain/ops/rotary.hpp>
#include <ingrain/ops/rounding.hpp>
#include <ingrain/ops/signals.hpp>
#include <ingrain/ops/softmax.hpp>
#include <ingrain/ops/standardize.hpp>
#include <ingrain/ops/strided.hpp>
#include <ingrain/ops/token_attention.hpp>
#include <ingrain/ops/transposed_convolution.hpp>
#include <ingrain/ops/update.hpp>

namespace ingrain::detail {

/// For planning at run time, where the types cannot be recovered from a graph.
using library_operations =
    type_list<ops::sigmoid, ops::tanh, ops::silu, ops::gelu, ops::gelu_tanh, ops::elu, ops::softplus, ops::copy,
              ops::neg, ops::add, ops::sub, ops::mul, ops::div, ops::square, ops::less, ops::less_equal, ops::equal,
              ops::where, ops::maximum, ops::minimum, ops::clip, ops::concat, ops::split, ops::conv2d,
              ops::depthwise_conv2d, ops::logistic_loss, ops::bernoulli_loss, ops::counted, ops::weighted_mean,
              ops::dense, ops::random_mask, ops::exp, ops::log, ops::sqrt, ops::erf, ops::abs, ops::pow,
              ops::stop_gradient, ops::gather, ops::arange, ops::matmul, ops::pad, ops::permute, ops::repack, ops::pick,
              ops::max_pool2d, ops::avg_pool2d, ops::relu, ops::relu6, ops::prelu, ops::hard_sigmoid, ops::hard_swish,
              ops::sum, ops::mean, ops::max, ops::min, ops::reshape, ops::resize, ops::softmax, ops::log_softmax,
              ops::moments, ops::inverse_rms, ops::gradient_moments, ops::rescale, ops::standardize,
              ops::standardize_gradient, ops::rectified_moments, ops::relu_norm_gradient, ops::relu6_norm_gradient,
              ops::transpose, ops::slice, ops::conv_transpose2d, ops::update, ops::store, ops::load, ops::put_step,
              ops::take_step, ops::if_else, ops::while_loop, ops::repeat, ops::accumulate, ops::track, ops::floor,
              ops::fmod, ops::round_to_float16, ops::round_to_bfloat16, ops::sin, ops::cos, ops::rotary, ops::attention,
              ops::write_cache, ops::widen, ops::stored_product, ops::stored_gather, ops::head_cross_entropy,
              ops::swiglu, ops::geglu_tanh, ops::fake_quantize, ops::recovering_quantize, ops::product_moments,
              ops::fold_norm, ops::fold_norm_gradient>;

} // namespace ingrain::detail
