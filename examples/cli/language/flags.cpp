#include "adapter_flag.hpp"
#include "data.hpp"
#include "train.hpp"
#include "weight_flags.hpp"

namespace ingrain::cli {

namespace {

constexpr const char* language_group = "Language models";

/// Any other folder is taken for an nnpackage.
bool holds_language_model(const std::filesystem::path& folder) {
    std::error_code unread;
    const auto has = [&](const char* file) { return std::filesystem::exists(folder / file, unread); };
    return !has("metadata/MANIFEST") &&
           std::ranges::any_of(
               std::array{"config.json", "adapter_config.json", "tokenizer.json", "model.safetensors", "snapshots"},
               has);
}

bool suits_language_model(const CLI::Option& flag) {
    const std::string label = flag.get_name(), &group = flag.get_group();
    return label == "model" || label == "--input" || label.starts_with("--lora-") || group == language_group ||
           group == "Results" || (group == "Training" && label != "--ignore-label");
}

} // namespace

void add_language_flags(CLI::App& command, language_request& request) {
    command.option_defaults()->group(language_group);
    add_max_length_flag(command, request.max_length);
    add_adapter_flag(command, request.adapter,
                     "A peft adapter's folder or a GGUF adapter to start from, with its own settings");
    add_weight_flags(command, request.weights);
    command.add_flag("--merge", request.merge, "Export a whole model, and not only the adapter");
}

bool is_for_language_model(const CLI::App& command, const std::string& model) {
    const bool language = !model.empty() && (is_gguf(model) || holds_language_model(model));
    if (!language && (lower_case(model).ends_with(".safetensors") || lower_case(model).ends_with("config.json")))
        refuse(model, ": name its folder, which has config.json and the weights");
    for (const CLI::Option* flag : command.get_options()) {
        if (flag->count() == 0) continue;
        if (language && !suits_language_model(*flag)) refuse(flag->get_name(), " is not for a language model");
        if (!language && flag->get_group() == language_group && flag->get_name() != "--max-length")
            refuse(flag->get_name(), " is for a language model, and ", model,
                   " is no folder with config.json in it, and no GGUF file");
    }
    return language;
}

} // namespace ingrain::cli
