/// Regular expressions over valid UTF-8. Needs PCRE2 10.40 or later.
#pragma once

#include <ingrain/base/status.hpp>
#include <ingrain/text/tokenizer/unicode.hpp>

#ifndef PCRE2_CODE_UNIT_WIDTH
#define PCRE2_CODE_UNIT_WIDTH 8
#endif
#include <pcre2.h>

#include <algorithm>
#include <memory>

namespace ingrain::detail::tokenizing {

inline std::string pcre2_message(int code) {
    PCRE2_UCHAR8 letters[128]{};
    pcre2_get_error_message_8(code, letters, sizeof letters);
    return reinterpret_cast<const char*>(letters);
}

/// Compiled once, and shared by its copies and by threads.
class regex {
public:
    /// In PCRE2's syntax, with Unicode's classes.
    static result<regex> compile(std::string_view source) {
        return compile_with("(*LF)" + std::string(source),
                            PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C | PCRE2_NO_AUTO_CAPTURE);
    }
    /// Matches exactly these letters.
    static result<regex> literal(std::string_view letters) { return compile_with(std::string(letters), PCRE2_LITERAL); }

    const pcre2_code_8* code() const { return code_.get(); }

private:
    explicit regex(pcre2_code_8* code) : code_(code, pcre2_code_free_8) {}

    static result<regex> compile_with(const std::string& source, std::uint32_t options) {
        int problem = 0;
        PCRE2_SIZE where = 0;
        pcre2_code_8* const code = pcre2_compile_8(reinterpret_cast<PCRE2_SPTR8>(source.c_str()), source.size(),
                                                   options | PCRE2_UTF, &problem, &where, nullptr);
        if (code == nullptr) return status(failure::invalid_argument, pcre2_message(problem));
        // Where a system forbids this, PCRE2 interprets the pattern.
        pcre2_jit_compile_8(code, PCRE2_JIT_COMPLETE);
        return regex(code);
    }

    std::shared_ptr<pcre2_code_8> code_;
};

/// What one thread needs to search. After a search fails, none finds anything, and `outcome` says why.
class searcher {
public:
    searcher() {
        if (!found_ || !context_) error_ = PCRE2_ERROR_NOMEMORY;
    }

    /// Calls `visit(begin, end)` for each match, from the left. An empty match that touches the one before is left
    /// out. `visit` may search too.
    template <std::invocable<std::size_t, std::size_t> Visit>
    void for_each_match(const regex& sought, std::string_view letters, Visit visit) {
        std::size_t last_end = std::string_view::npos;
        for (std::size_t from = 0; from <= letters.size() && search(sought, letters, from);) {
            const PCRE2_SIZE* const ends = pcre2_get_ovector_pointer_8(found_.get());
            const std::size_t begin = ends[0], end = ends[1];
            if (begin < end || end != last_end) visit(begin, end);
            from = last_end = end;
            if (begin == end) from += end < letters.size() ? character_at(letters, end).size : 1;
        }
    }

    bool contains(const regex& sought, std::string_view letters) { return search(sought, letters, 0); }

    status outcome() const {
        if (error_ == 0) return {};
        return status(failure::out_of_resources,
                      "a regular expression of the tokenizer gave up on this text: ", pcre2_message(error_));
    }

private:
    bool search(const regex& sought, std::string_view letters, std::size_t from) {
        if (error_ != 0) return false;
        // A run of one character may be walked back over once for each alternative, so the limit grows with the text.
        const std::uint64_t steps = 1'000'000 + std::uint64_t{64} * (letters.size() - from);
        pcre2_set_match_limit_8(context_.get(), static_cast<std::uint32_t>(std::min<std::uint64_t>(steps, UINT32_MAX)));
        const int count = pcre2_match_8(sought.code(), reinterpret_cast<PCRE2_SPTR8>(letters.data()), letters.size(),
                                        from, PCRE2_NO_UTF_CHECK, found_.get(), context_.get());
        // Only repeated groups outgrow the default of 32 KiB. Pages are taken as they are needed.
        if (count == PCRE2_ERROR_JIT_STACKLIMIT && !stack_) {
            stack_.reset(pcre2_jit_stack_create_8(std::size_t{1} << 16, std::size_t{1} << 28, nullptr));
            pcre2_jit_stack_assign_8(context_.get(), nullptr, stack_.get());
            if (stack_) return search(sought, letters, from);
        }
        if (count < 0 && count != PCRE2_ERROR_NOMATCH) error_ = count;
        return count >= 0;
    }

    template <class Object> using owned = std::unique_ptr<Object, void (*)(Object*)>;

    owned<pcre2_match_data_8> found_{pcre2_match_data_create_8(1, nullptr), pcre2_match_data_free_8};
    owned<pcre2_match_context_8> context_{pcre2_match_context_create_8(nullptr), pcre2_match_context_free_8};
    owned<pcre2_jit_stack_8> stack_{nullptr, pcre2_jit_stack_free_8};
    int error_ = 0;
};

} // namespace ingrain::detail::tokenizing
