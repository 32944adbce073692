/// A model in one GGUF file, or in the several that llama-gguf-split makes.
#pragma once

#include <ingrain/base/finite.hpp>
#include <ingrain/language/folder/weight_files.hpp>
#include <ingrain/language/gguf/settings.hpp>

namespace ingrain::detail::gguf {

struct model_parts {
    std::vector<file> files; ///< The first has the metadata.
    decoder_config config;
    stored_tensors tensors{}; ///< By their names in transformers.
};

/// Such as "-00002-of-00003.gguf", for part 1 from 0.
inline std::string part_suffix(int part, int count) {
    const auto padded = [](int number) { return std::to_string(100000 + number).substr(1); };
    return '-' + padded(part + 1) + "-of-" + padded(count) + ".gguf";
}

/// Which part a file is, from 0, and of how many.
inline result<std::pair<int, int>> place_among_parts(const file& part) {
    status outcome;
    const nlohmann::json source = part.settings("split.");
    const json_fields all(source, part.path(), outcome);
    const std::pair place{all.count("split.no", 0, 0, 65535), std::max(all.count("split.count", 1, 0, 65535), 1)};
    if (!outcome) return outcome;
    return place;
}

/// Adds the others to the first.
inline status open_other_parts(std::vector<file>& files, int count) {
    const std::string first = files.front().path(), suffix = part_suffix(0, count);
    if (count > 1 && !first.ends_with(suffix))
        return file_complaint(first, "it is the first of ", count, " parts, so its name must end in ", suffix);
    for (int part = 1; part < count; ++part) {
        result<file> next = file::open(first.substr(0, first.size() - suffix.size()) + part_suffix(part, count));
        if (!next) return next;
        result<std::pair<int, int>> place = place_among_parts(next.value());
        if (!place) return place;
        if (place.value() != std::pair{part, count})
            return next.value().complaint("it is not part ", part + 1, " of ", count, ", as its name says");
        files.push_back(std::move(next).value());
    }
    return {};
}

/// Llama 3's scaling of RoPE comes as a divisor for each pair.
inline status take_rope_divisors(const file& source, const tensor_entry& table, decoder_config& config) {
    const auto pairs = static_cast<std::size_t>(config.head_width / 2);
    if (table.shape != extent_list{pairs} || pairs > config.rope.divisors.size())
        return source.complaint("'", table.name, "' is ", describe_list(table.shape),
                                "; expected one for each of a head's ", pairs, " pairs, of which there may be ",
                                config.rope.divisors.size());
    for (std::size_t pair = 0; pair < pairs; ++pair) {
        const float divisor =
            widened(table.type.stored.value_or(weight_type::float32), table.bytes.data(), static_cast<isize>(pair));
        if (!is_finite(divisor) || divisor <= 0)
            return source.complaint("'", table.name, "' must hold positive numbers");
        config.rope.divisors[pair] = divisor;
    }
    return {};
}

inline status take_tensors(const file& source, model_parts& made) {
    if (status readable = source.check_types(); !readable) return readable;
    decoder_config& config = made.config;
    const bool llama = config.family == decoder_family::llama;
    for (const tensor_entry& each : source.tensors()) {
        if (llama && each.name == "rope_freqs.weight") {
            if (status taken = take_rope_divisors(source, each, config); !taken) return taken;
            continue;
        }
        const std::string label = name_in_transformers(config.family, each.name);
        if (label.empty())
            return source.complaint("it has the tensor '", printable_name(each.name), "', which is not supported in ",
                                    architecture_of(config.family));
        if (!made.tensors.emplace(label, stored_tensor{each.type.stored, each.shape, each.bytes}).second)
            return source.complaint("another part has '", printable_name(each.name), "' too");
        // No metadata says these.
        if (each.name == "token_embd.weight" && !each.shape.empty())
            config.vocabulary = static_cast<int>(std::clamp<std::size_t>(each.shape[0], 1, 1 << 24));
        if (each.name == "blk.0.attn_output.bias") config.attention_bias = config.family != decoder_family::gpt2;
        if (each.name == "blk.0.ffn_up.bias") config.feed_forward_bias = llama;
    }
    return {};
}

inline result<model_parts> read_model(const std::string& path) {
    result<file> first = file::open(path);
    if (!first) return status(first);
    result<std::pair<int, int>> place = place_among_parts(first.value());
    if (!place) return status(place);
    const auto [part, count] = place.value();
    if (part > 0)
        return file_complaint(path, "it is part ", part + 1, " of a model; name the first, which ends in ",
                              part_suffix(0, count));
    result<decoder_config> config = config_reader::read(first.value());
    if (!config) return status(config);
    model_parts made{{}, config.value()};
    made.files.push_back(std::move(first).value());
    if (status opened = open_other_parts(made.files, count); !opened) return opened;
    for (const file& each : made.files)
        if (status taken = take_tensors(each, made); !taken) return taken;
    if (made.config.vocabulary == 0) return file_complaint(path, "its weights lack 'token_embd.weight'");
    made.config.tied = !made.tensors.contains("lm_head.weight");
    return made;
}

} // namespace ingrain::detail::gguf
