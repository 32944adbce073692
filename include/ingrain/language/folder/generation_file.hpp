/// How a model's makers would have it generate.
#pragma once

#include <ingrain/language/folder/json_fields.hpp>
#include <ingrain/language/sampling.hpp>

namespace ingrain::detail {

/// From generation_config.json or, where a folder has none, from config.json.
inline result<generation_options> parse_generation_config(const nlohmann::json& source, const std::string& path) {
    status outcome;
    const json_fields all(source, path, outcome);
    generation_options chosen{.temperature = all.flag("do_sample", false) ? all.amount("temperature", 1, true) : 0,
                              .top_p = all.amount("top_p", 1, true),
                              .top_k = all.count("top_k", 0, 0),
                              .repetition_penalty = all.amount("repetition_penalty", 1),
                              .min_p = all.amount("min_p", 0, true)};
    for (const nlohmann::json& each : all["eos_token_id"]) // A number is a range of itself.
        if (all.expect("eos_token_id", each.is_number_integer(), "an id or a list of them"))
            chosen.end_tokens.push_back(each.get<std::int32_t>());
    for (const char* key : {"no_repeat_ngram_size",
                            "bad_words_ids",
                            "suppress_tokens",
                            "begin_suppress_tokens",
                            "sequence_bias",
                            "forced_bos_token_id",
                            "forced_eos_token_id",
                            "min_new_tokens",
                            "min_length",
                            "penalty_alpha",
                            "top_h",
                            "epsilon_cutoff",
                            "eta_cutoff",
                            "stop_strings",
                            "force_words_ids",
                            "exponential_decay_length_penalty",
                            "encoder_no_repeat_ngram_size",
                            "dola_layers",
                            "token_healing",
                            "watermarking_config"})
        if (is_set(all[key])) all.refuse(key, "; take it out");
    for (const char* key : {"num_beams", "typical_p", "guidance_scale", "encoder_repetition_penalty"})
        if (all.amount(key, 1) != 1) all.refuse(key, "; take it out");
    if (!outcome) return outcome;
    return chosen;
}

} // namespace ingrain::detail
