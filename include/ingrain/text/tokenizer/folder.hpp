/// Reads tokenizer.json with the files beside it, as transformers 5 does.
#pragma once

#include <ingrain/text/tokenizer/classes.hpp>

#include <set>

namespace ingrain::detail::tokenizing {

/// All but the first may be absent.
struct tokenizer_paths {
    std::string tokenizer, config, special_tokens, added_tokens, model_config;

    /// Of a folder, or of the tokenizer.json in one.
    static tokenizer_paths at(const std::string& path) {
        struct stat about = {};
        const bool is_folder = ::stat(path.c_str(), &about) == 0 && S_ISDIR(about.st_mode);
        const std::string folder =
            is_folder ? path + (path.ends_with('/') ? "" : "/") : path.substr(0, path.rfind('/') + 1);
        return {is_folder ? folder + "tokenizer.json" : path, folder + "tokenizer_config.json",
                folder + "special_tokens_map.json", folder + "added_tokens.json", folder + "config.json"};
    }
};

class folder_reader {
public:
    /// With a `bundle`, the paths are its keys, and its strings stand for the files.
    static result<std::shared_ptr<const pipeline>> read(const tokenizer_paths& paths, const json* bundle = nullptr) {
        recipe parts;
        if (status filled = folder_reader(paths, bundle, parts).fill(); !filled) return filled;
        auto made = pipeline::assemble(std::move(parts));
        if (!made) return file_complaint(paths.tokenizer, made.message());
        return made;
    }

private:
    folder_reader(const tokenizer_paths& paths, const json* bundle, recipe& out)
        : paths_(paths), bundle_(bundle), out_(out) {}

    status load(json_file& file) const {
        if (bundle_ == nullptr) return read_json(file);
        const json& letters = json_member(*bundle_, file.path);
        if (!letters.is_string()) return file_complaint(file.path, "the tokenizer's bundle has no text of that name");
        return read_json(file, letters.get_ref<const std::string&>());
    }

    status fill() {
        file_.path = paths_.tokenizer;
        if (status parsed = load(file_); !parsed) return parsed;
        const json& model = json_member(file_.tree, "model");
        if (!json_member(model, "vocab").is_object())
            return file_complaint(file_.path, "it has no model.vocab, so it is not a tokenizer.json");
        const std::string type = model_type(in_file_, model);

        config_ = read_if_there(paths_.config);
        const json model_config = read_if_there(paths_.model_config);
        const json_fields in_model(paths_.model_config, outcome_);
        kind_ = choose_class(
            in_config_,
            in_config_.letters(config_, "tokenizer_class", in_model.letters(model_config, "tokenizer_class", "")),
            in_model.letters(model_config, "model_type", ""), file_.tree);
        read_roles();
        read_added_tokens();
        read_batching();

        if (kind_ != tokenizer_class::plain) {
            const json replaced = class_pipeline(kind_, in_config_, config_, role("unk_token"));
            if (const std::string wanted = model_type(in_file_, replaced["model"]); wanted != type)
                in_file_.refuse("its model is '", printable_name(type), "', but its tokenizer_class needs ", wanted);
            file_.tree.update(replaced);
        }
        read_pipeline(in_file_, file_, out_);
        if (kind_ == tokenizer_class::bert) {
            out_.before.emplace_back(role("cls_token"));
            out_.after.emplace_back(role("sep_token"));
        }
        out_.split_special_tokens = in_config_.flag(config_, "split_special_tokens", false);
        if (in_config_.flag(config_, "clean_up_tokenization_spaces", false) && type != "BPE") {
            out_.decoder.push_back({decoder_step::kind::fuse});
            add_cleanup(out_.decoder, false);
        }
        return outcome_;
    }

    json read_if_there(const std::string& path) {
        json_file beside;
        beside.path = path;
        struct stat about = {};
        const bool there = bundle_ != nullptr ? bundle_->contains(path) : ::lstat(path.c_str(), &about) == 0;
        if (outcome_ && there) outcome_ = load(beside);
        role_order_.insert(role_order_.end(), beside.roles.begin(), beside.roles.end());
        return std::move(beside.tree);
    }

    /// transformers writes 1e30 for a model_max_length that it does not know.
    void read_batching() {
        const auto from = [](int least, const json& value) -> std::optional<int> {
            if (!value.is_number() || value.get<double>() < least || value.get<double>() > 1e8) return std::nullopt;
            return static_cast<int>(value.get<double>());
        };
        const json& truncation = json_member(file_.tree, "truncation");
        const json& side = json_member(config_, "truncation_side");
        const std::optional<int> most = from(1, json_member(config_, "model_max_length"));
        out_.batches = {most ? most : from(1, json_member(truncation, "max_length")),
                        side.is_null() ? json_member(truncation, "direction") == "Left" : side == "left",
                        from(0, json_member(json_member(file_.tree, "padding"), "pad_id"))};
    }

