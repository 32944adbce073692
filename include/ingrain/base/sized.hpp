/// Storage whose size is a constant for the compiled executor, and a value for the run-time one.
#pragma once

#include <ingrain/base/callable.hpp>

#include <array>
#include <concepts>
#include <span>
#include <vector>

namespace ingrain::detail {

template <copyable Item, std::size_t Size> struct sized : std::array<Item, Size> {
    constexpr void resize(std::size_t /*size*/) {}
};
template <copyable Item> struct sized<Item, std::dynamic_extent> : std::vector<Item> {};

} // namespace ingrain::detail
