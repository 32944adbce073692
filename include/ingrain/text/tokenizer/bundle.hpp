/// A tokenizer's files as one text, for a model's metadata: a JSON object from their names to their contents.
#pragma once

#include <ingrain/text/tokenizer/folder.hpp>

namespace ingrain::detail::tokenizing {

inline tokenizer_paths bundled_names() {
    return {"tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json", "config.json"};
}

/// Valid JSON without its white space. A tree would forget the order of the keys, which decides new tokens' ids.
inline std::string compacted(std::string_view letters) {
    std::string kept;
    bool in_string = false, escaped = false;
    for (const char letter : letters.substr(std::min(letters.find('{'), letters.size()))) {
        if (in_string || static_cast<unsigned char>(letter) > ' ') kept += letter;
        in_string ^= letter == '"' && !escaped;
        escaped = letter == '\\' && !escaped;
    }
    return kept;
}

inline result<std::string> bundle_of(const tokenizer_paths& paths) {
    using of = tokenizer_paths;
    const tokenizer_paths names = bundled_names();
    json all = json::object();
    for (const auto file : {&of::tokenizer, &of::config, &of::special_tokens, &of::added_tokens, &of::model_config}) {
        if (struct stat about = {}; ::lstat((paths.*file).c_str(), &about) != 0) continue;
        result<file_bytes> bytes = read_file(paths.*file, std::uint64_t{1} << 29U);
        if (!bytes) return status(bytes);
        std::string letters = compacted(as_text(bytes.value()));
        if (file == &of::model_config) {
            const json whole = json::parse(letters, nullptr, false);
            json needed = json::object();
            for (const char* key : {"model_type", "tokenizer_class"})
                if (const json& value = json_member(whole, key); value.is_string()) needed[key] = value;
            letters = needed.dump();
        }
        all[names.*file] = std::move(letters);
    }
    return all.dump(-1, ' ', false, json::error_handler_t::replace);
}

inline result<std::shared_ptr<const pipeline>> read_bundle(std::string_view letters) {
    const json all = json::parse(letters, nullptr, false);
    if (!all.is_object()) return status(failure::bad_file, "the tokenizer's bundle is not a JSON object");
    return folder_reader::read(bundled_names(), &all);
}

} // namespace ingrain::detail::tokenizing
