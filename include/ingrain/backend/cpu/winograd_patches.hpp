/// The patches that Winograd's transforms work on, and when they pay.
#pragma once

#include <ingrain/backend/cpu/correlate.hpp>
#include <ingrain/backend/cpu/winograd_transforms.hpp>

namespace ingrain::detail::cpu::winograd {

/// The result, cut into patches of side x side pixels that are numbered through all images.
struct patching {
    image_size source;
    image_size result;
    isize top = 0; ///< Where the first patch starts in the source.
    isize left = 0;
    isize down = 1;
    isize across = 1;
    isize most = 1;
    batched_count count;
    isize zero_floats = 0; ///< At the start of each thread's scratch, for rows outside an image.

    constexpr patching() = default;
    constexpr patching(const sweep& s, isize outputs)
        : source{s.y.source, s.x.source, s.channels}, result{s.y.result, s.x.result, outputs}, top(start_of(s.y)),
          left(start_of(s.x)), down(divide_up(s.y.result, side)), across(divide_up(s.x.result, side)),
          most(s.images * down * across), count(most, s.batch),
          zero_floats(round_up(points * greater(s.channels, outputs), line_floats)) {}

    struct corner {
        isize image, y, x;
    };
    INGRAIN_INLINE constexpr corner corner_of(isize patch) const {
        const isize row = patch / across;
        return {row / down, row % down * side, patch % across * side};
    }

    /// Where to start prefetching, in images of this size, for the patches from this one on. That is a row of patches
    /// further, since the first of a row needs the start of all its lines.
    INGRAIN_INLINE constexpr isize beyond(isize patch, const image_size& of) const {
        const corner at = corner_of(patch);
        return ((at.image * of.height + at.y + side) * of.width + at.x * side) * of.channels;
    }
    INGRAIN_INLINE constexpr isize source_beyond(isize patch) const {
        return beyond(patch, source) + source.width * source.channels;
    }
    /// The step that prefetches the source of a block of patches in so many calls.
    constexpr isize source_step(isize block, isize calls) const {
        return prefetch_step(most / (down * across) * source.height * source.width * source.channels,
                             block * side * side * source.channels, calls);
    }

    /// A rough cost of the products and of all three transforms.
    constexpr isize cycles(isize lanes) const {
        constexpr isize transform = 80;
        const isize inputs = source.channels, in = divide_up(inputs, lanes), out = divide_up(result.channels, lanes);
        return most * (out * inputs * planes / 2 + transform * (in + out)) + transform * inputs * out;
    }

private:
    static constexpr isize start_of(const axis_sweep& axis) {
        return axis.transposed ? axis.window.before + 1 - taps : -axis.window.before;
    }
};

/// Whether it applies, and clearly saves time. First layers keep the definition, under which the blank parts of a
/// picture give exact zeros and ties.
constexpr bool pays(const convolution_shape& s, const machine& m) {
    for (const window_axis& axis : {s.window.y, s.window.x})
        if (axis.taps != taps || axis.stride != 1 || axis.dilation != 1) return false;
    const isize direct = s.out.samples * s.out.pixels() * weight_packing_of(s, m).size() / (isize{2} * m.lanes);
    return s.groups == 1 && lesser(s.in.channels, s.out.channels) >= 8 &&
           5 * patching(s.swept(false), s.out.channels).cycles(m.lanes) < 4 * direct;
}

/// Transforms all channels of the source pixels that these patches read, into the rows of `target`.
template <simd::value Value, handle_of<patching> Patches, callable<isize> Row>
INGRAIN_INLINE void transform_source(Patches patches, interval part, const float* source, const float* zeros,
                                     const Row& target, isize plane) {
    const image_size of = patches->source;
    INGRAIN_ROLLED
    for (isize patch = part.begin; patch < part.end; ++patch) {
        const patching::corner at = patches->corner_of(patch);
        transform_pixels<Value, points>(source + at.image * of.height * of.width * of.channels, of, at.y + patches->top,
                                        at.x + patches->left, of.channels, zeros, target(patch), plane);
    }
}

} // namespace ingrain::detail::cpu::winograd
