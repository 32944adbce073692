/// How `tokenize` and `train` read their examples, so that the one shows what the other sees.
#pragma once

#include "../trainer/request.hpp"

#include <ingrain/text/examples.hpp>

#include <CLI/CLI.hpp>

#include <fstream>
#include <iostream>

namespace ingrain::cli {

inline void add_max_length_flag(CLI::App& app, std::optional<int>& max_length) {
    app.add_option("--max-length", max_length,
                   "Tokens in an example: longer ones are cut, and plain text is split. By default 1024, or the "
                   "model's limit if that is less")
        ->check(CLI::Range(2, 1 << 24));
}

/// The given length or the default, held to the positions that a GGUF file or a folder's config.json allows.
inline int max_length_for(const std::string& folder, const text_format& format, std::optional<int> given) {
    const int wanted = given.value_or(1024);
    const auto held_to = [&](std::uint64_t most, const std::string& key, const std::string& path) {
        if (std::cmp_less_equal(wanted, most)) return wanted;
        if (given) refuse("--max-length ", wanted, " is more than the model takes: ", key, " is ", most, " in ", path);
        return static_cast<int>(most);
    };
    if (is_gguf(folder))
        return held_to(static_cast<std::uint64_t>(format.tokenizer().max_length().value_or(wanted)), "context_length",
                       folder);
    const std::string path = folder + "/config.json";
    if (!std::filesystem::is_regular_file(path)) return wanted;
    const auto config = nlohmann::json::parse(std::ifstream(path), nullptr, false);
    if (!config.is_object()) refuse(path, ": it cannot be read as a JSON object");
    const nlohmann::json& language = config.contains("text_config") ? config["text_config"] : config;
    for (const std::string key : {"max_position_embeddings", "n_positions"}) {
        const auto found = language.find(key);
        if (found == language.end() || found->is_null()) continue;
        if (!found->is_number_unsigned() || *found == 0) refuse(path, ": its ", key, " is not a positive integer");
        return held_to(found->get<std::uint64_t>(), key, path);
    }
    return wanted;
}

/// Throws if it fails. Says on the standard error how many examples were cut.
inline example_file open_examples(const std::string& folder, const text_format& format, const std::string& path,
                                  std::optional<int> max_length, int vocabulary = 0) {
    const int length = max_length_for(folder, format, max_length);
    example_file examples = example_file::open(path, format, {.max_length = length, .vocabulary = vocabulary});
    if (!format.tokenizer().special("eos_token"))
        std::cerr << "ingrain: " << folder << ": its tokenizer has no eos_token, so none ends a text or a completion\n";
    if (examples.cut() == 0) return examples;
    std::size_t emptied = 0;
    for (std::size_t at = 0; at < examples.size(); ++at)
        if (examples.counted(at) == 0 && examples.length(at) == length) ++emptied;
    std::cerr << "ingrain: " << path << ": " << examples.cut() << " of " << examples.size() << " examples "
              << (examples.cut() == 1 ? "was" : "were") << " cut to " << length << " tokens (--max-length)";
    if (emptied > 0) std::cerr << ", which leaves " << emptied << " with nothing that counts";
    std::cerr << '\n';
    return examples;
}

} // namespace ingrain::cli
