/// --adapter, as `train` and `generate` take it.
#pragma once

#include <ingrain/text/chat_template.hpp>

#include <CLI/CLI.hpp>

#include <iostream>

namespace ingrain::cli {

inline void add_adapter_flag(CLI::App& command, std::string& folder, const std::string& description) {
    // An unset variable of a script must not pass for the base model.
    command.add_option("--adapter", folder, description)->check([](const std::string& given) {
        return std::string(given.empty() ? "its name is empty" : "");
    });
}

/// TRL saves the tokenizer that it trained with beside an adapter, and may have given it another template.
inline void say_if_chats_differ(const std::string& adapter, const text_format& used) {
    if (adapter.empty() || is_gguf(adapter)) return;
    result<text_format> own = text_format::try_read(adapter);
    if (!own) return;
    const chat_message trial[] = {{"user", "a"}, {"assistant", "b"}, {"user", "c"}};
    result<std::vector<token>> theirs = own.value().try_prompt(trial), ours = used.try_prompt(trial);
    if (theirs && (!ours || ours.value() != theirs.value()))
        std::cerr << "ingrain: " << adapter << ": its tokenizer writes chats in another way than the model's, which "
                  << "is used; to use the adapter's, put its tokenizer and template files in a copy of the model\n";
}

} // namespace ingrain::cli
