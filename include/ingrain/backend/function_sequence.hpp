/// Functions that run one after another, fixed at compile time.
#pragma once

#include <ingrain/base/list.hpp>
#include <ingrain/ir/node.hpp>

namespace ingrain::detail {

/// Names its functions by number: `function<Index>` has a static `run`, and `indices<Stage>()` lists those of a stage.
/// (A list of the function types themselves would make symbols of many kilobytes.)
template <class Source>
concept function_source = requires { Source::template indices<stage::forward>(); };

/// The forward functions, then their gradients from last to first, then any weight updates that were deferred.
template <function_source Source> struct function_sequence {
    template <stage Stage, copyable Frame> INGRAIN_INLINE static void run(const Frame& frame) {
        run_each<Stage>(frame, std::make_integer_sequence<int, Source::template indices<Stage>().size()>{});
    }

private:
    template <stage Stage, copyable Frame, int... Position>
    INGRAIN_INLINE static void run_each([[maybe_unused]] const Frame& frame,
                                        std::integer_sequence<int, Position...> /*positions*/) {
        [[maybe_unused]] constexpr auto indices = Source::template indices<Stage>();
        // clang refuses a fold over more than 256 items.
        [[maybe_unused]] const bool in_order[] = {true,
                                                  (Source::template function<indices[Position]>::run(frame), true)...};
    }
};

} // namespace ingrain::detail
