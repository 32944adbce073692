/// The prologue: a convolution normalises and rectifies its input while it reads it, so that the result of those two
/// never lies in memory.
#pragma once

#include <ingrain/backend/cpu/cpu.hpp>
#include <ingrain/ops/standardize.hpp>

namespace ingrain::detail::cpu {

/// The operands that `prologue_input` names.
struct prologue {
    const float* centre = nullptr;
    const float* scale = nullptr;
    const float* weight = nullptr;
    const float* bias = nullptr;
    float lowest = 0;
    float highest = 0;
};

/// Empty unless it is `wanted`, which spares the run-time executor the search.
template <kernel_call Call> INGRAIN_INLINE prologue prologue_of(const Call& c, bool wanted) {
    if constexpr (constant_call<Call>)
        if constexpr (!has_prologue(Call::signature)) return {};
    if (!wanted) return {};
    return {input<prologue_input::centre, float>(c).data,  input<prologue_input::scale, float>(c).data,
            input<prologue_input::weight, float>(c).data,  input<prologue_input::bias, float>(c).data,
            *input<prologue_input::lowest, float>(c).data, *input<prologue_input::highest, float>(c).data};
}

/// A prologue for one vector of channels. Gives the bits that ops::standardize and a rectifier give.
template <simd::value Value> class normaliser {
public:
    INGRAIN_INLINE normaliser(const prologue& by, isize channel, isize count)
        : centre_(simd::load<Value>(by.centre + channel, count)), scale_(simd::load<Value>(by.scale + channel, count)),
          weight_(simd::load<Value>(by.weight + channel, count)), bias_(simd::load<Value>(by.bias + channel, count)),
          lowest_(simd::splat<Value>(by.lowest)), highest_(simd::splat<Value>(by.highest)) {}

    INGRAIN_INLINE Value operator()(Value x) const {
        return simd::min(simd::max(ops::standardize::forward(x, centre_, scale_, weight_, bias_), lowest_), highest_);
    }

private:
    Value centre_, scale_, weight_, bias_, lowest_, highest_;
};

/// Some channels of a run of pixels.
struct pixel_run {
    isize pixels;
    isize first; ///< The channel at which source and target start.
    isize channels;
    isize source_pitch; ///< From pixel to pixel.
    isize target_pitch;
};

/// Touches nothing outside the run.
///
/// for each block of pixels      they share the loads of a channel's numbers, and are few, so memory is read in order
///   for each pair of vectors of channels
///     for each pixel of the block
template <simd::value Value>
INGRAIN_NOINLINE void normalise(const prologue& given, const float* source, float* target, const pixel_run& run) {
    constexpr isize block = 8, lanes = simd::lanes<Value>;
    const prologue by = given; // A vector store may alias anything but a local.
    const isize first = run.first, channels = run.channels, from = run.source_pitch, to = run.target_pitch;
    const auto vector_at = [&](isize at, isize count) INGRAIN_INLINE_LAMBDA {
        return [=, apply = normaliser<Value>(by, first + at, count)](isize pixel) INGRAIN_INLINE_LAMBDA {
            simd::store(target + pixel * to + at, apply(simd::load<Value>(source + pixel * from + at, count)), count);
        };
    };
    for (isize begin = 0, pixels = run.pixels; begin < pixels; begin += block) {
        const auto over_block = [=](const auto&... vectors) INGRAIN_INLINE_LAMBDA {
            INGRAIN_ROLLED
            for (isize pixel = begin, end = lesser(begin + block, pixels); pixel < end; ++pixel) (vectors(pixel), ...);
        };
        isize at = 0;
        for (; at + 2 * lanes <= channels; at += 2 * lanes)
            over_block(vector_at(at, lanes), vector_at(at + lanes, lanes));
        simd::for_each_vector<Value>(channels - at, [&](isize rest, isize count) INGRAIN_INLINE_LAMBDA {
            over_block(vector_at(at + rest, count));
        });
    }
}

} // namespace ingrain::detail::cpu
