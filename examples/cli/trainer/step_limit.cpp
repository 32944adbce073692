#include "step_limit.hpp"

#include "parts.hpp"

#include <ingrain/io/model_outline.hpp>

namespace ingrain::cli {
namespace {

/// A limit is how far a step may move a weight, as a share of the root mean square of its tensor.
constexpr double least_limit = 0x1p-13;
/// For a brief run. A trial on a small batch may favour far longer steps than the whole data does.
constexpr double brief_limit = 0x1p-10, new_head_factor = 4;

/// An initializer draws all rows of a weight alike. Training, and folding a norm into it, make their sizes differ by
/// more than chance would: this is a chi-square test of that, at six standard deviations.
bool looks_trained(const std::vector<float>& values, std::size_t rows) {
    const std::size_t width = values.size() / rows;
    std::vector<double> squares(rows);
    double total = 0, fourths = 0;
    for (std::size_t at = 0; const double value : values) {
        squares[at++ / width] += value * value;
        total += value * value;
        fourths += value * value * value * value;
    }
    if (rows < 2 || total == 0) return false;
    // The variance of a square over its squared mean: 0.8 for uniform draws, and 2 for normal ones.
    const double scatter = std::clamp(fourths * static_cast<double>(values.size()) / (total * total) - 1, 0.8, 2.0);
    double statistic = 0;
    for (const double square : squares)
        statistic += std::pow(square * static_cast<double>(rows) / total - 1, 2) * static_cast<double>(width) / scatter;
    const auto freedom = static_cast<double>(rows - 1);
    return statistic > freedom + 6 * std::sqrt(2 * freedom);
}

double root_mean_square(const std::vector<float>& values) {
    double squares = 0;
    for (const double value : values) squares += value * value;
    return std::sqrt(squares / static_cast<double>(values.size()));
}

/// For each tensor, what its limit is a share of. 0 stands for its own size.
using tensor_sizes = std::map<std::string, double, std::less<>>;

/// The weights that train, but for those of a new head or else of the last layer that has any.
tensor_sizes body_of(const model_file& model) {
    const std::vector<std::vector<model_parameter>> layers = layers_of(model);
    bool past_head = std::ranges::any_of(model.parameters(), &model_parameter::fresh);
    tensor_sizes body;
    for (std::size_t position = layers.size(); position-- > 0;) {
        bool is_layer = false;
        for (const model_parameter& each : layers[position]) {
            if (each.kind != parameter_kind::weight) continue;
            if (past_head && !each.frozen && !each.fresh) body.emplace(each.name, 0);
            is_layer = is_layer || each.shape.rank > 1;
        }
        past_head = past_head || is_layer;
    }
    return body;
}

/// An adapter's B starts as zeros, so its size is that at which the product would be as large as the layer's weight. A
/// acts only through B, and needs no limit. Returns whether an adapter in the body is of a trained layer.
bool size_adapters(const model_file& model, tensor_sizes& body) {
    const std::vector<model_parameter> all = model.parameters();
    bool trained = false;
    for (const model_adapter& each : adapters_of(model)) {
        if (body.erase(each.down) == 0) continue;
        const std::vector<float> weight = model.values(each.weight), down = model.values(each.down);
        const shape up = std::ranges::find(all, each.up, &model_parameter::name)->shape;
        const double gain =
            static_cast<double>(model.values(each.scale).front()) * std::sqrt(up[1]) * root_mean_square(down);
        body[each.up] = root_mean_square(weight) / gain;
        trained = trained || looks_trained(weight, static_cast<std::size_t>(up[0]));
    }
    return trained;
}

class fixed_rate final : public observer {
public:
    explicit fixed_rate(double rate) : rate_(rate) {}

    double begin_step(std::int64_t /*step*/) override { return rate_; }
    status batch_done(fit_run& /*run*/) override { return {}; }
    status epoch_done(fit_run& /*run*/) override { return {}; }
    status fit_done(fit_run& /*run*/) override { return {}; }

private:
    double rate_;
};

/// Takes the body's first step, and then shortens it to any limit. The head stays still.
class step_trial {
public:
    step_trial(training_engine& engine, const trainer_state& start, const samples& batch, const tensor_sizes& body)
        : engine_(engine), start_(start), batch_(batch) {
        for (const parameter_info& each : engine.parameters()) {
            if (each.frozen) continue;
            const std::span<float> now = engine.stored_values(each.name);
            tensors_.push_back({each, now, {now.begin(), now.end()}, body.contains(each.name)});
            if (tensors_.back().in_body) tensors_.back().size = body.find(each.name)->second;
        }
    }

    /// The largest limit up to which a longer step gives a lower loss, or nothing if that holds for the whole step.
    /// It looks no further than `enough`.
    std::optional<double> best_limit(double enough) {
        const double rate = start_.optimizer.settings.at("learning_rate");
        double lowest = loss_before_step(rate);
        if (!std::isfinite(lowest)) return std::nullopt;
        measure_steps(start_.optimizer.settings.contains("beta2") ? rate : 0);
        // From below, since a step that wrecks the body may end at a lower loss than a good one.
        for (double limit = 2 * least_limit;; limit *= 2) {
            const bool whole = shorten_step(limit);
            const double loss = loss_before_step(0);
            if (!(loss <= lowest + 1e-4 * std::abs(lowest))) return limit / 2;
            if (whole) return std::nullopt;
            if (limit >= enough) return limit;
            lowest = std::min(lowest, loss);
        }
    }

