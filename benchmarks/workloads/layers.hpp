/// What several workloads are made of.
#pragma once

#include "workload.hpp"

namespace workloads {

/// A convolution without bias, padded by half its kernel.
constexpr ig::tensor conv(ig::tensor x, const ig::name& label, int filters, int kernel, int stride = 1,
                          int groups = 1) {
    return ig::conv2d(x, label,
                      {.filters = filters,
                       .kernel = kernel,
                       .stride = stride,
                       .padding = kernel / 2,
                       .groups = groups,
                       .bias = false});
}

/// That and a batch norm, named as in a PyTorch Sequential.
constexpr ig::tensor conv_norm(ig::tensor x, const ig::name& label, int filters, int kernel, int stride = 1,
                               int groups = 1) {
    return ig::batch_norm(conv(x, {label, ".0"}, filters, kernel, stride, groups), {label, ".1"});
}

/// A ResNet's basic block, before the shortcut is added.
constexpr ig::tensor residual_branch(ig::tensor x, const ig::name& label, int filters, int stride) {
    x = ig::relu(ig::batch_norm(conv(x, {label, ".conv1"}, filters, 3, stride), {label, ".bn1"}));
    return ig::batch_norm(conv(x, {label, ".conv2"}, filters, 3), {label, ".bn2"});
}

constexpr ig::tensor pooled_head(ig::tensor x, int classes) {
    return ig::dense(ig::global_avg_pool(x), "fc", {.units = classes});
}

} // namespace workloads
