/// Reads the tokenizer in a GGUF file, as llama.cpp does.
#pragma once

#include <ingrain/io/gguf/end_tokens.hpp>
#include <ingrain/text/tokenizer/gguf_splits.hpp>
#include <ingrain/text/tokenizer/json_file.hpp>
#include <ingrain/text/tokenizer/pipeline.hpp>

namespace ingrain::detail::tokenizing {

class gguf_reader {
public:
    static result<std::shared_ptr<const pipeline>> read(const std::string& path) {
        recipe parts;
        { // The file's pages go before the tables are made.
            result<gguf::file> file = gguf::file::open(path);
            if (!file) return status(file);
            if (status filled = gguf_reader(file.value(), parts).fill(); !filled) return filled;
        }
        auto made = pipeline::assemble(std::move(parts));
        if (!made) return file_complaint(path, made.message());
        return made;
    }

private:
    /// Those of tokenizer.ggml.token_type.
    enum token_type : std::uint8_t { normal = 1, unknown, control, user_defined, unused };

    gguf_reader(const gguf::file& file, recipe& out) : file_(file), out_(out) {}

    static std::string key_of(std::string_view field) { return "tokenizer.ggml." + std::string(field); }
    bool flag(std::string_view field, bool usual) const { return in_.flag(all_, key_of(field), usual); }
    std::string word(std::string_view field) const { return in_.letters(all_, key_of(field), ""); }

    status fill() {
        const std::string model = word("model");
        if (model.empty()) in_.refuse("it holds no tokenizer");
        if (model != "gpt2" && model != "llama")
            in_.refuse("'tokenizer.ggml.model' is '", printable_name(model),
                       "', which is not supported; gpt2 and llama are");
        for (const char* field : {"remove_extra_whitespaces", "normalizer.lowercase", "normalizer.strip_accents"})
            if (flag(field, false)) in_.refuse("'", key_of(field), "' is set, which is not supported");
        if (!outcome_) return outcome_;

        read_tokens();
        if (flag("normalizer.nfc", false)) out_.normalizer.emplace_back(normal_form{.composed = true});
        const bool adds_bos = model == "llama" ? read_scored_pieces() : read_byte_pairs();
        read_roles(model == "llama");
        if (flag("add_bos_token", adds_bos)) out_.before.emplace_back(role("bos_token"));
        if (flag("add_eos_token", false)) out_.after.emplace_back(role("eos_token"));
        const std::string architecture = in_.letters(all_, "general.architecture", "");
        if (const std::size_t most = in_.count(all_, architecture + ".context_length", 0); most > 0)
            out_.batches.max_length = static_cast<int>(most);
        return outcome_;
    }

    /// Null, with a complaint, if it is no list of strings.
    const gguf::value* strings(std::string_view field) const {
        const gguf::value* const found = file_.find(key_of(field));
        if (found != nullptr && found->is_list_of(gguf::kind::string)) return found;
        in_.refuse("it has no list of strings in '", key_of(field), "'");
        return nullptr;
    }

    /// One for each token, or all `usual` if the file has none.
    std::vector<float> numbers(std::string_view field, float usual) const {
        std::vector<float> all(count_, usual);
        const gguf::value* const found = file_.find(key_of(field));
        if (found == nullptr) return all;
        gguf::cursor source(found->elements);
        for (float& each : all) {
            const json next = found->is_list && found->count >= count_ ? source.scalar(found->type) : json();
            if (!next.is_number() || !(std::abs(next.get<double>()) <= std::numeric_limits<float>::max())) {
                in_.refuse("'", key_of(field), "' must have a finite number for each of its ", count_, " tokens");
                break;
            }
            each = next.get<float>();
        }
        return all;
    }

    /// Unused tokens only pad the embedding, and are left out.
    void read_tokens() {
        const gguf::value* const tokens = strings("tokens");
        if (tokens == nullptr) return;
        if (tokens->count > most_tokens)
            return in_.refuse("it has ", tokens->count, " tokens; the limit is ", most_tokens);
        count_ = tokens->count;
        const std::vector<float> types = numbers("token_type", normal);
        const std::vector<token> ends = gguf::end_tokens(file_);
        gguf::cursor source(tokens->elements);
        for (std::size_t id = 0; id < count_ && outcome_; ++id) {
            const std::string_view spelling = source.string();
            const auto is = [&](token_type type) { return types[id] == static_cast<float>(type); };
            const bool special = is(control) || is(unknown) || std::ranges::binary_search(ends, static_cast<token>(id));
            if (spelling.empty() || (is(unused) && !special)) continue;
            if (valid_prefix(spelling) < spelling.size()) return in_.refuse("its token ", id, " is not UTF-8");
            if (const status added = out_.words.add(spelling, id); !added) return in_.refuse(added.message());
            if (special || is(user_defined)) out_.added.push_back({std::string(spelling), special});
        }
    }

