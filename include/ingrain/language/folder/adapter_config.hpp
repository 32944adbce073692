/// peft's adapter_config.json.
#pragma once

#include <ingrain/language/model.hpp>

namespace ingrain::detail {

inline constexpr int most_rank = 4096;

/// The targets of a list with commas, or the last parts of all the layers' names if it is empty or "all-linear".
inline result<std::vector<std::string>> targets_in(const language_model& model, std::string_view listed) {
    std::vector<std::string> all, given;
    for (const linear_layer& each : model.linear_layers())
        if (const std::string last = each.name.substr(each.name.rfind('.') + 1); std::ranges::count(all, last) == 0)
            all.push_back(last);
    if (listed == "all-linear") return all;
    while (!listed.empty()) {
        const std::string_view target = take_pattern(listed);
        if (target.empty() || std::ranges::count(given, target) > 0) continue;
        if (std::ranges::none_of(model.linear_layers(),
                                 [&](const linear_layer& each) { return is_target(target, each.name); })) {
            message known;
            for (const std::string& each : all) known.append(known.empty() ? "" : ", ", each);
            return status(failure::unknown_name, "LoRA has no target '", printable_name(target),
                          "' in this model; it has ", known);
        }
        given.emplace_back(target);
    }
    return given.empty() ? all : given;
}

inline nlohmann::json peft_config(const language_model& model, int rank, double alpha,
                                  const std::vector<std::string>& targets) {
    const bool whole = alpha == std::trunc(alpha) && alpha < 1e9; // as peft's own type for it is
    return {{"peft_type", "LORA"},
            {"task_type", "CAUSAL_LM"},
            {"base_model_name_or_path", model.path()},
            {"inference_mode", true},
            {"r", rank},
            {"lora_alpha", whole ? nlohmann::json(static_cast<int>(alpha)) : nlohmann::json(alpha)},
            {"lora_dropout", 0.0},
            {"bias", "none"},
            {"fan_in_fan_out", model.config().family == decoder_family::gpt2},
            {"target_modules", targets}};
}

/// peft gains a variant with most releases, so a field that is set and is not known to be harmless is refused.
inline status check_peft_config(const nlohmann::json& source, const std::string& path) {
    constexpr std::string_view known[] = {"alpha_pattern",
                                          "auto_mapping",
                                          "base_model_name_or_path",
                                          "bias",
                                          "ensure_weight_tying",
                                          "eva_config",
                                          "exclude_modules",
                                          "fan_in_fan_out",
                                          "inference_mode",
                                          "init_lora_weights",
                                          "layers_pattern",
                                          "layers_to_transform",
                                          "lora_alpha",
                                          "lora_dropout",
                                          "megatron_core",
                                          "peft_type",
                                          "peft_version",
                                          "qalora_group_size",
                                          "r",
                                          "rank_pattern",
                                          "revision",
                                          "runtime_config",
                                          "target_modules",
                                          "task_type",
                                          "use_rslora"};
    status outcome;
    const json_fields all(source, path, outcome);
    if (all.word("peft_type", "") != "LORA") all.refuse("peft_type", "; it must be LORA");
    if (all.word("task_type", "CAUSAL_LM") != "CAUSAL_LM") all.refuse("task_type");
    if (all.word("bias", "none") != "none") all.refuse("bias");
    if (const nlohmann::json& start = all["init_lora_weights"];
        start.is_string() && start != "gaussian" && start != "eva" && start != "orthogonal")
        all.refuse("init_lora_weights", ", since it changes the base model");
    for (const auto& each : source.items())
        if (is_set(each.value()) && std::ranges::count(known, each.key()) == 0) all.refuse(each.key().c_str());
    return outcome;
}

/// The layers are those that the adapter has tensors for, so only their settings are read here.
inline result<lora_options> peft_options(const nlohmann::json& source, const std::string& path,
                                         std::string_view layer) {
    status outcome;
    const json_fields all(source, path, outcome);
    // The key under which a table of exceptions has this layer, or one that it lacks.
    const auto key_in = [&](const char* table) {
        std::string found;
        for (const auto& each : all[table].items()) {
            if (each.key().find_first_of("\\^$*+?()[]{}|") != std::string::npos)
                all.refuse(table, "; name the layers without patterns");
            if (!is_target(each.key(), layer)) continue;
            if (!found.empty() && all[table][found] != each.value())
                all.refuse(table, "; it has two values for ", printable_name(layer));
            found = each.key();
        }
        return found;
    };
    const json_fields ranks = all.within("rank_pattern"), alphas = all.within("alpha_pattern");
    if (!outcome) return outcome;
    lora_options own{ranks.count(key_in("rank_pattern").c_str(), all.count("r", 8, 1, most_rank), 1, most_rank),
                     alphas.amount(key_in("alpha_pattern").c_str(), all.amount("lora_alpha", 8)),
                     all.amount("lora_dropout", 0, true)};
    all.expect("lora_dropout", own.dropout < 1, "less than 1");
    if (all.flag("use_rslora", false)) own.alpha *= std::sqrt(own.rank);
    if (!outcome) return outcome;
    return own;
}

} // namespace ingrain::detail
