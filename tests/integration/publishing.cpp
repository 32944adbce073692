/// A learner publishes while a predictor reads. Built with ThreadSanitizer; it also checks that no prediction mixes
/// two versions of the weights, and that none goes back in time.
#include <ingrain/ingrain.hpp>

#include <cstdio>
#include <thread>

namespace {

namespace ig = ingrain;
constexpr int size = 1 << 16, steps = 40; // large enough that the learner's two threads share the update

/// Every weight grows by exactly 1 a step.
struct counter {
    static constexpr void build(ig::graph& g) {
        const ig::tensor all = g.parameter("all", {size}, ig::init::zeros) * g.input("one", {1});
        g.output("all", all);
        g.loss("growth", -ig::sum(all));
    }
};
using learner_type = ig::trainer<counter, ig::own_losses, ig::sgd>;
using reader_type = ig::predictor_of<learner_type, 1>;
constexpr std::array one{1.0F};

} // namespace

int main() {
    learner_type learner({.optimizer = {.learning_rate = 1}, .threads = 2});
    ig::mailbox box(learner);
    reader_type reader(box);
    bool sound = !reader.refresh() && !reader_type::try_create(box).ok();

    std::jthread learning([&] {
        for (int step = 0; step < steps; ++step) {
            learner.train(one);
            box.publish();
        }
    });
    std::vector<float> seen(size);
    for (float last = 0; sound && last < steps; last = seen[0]) {
        const bool newer = reader.refresh();
        reader.predict_into(one, seen);
        sound = std::ranges::count(seen, seen[0]) == size && (newer ? seen[0] > last : seen[0] == last);
    }
    std::puts(sound ? "every prediction had one whole version of the weights"
                    : "a prediction had torn or stale weights");
    return sound ? 0 : 1;
}
