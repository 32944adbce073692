/// A model's chat templates, and the variables that transformers gives them.
#pragma once

#include <ingrain/io/bytes/file_paths.hpp>
#include <ingrain/text/jinja/from_json.hpp>
#include <ingrain/text/jinja/render.hpp>
#include <ingrain/text/tokenizer.hpp>

#include <filesystem>

namespace ingrain::detail::chat {

using jinja::kind;
using jinja::value;

/// Null counts as absent, since data-set libraries write it for a field that only other rows have.
inline const value* field_of(const value& object, std::string_view key) {
    const value* const found = object.find(key);
    return found != nullptr && !found->is(kind::none) ? found : nullptr;
}

inline value message_of(const std::string& role, const std::string& content) {
    return jinja::container(kind::mapping, {{jinja::string(role), jinja::string(content)}, {"role", "content"}});
}

inline jinja::contents with_messages(std::vector<value> messages) {
    return {{jinja::container(kind::list, {std::move(messages)})}, {"messages"}};
}

/// Without its null fields, with its reasoning under the names that templates read, and marked with its position.
inline value prepared(const value& given, int position) {
    jinja::contents fields{.mark = position};
    const value* reasoning = nullptr;
    for (const char* key : {"reasoning", "thinking", "reasoning_content"})
        if (const value* found = field_of(given, key)) reasoning = found;
    for (std::size_t at = 0; at < given.items().size(); ++at)
        if (!given.items()[at].is(kind::none)) {
            fields.keys.push_back(given.held->keys[at]);
            fields.items.push_back(given.items()[at]);
        }
    if (reasoning != nullptr) fields.set("reasoning_content", *reasoning);
    if (reasoning != nullptr && fields.find("thinking") == nullptr) fields.set("thinking", *reasoning);
    return jinja::container(kind::mapping, std::move(fields));
}

class template_set {
public:
    /// A template that cannot be parsed is no failure here: it fails each rendering that needs it.
    static result<std::optional<template_set>> read(const std::string& folder) {
        template_set set;
        const bool one_file = is_gguf(folder);
        if (status found = one_file ? set.read_gguf(folder) : set.read_files(folder); !found) return found;
        if (set.templates_.empty() && !one_file)
            if (status found = set.read_config(folder + "/tokenizer_config.json"); !found) return found;
        if (set.templates_.empty()) return std::optional<template_set>();
        const std::time_t clock = std::time(nullptr);
        ::localtime_r(&clock, &set.now_);
        set.folder_ = folder;
        return std::optional(std::move(set));
    }

    /// Whether a template reads a variable such as `bos_token`.
    bool names_tokens() const { return !roles_.empty(); }
    void define_tokens(const tokenizer& words) {
        for (const std::string& role : roles_)
            if (const std::optional<token> id = words.special(role))
                tokens_.set(role, jinja::string(std::string(words.text_of(*id))));
    }

    /// Whether the template for chats without tools could be parsed.
    status usable() const {
        const auto found = templates_.find("default");
        return found != templates_.end() ? status(found->second.body)
                                         : file_complaint(folder_, "none of its chat templates is named 'default'");
    }

    /// `variables` holds `messages`. The date is the one when the set was read, unless another is given.
    result<jinja::rendering> render(const jinja::contents& variables, bool generation_prompt,
                                    const std::tm* date = nullptr) const {
        const value* const messages = variables.find("messages");
        if (messages == nullptr || !messages->is(kind::list) || messages->items().empty())
            return status(failure::invalid_argument, "a chat needs a list of one or more messages");
        std::vector<value> chat;
        for (const value& each : messages->items()) {
            if (!each.is(kind::mapping))
                return status(failure::invalid_argument, "message ", chat.size() + 1, " is ", described(each.type),
                              "; expected an object with 'role' and 'content'");
            chat.push_back(prepared(each, static_cast<int>(chat.size())));
        }
        jinja::contents all = variables;
        all.set("messages", jinja::container(kind::list, {std::move(chat)}));
        all.set("add_generation_prompt", jinja::boolean(generation_prompt));
        for (const char* key : {"tools", "documents"})
            if (all.find(key) == nullptr) all.set(key, {.type = kind::none});
        for (const std::string& key : tokens_.keys)
            if (all.find(key) == nullptr) all.set(key, *tokens_.find(key));

        const bool for_tools = !all.find("tools")->is(kind::none) && templates_.contains("tool_use");
        if (status sound = for_tools ? status(templates_.at("tool_use").body) : usable(); !sound) return sound;
        const parsed& chosen = templates_.at(for_tools ? "tool_use" : "default");
        result<jinja::rendering> made = jinja::render(*chosen.tags, std::move(all), date != nullptr ? *date : now_);
        if (!made) return status(made.kind(), "the chat template, at its ", made.message());
        return made;
    }

private:
    struct parsed {
        status body;
        std::shared_ptr<const jinja::block> tags = {};
    };

