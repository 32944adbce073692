/// For names and words that a file may spell in any letter case.
#pragma once

#include <string>
#include <string_view>

namespace ingrain::detail {

/// Only ASCII changes, whatever the locale.
inline std::string lower_case(std::string_view letters) {
    std::string lowered(letters);
    for (char& letter : lowered)
        if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
    return lowered;
}

} // namespace ingrain::detail
