/// Chooses the output of a backbone that a new head reads, and how it is pooled.
#pragma once

#include <ingrain/io/bytes/stored_file.hpp>
#include <ingrain/io/models/import/added_head.hpp>
#include <ingrain/io/models/import/ending.hpp>

#include <nlohmann/json.hpp>

namespace ingrain::detail::importing {

/// What sentence-transformers' settings say, beside the model or a folder up. The mean if there are none.
inline token_pooling pooling_beside(const std::string& model_path) {
    constexpr std::uint64_t most_bytes = 1 << 16;
    std::error_code unread;
    const std::filesystem::path folder = std::filesystem::absolute(model_path, unread).lexically_normal().parent_path();
    for (const std::filesystem::path& home : {folder, folder.parent_path()}) {
        const std::string path = home / "1_Pooling/config.json";
        if (!std::filesystem::exists(path, unread)) continue;
        result<file_bytes> content = read_file(path, most_bytes);
        const auto settings = nlohmann::json::parse(content ? as_text(content.value()) : "", nullptr, false);
        require(settings.is_object(), path, " is no JSON object; choose with --pooling mean or --pooling first");
        std::vector<std::string> modes;
        for (const auto& [key, given] : settings.items()) {
            constexpr std::string_view prefix = "pooling_mode_";
            if (key == "pooling_mode" && given.is_string()) modes.push_back(given.get<std::string>());
            if (key.starts_with(prefix) && given == true) modes.push_back(key.substr(prefix.size()));
        }
        const std::string mode = joined(modes);
        if (mode == "cls" || mode == "cls_token") return token_pooling::first_token;
        require(mode == "mean" || mode == "mean_tokens", path, " asks for the pooling ", in_quotes(mode),
                ", which ingrain lacks; choose with --pooling mean or --pooling first");
        break;
    }
    return token_pooling::mean;
}

inline bool holds_tokens(const model_port& port) {
    return port.element == dtype::real && port.shape.batched && port.shape.rank == 3;
}

/// Whether the options, or else the graph, call for a head after the outputs.
inline bool needs_added_head(const description& model, const import_options& options) {
    if (options.head != head_change::automatic) return options.head == head_change::add;
    return !model.ending.classifies ||
           (options.pooling != token_pooling::automatic && std::ranges::any_of(model.outputs, holds_tokens));
}

/// The model's own embedding comes first, then the tokens, since a pooler is often untrained, and then any vector. Of
/// equal ones it takes the one that is computed last.
inline std::size_t features_among(const description& model, token_pooling asked) {
    const auto merit = [&](std::size_t index) {
        const model_port& port = model.outputs[index];
        const bool usable = port.element == dtype::real && port.shape.batched && port.shape.rank > 1;
        const bool vector = port.shape.rank == 2;
        return std::tuple{usable,
                          asked == token_pooling::automatic && vector && mentions(port.name, {"embed"}),
                          holds_tokens(port),
                          port.name == "last_hidden_state",
                          vector,
                          model.output_layouts[index].source};
    };
    std::size_t best = 0;
    for (std::size_t index = 1; index < model.outputs.size(); ++index)
        if (merit(index) > merit(best)) best = index;
    require(std::get<0>(merit(best)), "it cannot get new classes, since no output has real features for each sample");
    return best;
}

/// The input that is 1 for a token and 0 for padding. A mask of another kind is refused, unless a mean is asked for.
inline std::optional<std::size_t> mask_for(const description& model, const added_head& head, token_pooling asked) {
    const output_layout& features = model.output_layouts[head.output];
    const shape tokens{batch, narrow(features.shape[at(head.pooled.front())])};
    const model_port* other = nullptr;
    for (std::size_t index = 0; index < model.inputs.size(); ++index) {
        const model_port& input = model.inputs[index];
        if (!mentions(input.name, {"mask"})) continue;
        if (input.shape == tokens && head.batch_axis == 0 && !mentions(input.name, {"key_padding"})) return index;
        other = &input;
    }
    if (other != nullptr && asked == token_pooling::automatic)
        refuse("its input ", in_quotes(other->name), " is no attention mask of ", tokens,
               ", so a mean would count the padding; give --pooling first, or --pooling mean to accept that");
    return std::nullopt;
}

inline added_head head_for_backbone(const description& model, const import_options& options, const std::string& path) {
    added_head head{.output = features_among(model, options.pooling), .classes = options.classes};
    const model_port& port = model.outputs[head.output];
    const output_layout& features = model.output_layouts[head.output];
    const int rank = narrow(std::ssize(features.shape));
    head.batch_axis = features.batch_axis;
    // Layers leave their channels innermost. Among extents of 1 that says nothing.
    head.width_axis = features.innermost;
    if (features.shape[at(head.width_axis)] == 1 || head.width_axis == head.batch_axis)
        for (int axis = 0; axis < rank; ++axis)
            if (axis != head.batch_axis && features.shape[at(axis)] == port.shape.size(1)) head.width_axis = axis;
    head.width = features.shape[at(head.width_axis)];
    for (int axis = 0; axis < rank; ++axis)
        if (axis != head.batch_axis && axis != head.width_axis) head.pooled.push_back(axis);
    require(head.batch_axis < head.width_axis && port.shape.rank == 2 + std::ssize(head.pooled),
            "it cannot get new classes, since the batch is not an axis of ", in_quotes(port.name), " before its width");

    const bool tokens = head.pooled.size() == 1;
    require(tokens || options.pooling != token_pooling::first_token, "--pooling first needs an output of [batch, ",
            "tokens, width], and ", in_quotes(port.name), " is ", port.shape);
    if (!tokens) return head;
    const token_pooling chosen = options.pooling == token_pooling::automatic ? pooling_beside(path) : options.pooling;
    head.first_token = chosen == token_pooling::first_token;
    if (!head.first_token) head.mask = mask_for(model, head, options.pooling);
    return head;
}

/// For a last convolution whose classes the operators after it spell out, as a reshape does.
inline added_head head_for_convolution(const description& model, std::int64_t width, std::int64_t classes) {
    const model_port& port = model.outputs.front();
    const bool channels_first = model.format == "onnx";
    return {.replaces_convolution = true,
            .width_axis = channels_first ? 1 : 3,
            .pooled = channels_first ? dims{2, 3} : dims{1, 2},
            .width = width,
            .classes = classes,
            .activation = port.activation,
            .name = port.name};
}

} // namespace ingrain::detail::importing
