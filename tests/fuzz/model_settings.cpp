/// Any bytes as a language model's config.json and generation_config.json, and as an adapter's config.
#include <ingrain/language/folder/adapter_config.hpp>

namespace ig = ingrain;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    const nlohmann::json source = ig::detail::parse_shallow_json(ig::detail::as_text({data, size}));
    if (!source.is_object()) return 0;
    // It has no weights, so a config that is sound must fail on the first.
    if (auto config = ig::detail::parse_decoder_config(source, "config.json");
        config && ig::language_model::try_create(config.value(), {}))
        std::abort();
    static_cast<void>(ig::detail::parse_generation_config(source, "generation_config.json"));
    if (ig::detail::check_peft_config(source, "adapter_config.json"))
        static_cast<void>(ig::detail::peft_options(source, "adapter_config.json", "model.layers.0.self_attn.k_proj"));
    return 0;
}
