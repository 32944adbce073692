/// NFC, NFD, NFKC and NFKD, one cluster at a time so that origins survive. A cluster is a starter with its marks.
#pragma once

#include <ingrain/text/tokenizer/piece.hpp>
#include <ingrain/text/tokenizer/unicode.hpp>

#include <algorithm>
#include <array>
#include <span>
#include <tuple>

namespace ingrain::detail::tokenizing {

struct normal_form {
    bool composed = true;
    bool compatible = false;
};

class cluster_writer {
public:
    cluster_writer(bool composed, rewritten& out) : composed_(composed), out_(out) {}

    /// Takes the characters of a full decomposition in order.
    void add(code_point code, origin from) {
        if (combining_class(code) == 0) {
            settle();
            if (joins_starter(code)) {
                from_.end = from.end;
                return;
            }
            write();
        }
        from_ = {cluster_.empty() ? from.begin : from_.begin, from.end};
        cluster_.push_back(code);
    }

    void finish() {
        settle();
        write();
    }

private:
    static int combining_class(code_point code) { return utf8proc_get_property(code)->combining_class; }

    static std::size_t compose(std::span<code_point> codes) {
        return static_cast<std::size_t>(
            utf8proc_normalize_utf32(codes.data(), static_cast<utf8proc_ssize_t>(codes.size()),
                                     static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_STABLE)));
    }

    /// Orders the marks by class, and equal ones as they came. utf8proc's own ordering takes quadratic time.
    void settle() {
        if (cluster_.size() < 2) return;
        order_.clear();
        for (const code_point code : cluster_) order_.emplace_back(combining_class(code), order_.size(), code);
        std::sort(order_.begin(), order_.end());
        for (std::size_t at = 0; at < order_.size(); ++at) cluster_[at] = std::get<2>(order_[at]);
        if (composed_) cluster_.resize(compose(cluster_));
    }

    /// Hangul's letters and some Indic vowels compose although both are starters. utf8proc would also swallow U+11A7,
    /// which lies just before the final consonants.
    bool joins_starter(code_point code) {
        if (!composed_ || cluster_.size() != 1 || code < 0x300 || code == 0x11A7) return false;
        std::array pair{cluster_[0], code};
        if (compose(pair) != 1) return false;
        cluster_[0] = pair[0];
        return true;
    }

    void write() {
        for (const code_point code : cluster_) out_.append(spelled(code), from_);
        cluster_.clear();
    }

    bool composed_;
    rewritten& out_;
    std::vector<code_point> cluster_;
    std::vector<std::tuple<int, std::size_t, code_point>> order_;
    origin from_;
};

/// The piece itself if it is ASCII, and otherwise a view of `out`, which starts empty.
inline piece normalize(const normal_form& form, const piece& in, rewritten& out) {
    if (std::all_of(in.letters.begin(), in.letters.end(), [](char byte) { return (byte & 0x80) == 0; })) return in;
    const auto options = static_cast<utf8proc_option_t>(UTF8PROC_DECOMPOSE | (form.compatible ? UTF8PROC_COMPAT : 0));
    cluster_writer clusters(form.composed, out);
    std::array<code_point, 32> parts{}; // The longest decomposition, U+FDFA's, has 18.
    for (std::size_t at = 0; at < in.letters.size();) {
        const character next = character_at(in.letters, at);
        const auto count = utf8proc_decompose_char(next.code, parts.data(), std::ssize(parts), options, nullptr);
        for (const code_point part : std::span(parts).first(static_cast<std::size_t>(count)))
            clusters.add(part, in.origin_of(at, at + next.size));
        at += next.size;
    }
    clusters.finish();
    return out.view();
}

} // namespace ingrain::detail::tokenizing
