/// Operations that have no input.
#pragma once

#include <ingrain/backend/cpu/cpu.hpp>
#include <ingrain/base/simd_memory.hpp>
#include <ingrain/ops/dropout.hpp>
#include <ingrain/ops/gather.hpp>

#include <cstdint>
#include <cstring>

namespace ingrain {

template <architecture Arch, layout_tag Layout> struct trainable_op<ops::arange, backend::cpu<Arch>, Layout> {
    INGRAIN_INLINE static void forward(const kernel_call auto& c) {
        with_element_of<role::output, 0>(c, [&]<class Element>() INGRAIN_INLINE_LAMBDA {
            const auto y = output<0, Element>(c);
            for (int at = 0; at < y.shape[0]; ++at) y.data[at] = static_cast<Element>(at);
        });
    }
};

template <architecture Arch, layout_tag Layout> struct trainable_op<ops::random_mask, backend::cpu<Arch>, Layout> {
    static constexpr kernel_plan plan(const signature& s) {
        return {.name = "hash", .cycles = s.output().size() * 12 / lanes};
    }
    static constexpr masking prepare(const signature& s) { return s.options.as<masking>(); }

    INGRAIN_INLINE static void forward(const kernel_call auto& c) {
        const masking options = *prepared<prepare>(c);
        const detail::random_stream stream = c.random.split(options.ordinal);
        const auto y = output<0, std::uint8_t>(c);
        words offsets{};
        for (int lane = 0; lane < lanes; ++lane) offsets[lane] = static_cast<std::uint32_t>(lane);
        // Whole vectors, for a buffer's size is a multiple of memory_alignment.
        const interval part = c.worker.share(detail::divide_up(y.shape.size(), lanes));
        for (isize at = part.begin * lanes; at < part.end * lanes; at += lanes) {
            const auto kept = stream.narrow_bits(offsets + static_cast<std::uint32_t>(at)) >= options.threshold;
            const bytes mask = __builtin_convertvector(-kept, bytes);
            std::memcpy(y.data + at, &mask, sizeof(mask));
        }
    }

private:
    static constexpr int lanes = simd::lanes<simd::floats<Arch>>;
    using words = typename simd::detail::plain_vector<std::uint32_t, lanes>::type;
    using bytes = typename simd::detail::plain_vector<std::uint8_t, lanes>::type;
};

} // namespace ingrain
