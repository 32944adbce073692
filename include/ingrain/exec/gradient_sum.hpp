/// The gradients that wait for a deferred update.
#pragma once

#include <ingrain/base/sized.hpp>
#include <ingrain/base/sizes.hpp>

#include <array>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <optional>
#include <span>

namespace ingrain::detail {

/// Which batches are in the sums. The first has weight 1, so that alone it keeps the eager schedule's bits.
class gradient_sum {
public:
    /// Whether the sums wait for an update. Otherwise the next batch replaces them.
    bool open() const { return batches_ > 0; }
    std::uint64_t batches() const { return batches_; }
    void close() { batches_ = 0; }

    /// The weight of one more batch. With `average`, batches count by what their loss is a mean over.
    double add(double divisor, bool average) {
        if (batches_++ == 0) weights_ = 0;
        if (weights_ == 0) first_divisor_ = divisor;
        const double weight = !average ? 1 : divisor == 0 ? 0 : divisor / first_divisor_;
        weights_ += weight;
        scale_ = average && weights_ != 0 ? 1 / weights_ : 1;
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
    double first_divisor_ = 1;
    double weights_ = 1;
    double scale_ = 1;
};

/// For losses that are means over different counts, such as a batch's labels and its samples. What a batch weighs in
/// each is known only after the last, so each group of losses has a running mean of its gradients. A batch takes a pass
/// for each group: every group but the last alone, and then all together, which leaves the last one's as a difference.
template <std::floating_point Scalar, std::size_t Groups> class group_means {
public:
    void resize(std::size_t count) { groups_.resize(count); }

    /// What this batch's losses in a group are means over. A group of plain sums has nothing.
    void divide(std::size_t group, std::optional<double> divisor) { groups_[group].divisor = divisor; }

    /// `gradients` holds the result of this pass, and the groups' means follow it in memory. After the last pass it
    /// holds the gradient of all batches so far.
    void take(std::size_t pass, bool first_batch, std::span<Scalar> gradients) {
        const std::size_t last = groups_.size() - 1;
        for (std::size_t at = 0; pass == 0 && at <= last; ++at) {
            group_state& group = groups_[at];
            group.total = group.divisor.value_or(0) + (first_batch ? 0 : group.total);
            group.share = group.total == 0 ? 1 : group.divisor.value_or(0) / group.total;
            group.kept = group.divisor || first_batch ? 1 - group.share : 1;
        }
        const auto mean = [&](std::size_t group) { return gradients.data() + (group + 1) * gradients.size(); };
        if (pass < last) blend(mean(pass), groups_[pass].kept, gradients, groups_[pass].share);
        blend(mean(last), pass == 0 ? groups_[last].kept : 1, gradients, (pass < last ? -1 : 1) * groups_[last].share);
        for (std::size_t group = 0; pass == last && !first_batch && group <= last; ++group)
            blend(gradients.data(), group == 0 ? 0 : 1, {mean(group), gradients.size()}, 1);
    }

private:
    /// to = kept * to + added * from. What is not kept at all may be NaN.
    static void blend(Scalar* to, double kept, std::span<const Scalar> from, double added) {
        const auto old_part = static_cast<Scalar>(kept), new_part = static_cast<Scalar>(added);
        for (std::size_t at = 0; at < from.size(); ++at)
            to[at] = (kept == 0 ? 0 : old_part * to[at]) + new_part * from[at];
    }

    struct group_state {
        std::optional<double> divisor;
        double total = 0;
        double share = 1; ///< Of this batch in the mean,
        double kept = 0;  ///< and of those before.
    };

    sized<group_state, Groups> groups_{};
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
