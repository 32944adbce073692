/// Every operation of the library.
#pragma once

#include <ingrain/base/type_list.hpp>
#include <ingrain/ops/arithmetic.hpp>
#include <ingrain/ops/convolution.hpp>
#include <ingrain/ops/dense.hpp>
#include <ingrain/ops/losses.hpp>
#include <ingrain/ops/optimizers.hpp>
#include <ingrain/ops/pad.hpp>
#include <ingrain/ops/permute.hpp>
#include <ingrain/ops/pick.hpp>
#include <ingrain/ops/pool.hpp>
#include <ingrain/ops/rectifiers.hpp>
#include <ingrain/ops/reduce.hpp>
#include <ingrain/ops/reshape.hpp>
#include <ingrain/ops/softmax.hpp>
#include <ingrain/ops/update.hpp>

namespace ingrain::detail {

/// For planning at run time, where the types cannot be recovered from a graph.
using library_operations =
    type_list<ops::copy, ops::neg, ops::add, ops::sub, ops::mul, ops::div, ops::square, ops::relu, ops::relu6,
              ops::reshape, ops::sum, ops::mean, ops::pad, ops::softmax, ops::log_softmax, ops::pick, ops::dense,
              ops::conv2d, ops::depthwise_conv2d, ops::max_pool2d, ops::avg_pool2d, ops::permute, ops::repack,
              ops::update, ops::accumulate>;

} // namespace ingrain::detail
