/// The code in docs/data.md, run in a folder of its own on files that it first writes.
#include <ingrain/ingrain.hpp>
#include <ingrain/io/checkpoint.hpp>
#include <ingrain/io/csv.hpp>
#include <ingrain/io/npy.hpp>

namespace ig = ingrain;

struct net {
    static constexpr void build(ig::graph& g) {
        g.output("logits", ig::dense(g.input("x", {ig::batch, 2}), "head", {.units = 2}));
    }
};

bool learns() {
    ig::trainer<net, ig::cross_entropy, ig::sgd, ig::options{.batch = 2}, ig::backend::reference> trainer(
        {.optimizer = {.learning_rate = 2}});
    ig::write_npy("inputs.npy", xt::xtensor<std::uint8_t, 2>{{255, 0}, {0, 255}});
    ig::detail::write_file("labels.csv", std::string("name,label\nleft,0\nright,1\n")).check();
    ig::save_weights(trainer, "pretrained.safetensors");

    const ig::array_file inputs = ig::open_npy("inputs.npy").scaled(1 / 255.0);
    const ig::array_file labels = ig::open_csv("labels.csv", {.columns = {"label"}}).reshaped({});
    auto data = ig::from_files(inputs, labels);

    ig::load_weights(trainer, "pretrained.safetensors", {.skip = "head"});
    ig::save_weights(trainer, "tuned.safetensors");

    ig::fit_options options{.epochs = 3};
    if (std::filesystem::exists("run.checkpoint")) options = ig::load_checkpoint(trainer, "run.checkpoint");
    ig::fit(trainer, data, options, ig::checkpoints{.path = "run.checkpoint", .every_steps = 500});

    const std::vector<ig::epoch_record> history = ig::load_checkpoint(trainer, "run.checkpoint").start.history;
    return trainer.steps() == 3 && history.at(2)["loss"] < history[0]["loss"] / 2;
}

int main() {
    std::string folder = std::filesystem::temp_directory_path() / "ingrain-docs-XXXXXX";
    if (mkdtemp(folder.data()) == nullptr) return 1;
    std::filesystem::current_path(folder);
    const bool fresh = learns(), resumed = learns();
    std::filesystem::remove_all(folder);
    return fresh && resumed ? 0 : 1;
}
