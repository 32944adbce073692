/// An adapter as llama.cpp loads it with --lora: NAME.weight.lora_a and .lora_b for each layer, and one alpha for all.
#pragma once

#include <ingrain/io/gguf/writer.hpp>
#include <ingrain/language/adapter_layer.hpp>
#include <ingrain/language/folder/adapter_config.hpp>

namespace ingrain::detail::gguf {

inline constexpr std::string_view a_ending = ".weight.lora_a", b_ending = ".weight.lora_b";

/// A layer's B times `factor`, with its rows in GGUF's order.
inline std::vector<float> b_in_gguf(const decoder_config& config, std::string_view label, const array<float>& b,
                                    float factor = 1) {
    const std::size_t rank = b.shape()[1];
    std::vector<float> all(b.size());
    for (std::size_t at = 0; at < all.size(); ++at)
        all[row_in_gguf(config, label, at / rank) * rank + at % rank] = b.data()[at] * factor;
    return all;
}

/// The layers must fit the model. The file has the first one's alpha, and any other's B makes up for its own.
inline status write_adapter(const decoder_config& config, const adapter_layers& layers, output_file& target) {
    const auto alpha = static_cast<float>(layers.begin()->second.options.alpha);
    writer out;
    out.note("general.architecture", architecture_of(config.family));
    out.note("general.type", "adapter");
    out.note("adapter.type", "lora");
    out.note("adapter.lora.alpha", alpha);
    for (const auto& entry : layers) {
        const adapter_layer& each = entry.second;
        const auto named = [&](std::string_view ending) {
            return name_in_gguf(config.family, entry.first + std::string(ending));
        };
        out.add(named(a_ending), {each.a.shape()[0], each.a.shape()[1]},
                [&] { return std::vector<float>(each.a.data(), each.a.data() + each.a.size()); });
        out.add(named(b_ending), {each.b.shape()[0], each.b.shape()[1]},
                [&] { return b_in_gguf(config, entry.first, each.b, static_cast<float>(each.options.alpha) / alpha); });
    }
    return out.write(target);
}

/// Returns its alpha. An alpha of 0 is each layer's rank.
inline result<double> check_adapter(const file& source, decoder_family family) {
    status outcome;
    const nlohmann::json fields = source.settings();
    const json_fields all(fields, source.path(), outcome);
    if (all["general.type"] != "adapter") return source.complaint("it is no adapter; 'general.type' does not say so");
    if (all.word("adapter.type", "") != "lora") all.refuse("adapter.type", "; it must be lora");
    all.expect("general.architecture", all.word("general.architecture", "") == architecture_of(family),
               "that of this model, ", architecture_of(family));
    constexpr std::string_view known[] = {"adapter.type", "adapter.lora.alpha", "adapter.lora.task_name",
                                          "adapter.lora.prompt_prefix"};
    for (const auto& each : fields.items())
        if (each.key().starts_with("adapter.") && is_set(each.value()) && std::ranges::count(known, each.key()) == 0)
            all.refuse(each.key().c_str());
    const double alpha = all.amount("adapter.lora.alpha", 0, true);
    if (outcome) outcome = source.check_types();
    if (!outcome) return outcome;
    return alpha;
}

inline status take_matrix(const file& source, const tensor_entry& stored, const language_model& model,
                          adapter_layers& layers) {
    const bool is_b = stored.name.ends_with(b_ending);
    std::string label = name_in_transformers(model.config().family, stored.name);
    label.resize(is_b || stored.name.ends_with(a_ending) ? label.size() - std::min(label.size(), a_ending.size()) : 0);
    const auto layer = std::ranges::find(model.linear_layers(), label, &linear_layer::name);
    if (layer == model.linear_layers().end())
        return source.complaint("it has '", printable_name(stored.name),
                                "'; only the A and B of this model's linear layers below its head are supported");
    const extent_list& shape = stored.shape;
    if (shape.size() != 2 || std::cmp_not_equal(shape[is_b ? 0 : 1], is_b ? layer->units : layer->inputs))
        return source.complaint("the adapter is of another model: its '", printable_name(stored.name), "' is ",
                                describe_list(shape), ", and this model's layer takes ", layer->inputs, " inputs to ",
                                layer->units, " units");
    array<float>& values = (is_b ? layers[label].b : layers[label].a) = array<float>::from_shape(shape);
    for (std::size_t at = 0; at < values.size(); ++at) {
        const std::size_t row = is_b ? row_in_gguf(model.config(), label, at / shape[1]) : at / shape[1];
        values.data()[at] = widened(stored.type.stored.value_or(weight_type::float32), stored.bytes.data(),
                                    static_cast<isize>(row * shape[1] + at % shape[1]));
        if (!is_finite(values.data()[at])) return source.complaint("'", printable_name(stored.name), "' is not finite");
    }
    return {};
}

/// The model gives the width of a head, which the order of the rows depends on and the file does not hold.
inline result<adapter_layers> read_adapter(const std::string& path, const language_model& model) {
    result<file> source = file::open(path);
    if (!source) return status(source);
    result<double> alpha = check_adapter(source.value(), model.config().family);
    if (!alpha) return status(alpha);
    adapter_layers layers;
    for (const tensor_entry& each : source.value().tensors())
        if (status taken = take_matrix(source.value(), each, model, layers); !taken) return taken;
    for (auto& [label, each] : layers) {
        if (each.a.dimension() != 2 || each.b.dimension() != 2 || each.a.shape()[0] != each.b.shape()[1] ||
            each.a.shape()[0] == 0 || each.a.shape()[0] > most_rank)
            return file_complaint(path, "'", name_in_gguf(model.config().family, label + ".weight"),
                                  "' lacks an A and a B of one rank from 1 to ", most_rank);
        const auto rank = static_cast<int>(each.a.shape()[0]);
        each.options = {rank, alpha.value() > 0 ? alpha.value() : rank};
    }
    if (layers.empty()) return file_complaint(path, "it has no tensors");
    return layers;
}

/// What peft needs to make the same layers.
inline nlohmann::json peft_config_of(const language_model& model, const adapter_layers& layers) {
    const auto last_part = [](const std::string& label) { return label.substr(label.rfind('.') + 1); };
    std::set<std::string> targets, left_out;
    for (const linear_layer& each : model.linear_layers())
        if (!layers.contains(each.name)) left_out.insert(last_part(each.name));
    for (const auto& [label, each] : layers)
        targets.insert(left_out.contains(last_part(label)) ? label : last_part(label));
    const lora_options usual = layers.begin()->second.options;
    nlohmann::json config = peft_config(model, usual.rank, usual.alpha, {targets.begin(), targets.end()});
    for (const auto& [label, each] : layers) {
        if (each.options.rank != usual.rank) config["rank_pattern"][label] = each.options.rank;
        if (each.options.alpha != usual.alpha) config["alpha_pattern"][label] = each.options.alpha;
    }
    return config;
}

} // namespace ingrain::detail::gguf