    static constexpr std::size_t most_template_bytes = 1 << 20, most_config_bytes = 1 << 26;

    void add(const std::string& label, std::string_view source, const std::string& path) {
        if (label != "default" && label != "tool_use") {
            templates_[label] = {};
        } else if (source.size() > most_template_bytes) {
            templates_[label] = {file_complaint(path, "the chat template has ", source.size(), " bytes; the limit is ",
                                                most_template_bytes)};
        } else if (result<jinja::block> body = jinja::parse(source)) {
            note_roles(body.value());
            templates_[label] = {{}, std::make_shared<const jinja::block>(std::move(body).value())};
        } else {
            templates_[label] = {file_complaint(path, "the chat template, at its ", body.message())};
        }
    }

    void note_roles(const jinja::expression& each) {
        if (each.type == jinja::form::variable && each.word.ends_with("_token")) roles_.insert(each.word);
        for (const jinja::expression& part : each.parts) note_roles(part);
    }
    void note_roles(const jinja::block& body) {
        for (const jinja::statement& each : body) {
            for (const jinja::expression& part : each.values) note_roles(part);
            for (const jinja::block& inner : each.bodies) note_roles(inner);
        }
    }

    status read_files(const std::string& folder) {
        if (!is_present(folder + "/.")) return file_complaint(folder, "it is not a folder");
        for (const auto& [label, file] : {std::pair{"default", "/chat_template.jinja"},
                                          std::pair{"tool_use", "/additional_chat_templates/tool_use.jinja"}}) {
            if (!is_present(folder + file)) continue;
            result<file_bytes> bytes = read_file(folder + file, most_template_bytes);
            if (!bytes) return bytes;
            add(label, as_text(bytes.value()), folder + file);
        }
        return {};
    }

    status read_gguf(const std::string& path) {
        result<gguf::file> file = gguf::file::open(path);
        if (!file) return file;
        for (const auto& [label, key] : {std::pair{"default", "tokenizer.chat_template"},
                                         std::pair{"tool_use", "tokenizer.chat_template.tool_use"}}) {
            const gguf::value* const given = file.value().find(key);
            if (given == nullptr) continue;
            if (given->is_list || given->type != gguf::kind::string)
                return file_complaint(path, "'", key, "' is no string");
            const std::string_view source = gguf::cursor(given->elements).string();
            if (source.find('{') != source.npos)
                add(label, source, path);
            else if (!source.empty()) // llama.cpp has templates of its own, which a file may name.
                templates_[label] = {
                    file_complaint(path, "'", key, "' is '", printable_name(source), "', which is no Jinja")};
        }
        return {};
    }

    status read_config(const std::string& path) {
        if (!is_present(path)) return {};
        result<file_bytes> bytes = read_file(path, most_config_bytes);
        if (!bytes) return bytes;
        result<value> config = jinja::from_json(as_text(bytes.value()));
        if (!config) return file_complaint(path, config.message());
        const value* const given = field_of(config.value(), "chat_template");
        if (given == nullptr) return {};
        if (given->is(kind::string)) {
            add("default", given->string(), path);
            return {};
        }
        const status malformed = file_complaint(
            path, "'chat_template' is neither a string nor a list of objects with 'name' and 'template'");
        if (!given->is(kind::list)) return malformed;
        for (const value& each : given->items()) {
            const value *const label = each.find("name"), *const source = each.find("template");
            if (!label || !source || !label->is(kind::string) || !source->is(kind::string)) return malformed;
            add(label->string(), source->string(), path);
        }
        return {};
    }

    std::map<std::string, parsed> templates_;
    std::set<std::string> roles_;
    jinja::contents tokens_;
    std::tm now_ = {};
    std::string folder_;
};

} // namespace ingrain::detail::chat
