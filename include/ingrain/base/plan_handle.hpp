/// A kernel's plan as a constant or as a value. Code that reads it through a handle is written once: with a constant
/// its extents fold into the instructions, and with a pointer they are loaded.
#pragma once

#include <ingrain/base/list.hpp>

#include <type_traits>

namespace ingrain::detail {

template <class Source>
concept constant_source = requires { Source::value; };

/// Stands where a pointer to `Source::value` would.
template <constant_source Source> struct constant_plan {
    INGRAIN_INLINE constexpr const auto& operator*() const { return Source::value; }
    INGRAIN_INLINE constexpr const auto* operator->() const { return &Source::value; }
    using source = Source;
};

/// A constant_plan, or a pointer.
template <class Handle, class Plan>
concept handle_of = std::same_as<decltype(*std::declval<Handle>()), const Plan&>;
template <class Handle>
concept plan_handle = requires(Handle plan) { *plan; };
template <class Handle>
concept constant_handle = constant_source<typename Handle::source>;

/// A number, or a std::integral_constant.
template <class Number>
concept extent = std::is_scalar_v<Number> || std::is_scalar_v<decltype(Number::value)>;

template <constant_source Source, auto Member> struct member_of {
    static constexpr auto value = Source::value.*Member;
};

/// Part of a plan, and a constant if that is: a handle to a struct, or an extent.
template <auto Member, plan_handle Handle> INGRAIN_INLINE constexpr auto member([[maybe_unused]] Handle plan) {
    using part = std::remove_cvref_t<decltype((*plan).*Member)>;
    if constexpr (constant_handle<Handle> && std::is_class_v<part>)
        return constant_plan<member_of<typename Handle::source, Member>>{};
    else if constexpr (constant_handle<Handle>)
        return std::integral_constant<part, Handle::source::value.*Member>{};
    else if constexpr (std::is_class_v<part>)
        return &(plan->*Member);
    else
        return plan->*Member;
}

/// Calls body.operator()<chosen>(). Unless `chosen` is a constant, it must be among the `Choices`.
template <auto... Choices, extent Number, generic_lambda Body>
INGRAIN_INLINE void with_constant([[maybe_unused]] Number chosen, const Body& body) {
    if constexpr (std::is_class_v<Number>)
        body.template operator()<Number::value>();
    else
        static_cast<void>(((chosen == Choices && (body.template operator()<Choices>(), true)) || ...));
}

/// Calls body(index) for each index below `count`: unrolled if that is a constant, and otherwise in a loop.
template <extent Count, callable<int> Body> INGRAIN_INLINE void for_each_below(Count count, const Body& body) {
    if constexpr (std::is_class_v<Count>) {
        INGRAIN_UNROLL
        for (int index = 0; index < Count::value; ++index) body(index);
    } else {
        INGRAIN_ROLLED
        for (int index = 0; index < count; ++index) body(index);
    }
}

} // namespace ingrain::detail
