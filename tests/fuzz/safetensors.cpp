/// Any bytes as a state dict and as a checkpoint: a load that fails changes nothing.
#include "fuzzed_file.hpp"

#include <ingrain/io/checkpoint.hpp>

namespace ig = ingrain;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    const support::fuzzed_file file(data, size);
    if (auto opened = ig::safetensors_file::try_open(file.path()))
        for (const auto& [label, tensor] : opened.value().tensors())
            static_cast<void>(opened.value().try_read<std::int64_t>(label));

    // One weight of two values, with momentum.
    alignas(ig::memory_alignment) std::array<std::byte, 128> block{};
    ig::detail::memory regions;
    regions
        .acquire({0, 64, 64, 0},
                 {.trainable_weights = std::span(block).first(64), .optimizer_state = std::span(block).last(64)}, {})
        .check();
    const std::array table{ig::detail::placed_parameter{{"w", {2}}, 0, 2, 0, 64, -1, {}, {}}};
    const ig::detail::weights<float> weights(table, regions);

    const bool loaded = ig::detail::load_state_dict(weights, file.path(), {}).ok();
    const bool resumed =
        ig::detail::read_checkpoint(file.path(), weights, {ig::optimizer_record::of(ig::sgd_momentum{}), {}, true})
            .ok();
    if (!loaded && !resumed && block != decltype(block){}) std::abort();
    return 0;
}