    /// These two return whether a text begins with bos_token, unless the file says so itself.
    bool read_byte_pairs() {
        const std::string given = word("pre");
        const auto* const splits = std::ranges::find_if(known_splits, [&](const gguf_splits& each) {
            return each.names.find(' ' + given + ' ') != std::string_view::npos;
        });
        if (splits == std::end(known_splits)) {
            if (given.empty())
                in_.refuse("it has no 'tokenizer.ggml.pre' to say how texts are split; convert the model again");
            in_.refuse("'tokenizer.ggml.pre' is '", printable_name(given),
                       "', which is not supported; such as gpt-2, llama-bpe, qwen2, smollm and tekken are");
            return false;
        }
        if (flag("add_space_prefix", false))
            in_.refuse("'tokenizer.ggml.add_space_prefix' is not supported with byte-level BPE");
        for (const std::string_view source : splits->patterns) {
            if (source.empty()) break;
            result<regex> pattern = oniguruma_pattern::compile(source);
            if (!pattern) in_.refuse(pattern.message());
            if (pattern) out_.pre_tokenizer.emplace_back(split_at{pattern.value()});
        }
        out_.pre_tokenizer.emplace_back(spell_bytes{});
        out_.decoder.push_back({decoder_step::kind::byte_level});

        byte_pair_settings settings;
        settings.ignore_merges = splits->whole_words;
        if (const gguf::value* const merges = strings("merges")) {
            gguf::cursor source(merges->elements);
            if (merges->elements.size() > INT32_MAX) in_.refuse("its merges have more than 2 GiB of text");
            for (std::size_t rank = 0; rank < merges->count && outcome_; ++rank) {
                const std::string_view both = source.string();
                const std::size_t space = both.find(' ', 1);
                if (space == std::string_view::npos)
                    in_.refuse("its merge ", rank, ", '", printable_name(both), "', is not two tokens");
                settings.merges.add_half(both.substr(0, space));
                settings.merges.add_half(both.substr(space + 1));
            }
        }
        out_.model = std::move(settings);
        return splits->adds_bos;
    }

    bool read_scored_pieces() {
        using enum decoder_step::kind;
        const std::string mark = "\xE2\x96\x81", scheme = word("metaspace.prepend_scheme");
        result<regex> space = regex::literal(" ");
        if (!space) in_.refuse(space.message());
        if (space) out_.pre_tokenizer.emplace_back(replace_matches{space.value(), mark});
        out_.decoder = {{replace, mark, " "}, {byte_fallback}, {fuse}};
        if (flag("add_space_prefix", true) && scheme != "never") {
            out_.pre_tokenizer.emplace_back(add_prefix{mark, scheme == "first" ? add_prefix::where::if_missing_at_start
                                                                               : add_prefix::where::always});
            out_.decoder.push_back({strip, " ", "", 1});
        }
        const token lost = id_in("unknown_token_id", 0);
        out_.model = scored_pieces{numbers("scores", 0), out_.words.has(lost) ? lost : no_token};
        return true;
    }

    token id_in(std::string_view field, token usual) const {
        const json& given = json_member(all_, key_of(field));
        if (given.is_null()) return usual;
        return given.is_number_unsigned() && given.get<std::uint64_t>() < count_ ? given.get<token>() : no_token;
    }

    /// SentencePiece has ids of its own for three. A role whose id has no token is not filled.
    void read_roles(bool sentencepiece) {
        constexpr std::tuple<const char*, const char*, token> roles[] = {{"unk_token", "unknown_token_id", 0},
                                                                         {"bos_token", "bos_token_id", 1},
                                                                         {"eos_token", "eos_token_id", 2},
                                                                         {"eot_token", "eot_token_id", no_token},
                                                                         {"pad_token", "padding_token_id", no_token},
                                                                         {"sep_token", "seperator_token_id", no_token},
                                                                         {"mask_token", "mask_token_id", no_token}};
        for (const auto& [label, field, usual] : roles)
            if (const token id = id_in(field, sentencepiece ? usual : no_token); out_.words.has(id))
                out_.roles[label] = out_.words.text_of(id);
    }

    std::string role(const std::string& label) const {
        if (const auto found = out_.roles.find(label); found != out_.roles.end()) return found->second;
        in_.refuse("it adds ", label, " to each text, and '", key_of(label), "_id' names no token");
        return {};
    }

    const gguf::file& file_;
    recipe& out_;
    const json all_ = file_.settings();
    status outcome_;
    json_fields in_{file_.path(), outcome_};
    std::size_t count_ = 0;
};

} // namespace ingrain::detail::tokenizing
