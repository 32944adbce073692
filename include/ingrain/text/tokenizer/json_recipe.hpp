/// tokenizer.json's model, post-processor and decoder.
#pragma once

#include <ingrain/text/tokenizer/json_steps.hpp>
#include <ingrain/text/tokenizer/pipeline.hpp>

namespace ingrain::detail::tokenizing {

/// Older files do not say.
inline std::string model_type(const json_fields& in, const json& model) {
    const bool pieces = model.contains("max_input_chars_per_word");
    return in.letters(model, "type", model.contains("merges") ? "BPE" : pieces ? "WordPiece" : "WordLevel");
}

inline void read_model(const json_fields& in, const json& node, merge_list merges, recipe& out) {
    const std::string type = model_type(in, node);
    if (type == "WordPiece") {
        const word_piece_settings usual;
        out.model = word_piece_settings{in.letters(node, "unk_token", usual.unknown),
                                        in.letters(node, "continuing_subword_prefix", usual.prefix),
                                        in.count(node, "max_input_chars_per_word", usual.longest_word)};
        return;
    }
    if (type != "BPE")
        return in.refuse("the model '", printable_name(type), "' is not supported; BPE and WordPiece are");
    if (const json& dropout = json_member(node, "dropout");
        !dropout.is_null() && !(dropout.is_number() && dropout.get<double>() == 0))
        in.refuse("BPE's dropout is not supported; set it to null");
    for (const char* affix : {"continuing_subword_prefix", "end_of_word_suffix"})
        if (!in.letters(node, affix, "").empty()) in.refuse("BPE's ", affix, " is not supported");
    if (!json_member(node, "merges").is_array()) in.refuse("its model has no list of merges");
    byte_pair_settings settings{std::move(merges), std::nullopt, in.flag(node, "fuse_unk", false),
                                in.flag(node, "byte_fallback", false), in.flag(node, "ignore_merges", false)};
    if (!json_member(node, "unk_token").is_null()) settings.unknown = in.letters(node, "unk_token");
    out.model = std::move(settings);
}

inline token read_id(const json_fields& in, const json& value) {
    if (value.is_number_unsigned() && value.get<std::uint64_t>() < most_tokens) return value.get<token>();
    in.refuse("the post_processor has an id that is not a whole number below ", most_tokens);
    return no_token;
}

/// Only the form for a single text.
inline void read_template(const json_fields& in, const json& node, recipe& out) {
    constexpr std::size_t most_added = 1024;
    std::size_t texts = 0;
    for (const json& item : in.list(node, "single")) {
        if (item.contains("Sequence")) {
            texts += in.letters(json_member(item, "Sequence"), "id") == "A" ? 1U : 2U;
            continue;
        }
        const std::string label = in.letters(json_member(item, "SpecialToken"), "id");
        const json& special = json_member(json_member(node, "special_tokens"), label);
        if (!special.contains("ids")) in.refuse("the post_processor gives no ids for '", printable_name(label), "'");
        for (const json& id : in.list(special, "ids"))
            (texts == 0 ? out.before : out.after).emplace_back(read_id(in, id));
        if (out.before.size() + out.after.size() > most_added)
            return in.refuse("the post_processor adds more than ", most_added, " tokens");
    }
    if (texts != 1) in.refuse("the post_processor's template must hold the text, $A, once");
}

inline void read_post_processor(const json_fields& in, const json& node, recipe& out) {
    if (node.is_null()) return;
    const std::string type = in.letters(node, "type");
    if (type == "ByteLevel") return; // It changes only offsets.
    if (type == "Sequence") {
        for (const json& each : in.list(node, "processors")) read_post_processor(in, each, out);
    } else if (!out.before.empty() || !out.after.empty()) {
        in.refuse("a second post_processor that adds tokens is not supported");
    } else if (type == "TemplateProcessing") {
        read_template(in, node, out);
    } else if (type == "BertProcessing" || type == "RobertaProcessing") {
        const json::array_t &first = in.list(node, "cls"), &last = in.list(node, "sep");
        if (first.size() != 2 || last.size() != 2) return in.refuse("'cls' and 'sep' must each be a token and its id");
        out.before.emplace_back(read_id(in, first[1]));
        out.after.emplace_back(read_id(in, last[1]));
    } else {
        in.refuse("the post_processor '", printable_name(type), "' is not supported");
    }
}

/// Removes the space before punctuation and English contractions.
inline void add_cleanup(std::vector<decoder_step>& steps, bool do_not) {
    for (const std::string sought : {" .", " ?", " !", " ,", " ' ", " n't", " 'm", " do not", " 's", " 've", " 're"}) {
        if (sought == " do not" && !do_not) continue;
        const std::string content = sought == " do not" ? " don't" : sought == " ' " ? "'" : sought.substr(1);
        steps.push_back({decoder_step::kind::replace, sought, content});
    }
}

inline void read_decoder(const json_fields& in, const json& node, std::vector<decoder_step>& steps) {
    using enum decoder_step::kind;
    if (steps.size() > most_steps) return;
    const std::string type = in.letters(node, "type");
    const auto add = [&](decoder_step step) {
        if (!step.can_follow_fusion() && std::any_of(steps.begin(), steps.end(), std::mem_fn(&decoder_step::fuses)))
            in.refuse("the decoder '", type, "' is not supported after Fuse or ByteLevel");
        steps.push_back(std::move(step));
    };
    if (type == "Sequence") {
        for (const json& each : in.list(node, "decoders")) read_decoder(in, each, steps);
    } else if (type == "ByteLevel" || type == "ByteFallback" || type == "Fuse") {
        add({type == "ByteLevel" ? byte_level : type == "Fuse" ? fuse : byte_fallback});
    } else if (type == "Replace") {
        const std::string sought = in.letters(json_member(node, "pattern"), "String", "");
        if (sought.empty()) in.refuse("the decoder 'Replace' is supported only with a String that is not empty");
        add({replace, sought, in.letters(node, "content")});
    } else if (type == "Strip") {
        add({strip, one_character(in, node, "content"), "", in.count(node, "start", 0), in.count(node, "stop", 0)});
    } else if (type == "Metaspace") {
        add({metaspace, one_character(in, node, "replacement"), prepend_scheme(in, node) == "never" ? " " : ""});
    } else if (type == "WordPiece") {
        add({word_piece, in.letters(node, "prefix", "##")});
        if (in.flag(node, "cleanup", true)) add_cleanup(steps, true);
    } else {
        in.refuse("the decoder '", printable_name(type), "' is not supported");
    }
}

/// All but the added tokens.
inline void read_pipeline(const json_fields& in, json_file& file, recipe& out) {
    const auto part = [&](const char* key) -> const json& { return json_member(file.tree, key); };
    out.words = std::move(file.words);
    read_model(in, part("model"), std::move(file.merges), out);
    step_reader(in, out.normalizer).normalizer(part("normalizer"));
    step_reader(in, out.pre_tokenizer).pre_tokenizer(part("pre_tokenizer"));
    read_post_processor(in, part("post_processor"), out);
    if (part("decoder").is_null())
        out.decoder.push_back({decoder_step::kind::spaces});
    else
        read_decoder(in, part("decoder"), out.decoder);
}

} // namespace ingrain::detail::tokenizing
