/// The gradients that wait for a deferred update.
#pragma once

#include <ingrain/base/sizes.hpp>

#include <cmath>
#include <concepts>
#include <cstdint>
#include <span>

namespace ingrain::detail {

/// Which batches are in the sums. The first has weight 1, so that alone it keeps the eager schedule's bits.
class gradient_sum {
public:
    /// Whether the sums wait for an update. Otherwise the next batch replaces them.
    bool open() const { return batches_ > 0; }
    std::uint64_t batches() const { return batches_; }
    void close() { batches_ = 0; }

    /// The weight of one more batch. With `average`, batches count by their samples.
    double add(int samples, bool average) {
        if (batches_++ == 0) {
            first_samples_ = samples;
            weights_ = 0;
        }
        const double weight = average ? samples / first_samples_ : 1;
        weights_ += weight;
        scale_ = average ? 1 / weights_ : 1;
        return weight;
    }

    /// From the sums to the gradients.
    double scale() const { return scale_; }
    /// As PyTorch's clip_grad_norm_ does.
    void clip(double norm, double most) {
        if (const double factor = most / (norm + 1e-6); factor < 1) scale_ *= factor;
    }

private:
    std::uint64_t batches_ = 0;
    double first_samples_ = 1;
    double weights_ = 1;
    double scale_ = 1;
};

/// Of values that fill whole blocks of memory_alignment bytes. In double, where no float's square overflows.
template <std::floating_point Scalar> double euclidean_norm(std::span<const Scalar> values) {
    constexpr std::size_t block = memory_alignment / sizeof(Scalar);
    double sums[block]{};
    for (std::size_t start = 0; start < values.size(); start += block) {
        INGRAIN_UNROLL
        for (std::size_t at = 0; at < block; ++at) sums[at] += double{values[start + at]} * double{values[start + at]};
    }
    double total = 0;
    for (const double sum : sums) total += sum;
    return std::sqrt(total);
}

} // namespace ingrain::detail
