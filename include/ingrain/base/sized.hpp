/// Storage whose size is a constant for the compiled executor, and a value for the run-time one.
#pragma once

#include <array>
#include <concepts>
#include <span>
#include <vector>

namespace ingrain::detail {

template <std::semiregular Item, std::size_t Size> struct sized : std::array<Item, Size> {
    constexpr void resize(std::size_t /*size*/) {}
};
template <std::semiregular Item> struct sized<Item, std::dynamic_extent> : std::vector<Item> {};

} // namespace ingrain::detail
