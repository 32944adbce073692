/// Fine-tunes a ResNet-18 of PyTorch's with a new head, and hands it back. program.py runs it on a folder of its files.
#include "resnet18.hpp"

#include <ingrain/io/npy.hpp>
#include <ingrain/io/state_dict.hpp>

namespace ig = ingrain;

int main(int argc, char** argv) {
    if (argc != 2) return 2;
    const std::filesystem::path folder = argv[1];
    ig::trainer<workloads::resnet18, ig::cross_entropy, ig::sgd, ig::options{.batch = 4}> trainer(
        {.optimizer = {.learning_rate = 0.01}});
    ig::load_weights(trainer, folder / "pretrained.safetensors", {.skip = "fc"});
    ig::save_weights(trainer, folder / "before.safetensors");

    const ig::array_file images = ig::open_npy(folder / "images.npy");
    ig::fit(trainer, ig::from_files(images, ig::open_npy(folder / "labels.npy")), {.epochs = 2, .shuffle = false});
    ig::save_weights(trainer, folder / "after.safetensors");
    ig::write_npy(folder / "logits.npy", trainer.predict(images.read()));
}
