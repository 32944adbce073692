/// From tokens' spellings back to text. Every step works on a stream, and holds back only what may still change.
#pragma once

#include <ingrain/text/tokenizer/unicode.hpp>

#include <algorithm>
#include <charconv>
#include <span>
#include <utility>
#include <vector>

namespace ingrain::detail::tokenizing {

/// A step takes and gives whole tokens, until one fuses them. From there on the pieces are parts of one text, and only
/// `replace`, `strip` and `fuse` may follow.
struct decoder_step {
    enum class kind : std::uint8_t {
        byte_level,    ///< Letters to the bytes that they stand for. Fuses.
        byte_fallback, ///< A run of <0xE2> and the like to its text, or to U+FFFD for each if it is not UTF-8.
        fuse,
        replace,    ///< `sought`, which is not empty, by `content`.
        strip,      ///< The character `sought`, up to `left` times at the start and `right` times at the end.
        metaspace,  ///< `sought` by a space, but by `content` in the first token.
        word_piece, ///< After the first token, drops the prefix `sought` or else adds a space.
        spaces,     ///< Between tokens.
    };
    kind does = kind::fuse;
    std::string sought{}, content{};
    std::size_t left = 0, right = 0;

    bool fuses() const { return does == kind::byte_level || does == kind::fuse; }
    bool can_follow_fusion() const { return does == kind::replace || does == kind::strip || does == kind::fuse; }
};

class decoder_state {
public:
    explicit decoder_state(std::span<const decoder_step> steps) : steps_(steps), stages_(steps.size()) {
        for (std::size_t at = 1; at < steps.size(); ++at)
            stages_[at].fused = stages_[at - 1].fused || steps[at - 1].fuses();
    }

    /// Appends whole characters to `out`.
    void push(std::string_view spelling, std::string& out) { feed(0, spelling, out); }

    /// Appends what was held back, and starts afresh.
    void finish(std::string& out) {
        for (std::size_t at = 0; at < steps_.size(); ++at) {
            stage& now = stages_[at];
            if (steps_[at].does == byte_fallback)
                release_bytes(at, out);
            else if (!now.held.empty() && steps_[at].does != strip)
                feed(at + 1, steps_[at].does == byte_level ? replacement_character : now.held, out);
            now = {.fused = now.fused};
        }
    }

private:
    using enum decoder_step::kind;

    struct stage {
        bool fused = false, started = false;
        std::size_t stripped = 0;
        std::string held{};
    };

    void feed(std::size_t at, std::string_view in, std::string& out) {
        if (at == steps_.size()) {
            out += in;
            return;
        }
        const decoder_step& step = steps_[at];
        stage& now = stages_[at];
        const bool first = !std::exchange(now.started, true);
        switch (step.does) {
        case byte_level: return feed(at + 1, from_byte_letters(in, now.held), out);
        case byte_fallback:
            if (const int byte = fallback_byte(in); byte >= 0) return now.held.push_back(static_cast<char>(byte));
            release_bytes(at, out);
            return feed(at + 1, in, out);
        case fuse: return feed(at + 1, in, out);
        case replace: return feed(at + 1, replaced(in, step.sought, step.content, now), out);
        case strip: return feed(at + 1, stripped(in, step, now), out);
        case metaspace: return feed(at + 1, replaced(in, step.sought, first ? step.content : " ", now), out);
        case word_piece:
            if (!first && in.starts_with(step.sought)) return feed(at + 1, in.substr(step.sought.size()), out);
            [[fallthrough]];
        case spaces: return feed(at + 1, std::string(first ? "" : " ").append(in), out);
        }
    }

    /// Bytes that are no character become U+FFFD, one for each longest run that could have started one.
    static std::string from_byte_letters(std::string_view in, std::string& held) {
        const std::size_t before = held.size();
        for (std::size_t at = 0; at < in.size();) {
            const character next = character_at(in, at);
            const int byte = byte_of_letter(next.code);
            if (byte < 0) { // An added token may be in plain text.
                held.replace(before, std::string::npos, in);
                break;
            }
            held.push_back(static_cast<char>(byte));
            at += next.size;
        }
        std::string letters;
        std::string_view rest = held;
        while (!rest.empty()) {
            std::size_t count = valid_prefix(rest);
            letters += rest.substr(0, count);
            rest.remove_prefix(count);
            if ((count = unfinished_prefix(rest)) == rest.size()) break;
            letters += replacement_character;
            rest.remove_prefix(std::max<std::size_t>(count, 1));
        }
        held.erase(0, held.size() - rest.size());
        return letters;
    }

    /// Or -1.
    static int fallback_byte(std::string_view in) {
        unsigned char byte = 0;
        if (in.size() != 6 || !in.starts_with("<0x") || in[5] != '>') return -1;
        return std::from_chars(&in[3], &in[5], byte, 16).ptr == &in[5] ? byte : -1;
    }

    void release_bytes(std::size_t at, std::string& out) {
        const std::string run = std::exchange(stages_[at].held, {});
        if (valid_prefix(run) < run.size())
            for (std::size_t count = run.size(); count > 0; --count) feed(at + 1, replacement_character, out);
        else if (!run.empty())
            feed(at + 1, run, out);
    }

    static std::string replaced(std::string_view in, std::string_view sought, std::string_view content, stage& now) {
        std::string letters;
        std::string_view rest = now.held.append(in);
        for (std::size_t at = 0; (at = rest.find(sought)) != std::string_view::npos;) {
            letters.append(rest.substr(0, at)).append(content);
            rest.remove_prefix(at + sought.size());
        }
        std::size_t undecided = now.fused ? std::min(rest.size(), sought.size() - 1) : 0;
        while (!rest.ends_with(sought.substr(0, undecided))) --undecided;
        letters += rest.substr(0, rest.size() - undecided);
        now.held.erase(0, now.held.size() - undecided);
        return letters;
    }

    static std::string stripped(std::string_view in, const decoder_step& step, stage& now) {
        if (!now.fused) now = {};
        for (; now.stripped < step.left && in.starts_with(step.sought); ++now.stripped)
            in.remove_prefix(step.sought.size());
        if (!in.empty()) now.stripped = step.left;
        std::string_view rest = now.held.append(in);
        for (std::size_t count = 0; count < step.right && rest.ends_with(step.sought); ++count)
            rest.remove_suffix(step.sought.size());
        std::string letters(rest);
        now.held.erase(0, letters.size());
        return letters;
    }

    std::span<const decoder_step> steps_;
    std::vector<stage> stages_;
};

} // namespace ingrain::detail::tokenizing
