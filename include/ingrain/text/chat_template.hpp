/// Writes a chat as a model expects it, by the model's own template. Needs nlohmann/json, PCRE2 and utf8proc.
#pragma once

#include <ingrain/text/chat/turns.hpp>

namespace ingrain {

struct chat_message {
    std::string role, content;
};

struct chat_options {
    /// End with the header of an assistant's turn, for the model to go on from.
    bool generation_prompt = false;
};

namespace detail::chat {

inline result<jinja::rendering> render(const template_set& templates, std::span<const chat_message> messages,
                                       bool generation_prompt) {
    std::vector<value> all;
    for (const auto& [role, content] : messages) {
        if (jinja::valid_prefix(role) < role.size() || jinja::valid_prefix(content) < content.size())
            return status(failure::invalid_argument, "message ", all.size() + 1, " is not UTF-8");
        all.push_back(message_of(role, content));
    }
    return templates.render(with_messages(std::move(all)), generation_prompt);
}

/// What a `text_format` and its copies share.
struct format_parts {
    std::string folder;
    tokenizer words;
    std::optional<template_set> templates = {};
    std::optional<turn_shape> turns = {};

    status has_template() const {
        if (templates) return {};
        return file_complaint(folder, "the model has no chat template, in ",
                              is_gguf(folder) ? "'tokenizer.chat_template'"
                                              : "chat_template.jinja or tokenizer_config.json");
    }
};

} // namespace detail::chat

/// Gives the text of transformers' `apply_chat_template`. A template that shows the date shows that of its reading.
class chat_template {
public:
    /// From a GGUF file, or from a folder's chat_template.jinja or else its tokenizer_config.json. Nothing if the model
    /// has none.
    static result<std::optional<chat_template>> try_read(const std::string& folder) {
        result<std::optional<detail::chat::template_set>> found = detail::chat::template_set::read(folder);
        if (!found) return status(found);
        if (!found.value()) return std::optional<chat_template>();
        if (status sound = found.value()->usable(); !sound) return sound;
        if (found.value()->names_tokens()) {
            result<tokenizer> words = tokenizer::try_read(folder);
            if (!words) return status(words);
            found.value()->define_tokens(words.value());
        }
        return std::optional(chat_template(*std::move(found).value()));
    }
    static std::optional<chat_template> read(const std::string& folder) { return try_read(folder).value(); }

    result<std::string> try_render(std::span<const chat_message> messages, const chat_options& chosen = {}) const {
        return letters_of(detail::chat::render(templates_, messages, chosen.generation_prompt));
    }
    std::string render(std::span<const chat_message> messages, const chat_options& chosen = {}) const {
        return try_render(messages, chosen).value();
    }

    /// `json` is an object of the template's variables: `messages`, and such as `tools` or `enable_thinking`.
    result<std::string> try_render_json(std::string_view json, const chat_options& chosen = {}) const {
        result<detail::jinja::value> variables = detail::jinja::from_json(json);
        if (!variables) return status(variables.kind(), "the chat: ", variables.message());
        if (!variables.value().is(detail::jinja::kind::mapping))
            return status(failure::invalid_argument, "the chat: expected a JSON object with 'messages'");
        return letters_of(templates_.render(*variables.value().held, chosen.generation_prompt));
    }
    std::string render_json(std::string_view json, const chat_options& chosen = {}) const {
        return try_render_json(json, chosen).value();
    }

private:
    explicit chat_template(detail::chat::template_set templates) : templates_(std::move(templates)) {}

    static result<std::string> letters_of(result<detail::jinja::rendering> made) {
        if (!made) return status(made);
        return std::move(made.value().letters);
    }

    detail::chat::template_set templates_;
};

/// A model's tokenizer with its template. Cheap to copy. A template that cannot be parsed fails only the calls that
/// need it.
class text_format {
public:
    static result<text_format> try_read(const std::string& folder) {
        result<ingrain::tokenizer> words = ingrain::tokenizer::try_read(folder);
        if (!words) return status(words);
        result<std::optional<detail::chat::template_set>> templates = detail::chat::template_set::read(folder);
        if (!templates) return status(templates);
        detail::chat::format_parts parts{folder, std::move(words).value(), std::move(templates).value()};
        if (parts.templates) {
            parts.templates->define_tokens(parts.words);
            parts.turns.emplace(*parts.templates, parts.words);
        }
        return text_format(std::move(parts));
    }
    static text_format read(const std::string& folder) { return try_read(folder).value(); }

    const ingrain::tokenizer& tokenizer() const { return parts_->words; }
    /// True as well for one that cannot be parsed.
    bool has_chat_template() const { return parts_->templates.has_value(); }

    /// The ids of the chat with the generation prompt.
    result<std::vector<token>> try_prompt(std::span<const chat_message> messages) const {
        if (status present = parts_->has_template(); !present) return present;
        result<detail::jinja::rendering> made = detail::chat::render(*parts_->templates, messages, true);
        if (!made) return status(made);
        return parts_->words.try_encode(made.value().letters, {.special_tokens = false});
    }
    std::vector<token> prompt(std::span<const chat_message> messages) const { return try_prompt(messages).value(); }

    /// `eos_token`, then the token that ends an assistant's turn if that is another.
    std::vector<token> end_tokens() const {
        std::vector<token> all;
        if (const std::optional<token> eos = parts_->words.special("eos_token")) all.push_back(*eos);
        if (parts_->turns)
            for (const token id : parts_->turns->end_tokens())
                if (std::ranges::find(all, id) == all.end()) all.push_back(id);
        return all;
    }

private:
    friend class example_file;
    explicit text_format(detail::chat::format_parts parts)
        : parts_(std::make_shared<const detail::chat::format_parts>(std::move(parts))) {}

    std::shared_ptr<const detail::chat::format_parts> parts_;
};

} // namespace ingrain
