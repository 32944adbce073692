/// A tokenizer, whatever file it came from.
///
///   text -> added tokens -> normaliser -> added tokens that are `normalized` -> pre-tokenizer -> model -> frame
#pragma once

#include <ingrain/text/tokenizer/added_tokens.hpp>
#include <ingrain/text/tokenizer/byte_pairs.hpp>
#include <ingrain/text/tokenizer/decoders.hpp>
#include <ingrain/text/tokenizer/oniguruma.hpp>
#include <ingrain/text/tokenizer/scored_pieces.hpp>
#include <ingrain/text/tokenizer/steps.hpp>
#include <ingrain/text/tokenizer/word_pieces.hpp>

#include <map>

namespace ingrain::detail::tokenizing {

/// A token by its id, or by its spelling where the id is only known once the added tokens have theirs.
using token_reference = std::variant<token, std::string>;

/// How the files ask for a batch to be cut and padded.
struct batching {
    std::optional<int> max_length;
    bool cuts_start = false;
    std::optional<token> pad; ///< tokenizer.json's own.
};

/// What a reader fills in. All its text is UTF-8.
struct recipe {
    vocabulary words; ///< Not yet sealed.
    std::variant<byte_pair_settings, word_piece_settings, scored_pieces> model;
    std::vector<text_step> normalizer; ///< Without splits.
    std::vector<text_step> pre_tokenizer;
    std::vector<decoder_step> decoder;
    /// Each has its id in `words`, or else the next free one. A repeated content replaces the flags.
    std::vector<added_token> added;
    std::vector<token_reference> before, after;            ///< The post-processor's frame around a text.
    std::map<std::string, std::string, std::less<>> roles; ///< "eos_token" to "</s>".
    bool split_special_tokens = false;                     ///< Treats them as plain text.
    batching batches;
};

class pipeline {
public:
    /// Origins and positions in a word have 32 bits.
    static constexpr std::size_t longest_text = (std::size_t{1} << 31U) - 1;

    static result<std::shared_ptr<const pipeline>> assemble(recipe parts) {
        const auto made = std::make_shared<pipeline>();
        status outcome = check_steps(parts);
        if (outcome) outcome = made->take_model(parts);
        made->normalizer_ = std::move(parts.normalizer);
        made->pre_tokenizer_ = std::move(parts.pre_tokenizer);
        made->decoder_ = std::move(parts.decoder);
        made->batches_ = parts.batches;
        made->roles_ = std::move(parts.roles);
        if (outcome) outcome = made->add_tokens(parts.added);
        if (outcome) outcome = made->make_finders(parts.split_special_tokens);
        if (outcome) outcome = made->resolve(parts.before, made->before_);
        if (outcome) outcome = made->resolve(parts.after, made->after_);
        if (!outcome) return outcome;
        return std::shared_ptr<const pipeline>(made);
    }

    /// Appends to `ids`, and to `origins` unless it is null.
    status encode(std::string_view letters, bool framed, std::vector<token>& ids, std::vector<origin>* origins) const {
        if (letters.size() > longest_text) return too_long(letters.size());
        if (const std::size_t valid = valid_prefix(letters); valid < letters.size())
            return status(failure::invalid_argument, "the text is not valid UTF-8 at byte ", valid);
        searcher search;
        step_runner normalizer(normalizer_, search), pre_tokenizer(pre_tokenizer_, search);
        byte_pairs::scratch work;
        std::vector<word_part> parts;
        status outcome;

        const auto on_token = [&](token id, origin from) {
            ids.push_back(id);
            if (origins != nullptr) origins->push_back(from);
        };
        const auto on_word = [&](const piece& word) {
            parts.clear();
            if (word.letters.size() > longest_text)
                outcome = too_long(word.letters.size());
            else if (const auto* pairs = std::get_if<byte_pairs>(&model_))
                pairs->encode(word.letters, words_, work, parts);
            else if (const auto* pieces = std::get_if<word_pieces>(&model_))
                pieces->encode(word.letters, words_, parts);
            else if (const auto* scored = std::get_if<scored_pieces>(&model_))
                scored->encode(word.letters, words_, parts);
            std::size_t begin = 0;
            for (const word_part& part : parts)
                on_token(part.id, word.origin_of(std::exchange(begin, part.end), part.end));
        };
        const auto on_normalized = [&](const piece& in) {
            normalized_.split(in, search, [&](const piece& rest) { pre_tokenizer.run(rest, on_word); }, on_token);
        };

        const auto size = static_cast<std::uint32_t>(letters.size());
        if (framed)
            for (const token id : before_) on_token(id, {0, 0});
        verbatim_.split({letters}, search, [&](const piece& rest) { normalizer.run(rest, on_normalized); }, on_token);
        if (framed)
            for (const token id : after_) on_token(id, {size, size});
        return outcome ? search.outcome() : outcome;
    }

