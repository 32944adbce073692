/// A simulated pendulum of 1 m and 1 kg with a motor of 2 Nm, and a memory of all that was tried on it.
#pragma once

#include <ingrain/base/xtensor.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <random>
#include <vector>

namespace pendulum {

/// The cosine and sine of the angle from upright, and the angular speed.
using state = std::array<float, 3>;

/// A row for each.
struct transitions {
    xt::xtensor<float, 2> before, action, reward, after;
};

class world {
public:
    /// The sum of rewards over ten seconds from a random angle. The policy gives a torque from -1 to 1.
    double play(std::invocable<const state&> auto policy) {
        constexpr float pi = std::numbers::pi_v<float>, tick = 0.05F;
        float angle = std::uniform_real_distribution(-pi, pi)(random_), speed = noise(0.5F);
        const auto observe = [&] { return state{std::cos(angle), std::sin(angle), speed / 4}; };
        double total = 0;
        for (int left = 200; left > 0; --left) {
            const state before = observe();
            const float action = std::clamp(policy(before), -1.0F, 1.0F), tilt = std::remainder(angle, 2 * pi);
            const float reward = -(tilt * tilt + 0.1F * speed * speed + 0.004F * action * action);
            speed = std::clamp(speed + (15 * std::sin(angle) + 6 * action) * tick, -8.0F, 8.0F);
            angle += speed * tick;
            memory_.push_back({before, action, reward, observe()});
            total += reward;
        }
        return total;
    }

    /// Random moments of the past, with rewards scaled to about 1.
    transitions recall(std::size_t count) {
        const auto table = [=](std::size_t width) { return xt::xtensor<float, 2>::from_shape({count, width}); };
        transitions drawn{table(3), table(1), table(1), table(3)};
        for (std::size_t row = 0; row < count; ++row) {
            const moment& one = memory_[random_() % memory_.size()];
            std::ranges::copy(one.before, &drawn.before(row, 0));
            std::ranges::copy(one.after, &drawn.after(row, 0));
            drawn.action(row, 0) = one.action;
            drawn.reward(row, 0) = one.reward / 10;
        }
        return drawn;
    }

    float noise(float deviation) { return std::normal_distribution(0.0F, deviation)(random_); }

private:
    struct moment {
        state before;
        float action, reward;
        state after;
    };

    std::mt19937 random_;
    std::vector<moment> memory_;
};

} // namespace pendulum
