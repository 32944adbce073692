/// What LoRA has learnt for one linear layer.
#pragma once

#include <ingrain/language/model.hpp>

namespace ingrain {

/// Its rows are in transformers' order, whatever file the model or the adapter is from.
struct adapter_layer {
    lora_options options;
    array<float> a; ///< [rank, inputs].
    array<float> b; ///< [units, rank].
};

/// By their names in transformers.
using adapter_layers = std::map<std::string, adapter_layer, std::less<>>;

} // namespace ingrain
