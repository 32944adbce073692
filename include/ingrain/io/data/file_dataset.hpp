/// Data sets made of files, whose samples belong together by position.
#pragma once

#include <ingrain/io/data/array_file.hpp>

namespace ingrain {
namespace detail {

inline status check_same_size(std::span<const array_file> files) {
    for (const array_file& each : files)
        if (each.size() != files[0].size())
            return file_complaint(each.path(), "it has ", each.size(), " samples, and ", files[0].path(), " has ",
                                  files[0].size());
    return {};
}

/// Settles with several files what each leaves open.
struct file_rows {
    static const row_doubts& doubts(const array_file& file) { return file.doubts_; }

    /// Leaves each with the same number of samples, or says why it cannot.
    static status line_up(std::span<array_file> files) {
        const std::size_t fewest = std::ranges::min(files, {}, &array_file::size).size();
        const auto has_gaps = [](const array_file& each) { return !each.doubts_.gaps.empty(); };
        // A row too many is a header, unless a gap could have swallowed its partner.
        for (const array_file& each : files) {
            if (each.size() == fewest) continue;
            for (const array_file& other : files)
                if (other.size() < each.size() && has_gaps(other)) return other.doubts_.gap;
            if (each.size() > fewest + 1 || each.doubts_.header.ok()) return check_same_size(files);
        }
        // A file that is certain, or one with a row more than another, shows how many samples there are.
        const auto shows = [=](const array_file& each) { return each.doubts_.header.ok() || each.size() > fewest; };
        if (std::ranges::none_of(files, shows)) return files[0].doubts_.header;
        // But a table that begins with numbers is no witness against a likely header: it may have one too.
        const auto certain = [=](const array_file& each) { return !each.doubts_.headless || each.size() > fewest; };
        for (const array_file& each : files)
            if (each.doubts_.likely_header && std::ranges::none_of(files, certain)) return each.doubts_.header;
        for (array_file& each : files)
            if (each.size() > fewest) drop_header(each);
        if (std::ranges::all_of(files, has_gaps))
            for (const array_file& each : files)
                if (each.doubts_.gaps != files[0].doubts_.gaps) return each.doubts_.gap;
        return {};
    }

private:
    static void drop_header(array_file& file) {
        file.stored_.offset += file.stride_;
        --file.stored_.shape[0];
        for (std::size_t& before : file.doubts_.gaps) before -= before > 0 ? 1 : 0;
    }
};

} // namespace detail

struct line_up_options {
    /// Refuses files that have all passed over a row of empty cells: for results that must match them row by row.
    bool keep_rows = false;
};

/// Settles which rows of files that belong together are samples, so that all have the same number. from_files does too.
inline status try_line_up(std::span<array_file> files, const line_up_options& chosen = {}) {
    if (files.empty()) return {};
    if (status settled = detail::file_rows::line_up(files); !settled) return settled;
    const auto gap = [](const array_file& each) { return detail::file_rows::doubts(each).gap; };
    return chosen.keep_rows && std::ranges::none_of(files, &status::ok, gap) ? gap(files[0]) : status{};
}

inline void line_up(std::span<array_file> files, const line_up_options& chosen = {}) {
    try_line_up(files, chosen).check();
}

/// A data set for `fit` with a file for each of the model's inputs, then for each target.
template <number Value, std::size_t Count> class file_dataset {
public:
    using batch_type = decltype(std::tuple_cat(std::array<array<Value>, Count>{}));

    explicit file_dataset(std::array<array_file, Count> files)
        : files_(std::move(files)), lined_up_(detail::file_rows::line_up(files_)) {}

    std::size_t size() const { return files_[0].size(); }

    status gather(std::span<const std::size_t> indices, batch_type& filled) const {
        status outcome = lined_up_;
        std::size_t at = 0;
        const auto fill = [&](array<Value>& rows) {
            if (outcome) outcome = files_[at++].gather(indices, rows);
        };
        std::apply([&](auto&... rows) { (fill(rows), ...); }, filled);
        return outcome;
    }

private:
    std::array<array_file, Count> files_;
    status lined_up_;
};

/// from_files(open_npy("x.npy"), open_npy("y.npy")). A double holds every float and every integer that a model takes.
template <number Value = double, std::same_as<array_file>... Files>
file_dataset<Value, 1 + sizeof...(Files)> from_files(const array_file& first, const Files&... others) {
    return file_dataset<Value, 1 + sizeof...(Files)>({first, others...});
}

} // namespace ingrain
