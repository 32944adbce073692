/// transformers' tokenizer classes. Each keeps the vocabulary, merges and post-processor of tokenizer.json and puts a
/// pipeline of its own around them, whatever the file says. So SmolLM2, a GPT2Tokenizer, loses its file's Digits.
#pragma once

#include <ingrain/text/tokenizer/json_recipe.hpp>

#include <sstream>

namespace ingrain::detail::tokenizing {

enum class tokenizer_class : std::uint8_t { plain, gpt2, llama, qwen2, gemma, bert };

inline bool has_byte_level(const json& node) {
    if (const json& type = json_member(node, "type"); type.is_string() && type.get<std::string>() == "ByteLevel")
        return true;
    return node.is_structured() && std::any_of(node.begin(), node.end(), has_byte_level);
}

/// As AutoTokenizer chooses, from the class that the folder declares and from config.json's model_type.
inline tokenizer_class choose_class(const json_fields& in, std::string_view declared, std::string_view model,
                                    const json& tree) {
    using enum tokenizer_class;
    if (model == "qwen2") return qwen2;
    if (model == "mistral" || model == "phi3" || model == "modernbert") return plain;
    if (declared.ends_with("Fast")) declared.remove_suffix(4);
    if (declared.empty()) {
        if (model == "gpt2") return gpt2;
        if (model == "qwen3") return qwen2;
        if (model == "gemma" || model == "gemma2" || model == "gemma3" || model == "gemma3_text") return gemma;
        return model == "bert" || model == "distilbert" ? bert : plain;
    }
    if (declared == "GPT2Tokenizer") return gpt2;
    if (declared == "Qwen2Tokenizer") return qwen2;
    if (declared == "GemmaTokenizer") return gemma;
    if (declared == "BertTokenizer" || declared == "DistilBertTokenizer") return bert;
    if (declared == "LlamaTokenizer") {
        const bool bytes =
            has_byte_level(json_member(tree, "pre_tokenizer")) || has_byte_level(json_member(tree, "decoder"));
        return bytes ? plain : llama;
    }
    if (declared != "TokenizersBackend" && declared != "PreTrainedTokenizer")
        in.refuse("the tokenizer_class '", printable_name(declared),
                  "' is not supported; make it TokenizersBackend to use tokenizer.json as it is");
    return plain;
}

inline json json_of(const char* source) {
    json_file parsed;
    json_events events(parsed);
    std::istringstream stream(source);
    json::sax_parse(stream, &events);
    return std::move(parsed.tree);
}

/// The tokens of the roles that a folder does not mention.
inline json default_roles(tokenizer_class kind) {
    switch (kind) {
    case tokenizer_class::gpt2:
        return json_of(R"({"bos_token": "<|endoftext|>", "eos_token": "<|endoftext|>", "unk_token": "<|endoftext|>"})");
    case tokenizer_class::llama: return json_of(R"({"bos_token": "<s>", "eos_token": "</s>", "unk_token": "<unk>"})");
    case tokenizer_class::qwen2:
        return json_of(R"({"eos_token": "<|endoftext|>", "unk_token": "<|endoftext|>", "pad_token": "<|endoftext|>"})");
    case tokenizer_class::gemma:
        return json_of(R"({"bos_token": "<bos>", "eos_token": "<eos>", "unk_token": "<unk>", "pad_token": "<pad>",
                           "mask_token": "<mask>"})");
    case tokenizer_class::bert:
        return json_of(R"({"unk_token": "[UNK]", "sep_token": "[SEP]", "pad_token": "[PAD]", "cls_token": "[CLS]",
                           "mask_token": "[MASK]"})");
    default: return json::object();
    }
}

/// The members of tokenizer.json that a class other than `plain` replaces. `config` is tokenizer_config.json.
inline json class_pipeline(tokenizer_class kind, const json_fields& in, const json& config,
                           const std::string& unknown) {
    const bool prefix_space = in.flag(config, "add_prefix_space", kind == tokenizer_class::llama);
    json tree;
    if (kind == tokenizer_class::gpt2) {
        tree = json_of(R"({"model": {"type": "BPE", "merges": []}, "normalizer": null,
            "pre_tokenizer": {"type": "ByteLevel"}, "decoder": {"type": "ByteLevel"}})");
        tree["pre_tokenizer"]["add_prefix_space"] = prefix_space;
    } else if (kind == tokenizer_class::qwen2) {
        tree = json_of(R"({"model": {"type": "BPE", "merges": []}, "normalizer": {"type": "NFC"},
            "pre_tokenizer": {"type": "Sequence", "pretokenizers": [{"type": "Split"},
                                                                    {"type": "ByteLevel", "use_regex": false}]},
            "decoder": {"type": "ByteLevel"}})");
        json& steps = tree["pre_tokenizer"]["pretokenizers"];
        steps.front()["pattern"]["Regex"] = qwen2_words;
        steps.back()["add_prefix_space"] = prefix_space;
    } else if (kind == tokenizer_class::bert) {
        tree = json_of(R"({"model": {"type": "WordPiece"}, "normalizer": {"type": "BertNormalizer"},
            "pre_tokenizer": {"type": "BertPreTokenizer"}, "post_processor": null, "decoder": {"type": "WordPiece"}})");
        const bool lower = in.flag(config, "do_lower_case", true);
        tree["model"]["unk_token"] = unknown;
        tree["normalizer"]["lowercase"] = lower;
        tree["normalizer"]["strip_accents"] = in.flag(config, "strip_accents", lower);
        tree["normalizer"]["handle_chinese_chars"] = in.flag(config, "tokenize_chinese_chars", true);
    } else {
        tree = json_of(R"({"model": {"type": "BPE", "merges": [], "fuse_unk": true, "byte_fallback": true},
            "normalizer": {"type": "Replace", "pattern": {"String": " "}, "content": "\u2581"}, "pre_tokenizer": null,
            "decoder": {"type": "Sequence", "decoders": [
                {"type": "Replace", "pattern": {"String": "\u2581"}, "content": " "},
                {"type": "ByteFallback"}, {"type": "Fuse"}]}})");
        if (kind == tokenizer_class::gemma) tree["model"]["unk_token"] = unknown;
    }
    if (kind == tokenizer_class::llama) {
        tree["normalizer"] = nullptr;
        tree["pre_tokenizer"] = json_of(R"({"type": "Metaspace", "replacement": "\u2581", "split": false})");
        tree["pre_tokenizer"]["prepend_scheme"] = !prefix_space                      ? "never"
                                                  : in.flag(config, "legacy", false) ? "always"
                                                                                     : "first";
        if (prefix_space)
            tree["decoder"]["decoders"].push_back(json_of(R"({"type": "Strip", "content": " ", "start": 1})"));
    }
    return tree;
}

} // namespace ingrain::detail::tokenizing
