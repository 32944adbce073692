/// Functions that run one after another, fixed at compile time.
#pragma once

#include <ingrain/base/list.hpp>
#include <ingrain/ir/node.hpp>

namespace ingrain::detail {

/// Names its functions by number: `function<Index>` has a static `run`, and `indices<Stage>()` lists those of a stage.
/// (A list of the function types themselves would make symbols of many kilobytes.)
/// With `in_parts`, a stage calls them through functions of a few each.
template <class Source>
concept function_source = requires { Source::template indices<stage::forward>(); };

/// The forward functions, then their gradients from last to first, then any weight updates that were deferred.
template <function_source Source> struct function_sequence {
    template <stage Stage, copyable Frame> INGRAIN_INLINE static void run(const Frame& frame) {
        constexpr int count = indices<Stage>.size();
        if constexpr (Source::in_parts)
            for_each_index<static_cast<int>(divide_up(count, part_size))>(
                [&]<int At>() INGRAIN_INLINE_LAMBDA { run_part<Stage, At * part_size>(frame); });
        else
            run_each<Stage, 0>(frame, std::make_integer_sequence<int, count>{});
    }

private:
    /// The time to compile a function grows faster than its length, even if it is nothing but calls.
    static constexpr int part_size = 8;

    template <stage Stage> static constexpr auto indices = Source::template indices<Stage>();

    template <stage Stage, int First, copyable Frame> INGRAIN_NOINLINE static void run_part(const Frame& frame) {
        run_each<Stage, First>(frame,
                               std::make_integer_sequence<int, lesser(part_size, indices<Stage>.size() - First)>{});
    }

    template <stage Stage, int First, copyable Frame, int... Position>
    INGRAIN_INLINE static void run_each([[maybe_unused]] const Frame& frame,
                                        std::integer_sequence<int, Position...> /*positions*/) {
        // clang refuses a fold over more than 256 items.
        [[maybe_unused]] const bool in_order[] = {
            true, (Source::template function<indices<Stage>[First + Position]>::run(frame), true)...};
    }
};

} // namespace ingrain::detail
