/// tokenizer.json's normalisers and pre-tokenizers, each as a few steps.
#pragma once

#include <ingrain/text/tokenizer/json_file.hpp>
#include <ingrain/text/tokenizer/oniguruma.hpp>
#include <ingrain/text/tokenizer/steps.hpp>
#include <ingrain/text/tokenizer/word_patterns.hpp>

namespace ingrain::detail::tokenizing {

/// "always", "first" or "never", of a Metaspace pre-tokenizer or decoder.
inline std::string prepend_scheme(const json_fields& in, const json& node) {
    std::string scheme =
        in.letters(node, "prepend_scheme", in.flag(node, "add_prefix_space", true) ? "always" : "never");
    if (scheme != "always" && scheme != "first" && scheme != "never")
        in.refuse("the prepend_scheme '", printable_name(scheme), "' is not supported");
    return scheme;
}

inline std::string one_character(const json_fields& in, const json& node, const std::string& key) {
    std::string letters = in.letters(node, key);
    if (letters.empty() || character_at(letters, 0).size != letters.size())
        in.refuse("'", key, "' must be one character");
    return letters;
}

class step_reader {
public:
    step_reader(const json_fields& in, std::vector<text_step>& steps) : in_(in), steps_(steps) {}

    void normalizer(const json& node) {
        if (node.is_null() || is_over()) return;
        const std::string type = in_.letters(node, "type");
        if (type == "Sequence") {
            for (const json& each : in_.list(node, "normalizers")) normalizer(each);
        } else if (type == "NFC" || type == "NFD" || type == "NFKC" || type == "NFKD") {
            steps_.emplace_back(normal_form{.composed = type.back() == 'C', .compatible = type[2] == 'K'});
        } else if (type == "Lowercase") {
            steps_.emplace_back(lowercase{});
        } else if (type == "StripAccents") {
            replace(regex::compile(R"(\p{M})"), "");
        } else if (type == "Strip") {
            if (in_.flag(node, "strip_left", true)) replace(regex::compile("\\A" + space_ + "+"), "");
            if (in_.flag(node, "strip_right", true))
                replace(regex::compile("(?<!" + space_ + ")" + space_ + "++\\z"), "");
        } else if (type == "Prepend") {
            steps_.emplace_back(add_prefix{in_.letters(node, "prepend")});
        } else if (type == "Replace") {
            replace(pattern_of(node), in_.letters(node, "content"));
        } else if (type == "BertNormalizer") {
            bert_normalizer(node);
        } else {
            in_.refuse("the normalizer '", printable_name(type), "' is not supported");
        }
    }

    void pre_tokenizer(const json& node) {
        if (node.is_null() || is_over()) return;
        const std::string type = in_.letters(node, "type");
        if (type == "Sequence") {
            for (const json& each : in_.list(node, "pretokenizers")) pre_tokenizer(each);
        } else if (type == "ByteLevel") {
            byte_level(node);
        } else if (type == "Metaspace") {
            metaspace(node);
        } else if (type == "Split") {
            split(pattern_of(node), behavior_of(node), in_.flag(node, "invert", false));
        } else if (type == "Digits") {
            split(regex::compile(R"(\p{N})"), in_.flag(node, "individual_digits", false) ? isolated : contiguous);
        } else if (type == "Punctuation") {
            split(regex::compile(punctuation), behavior_of(node));
        } else if (type == "WhitespaceSplit" || type == "BertPreTokenizer") {
            split(regex::compile(space_ + "+"), removed);
            if (type == "BertPreTokenizer") split(regex::compile(punctuation), isolated);
        } else if (type == "Whitespace") {
            const std::string word = std::string(word_members) + R"(\x{200C}\x{200D})";
            split(regex::compile("[" + word + "]+|[^" + word + std::string(space_members) + "]+"), removed, true);
        } else {
            in_.refuse("the pre_tokenizer '", printable_name(type), "' is not supported");
        }
    }

private:
    using enum split_at::behavior;

    /// With the symbols of ASCII.
    static constexpr std::string_view punctuation = R"([\p{P}!-/:-@\[-`{-~])";

    /// A list that is too long is refused when the pipeline is assembled.
    bool is_over() const { return !in_.ok() || steps_.size() > most_steps; }

    void bert_normalizer(const json& node) {
        if (in_.flag(node, "clean_text", true)) {
            replace(regex::compile(R"([\x00-\x08\x0B\x0C\x0E-\x1F\x7F-\x9F\x{FFFD}\p{Cf}\p{Co}])"), "");
            replace(regex::compile(space_ + "(?<! )"), " ");
        }
        if (in_.flag(node, "handle_chinese_chars", true))
            replace(regex::compile(R"([\x{3400}-\x{4DBF}\x{4E00}-\x{9FFF}\x{F900}-\x{FAFF}\x{20000}-\x{2A6DF})"
                                   R"(\x{2A700}-\x{2B81F}\x{2B920}-\x{2CEAF}\x{2F800}-\x{2FA1F}])"),
                    " ", true);
        const bool lower = in_.flag(node, "lowercase", true);
        if (in_.flag(node, "strip_accents", lower)) {
            steps_.emplace_back(normal_form{.composed = false});
            replace(regex::compile(R"(\p{Mn})"), "");
        }
        if (lower) steps_.emplace_back(lowercase{});
    }

    void byte_level(const json& node) {
        if (in_.flag(node, "add_prefix_space", true))
            steps_.emplace_back(add_prefix{" ", add_prefix::where::if_missing});
        if (in_.flag(node, "use_regex", true)) split(oniguruma_pattern::compile(gpt2_words), isolated);
        steps_.emplace_back(spell_bytes{});
    }

    void metaspace(const json& node) {
        const std::string mark = one_character(in_, node, "replacement"), scheme = prepend_scheme(in_, node);
        replace(regex::literal(" "), mark);
        if (scheme != "never")
            steps_.emplace_back(add_prefix{mark, scheme == "first" ? add_prefix::where::if_missing_at_start
                                                                   : add_prefix::where::if_missing});
        if (in_.flag(node, "split", true)) split(regex::literal(mark), merged_with_next);
    }

    result<regex> pattern_of(const json& node) const {
        const json& given = json_member(node, "pattern");
        const bool literal = given.contains("String");
        const std::string source = in_.letters(given, literal ? "String" : "Regex");
        result<regex> made = literal ? regex::literal(source) : oniguruma_pattern::compile(source);
        if (source.empty()) in_.refuse("a pattern is empty");
        if (!made) in_.refuse("the pattern '", printable_name(source), "': ", made.message());
        return made;
    }

    split_at::behavior behavior_of(const json& node) const {
        const std::string given = in_.letters(node, "behavior", "Isolated");
        if (given == "Removed") return removed;
        if (given == "MergedWithPrevious") return merged_with_previous;
        if (given == "MergedWithNext") return merged_with_next;
        if (given == "Contiguous") return contiguous;
        if (given != "Isolated") in_.refuse("the behavior '", printable_name(given), "' is not supported");
        return isolated;
    }

    void replace(result<regex> sought, const std::string& content, bool around = false) {
        if (!sought) return in_.refuse(sought.message());
        steps_.emplace_back(replace_matches{sought.value(), content, around});
    }
    void split(result<regex> sought, split_at::behavior match, bool invert = false) {
        if (!sought) return in_.refuse(sought.message());
        steps_.emplace_back(split_at{sought.value(), match, invert});
    }

    const json_fields& in_;
    std::vector<text_step>& steps_;
    std::string space_ = "[" + std::string(space_members) + "]";
};

} // namespace ingrain::detail::tokenizing
