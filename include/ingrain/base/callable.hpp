/// Concepts for the lambdas that kernels pass around. A model makes thousands of those, and std::invocable would
/// instantiate dozens of traits for each.
#pragma once

#include <type_traits>

namespace ingrain::detail {

template <class Body, class... Arguments>
concept callable = requires(Body& body, Arguments&... arguments) { body(arguments...); };

/// A lambda with template parameters, which cannot be tried without compiling it.
template <class Body>
concept generic_lambda = std::is_class_v<Body>;

} // namespace ingrain::detail