    const batching& batches() const { return batches_; }
    std::size_t frame_size() const { return before_.size() + after_.size(); }

    /// Takes tokens from inside the frame, which is shorter than `most`.
    bool truncate(std::vector<token>& ids, std::size_t most) const {
        if (ids.size() <= most) return false;
        const std::size_t kept = batches_.cuts_start ? before_.size() : most - after_.size();
        const auto first = ids.begin() + static_cast<std::ptrdiff_t>(kept);
        ids.erase(first, first + static_cast<std::ptrdiff_t>(ids.size() - most));
        return true;
    }

    std::span<const decoder_step> decoder() const { return decoder_; }

    /// Passes over an id that has no token: a model's table often has more rows than its tokenizer.
    void decode(token id, bool special_tokens, decoder_state& state, std::string& out) const {
        if (const auto added = added_.find(id); added != added_.end()) {
            if (special_tokens || !added->second.special) state.push(added->second.normalized_content, out);
        } else if (words_.has(id)) {
            state.push(words_.text_of(id), out);
        }
    }

    /// Or no_token.
    token id_of(std::string_view spelling) const {
        const auto added = added_ids_.find(spelling);
        return added != added_ids_.end() ? added->second : words_.find(spelling);
    }
    token id_of_role(std::string_view role) const {
        const auto found = roles_.find(role);
        return found != roles_.end() ? id_of(found->second) : no_token;
    }
    std::string_view text_of(token id) const {
        const auto added = added_.find(id);
        return added != added_.end() ? added->second.content : words_.text_of(id);
    }
    bool is_special(token id) const {
        const auto added = added_.find(id);
        return added != added_.end() && added->second.special;
    }
    std::size_t size() const {
        return std::max(words_.extent(), added_.empty() ? 0 : static_cast<std::size_t>(added_.rbegin()->first) + 1);
    }

private:
    struct kept_token : added_token {
        std::string normalized_content; ///< As it is found, and so as it is decoded.
    };

    static status too_long(std::size_t size) {
        return status(failure::out_of_range, "the text has ", size, " bytes; encode at most ", longest_text,
                      " at a time");
    }

    /// Each step may multiply the length of the text.
    static status check_steps(const recipe& parts) {
        constexpr std::size_t most_growth = 1 << 14;
        if (std::max({parts.normalizer.size(), parts.pre_tokenizer.size(), parts.decoder.size()}) > most_steps)
            return status(failure::invalid_argument, "its normalizer, pre_tokenizer or decoder has more than ",
                          most_steps, " steps");
        double encoded = 1, decoded = 1;
        for (const auto* steps : {&parts.normalizer, &parts.pre_tokenizer})
            for (const text_step& step : *steps) encoded *= static_cast<double>(growth_of(step));
        for (const decoder_step& step : parts.decoder)
            if (step.content.size() > step.sought.size()) decoded *= static_cast<double>(step.content.size());
        if (std::max(encoded, decoded) > most_growth)
            return status(failure::invalid_argument, "its steps could make a text more than ", most_growth,
                          " times as long");
        return {};
    }

