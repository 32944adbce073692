/// Cuts a batch of padded sequences into passes of like length. The cut follows from the lengths alone.
#pragma once

#include <ingrain/base/sizes.hpp>

#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

namespace ingrain::detail {

/// The few lengths at which passes run, and how many samples each takes.
struct length_ladder {
    int longest = 1;
    int batch = 1;
    int tokens = 1; ///< The most in a pass, unless one sample has more.

    /// 8, 16, 24, 32, 48, 64, 96, 128 and so on, up to `longest`.
    int rung_for(int length) const {
        isize rung = 8;
        for (isize step = 8; rung < length; rung += step) step *= rung == 4 * step ? 2 : 1;
        return static_cast<int>(lesser(rung, longest));
    }
    std::vector<int> rungs() const {
        std::vector<int> all{rung_for(1)};
        while (all.back() < longest) all.push_back(rung_for(all.back() + 1));
        return all;
    }
    int samples_at(int rung) const { return std::clamp(tokens / rung, 1, batch); }
};

class length_passes {
public:
    struct pass {
        std::span<const std::size_t> samples;
        int length = 0;
    };

    /// The cut with the fewest tokens, where each pass counts as `overhead` more. With none, every sample runs at its
    /// own rung. The passes last until the next call.
    std::span<const pass> cut(std::span<const int> lengths, const length_ladder& ladder, int overhead) {
        order_.resize(lengths.size());
        std::iota(order_.begin(), order_.end(), std::size_t{0});
        std::ranges::sort(order_, {}, [&](std::size_t sample) { return std::pair(lengths[sample], sample); });
        const auto rung_before = [&](std::size_t end) { return ladder.rung_for(lengths[order_[end - 1]]); };

        best_.assign(lengths.size() + 1, {});
        for (std::size_t end = 1; end <= lengths.size(); ++end) {
            const int rung = rung_before(end);
            const std::size_t most = std::min(end, static_cast<std::size_t>(ladder.samples_at(rung)));
            for (std::size_t count = 1; count <= most; ++count) {
                const isize cost = best_[end - count].cost + overhead + static_cast<isize>(count) * rung;
                if (count == 1 || cost <= best_[end].cost) best_[end] = {cost, count};
            }
        }
        passes_.clear();
        passes_.reserve(lengths.size());
        for (std::size_t end = lengths.size(); end > 0; end -= best_[end].last)
            passes_.push_back({std::span(order_).subspan(end - best_[end].last, best_[end].last), rung_before(end)});
        return passes_;
    }

private:
    /// The best cut of the shortest so many samples.
    struct partial_cut {
        isize cost = 0;
        std::size_t last = 0; ///< The samples in its last pass.
    };

    std::vector<std::size_t> order_;
    std::vector<partial_cut> best_;
    std::vector<pass> passes_;
};

} // namespace ingrain::detail
