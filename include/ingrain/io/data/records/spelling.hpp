/// When two names are the same. Needs utf8proc.
#pragma once

#include <ingrain/io/data/csv/numbers.hpp>
#include <ingrain/io/data/csv/rows.hpp>

#include <utf8proc.h>

#include <memory>

namespace ingrain::detail::records {

inline bool is_utf8(std::string_view bytes) {
    const auto* const first = reinterpret_cast<const utf8proc_uint8_t*>(bytes.data());
    utf8proc_int32_t code = 0;
    for (utf8proc_ssize_t at = 0, size = 0; at < std::ssize(bytes); at += size)
        if (size = first[at] < 0x80 ? 1 : utf8proc_iterate(first + at, std::ssize(bytes) - at, &code); size < 0)
            return false;
    return true;
}

/// Without the spaces, line breaks and zero-width spaces around it.
inline std::string_view stripped(std::string_view label) {
    for (std::size_t before = 0; before != label.size();) {
        before = label.size();
        label = csv::trimmed(label);
        for (const std::string_view space : {"\n", "\r", "\xe2\x80\x8b", "\xe3\x80\x80", "\xef\xbb\xbf"}) {
            if (label.starts_with(space)) label.remove_prefix(space.size());
            if (label.ends_with(space)) label.remove_suffix(space.size());
        }
    }
    return label;
}

/// Stripped and in NFC, after utf8proc's `further` steps. What is not UTF-8, or is too long for a name, is only
/// stripped.
inline std::string composed(std::string_view label, unsigned further = 0) {
    label = stripped(label);
    if (label.empty() || label.size() > 1024) return std::string(label); // Ordering marks takes quadratic time.
    utf8proc_uint8_t* mapped = nullptr;
    const utf8proc_ssize_t size =
        utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(label.data()), std::ssize(label), &mapped,
                     static_cast<utf8proc_option_t>(further | UTF8PROC_COMPOSE | UTF8PROC_STABLE));
    const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> owner(mapped, std::free);
    return std::string(size < 0 ? label : as_text({mapped, static_cast<std::size_t>(size)}));
}

/// The same in any letter case.
inline std::string folded(std::string_view label) { return composed(label, UTF8PROC_CASEFOLD); }

} // namespace ingrain::detail::records
