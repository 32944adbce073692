/// Learns three spiral arms on every rank of an MPI job, and goes on from its checkpoint if there is one.
/// Usage: mpirun -n 2 data_parallel [CHECKPOINT]
#include <ingrain/dist/mpi.hpp>
#include <ingrain/io/checkpoint.hpp>

#include <filesystem>
#include <iostream>
#include <numbers>

namespace {

namespace ig = ingrain;

struct classifier {
    static constexpr void build(ig::graph& g) {
        auto x = g.input("point", {ig::batch, 2});
        for (const int i : {0, 1}) x = ig::relu(ig::dense(x, {"hidden", i}, {.units = 32}));
        g.output("logits", ig::dense(x, "head", {.units = 3}));
    }
};

auto spirals(std::size_t count) {
    xt::xtensor<double, 2> points = xt::zeros<double>({count, std::size_t{2}});
    std::vector<int> arms(count);
    for (std::size_t at = 0; at < count; ++at) {
        arms[at] = static_cast<int>(at % 3);
        const double radius = 0.1 + static_cast<double>(at) / static_cast<double>(count);
        const double angle = 4 * radius + arms[at] * 2 * std::numbers::pi / 3;
        points(at, 0) = radius * std::cos(angle);
        points(at, 1) = radius * std::sin(angle);
    }
    return ig::in_memory(std::move(points), std::move(arms));
}

bool learns(const std::string& path) {
    const ig::mpi::session session;
    ig::mpi::trainer<classifier, ig::cross_entropy, ig::adam, ig::options{.batch = 32}> trainer(
        {.optimizer = {.learning_rate = 0.01}});

    ig::fit_options plan{.epochs = 20, .batch_size = 32};
    if (std::filesystem::exists(path)) plan = ig::load_checkpoint(trainer, path);
    const ig::fit_state done =
        ig::fit(trainer, spirals(1001), spirals(200), plan, ig::accuracy{}, ig::progress(), ig::checkpoints{path});
    return done.history.back()["validation_accuracy"] > 0.95;
}

} // namespace

int main(int argc, char** argv) try {
    return learns(argc > 1 ? argv[1] : "spirals.safetensors") ? 0 : 1;
} catch (const ig::error& failure) {
    std::cerr << failure.what() << '\n';
    return 1;
}
