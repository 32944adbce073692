/// The steps that normalisers and pre-tokenizers are made of. Each rewrites a piece or cuts it up.
#pragma once

#include <ingrain/text/tokenizer/normal_form.hpp>
#include <ingrain/text/tokenizer/regex.hpp>

#include <variant>

namespace ingrain::detail::tokenizing {

struct lowercase {};

/// Spells each byte as a letter of a byte-level vocabulary.
struct spell_bytes {};

struct replace_matches {
    regex sought;
    std::string content;
    bool around = false; ///< Keeps the match, with the content on both sides.
};

struct add_prefix {
    enum class where : std::uint8_t { always, if_missing, if_missing_at_start };
    std::string content;
    where when = where::always;
};

struct split_at {
    /// What becomes of a match.
    enum class behavior : std::uint8_t { removed, isolated, merged_with_previous, merged_with_next, contiguous };
    regex sought;
    behavior match = behavior::isolated;
    bool invert = false;
};

using text_step = std::variant<normal_form, lowercase, spell_bytes, replace_matches, add_prefix, split_at>;

/// In one list. Splits recurse.
inline constexpr std::size_t most_steps = 64;

/// A step makes no text longer than this many times its length.
inline std::size_t growth_of(const text_step& step) {
    if (const auto* form = std::get_if<normal_form>(&step)) return form->compatible ? 11 : 3;
    if (const auto* change = std::get_if<replace_matches>(&step)) return 1 + 2 * change->content.size();
    if (const auto* prefix = std::get_if<add_prefix>(&step)) return 1 + prefix->content.size();
    return std::holds_alternative<split_at>(step) ? 1 : 2;
}

/// Runs a list of steps for one thread.
class step_runner {
public:
    step_runner(std::span<const text_step> steps, searcher& search)
        : steps_(steps), buffers_(steps.size()), search_(search) {}

    /// Calls `sink` with each piece that comes out and is not empty, in order. A piece lasts for that call.
    template <std::invocable<const piece&> Sink> void run(const piece& in, const Sink& sink, std::size_t first = 0) {
        piece now = in;
        for (std::size_t index = first; !now.letters.empty(); ++index) {
            if (index == steps_.size()) return sink(now);
            if (const auto* cut = std::get_if<split_at>(&steps_[index]))
                return split(*cut, now, [&](const piece& part) { run(part, sink, index + 1); });
            now = rewrite(steps_[index], now, buffers_[index]);
        }
    }

private:
    piece rewrite(const text_step& step, const piece& in, rewritten& out) {
        out.clear();
        if (const auto* form = std::get_if<normal_form>(&step)) return normalize(*form, in, out);
        if (const auto* change = std::get_if<replace_matches>(&step)) return replaced(*change, in, out);
        if (const auto* prefix = std::get_if<add_prefix>(&step)) return prefixed(*prefix, in, out);
        return std::holds_alternative<lowercase>(step) ? lowered(in, out) : in_byte_letters(in, out);
    }

    static piece lowered(const piece& in, rewritten& out) {
        for (std::size_t at = 0; at < in.letters.size();) {
            const character next = character_at(in.letters, at);
            const origin from = in.origin_of(at, at + next.size);
            out.append(spelled(utf8proc_tolower(next.code)), from);
            if (next.code == 0x130) out.append(spelled(0x307), from); // İ alone becomes two characters.
            at += next.size;
        }
        return out.view();
    }

    static piece in_byte_letters(const piece& in, rewritten& out) {
        const auto plain = [](char byte) { return byte > ' ' && byte <= '~'; };
        if (std::all_of(in.letters.begin(), in.letters.end(), plain)) return in;
        for (std::size_t at = 0; at < in.letters.size(); ++at)
            out.append(spelled(letter_of_byte(byte_at(in.letters, at))), in.origin_of(at, at + 1));
        return out.view();
    }

    static piece prefixed(const add_prefix& prefix, const piece& in, rewritten& out) {
        const origin first = in.origin_of(0, 1);
        if (prefix.when != add_prefix::where::always && in.letters.starts_with(prefix.content)) return in;
        if (prefix.when == add_prefix::where::if_missing_at_start && first.begin > 0) return in;
        out.append(prefix.content, first);
        out.append(in);
        return out.view();
    }

    piece replaced(const replace_matches& change, const piece& in, rewritten& out) {
        std::size_t done = 0;
        bool found = false;
        search_.for_each_match(change.sought, in.letters, [&](std::size_t begin, std::size_t end) {
            const origin from = in.origin_of(begin, end);
            out.append(in.part(done, begin));
            out.append(change.content, from);
            if (change.around) {
                out.append(in.letters.substr(begin, end - begin), from);
                out.append(change.content, from);
            }
            done = end;
            found = true;
        });
        if (!found) return in;
        out.append(in.part(done, in.letters.size()));
        return out.view();
    }

    /// Matches and the gaps between them arrive in order. Each joins the part that is held, or takes its place.
    template <std::invocable<const piece&> Sink> void split(const split_at& cut, const piece& in, const Sink& sink) {
        using enum split_at::behavior;
        std::size_t held = 0, done = 0;
        bool after_match = false;
        const auto release = [&] {
            if (held < done && !(cut.match == removed && after_match)) sink(in.part(held, done));
            held = done;
        };
        const auto take = [&](std::size_t end, bool is_match) {
            const bool joins = (cut.match == merged_with_previous && is_match && !after_match) ||
                               (cut.match == merged_with_next && !is_match && after_match) ||
                               (cut.match == contiguous && is_match == after_match);
            if (!joins) release();
            done = end;
            after_match = is_match;
        };
        search_.for_each_match(cut.sought, in.letters, [&](std::size_t begin, std::size_t end) {
            if (done < begin) take(begin, cut.invert);
            take(end, !cut.invert);
        });
        if (done < in.letters.size()) take(in.letters.size(), cut.invert);
        release();
    }

    std::span<const text_step> steps_;
    std::vector<rewritten> buffers_;
    searcher& search_;
};

} // namespace ingrain::detail::tokenizing
