/// The options of operators, by their tables and fields in schema.fbs. Those that ingrain does not read are left out.
#pragma once

#include <ingrain/io/models/lite/table.hpp>

namespace ingrain::detail::lite {

enum class padding_rule : std::uint8_t { same, valid };
enum class fused_activation : std::uint8_t { none, relu, relu_n1_to_1, relu6, tanh };

namespace option {

using integer = typed_slot<std::int32_t>;
using real = typed_slot<float>;
using flag = typed_slot<bool>;
using list = typed_slot<dims>;
using border = typed_slot<padding_rule>;
using fused = typed_slot<fused_activation>;

/// Of ADD, SUB, MUL and DIV.
struct arithmetic {
    static constexpr fused activation{0};
};
struct batch_matmul {
    static constexpr flag adjoint_x{0}, adjoint_y{1};
};
/// Of DEPTH_TO_SPACE and SPACE_TO_DEPTH.
struct blocks {
    static constexpr integer block_size{0};
};
struct concatenation {
    static constexpr integer axis{0};
    static constexpr fused activation{1};
};
struct conv_2d {
    static constexpr border padding{0};
    static constexpr integer stride_w{1}, stride_h{2}, dilation_w{4, 1}, dilation_h{5, 1};
    static constexpr fused activation{3};
};
struct depthwise_conv_2d {
    static constexpr border padding{0};
    static constexpr integer stride_w{1}, stride_h{2}, dilation_w{5, 1}, dilation_h{6, 1};
    static constexpr fused activation{4};
};
struct fully_connected {
    static constexpr fused activation{0};
    static constexpr flag shuffled_weights{1}, keep_num_dims{2};
};
struct gather {
    static constexpr integer axis{0}, batch_dims{1};
};
struct gelu {
    static constexpr flag approximate{0};
};
struct if_else {
    static constexpr integer then_subgraph{0}, else_subgraph{1};
};
struct instance_norm {
    static constexpr real epsilon{0};
    static constexpr fused activation{1};
};
struct l2_norm {
    static constexpr fused activation{0};
};
struct leaky_relu {
    static constexpr real alpha{0};
};
struct mirror_pad {
    static constexpr flag symmetric{0};
};
struct one_hot {
    static constexpr integer axis{0};
};
/// Of PACK and UNPACK.
struct pack {
    static constexpr integer axis{1};
};
struct pool_2d {
    static constexpr border padding{0};
    static constexpr integer stride_w{1}, stride_h{2}, filter_w{3}, filter_h{4};
    static constexpr fused activation{5};
};
struct reducer {
    static constexpr flag keep_dims{0};
};
struct reshape {
    static constexpr list new_shape{0};
};
struct resize_bilinear {
    static constexpr flag align_corners{2}, half_pixel_centers{3};
};
struct resize_nearest {
    static constexpr flag align_corners{0}, half_pixel_centers{1};
};
struct rms_norm {
    static constexpr real epsilon{0};
};
struct sequence_lstm {
    static constexpr fused activation{0};
    static constexpr real cell_clip{1};
    static constexpr flag time_major{3}, diagonal_recurrent_tensors{5};
};
struct softmax {
    static constexpr real beta{0};
};
struct squeeze {
    static constexpr list squeeze_dims{0};
};
struct strided_slice {
    static constexpr integer begin_mask{0}, end_mask{1}, ellipsis_mask{2}, new_axis_mask{3}, shrink_axis_mask{4};
    static constexpr flag offset{5};
};
struct transpose_conv {
    static constexpr border padding{0};
    static constexpr integer stride_w{1}, stride_h{2};
    static constexpr fused activation{3};
};
struct while_loop {
    static constexpr integer cond_subgraph{0}, body_subgraph{1};
};

} // namespace option
} // namespace ingrain::detail::lite