    status take_model(recipe& parts) {
        words_ = std::move(parts.words);
        if (words_.count() == 0) return status(failure::invalid_argument, "its vocabulary is empty");
        if (status sealed = words_.seal(); !sealed) return sealed;
        const auto take = [&](auto made) -> status {
            if (!made) return status(made);
            model_ = std::move(made).value();
            return {};
        };
        if (const auto* pairs = std::get_if<byte_pair_settings>(&parts.model))
            return take(byte_pairs::make(*pairs, words_));
        if (auto* scored = std::get_if<scored_pieces>(&parts.model)) return take(result(std::move(*scored)));
        return take(word_pieces::make(std::get<word_piece_settings>(parts.model), words_));
    }

    status add_tokens(const std::vector<added_token>& list) {
        auto next = static_cast<token>(words_.count());
        for (const added_token& each : list) {
            if (each.content.empty()) continue;
            token id = id_of(each.content);
            if (id == no_token && words_.has(id = next))
                return status(failure::invalid_argument, "the added token '", printable_name(each.content),
                              "' would take the id ", id, ", which is in use: the vocabulary's ids have gaps");
            next = std::max(next, id + 1);
            const bool special = each.special || is_special(id);
            added_[id] = {each, each.content};
            added_[id].special = special;
            added_ids_[each.content] = id;
        }
        return {};
    }

    status make_finders(bool split_special_tokens) {
        constexpr std::size_t longest = 1024; // A search may compare this much at every byte.
        result<regex> word = regex::compile("[" + std::string(word_members) + R"(\x{200C}\x{200D}])");
        if (!word) return status(word);
        searcher search;
        step_runner normalizer(normalizer_, search);
        std::vector<token_finder::entry> verbatim, normalized;
        for (auto& [id, each] : added_) {
            token_finder::entry entry{each, id, each.special && split_special_tokens};
            if (each.normalized && each.content.size() <= longest) {
                entry.sought.content.clear();
                normalizer.run({each.content}, [&](const piece& out) { entry.sought.content = out.letters; });
                each.normalized_content = entry.sought.content;
            }
            if (entry.sought.content.size() > longest)
                return status(failure::invalid_argument, "the added token '", printable_name(each.content), "' has ",
                              entry.sought.content.size(), " bytes; the limit is ", longest);
            if (!entry.sought.content.empty()) (each.normalized ? normalized : verbatim).push_back(std::move(entry));
        }
        verbatim_ = token_finder(std::move(verbatim), word.value());
        normalized_ = token_finder(std::move(normalized), word.value());
        return search.outcome();
    }

    status resolve(const std::vector<token_reference>& references, std::vector<token>& ids) const {
        for (const token_reference& each : references) {
            const auto* const spelling = std::get_if<std::string>(&each);
            const token id = spelling != nullptr ? id_of(*spelling) : std::get<token>(each);
            if (!words_.has(id) && !added_.contains(id))
                return status(failure::invalid_argument, "the post_processor adds the token ",
                              spelling != nullptr ? printable_name(*spelling) : text<80>{id},
                              ", which is not in the vocabulary");
            ids.push_back(id);
        }
        return {};
    }

    vocabulary words_;
    std::variant<byte_pairs, word_pieces, scored_pieces> model_;
    std::vector<text_step> normalizer_, pre_tokenizer_;
    std::vector<decoder_step> decoder_;
    std::map<token, kept_token> added_;
    std::map<std::string, token, std::less<>> added_ids_;
    token_finder verbatim_, normalized_;
    std::vector<token> before_, after_;
    std::map<std::string, std::string, std::less<>> roles_;
    batching batches_;
};

} // namespace ingrain::detail::tokenizing
