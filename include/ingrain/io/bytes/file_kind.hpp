/// Tells the format of a data file by its first bytes.
#pragma once

#include <ingrain/io/bytes/stored_file.hpp>

namespace ingrain {

enum class file_kind : std::uint8_t {
    unknown, ///< Such as float32 without a header.
    npy,
    idx,
    text,
    gzip,
    zip,
    packed,  ///< With bzip2, xz or zstd.
    foreign, ///< A pickle, HDF5, Parquet, Arrow, Excel or MATLAB.
};

namespace detail {

/// How much of a file kind_of() wants to see.
inline constexpr std::size_t telling_bytes = 1 << 16;

/// Some floats are made of printable bytes, as 0.7 is "333?". But they spell no list of numbers, and one that ends in
/// a line break is below 1e-30.
inline bool is_text(std::string_view start) {
    std::string letters(start);
    if (start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff")) std::erase(letters, '\0');
    const auto is_control = [](unsigned char letter) {
        return letter < '\t' || (letter > '\r' && letter < ' ' && letter != '\x1a');
    };
    if (std::ranges::any_of(letters, is_control)) return false;
    std::size_t numbers = 0;
    for (std::size_t first = 0, end = 0; first < letters.size(); first = end + 1) {
        end = std::min(letters.find_first_of(" \t\r\n,;|\"", first), letters.size());
        const std::string_view word = std::string_view(letters).substr(first, end - first);
        if (word.find_first_not_of("0123456789.+-eE") == word.npos && word.find_first_of("0123456789") != word.npos)
            ++numbers;
    }
    return numbers > 1 || (start.size() < telling_bytes && letters.ends_with('\n'));
}

/// Each mark is long enough that no float32 of a likely size begins with it.
inline file_kind kind_of(std::string_view start) {
    using enum file_kind;
    constexpr std::pair<std::string_view, file_kind> marks[] = {{"\x93NUMPY", npy},
                                                                {"PK\3\4", zip},
                                                                {"\x28\xb5\x2f\xfd", packed},
                                                                {"\xfd\x37zXZ", packed},
                                                                {"BZh91AY", packed},
                                                                {"\x89HDF\r\n", foreign},
                                                                {"PAR1\x15", foreign},
                                                                {"MATLAB 5.0 MAT", foreign},
                                                                {"MATLAB 7.3 MAT", foreign},
                                                                {"ARROW1", foreign},
                                                                {"\xd0\xcf\x11\xe0\xa1\xb1", foreign}};
    for (const auto& [mark, kind] : marks)
        if (start.starts_with(mark)) return kind;
    // A pickle opens with its protocol and the length of a frame, in 64 bits.
    if ((start.starts_with("\x80\x04\x95") || start.starts_with("\x80\x05\x95")) && start.size() > 10 && start[10] == 0)
        return foreign;
    if (start.size() >= 4 && static_cast<unsigned char>(start[3]) < 0x20) {
        if (start.starts_with("\x1f\x8b\x08")) return gzip;
        if (start[0] == 0 && start[1] == 0 && start[2] >= 0x08 && start[2] <= 0x0e && start[3] != 0) return idx;
    }
    return is_text(start) ? text : unknown;
}

/// For a reader that was given another kind of file than the `wanted` one.
inline status wrong_kind(std::string_view path, file_kind kind, std::string_view wanted) {
    const auto is = [&](std::string_view found) { return file_complaint(path, "it is ", found, ", not ", wanted); };
    switch (kind) {
    case file_kind::npy: return is("a .npy file");
    case file_kind::idx: return is("an IDX file");
    case file_kind::text: return is("text");
    case file_kind::gzip: return file_complaint(path, "it is gzipped, not ", wanted, "; unpack it, or call open_data");
    case file_kind::zip:
        return file_complaint(path,
                              "it is a zip archive, such as .npz or .xlsx; save each array with numpy.save, or as CSV");
    case file_kind::packed:
        return file_complaint(path, "it is compressed with bzip2, xz or zstd; unpack it, or use gzip");
    case file_kind::foreign:
        return file_complaint(
            path, "it is a pickle, or HDF5, Parquet, Arrow, Excel or MATLAB data; save it with numpy.save, or as CSV");
    case file_kind::unknown: break;
    }
    return file_complaint(path, "it is not ", wanted);
}

} // namespace detail
} // namespace ingrain
