/// Choosing the next token from its logits.
#pragma once

#include <ingrain/base/random.hpp>
#include <ingrain/base/status.hpp>

#include <algorithm>
#include <span>
#include <vector>

namespace ingrain {

struct generation_options {
    int max_tokens = 256;
    double temperature = 0; ///< 0 takes the likeliest token.
    double top_p = 1;       ///< Keeps the fewest likeliest tokens whose probabilities reach this.
    int top_k = 0;          ///< Before that, keeps this many; 0 is all.
    /// Divides the positive logits of the tokens so far, the prompt's too, and multiplies the negative ones.
    double repetition_penalty = 1;
    std::uint64_t seed = 0;
    std::vector<std::int32_t> end_tokens{}; ///< Any of them ends the text, as its last token.
    double min_p = 0; ///< After top_p, drops the tokens that are less likely than this share of the likeliest.
};

namespace detail {

inline status check_generation(const generation_options& chosen) {
    const char* const mistake = chosen.max_tokens < 0                       ? "max_tokens cannot be negative"
                                : !(chosen.temperature >= 0)                ? "temperature must be 0 or more"
                                : !(0 <= chosen.top_p && chosen.top_p <= 1) ? "top_p must be from 0 to 1"
                                : !(0 <= chosen.min_p && chosen.min_p <= 1) ? "min_p must be from 0 to 1"
                                : chosen.top_k < 0                          ? "top_k cannot be negative"
                                : !(chosen.repetition_penalty > 0)          ? "repetition_penalty must be positive"
                                                                            : nullptr;
    return mistake == nullptr ? status{} : status(failure::invalid_argument, mistake);
}

class sampler {
public:
    sampler(const generation_options& chosen, std::size_t vocabulary)
        : chosen_(chosen), draws_(random_stream(chosen.seed).split(hash("sampling"))), seen_(vocabulary) {}

    void note(std::span<const std::int32_t> tokens) {
        for (const std::int32_t each : tokens) seen_[static_cast<std::size_t>(each)] = true;
    }

    /// The logits must be finite.
    std::int32_t choose(std::span<float> logits) {
        const auto penalty = static_cast<float>(chosen_.repetition_penalty);
        for (std::size_t at = 0; at < logits.size() && penalty != 1; ++at)
            if (seen_[at]) logits[at] = logits[at] < 0 ? logits[at] * penalty : logits[at] / penalty;
        const auto best = std::ranges::max_element(logits);
        if (chosen_.temperature == 0) return static_cast<std::int32_t>(best - logits.begin());

        candidates_.clear();
        for (std::int32_t id = 0; const float logit : logits)
            candidates_.push_back({std::exp(double{logit - *best} / chosen_.temperature), id++});
        narrow();
        std::erase_if(candidates_, [this](const candidate& each) { return each.weight < chosen_.min_p; });
        double left = draws_.uniform(drawn_++) * total();
        for (const candidate& each : candidates_)
            if ((left -= each.weight) < 0) return each.id;
        return static_cast<std::int32_t>(best - logits.begin());
    }

private:
    struct candidate {
        double weight;
        std::int32_t id;
    };

    static bool likelier(const candidate& a, const candidate& b) {
        return a.weight != b.weight ? a.weight > b.weight : a.id < b.id;
    }

    double total() const {
        double sum = 0;
        for (const candidate& each : candidates_) sum += each.weight;
        return sum;
    }

    void narrow() {
        if (chosen_.top_k > 0 && chosen_.top_k < std::ssize(candidates_)) {
            std::partial_sort(candidates_.begin(), candidates_.begin() + chosen_.top_k, candidates_.end(), likelier);
            candidates_.resize(static_cast<std::size_t>(chosen_.top_k));
        }
        if (chosen_.top_p == 1) return;
        // Those below this cannot add up to what is left out, so they need no sorting. The best has a weight of 1.
        const double whole = total(),
                     least = std::min((1 - chosen_.top_p) * whole / static_cast<double>(candidates_.size()), 1.0);
        std::erase_if(candidates_, [=](const candidate& each) { return each.weight < least; });
        std::sort(candidates_.begin(), candidates_.end(), likelier);
        std::size_t kept = 1;
        for (double sum = candidates_[0].weight; kept < candidates_.size() && sum < chosen_.top_p * whole; ++kept)
            sum += candidates_[kept].weight;
        candidates_.resize(kept);
    }

    const generation_options& chosen_;
    random_stream draws_;
    std::uint64_t drawn_ = 0;
    std::vector<bool> seen_;
    std::vector<candidate> candidates_;
};

} // namespace detail
} // namespace ingrain