    rate_factors factors_at(double limit) const {
        rate_factors factors;
        for (const tried& each : tensors_)
            if (each.in_body && each.factor_at(limit) < 1)
                factors.emplace(each.about.name, tuning{.learning_rate = each.factor_at(limit)});
        return factors;
    }

    void undo() const {
        for (const tried& each : tensors_) std::ranges::copy(each.before, each.now.begin());
        engine_.clear_optimizer_state();
        engine_.restore_state(start_);
    }

private:
    struct tried {
        parameter_info about;
        std::span<float> now;
        std::vector<float> before;
        bool in_body;
        double size = 0;   ///< What its limit is a share of.
        double step = 0;   ///< The most that a whole step moves a weight.
        double factor = 1; ///< Of that step, in `now`.

        double factor_at(double limit) const { return !in_body ? 0 : step <= limit * size ? 1 : limit * size / step; }
    };

    /// Always as the first step, so dropout draws the same masks.
    double loss_before_step(double rate) const {
        engine_.restore_state(start_);
        fixed_rate fixed(rate);
        result<fit_state> done = engine_.fit(batch_, some_samples(batch_, {}), {.shuffle = false}, fixed);
        return done ? done.value().history.back()["loss"] : std::numeric_limits<double>::quiet_NaN();
    }

    /// Adam moves any weight by up to `least_step`, however small its first gradient was.
    void measure_steps(double least_step) {
        std::vector<double> sizes;
        for (tried& each : tensors_) {
            if (!each.in_body) continue;
            each.step = least_step;
            double squares = 0;
            for (const float *old = each.before.data(), *now = each.now.data(), *end = now + each.now.size(); now < end;
                 ++old, ++now) {
                squares += static_cast<double>(*old * *old);
                if (least_step == 0) each.step = std::max(each.step, static_cast<double>(std::abs(*now - *old)));
            }
            if (each.about.shape.rank > 1 && squares > 0)
                sizes.push_back(each.size = std::sqrt(squares / static_cast<double>(each.about.shape.size())));
        }
        // The size of a bias, or of zeros, says nothing about how far they may move.
        std::ranges::sort(sizes);
        for (tried& each : tensors_)
            if (each.size == 0) each.size = sizes.empty() ? 1 : sizes[sizes.size() / 2];
    }

    /// Returns whether the limit shortens nothing in the body.
    bool shorten_step(double limit) {
        bool whole = true;
        for (tried& each : tensors_) {
            const double wanted = each.factor_at(limit);
            whole = whole && (wanted == 1 || !each.in_body);
            if (wanted == each.factor) continue;
            const auto ratio = static_cast<float>(wanted / std::exchange(each.factor, wanted));
            const float* old = each.before.data();
            for (float *now = each.now.data(), *end = now + each.now.size(); now < end; ++now, ++old)
                *now = *old + ratio * (*now - *old);
        }
        return whole;
    }

    training_engine& engine_;
    const trainer_state& start_;
    const samples& batch_;
    std::vector<tried> tensors_;
};

} // namespace

rate_factors limit_steps(const training_job& job, training_engine& engine, const trainer_state& start,
                         const samples& training) {
    tensor_sizes body = body_of(job.model);
    const bool adapts_trained = size_adapters(job.model, body);
    const auto is_trained = [&](const model_parameter& each) {
        return body.contains(each.name) && each.shape.rank > 1 &&
               looks_trained(job.model.values(each.name), static_cast<std::size_t>(each.shape[0]));
    };
    if (!adapts_trained && std::ranges::none_of(job.model.parameters(), is_trained)) return {};

    std::vector<std::size_t> drawn = shuffled_order(training.size(), start.seed, -2);
    drawn.resize(std::min(drawn.size(), static_cast<std::size_t>(job.batch_size)));
    const some_samples batch(training, std::move(drawn));
    // The trial's steps are far shorter than those between a quantised weight's values, and must not move its ranges.
    const bool rounds = std::ranges::any_of(job.model.parameters(), &model_parameter::of_rounding);
    if (rounds) engine.stored_values(rounding_switch).front() = 0;
    step_trial trial(engine, start, batch, body);
    const std::optional<double> best = trial.best_limit(job.tunes_briefly ? brief_limit : HUGE_VAL);
    trial.undo();
    if (rounds) engine.stored_values(rounding_switch).front() = 1;
    if (!job.tunes_briefly) return best ? trial.factors_at(*best / limit_margin) : rate_factors{};
    rate_factors factors = trial.factors_at(best.value_or(brief_limit));
    for (const model_parameter& each : job.model.parameters())
        if (each.fresh) factors.emplace(each.name, tuning{.learning_rate = new_head_factor});
    return factors;
}

} // namespace ingrain::cli
