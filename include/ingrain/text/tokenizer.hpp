/// The tokenizers of Hugging Face folders and of GGUF files: text to ids and back. Needs nlohmann/json, PCRE2 and
/// utf8proc.
#pragma once

#include <ingrain/text/tokenizer/bundle.hpp>
#include <ingrain/text/tokenizer/gguf_recipe.hpp>

namespace ingrain {

struct encode_options {
    /// Adds the post-processor's tokens, such as <s>. Special tokens in the text are found either way.
    bool special_tokens = true;
};

struct decode_options {
    bool special_tokens = true; ///< False skips them.
};

/// Bytes [begin, end) of the given text.
struct token_span {
    std::size_t begin = 0, end = 0;
    bool operator==(const token_span&) const = default;
};

/// Spans follow the order of the text, and include a token's spaces. Tokens that share a character may overlap. The
/// post-processor's have empty spans at the text's ends.
struct encoding {
    std::vector<token> ids;
    std::vector<token_span> spans;
};

/// Copies share their tables, and any number of threads may use one.
class tokenizer {
public:
    explicit tokenizer(std::shared_ptr<const detail::tokenizing::pipeline> assembled)
        : pipeline_(std::move(assembled)) {}

    /// `path` is a GGUF file, a model's folder or a tokenizer.json. The files beside that count as they do for
    /// AutoTokenizer.
    static result<tokenizer> try_read(const std::string& path) {
        auto made = is_gguf(path)
                        ? detail::tokenizing::gguf_reader::read(path)
                        : detail::tokenizing::folder_reader::read(detail::tokenizing::tokenizer_paths::at(path));
        if (!made) return status(made);
        return tokenizer(std::move(made).value());
    }
    static tokenizer read(const std::string& path) { return try_read(path).value(); }

    /// All that try_read(path) reads, as one JSON object from the files' names to their texts.
    static result<std::string> try_bundle(const std::string& path) {
        if (is_gguf(path))
            return detail::file_complaint(
                path, "a GGUF file's tokenizer cannot be put into another model; name a folder or a tokenizer.json");
        if (const result<tokenizer> sound = try_read(path); !sound) return status(sound);
        return detail::tokenizing::bundle_of(detail::tokenizing::tokenizer_paths::at(path));
    }
    static std::string bundle(const std::string& path) { return try_bundle(path).value(); }

    static result<tokenizer> try_from_bundle(std::string_view bundled) {
        auto made = detail::tokenizing::read_bundle(bundled);
        if (!made) return status(made);
        return tokenizer(std::move(made).value());
    }
    static tokenizer from_bundle(std::string_view bundled) { return try_from_bundle(bundled).value(); }

    /// Refuses what is not UTF-8. Never truncates or pads.
    result<std::vector<token>> try_encode(std::string_view letters, const encode_options& options = {}) const {
        std::vector<token> ids;
        if (status done = pipeline_->encode(letters, options.special_tokens, ids, nullptr); !done) return done;
        return ids;
    }
    std::vector<token> encode(std::string_view letters, const encode_options& options = {}) const {
        return try_encode(letters, options).value();
    }

    result<encoding> try_encode_with_spans(std::string_view letters, const encode_options& options = {}) const {
        encoding out;
        std::vector<detail::tokenizing::origin> origins;
        if (status done = pipeline_->encode(letters, options.special_tokens, out.ids, &origins); !done) return done;
        out.spans.reserve(origins.size());
        for (const auto& from : origins) out.spans.push_back({from.begin, from.end});
        return out;
    }
    encoding encode_with_spans(std::string_view letters, const encode_options& options = {}) const {
        return try_encode_with_spans(letters, options).value();
    }

    /// Always UTF-8: bytes that make no character become U+FFFD. Ids that have no token are skipped.
    std::string decode(std::span<const token> ids, const decode_options& options = {}) const {
        std::string out;
        detail::tokenizing::decoder_state state(pipeline_->decoder());
        for (const token id : ids) pipeline_->decode(id, options.special_tokens, state, out);
        state.finish(out);
        return out;
    }

    /// These two use the vocabulary's spelling, such as "Ġthe". An id that has no token has an empty one.
    std::optional<token> id_of(std::string_view spelling) const { return if_any(pipeline_->id_of(spelling)); }
    std::string_view text_of(token id) const { return pipeline_->text_of(id); }

    bool is_special(token id) const { return pipeline_->is_special(id); }
    /// `role` is "eos_token", "bos_token", "pad_token", "unk_token" or another key of tokenizer_config.json.
    std::optional<token> special(std::string_view role) const { return if_any(pipeline_->id_of_role(role)); }

    /// One more than the highest id, added tokens included.
    std::size_t size() const { return pipeline_->size(); }

    /// model_max_length if it is a real one, or else the length at which tokenizer.json truncates. For a GGUF file, the
    /// model's context_length.
    std::optional<int> max_length() const { return pipeline_->batches().max_length; }

private:
    friend class text_column;
    friend class text_stream;

    static std::optional<token> if_any(token id) {
        return id == detail::tokenizing::no_token ? std::nullopt : std::optional(id);
    }

    std::shared_ptr<const detail::tokenizing::pipeline> pipeline_;
};

/// Decodes one token at a time. The pieces are whole characters, and add up to `decode` of all the tokens.
class text_stream {
public:
    explicit text_stream(tokenizer source, decode_options options = {})
        : source_(std::move(source)), options_(options), state_(source_.pipeline_->decoder()) {}

    /// The text that no later token can change, which may be none.
    std::string push(token id) {
        std::string out;
        source_.pipeline_->decode(id, options_.special_tokens, state_, out);
        return out;
    }

    /// The rest. The stream can then start another text.
    std::string finish() {
        std::string out;
        state_.finish(out);
        return out;
    }

private:
    tokenizer source_;
    decode_options options_;
    detail::tokenizing::decoder_state state_;
};

} // namespace ingrain
