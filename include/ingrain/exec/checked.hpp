/// Turns what is wrong with a model into one compile error.
#pragma once

#include <ingrain/base/compile_error.hpp>
#include <ingrain/compiler/compiled.hpp>

namespace ingrain::detail {

/// Stops the compilation unless `Mistake::error` is empty. A class that users name derives from it first, which keeps
/// the compiler's backtrace short.
template <holds_error Mistake> struct checked {
    static_assert(sizeof(verdict<Mistake>) > 0);
};

/// Lets the compiler say why: only it knows which function is not constexpr, or which of its limits was reached.
template <training_recipe Recipe> auto explain_build() {
    [[maybe_unused]] constexpr bool build_and_all_it_calls_must_be_constexpr = rehearse<Recipe>();
}

template <template <class> class Mistake, training_recipe Recipe>
    requires(!builds_at_compile_time<Recipe>)
struct checked<Mistake<Recipe>> {
    using explained = decltype(explain_build<Recipe>());
};

} // namespace ingrain::detail
