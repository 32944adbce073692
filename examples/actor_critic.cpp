/// An actor-critic (DDPG) learns to swing up and balance a pendulum whose motor is too weak to lift it directly.
#include "pendulum.hpp"

#include <ingrain/ingrain.hpp>

#include <cstdio>

namespace ig = ingrain;

constexpr int batch = 64, episodes = 100;
constexpr float discount = 0.98F;

constexpr ig::tensor perceptron(ig::tensor x) {
    for (const int layer : {0, 1}) x = ig::relu(ig::dense(x, {"hidden", layer}, {.units = 64}));
    return ig::dense(x, "head", {.units = 1});
}

struct policy {
    static constexpr void build(ig::graph& g) {
        g.output("action", ig::tanh(perceptron(g.input("state", {ig::batch, 3}))));
    }
};

struct worth {
    static constexpr void build(ig::graph& g) {
        g.output("value",
                 perceptron(ig::concat({g.input("state", {ig::batch, 3}), g.input("action", {ig::batch, 1})})));
    }
};

using actor_type = ig::trainer<policy, ig::caller_gradients, ig::adam, ig::options{.batch = batch}>;
using critic_type =
    ig::trainer<worth, ig::caller_gradients, ig::adam, ig::options{.batch = batch, .input_gradients = true}>;

struct agent {
    actor_type actor;
    critic_type critic;
    ig::predictor_of<actor_type, 1> controller{actor};
    ig::predictor_of<actor_type, batch> slow_actor; // these two trail the others, which steadies the targets
    ig::predictor_of<critic_type, batch> slow_critic;

    explicit agent(std::uint64_t seed) : actor({.seed = seed}), critic({.seed = seed}) { follow(1); }

    float act(const pendulum::state& now) { return controller.predict(now)(0, 0); }

    void learn(const pendulum::transitions& past) {
        // The critic lowers the squared distance to the reward plus the value of what came next.
        const auto next = slow_critic.predict(past.after, slow_actor.predict(past.after));
        const auto estimate = critic.forward(past.before, past.action);
        critic.backward((estimate - past.reward - discount * next) * (2.0F / batch));
        critic.update();

        // The actor climbs the critic's slope, which teaches the critic nothing.
        critic.forward(past.before, actor.forward(past.before));
        critic.backward(std::vector(batch, -1.0F / batch));
        critic.discard_gradients();
        actor.backward(critic.input_gradient<1>());
        actor.update();
        follow(0.005);
    }

    void follow(double share) {
        ig::average_weights(slow_actor, actor, share);
        ig::average_weights(slow_critic, critic, share);
    }
};

int main() {
    agent learner(1);
    pendulum::world world;
    for (int episode = 1; episode <= episodes; ++episode) {
        const double pace = ig::schedule::cosine{.from = 1, .steps = episodes}(episode - 1);
        learner.actor.optimizer().learning_rate = 3e-4 * pace;
        learner.critic.optimizer().learning_rate = 3e-3 * pace;
        const double total = world.play([&](const pendulum::state& now) {
            if (episode > 5) learner.learn(world.recall(batch));
            return learner.act(now) + world.noise(episode > 5 ? 0.2F : 1);
        });
        if (episode % 20 == 0) std::printf("episode %3d  return %6.0f\n", episode, total);
    }

    // Random torques get about -1200, and swinging up and staying there about -150.
    double mean = 0;
    for (int trial = 0; trial < 100; ++trial)
        mean += world.play([&](const pendulum::state& now) { return learner.act(now); }) / 100;
    std::printf("mean return of 100 trials: %.0f\n", mean);
    return mean > -200 ? 0 : 1;
}