    std::string role(std::string_view label) const {
        const auto found = out_.roles.find(label);
        return found == out_.roles.end() ? "" : found->second;
    }

    /// Where the configuration lists the added tokens, the two older files are not read.
    bool lists_added_tokens() const { return config_.contains("added_tokens_decoder"); }

    /// A string, or an object with flags.
    static added_token token_of(const json_fields& in, const json& node, bool special) {
        if (node.is_string()) return {node.get<std::string>(), special, !special};
        special = special || in.flag(node, "special", false);
        return {in.letters(node, "content"),           special,
                in.flag(node, "normalized", !special), in.flag(node, "single_word", false),
                in.flag(node, "lstrip", false),        in.flag(node, "rstrip", false)};
    }

    /// Fills `named_` in the order in which new tokens get their ids: the usual roles, a model's own, then the extras.
    void read_roles() {
        json given = default_roles(kind_);
        std::vector<added_token> extras;
        const auto take = [&](const json& source, const json_fields& in) {
            for (const auto& [key, value] : source.get_ref<const json::object_t&>())
                if (key.ends_with("_token") && !value.is_boolean()) given[key] = value;
            if (json_member(source, "extra_special_tokens").is_object())
                given.update(source["extra_special_tokens"]);
            else
                for (const json& each : in.list(source, "extra_special_tokens"))
                    extras.push_back(token_of(in, each, true));
            if (extras.empty())
                for (const json& each : in.list(source, "additional_special_tokens"))
                    extras.push_back(token_of(in, each, true));
        };
        take(config_, in_config_);
        if (!lists_added_tokens()) take(read_if_there(paths_.special_tokens), {paths_.special_tokens, outcome_});

        const auto add_role = [&](const std::string& label) {
            const json& value = json_member(given, label);
            if (value.is_null() || out_.roles.contains(label)) return;
            if (!value.is_string() && !value.contains("content"))
                return in_config_.refuse("'", printable_name(label), "' must be a string or a token with a content");
            out_.roles[label] = named_.emplace_back(token_of(in_config_, value, true)).content;
        };
        for (const std::string& label : role_order_) add_role(label);
        for (const auto& entry : given.get_ref<const json::object_t&>()) add_role(entry.first);
        named_.insert(named_.end(), extras.begin(), extras.end());
    }

    /// By the ids that the files give, which decide only the order.
    std::map<std::size_t, added_token> listed_tokens() {
        std::map<std::size_t, added_token> listed;
        for (const auto& [key, node] : in_config_.table(config_, "added_tokens_decoder")) {
            std::size_t id = 0;
            if (std::from_chars(key.data(), key.data() + key.size(), id).ptr != key.data() + key.size())
                in_config_.refuse("added_tokens_decoder has the key '", printable_name(key), "', which is not an id");
            listed[id] = token_of(in_config_, node, false);
        }
        if (lists_added_tokens()) return listed;
        std::set<std::string> specials;
        for (const added_token& each : named_) specials.insert(each.content);
        const json older = read_if_there(paths_.added_tokens);
        const json_fields in_older(paths_.added_tokens, outcome_);
        for (const auto& entry : older.get_ref<const json::object_t&>())
            listed[in_older.count(older, entry.first, 0)] =
                token_of(in_older, entry.first, specials.contains(entry.first));
        for (const json& node : in_file_.list(file_.tree, "added_tokens"))
            listed[in_file_.count(node, "id", 0)] = token_of(in_file_, node, false);
        return listed;
    }

    void read_added_tokens() {
        std::map<std::string, added_token> known;
        const auto add = [&](const added_token& each) { out_.added.push_back(known[each.content] = each); };
        if (kind_ == tokenizer_class::plain)
            for (const json& node : in_file_.list(file_.tree, "added_tokens")) add(token_of(in_file_, node, false));

        std::set<std::string> with_role;
        for (const auto& entry : out_.roles) with_role.insert(entry.second);
        for (auto& [id, each] : listed_tokens()) {
            if (const auto same = known.find(each.content); same != known.end() && same->second == each) continue;
            each.special = each.special || with_role.contains(each.content);
            add(each);
        }
        for (const added_token& each : named_)
            if (kind_ == tokenizer_class::qwen2)
                add({each.content, true});
            else if (!known.contains(each.content))
                add(each);
    }

    const tokenizer_paths& paths_;
    const json* bundle_;
    recipe& out_;
    status outcome_;
    json_fields in_file_{paths_.tokenizer, outcome_}, in_config_{paths_.config, outcome_};
    json_file file_;
    json config_;
    tokenizer_class kind_ = tokenizer_class::plain;
    std::vector<std::string> role_order_{"bos_token", "eos_token", "unk_token", "sep_token",
                                         "pad_token", "cls_token", "mask_token"};
    std::vector<added_token> named_;
};

} // namespace ingrain::detail::tokenizing
