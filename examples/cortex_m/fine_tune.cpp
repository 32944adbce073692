/// Fine-tunes a keyword spotter with no heap: all of it by SGD if WHOLE_MODEL is defined, and otherwise its last block
/// and its head by Adam, with the other weights in flash.
#include "board.hpp"
#include "pretrained.hpp"

#include "../../benchmarks/workloads/dscnn.hpp"

namespace {

namespace ig = ingrain;

#ifdef WHOLE_MODEL
constexpr bool whole = true;
#else
constexpr bool whole = false;
#endif

/// The budget counts frozen weights too, and here they are in flash.
constexpr std::size_t frames = 49, bands = 10, frozen_bytes = whole ? 0 : 73'472;
constexpr ig::options on_device{.batch = 1,
                                .train_only = whole ? "*" : "depthwise3, pointwise3, fc",
                                .memory_budget = frozen_bytes + board::ram_bytes - board::stack_bytes -
                                                 frames * bands * sizeof(float),
                                .max_threads = 1};
/// One lane is the default on the microcontroller. It is named so that the host adds in the same order.
using trainer = ig::trainer<workloads::dscnn, ig::cross_entropy, std::conditional_t<whole, ig::sgd, ig::adam>,
                            on_device, ig::backend::cpu<ig::arch::scalar>>;
using flash = ig::embedded<trainer, pretrained::weights<trainer>>;

constexpr ig::isize trained_parameters() {
    ig::isize count = 0;
    for (const ig::parameter_info& each : trainer::parameters())
        if (each.kind == ig::parameter_kind::weight && !each.frozen) count += each.shape.size();
    return count;
}
static_assert(trained_parameters() == (whole ? 23'180 : 5'708));

constexpr int words = 4, rounds = 8;

struct {
    alignas(ig::memory_alignment) std::byte weights[trainer::bytes(ig::region::trainable_weights)];
    alignas(ig::memory_alignment) std::byte workspace[trainer::bytes(ig::region::workspace)];
    alignas(ig::memory_alignment) std::array<std::byte, trainer::bytes(ig::region::optimizer_state)> moments;
    float spectrogram[frames * bands];
} ram;
static_assert(sizeof ram + board::stack_bytes <= board::ram_bytes, "training does not fit the device");

/// Stands in for a microphone: noise, and a tone that comes and goes at the word's own rate.
void listen(int word, std::uint32_t& state) {
    for (std::size_t at = 0; at < frames * bands; ++at)
        ram.spectrogram[at] = pretrained::noise(state) / 4 + static_cast<float>(at / bands >> word & 1U);
}

} // namespace

bool fine_tune() {
    trainer learner({.optimizer = {.learning_rate = whole ? 3e-2F : 3e-3F},
                     .buffers = {.trainable_weights = ram.weights,
                                 .optimizer_state = ram.moments,
                                 .workspace = ram.workspace,
                                 .frozen_image = flash::frozen}});
    ig::set_parameters(learner, flash::trainable);

    std::uint32_t state = 1;
    float totals[rounds]{};
    for (float& total : totals)
        for (int word = 0; word < words; ++word) {
            listen(word, state);
            const float loss = learner.train(std::span(ram.spectrogram), std::array{word});
            board::print(ig::text<40>{"loss ", static_cast<int>(loss * 1e6F), "e-6\n"}.c_str());
            total += loss;
        }
    return totals[rounds - 1] < totals[0] * 0.75F;
}
