/// A list of types.
#pragma once

#include <concepts>
#include <tuple>
#include <type_traits>

namespace ingrain::detail {

template <class... Types> struct type_list {
    static constexpr int size = sizeof...(Types);

    template <int Index> using at = std::tuple_element_t<static_cast<std::size_t>(Index), std::tuple<Types...>>;

    /// Or -1.
    template <class Wanted>
    static constexpr int index_of = [] {
        int at = 0;
        return ((std::same_as<Wanted, Types> || (++at, false)) || ...) ? at : -1;
    }();

    /// With one more at the end, unless it is there already.
    template <class More>
    using with = std::conditional_t<(std::same_as<More, Types> || ...), type_list, type_list<Types..., More>>;
};

} // namespace ingrain::detail
