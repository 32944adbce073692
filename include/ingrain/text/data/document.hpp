/// The ids of a plain text file, as if it were tokenised whole, from windows of it.
///
/// A tokenizer treats the ends of its text differently from the middle, so the windows overlap. The ids pass from one
/// to the next where both give the same tokens for a stretch, away from the ends of both. If they do not, the first
/// window is doubled.
///
///     first   ======================|--------..
///     second                    ..--|==========================
#pragma once

#include <ingrain/text/data/lines.hpp>
#include <ingrain/text/tokenizer.hpp>

#include <functional>

namespace ingrain::detail::chat {

class document {
public:
    /// Takes each token of the document in turn, with the line on which it begins.
    using visitor = std::function<void(token, std::uint64_t)>;

    /// Reads the file from byte `first` on.
    static result<document> survey(const stored_file& file, std::uint64_t first, const tokenizer& words,
                                   const visitor& visit) {
        document made;
        result<window> now = window::read(file, words, first, window_bytes, 1);
        for (std::size_t skipped = 0; now;) {
            const window& here = now.value();
            if (here.last) {
                made.keep(here, skipped, here.ids.size(), visit);
                return made;
            }
            std::optional<std::pair<std::size_t, std::size_t>> border;
            if (const std::size_t restart = here.restart(skipped); restart > 0) {
                const std::uint64_t line =
                    here.line + jinja::count_lines(std::string_view(here.letters).substr(0, restart));
                result<window> next = window::read(file, words, here.offset + restart,
                                                   here.letters.size() - restart + window_bytes, line);
                if (!next) return status(next);
                if (border = agreement(here, next.value(), restart); border) {
                    made.keep(here, skipped, border->first, visit);
                    skipped = border->second;
                    now = std::move(next);
                    continue;
                }
            }
            if (here.letters.size() > most_window_bytes)
                return file.complaint("line ", here.line, ": the ", here.letters.size(),
                                      " bytes from here have no place where the tokenizer can break them");
            now = window::read(file, words, here.offset, 2 * here.letters.size(), here.line);
        }
        return status(now);
    }

    /// `count` tokens from token `first` on.
    result<std::vector<token>> tokens(const stored_file& file, const tokenizer& words, std::uint64_t first,
                                      std::size_t count) const {
        std::vector<token> found;
        for (auto each = std::ranges::upper_bound(pieces_, first, {}, &piece::first_token) - 1; found.size() < count;
             ++each) {
            result<std::string> letters = each->bytes.read_again(file);
            if (!letters) return status(letters);
            result<std::vector<token>> ids = words.try_encode(letters.value());
            if (!ids) return ids;
            if (each + 1 == pieces_.end()) append_eos(ids.value(), words);
            if (ids.value().size() < each->end) return file.complaint("it has changed since it was opened");
            auto at = static_cast<std::size_t>(each->begin + (first + found.size() - each->first_token));
            while (at < each->end && found.size() < count) found.push_back(ids.value()[at++]);
        }
        return found;
    }

private:
    static constexpr std::size_t window_bytes = 1 << 14, most_window_bytes = 1 << 23, margin = 512;

    /// Ids `begin` to `end` of a window are the document's from `first_token` on.
    struct piece {
        file_part bytes;
        std::uint64_t first_token;
        std::size_t begin, end;
    };

    static void append_eos(std::vector<token>& ids, const tokenizer& words) {
        if (const std::optional<token> eos = words.special("eos_token")) ids.push_back(*eos);
    }

    /// Each has the tokenizer's default special tokens, which only the first and the last keep.
    struct window {
        std::uint64_t offset, line;
        std::string letters;
        bool last;
        std::vector<token> ids = {};
        /// The first byte of each token, never less than that of the one before.
        std::vector<std::size_t> starts = {};

        static result<window> read(const stored_file& file, const tokenizer& words, std::uint64_t offset,
                                   std::uint64_t most, std::uint64_t line) {
            result<file_bytes> bytes = file.read(offset, std::min(most, file.size() - offset));
            if (!bytes) return status(bytes);
            const std::string_view all = as_text(bytes.value());
            const std::size_t zero = all.find('\0'), valid = std::min(jinja::valid_prefix(all), zero);
            window made{offset, line, std::string(all.substr(0, valid)), offset + all.size() == file.size()};
            if (valid == zero || all.size() - valid > (made.last ? 0 : 3))
                return file.complaint("line ", line + jinja::count_lines(made.letters), ": ",
                                      valid == zero ? "it has a zero byte, as binary files and UTF-16 do"
                                                    : "it is not UTF-8",
                                      "; save the text as UTF-8");
            result<encoding> encoded = words.try_encode_with_spans(made.letters);
            if (!encoded) return file.complaint("from line ", line, " on: ", encoded.message());
            made.ids = std::move(encoded.value().ids);
            if (made.last) append_eos(made.ids, words);
            for (const auto& span : encoded.value().spans)
                made.starts.push_back(std::max<std::size_t>(span.begin, made.starts.empty() ? 0 : made.starts.back()));
            made.starts.resize(made.ids.size(), valid - std::min<std::size_t>(valid, 1));
            return made;
        }

        std::size_t first_from(std::size_t byte) const {
            return static_cast<std::size_t>(std::ranges::lower_bound(starts, byte) - starts.begin());
        }

        /// The byte at which the next window starts: that of a token after token `skipped`, or 0 if there is none.
        std::size_t restart(std::size_t skipped) const {
            for (std::size_t at = first_from(letters.size() - 4 * margin); at > skipped + 1; --at)
                if (!jinja::continues_character(letters[starts[at - 1]])) return starts[at - 1];
            return 0;
        }
    };

    /// The position in each window of the first token that they agree on.
    static std::optional<std::pair<std::size_t, std::size_t>> agreement(const window& left, const window& right,
                                                                        std::size_t restart) {
        const std::size_t first = left.first_from(restart + margin), other = right.first_from(margin),
                          end = left.first_from(left.letters.size() - margin);
        if (end < first + 2 || other + (end - first) > right.ids.size()) return std::nullopt;
        for (std::size_t at = 0; at < end - first; ++at)
            if (left.ids[first + at] != right.ids[other + at] ||
                left.starts[first + at] != restart + right.starts[other + at])
                return std::nullopt;
        return std::pair{first, other};
    }

    void keep(const window& from, std::size_t begin, std::size_t end, const visitor& visit) {
        const std::uint64_t before =
            pieces_.empty() ? 0 : pieces_.back().first_token + pieces_.back().end - pieces_.back().begin;
        pieces_.push_back({file_part::of(from.offset, from.letters), before, begin, end});
        std::uint64_t line = from.line;
        for (std::size_t at = begin, seen = 0; at < end; seen = from.starts[at++]) {
            line += jinja::count_lines(std::string_view(from.letters).substr(seen, from.starts[at] - seen));
            visit(from.ids[at], line);
        }
    }

    std::vector<piece> pieces_;
};

} // namespace ingrain::detail::chat
