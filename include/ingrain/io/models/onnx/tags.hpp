/// The numbers of the fields in onnx.proto, by message. Those that ingrain neither reads nor writes are left out.
#pragma once

#include <cstdint>

namespace ingrain::detail::onnx::tags {

struct model {
    enum : std::uint32_t {
        ir_version = 1,
        producer_name = 2,
        graph = 7,
        opset_import = 8,
        metadata_props = 14,
        functions = 25
    };
};
struct opset {
    enum : std::uint32_t { domain = 1, version = 2 };
};
struct graph {
    enum : std::uint32_t {
        node = 1,
        name = 2,
        initializer = 5,
        input = 11,
        output = 12,
        value_info = 13,
        sparse_initializer = 15,
        metadata_props = 16
    };
};
struct function {
    enum : std::uint32_t {
        name = 1,
        input = 4,
        output = 5,
        node = 7,
        opset_import = 9,
        domain = 10,
        attribute_proto = 11,
        value_info = 12,
        overload = 13
    };
};
struct node {
    enum : std::uint32_t {
        input = 1,
        output = 2,
        name = 3,
        op_type = 4,
        attribute = 5,
        domain = 7,
        overload = 8,
        metadata_props = 9
    };
};
struct attribute {
    enum : std::uint32_t {
        name = 1,
        f = 2,
        i = 3,
        s = 4,
        t = 5,
        g = 6,
        floats = 7,
        ints = 8,
        strings = 9,
        type = 20,
        ref_attr_name = 21
    };
};
struct value_info {
    enum : std::uint32_t { name = 1, type = 2, metadata_props = 4 };
};
struct type {
    enum : std::uint32_t { tensor_type = 1 };
};
struct tensor_type {
    enum : std::uint32_t { elem_type = 1, shape = 2 };
};
struct shape {
    enum : std::uint32_t { dim = 1 };
};
struct dimension {
    enum : std::uint32_t { dim_value = 1, dim_param = 2 };
};
struct tensor {
    enum : std::uint32_t {
        dims = 1,
        data_type = 2,
        float_data = 4,
        int32_data = 5,
        string_data = 6,
        int64_data = 7,
        name = 8,
        raw_data = 9,
        double_data = 10,
        uint64_data = 11,
        external_data = 13,
        data_location = 14
    };
};
/// StringStringEntryProto.
struct entry {
    enum : std::uint32_t { key = 1, value = 2 };
};

} // namespace ingrain::detail::onnx::tags
