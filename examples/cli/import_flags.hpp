/// The flags that say how to read a model file.
#pragma once

#include <ingrain/io/model_settings.hpp>

#include <CLI/CLI.hpp>

#include <algorithm>
#include <cmath>
#include <sstream>

namespace ingrain::cli {

/// "NAME=1,28,28,1", or the extents alone. An x may stand for each comma, and brackets may surround them.
inline input_shape parse_shape(const std::string& given) {
    const std::size_t equals = given.rfind('=');
    input_shape shape{given.substr(0, equals == std::string::npos ? 0 : equals), {}};
    std::string extents = given.substr(equals + 1);
    std::ranges::replace_if(
        extents, [](char letter) { return std::string_view(",xX[]()").find(letter) != std::string::npos; }, ' ');
    std::istringstream words(extents);
    for (std::int64_t extent = 0; words >> extent;) shape.extents.push_back(extent);
    if (shape.extents.empty() || !words.eof())
        throw CLI::ValidationError("--shape", "'" + given + "' is not like 1,28,28,1 or NAME=1,28,28,1");
    return shape;
}

/// A flag that takes patterns, and may be repeated.
inline void add_pattern_flag(CLI::App& command, const std::string& flag, std::string& list, const std::string& help) {
    command.add_option(flag, list, help)
        ->type_name("PATTERNS")
        ->delimiter(',')
        ->multi_option_policy(CLI::MultiOptionPolicy::Join)
        ->check([](const std::string& given) {
            return given.find_first_not_of(", ") == std::string::npos ? "it needs a pattern, such as 'head*'" : "";
        });
}

inline void add_lora_flags(CLI::App& command, lora_settings& lora) {
    command
        .add_option_function<int>(
            "--lora-rank", [&lora](int rank) { lora.rank = rank; }, "Trains low-rank adapters of this rank (8)")
        ->check(CLI::Range(1, 1 << 16));
    command.add_option_function<double>(
        "--lora-alpha",
        [&lora](double alpha) {
            if (!std::isfinite(alpha) || alpha <= 0)
                throw CLI::ValidationError("--lora-alpha", "it must be a finite number above 0");
            lora.alpha = alpha;
        },
        "Scales each adapter by this over the rank (16)");
    add_pattern_flag(command, "--lora-targets", lora.targets,
                     "The dense layers that get adapters, such as 'q_proj,v_proj' (all but the head)");
}

/// A flag that takes one of some words, each of which stands for a value.
template <std::regular Choice>
void add_choice_flag(CLI::App& command, const std::string& flag, Choice& chosen,
                     const std::vector<std::pair<std::string, Choice>>& words, const std::string& help) {
    const auto take = [&chosen, words](const std::string& given) {
        for (const auto& [word, value] : words)
            if (word == given) chosen = value;
    };
    command.add_option_function<std::string>(flag, take, help)->check(CLI::IsMember(words));
}

inline void add_head_flags(CLI::App& command, import_options& options) {
    add_choice_flag(command, "--head", options.head, {{"replace", head_change::replace}, {"add", head_change::add}},
                    "Whether a new head replaces the last layer or follows it (as suits the model)");
    add_choice_flag(command, "--pooling", options.pooling,
                    {{"mean", token_pooling::mean}, {"first", token_pooling::first_token}},
                    "What an added head reads of the tokens (as 1_Pooling/config.json says, or the mean)");
}

inline void add_import_flags(CLI::App& command, import_options& options) {
    const CLI::Range positive(1, 1 << 24);
    command
        .add_option_function<std::vector<std::string>>(
            "--shape",
            [&options](const std::vector<std::string>& all) {
                for (const std::string& each : all) options.shapes.push_back(parse_shape(each));
            },
            "Fixes dynamic dimensions: [INPUT=]BATCH,EXTENT,... or DIMENSION=EXTENT. Repeat it for several")
        ->allow_extra_args(false);
    command.add_option("--classes", options.classes, "Gives the model a fresh head with this many outputs")
        ->check(positive);
    add_head_flags(command, options);
    command
        .add_option("--train-last", options.train_last, "Trains only this many of the last layers that have weights")
        ->check(positive);
    add_pattern_flag(command, "--train", options.train, "Trains only what matches, such as 'layer4,fc' or '*.bias'");
    add_pattern_flag(command, "--freeze", options.freeze, "Keeps what matches from training");
    add_lora_flags(command, options.lora);
    command.add_flag("--update-statistics", options.update_statistics,
                     "Lets batch norms train on each batch's statistics and update their own");
    command.add_option("--max-trips", options.max_trips, "The most trips of a loop that no counter bounds")
        ->check(CLI::Range(1, 4095))
        ->capture_default_str();
    add_choice_flag(command, "--output-holds", options.output_holds,
                    {{"logits", output_kind::logits}, {"probabilities", output_kind::probabilities}},
                    "What a cross-entropy takes an output for, where the graph leaves that open");
    command
        .add_option("--rules-version", options.rules_version,
                    "1 names parameters and chooses what trains as checkpoints of version 1 do")
        ->check(CLI::Range(1, 2))
        ->capture_default_str();
}

} // namespace ingrain::cli
