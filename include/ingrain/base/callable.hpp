/// Concepts for the lambdas and values that passes and kernels hand around. A model makes thousands of those, and
/// std::invocable or std::copyable would instantiate dozens of traits for each.
#pragma once

#include <type_traits>

namespace ingrain::detail {

template <class Body, class... Arguments>
concept callable = requires(Body& body, Arguments&... arguments) { body(arguments...); };

template <class Value>
concept copyable = requires(const Value& value) { Value(value); };

/// A lambda with template parameters, which cannot be tried without compiling it.
template <class Body>
concept generic_lambda = std::is_class_v<Body>;

} // namespace ingrain::detail
