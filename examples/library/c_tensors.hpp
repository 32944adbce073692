/// The C API's tensors and buffers, as data for a call.
#pragma once

#include "c_settings.hpp"

#include <variant>

namespace ingrain::c_api {

/// With xtensor 0.24, clang 19 cannot work out the strides' type for a plain svector.
struct extent_list : xt::svector<std::size_t, INGRAIN_MAX_RANK> {
    using svector::svector;
};

} // namespace ingrain::c_api

template <class Item> struct xt::rebind_container<Item, ingrain::c_api::extent_list> {
    using type = svector<Item, INGRAIN_MAX_RANK>;
};

namespace ingrain::c_api {

template <number Value> auto shaped(const ingrain_tensor& given) {
    extent_list extents;
    std::size_t count = 1;
    for (const std::int64_t extent : std::span(given.extents, static_cast<std::size_t>(given.rank))) {
        require(extent > 0 && static_cast<std::size_t>(extent) <= PTRDIFF_MAX / 8 / count, "a tensor has an extent of ",
                extent);
        extents.push_back(static_cast<std::size_t>(extent));
        count *= extents.back();
    }
    return xt::adapt(static_cast<const Value*>(given.values), count, xt::no_ownership(), extents);
}

template <number Value> using shaped_values = decltype(shaped<Value>({}));

/// Calls use(Value{}) for a type's values.
template <std::invocable<float> Use> void with_type(ingrain_type type, const Use& use) {
    switch (type) {
    case INGRAIN_FLOAT32: return use(float{});
    case INGRAIN_INT32: return use(std::int32_t{});
    case INGRAIN_INT64: return use(std::int64_t{});
    case INGRAIN_UINT8: return use(std::uint8_t{});
    default: throw error(failure::invalid_argument, "a tensor's type is no ingrain_type");
    }
}

/// A model keeps one, so that a call allocates nothing.
struct call_data {
    std::vector<std::variant<shaped_values<float>, shaped_values<std::int32_t>, shaped_values<std::int64_t>,
                             shaped_values<std::uint8_t>>>
        tensors;
    std::vector<
        std::variant<std::span<float>, std::span<std::int32_t>, std::span<std::int64_t>, std::span<std::uint8_t>>>
        buffers;

    void take(const ingrain_tensor* given, std::size_t count) {
        require(given != nullptr || count == 0, "the tensors are null");
        tensors.clear();
        tensors.reserve(count);
        for (const ingrain_tensor& each : std::span(given, count)) {
            require(each.values != nullptr, "the values of tensor ", tensors.size(), " are null");
            require(each.rank >= 0 && each.rank <= INGRAIN_MAX_RANK, "tensor ", tensors.size(), " has rank ",
                    each.rank);
            with_type(each.type, [&]<number Value>(Value) {
                tensors.emplace_back(std::in_place_type<shaped_values<Value>>, shaped<Value>(each));
            });
        }
    }

    void take(const ingrain_buffer* given, std::size_t count) {
        require(given != nullptr || count == 0, "the buffers are null");
        buffers.clear();
        for (const ingrain_buffer& each : std::span(given, count)) {
            require(each.values != nullptr, "the values of buffer ", buffers.size(), " are null");
            with_type(each.type, [&]<number Value>(Value) {
                buffers.emplace_back(std::span(static_cast<Value*>(each.values), each.count));
            });
        }
    }
};

} // namespace ingrain::c_api
