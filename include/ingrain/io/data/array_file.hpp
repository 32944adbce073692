/// An array in a file of any format, read a few samples at a time.
#pragma once

#include <ingrain/io/bytes/byte_store.hpp>
#include <ingrain/io/bytes/stored_numbers.hpp>
#include <ingrain/train/dataset.hpp>

#include <memory>

namespace ingrain {
namespace detail {

/// Row-major numbers, somewhere in a store.
struct stored_array {
    number_format format;
    extent_list shape;
    std::uint64_t offset = 0;
};

/// What a table in text leaves open about which of its rows are samples. Files that go with it may settle that.
struct row_doubts {
    status header;                 ///< A failure if the first sample may be a header.
    status gap;                    ///< A failure, about the first of them, if there are `gaps`.
    std::vector<std::size_t> gaps; ///< For each row of empty cells that was passed over, the samples before it.
    bool likely_header = false;    ///< Whether the first sample is more like a header than like the others.
    bool headless = false; ///< Whether it is a table in which no header was found, though any number could be a name.
};

/// The bytes of the array that a header describes, which must be all the `present` ones that follow the header.
inline result<std::size_t> check_body(std::string_view path, const stored_array& claimed,
                                      std::optional<std::uint64_t> present = std::nullopt) {
    const auto shape = describe_list(claimed.shape);
    const std::optional<std::size_t> bytes = checked_size(claimed.shape, claimed.format.bytes());
    if (!bytes) return file_complaint(path, "its header claims ", shape, ", which is more than memory can address");
    if (present && *present < *bytes)
        return file_complaint(path, "it is truncated: ", shape, " takes ", *bytes, " bytes and it has ", *present);
    if (present && *present > *bytes)
        return file_complaint(path, "it goes on after the ", *bytes, " bytes that ", shape, " takes");
    return *bytes;
}

struct file_rows;

} // namespace detail

/// What open_npy, open_idx, open_csv and open_raw return. Its first axis counts the samples. Copies share the file, and
/// any number of threads may read. Values are converted to the type asked for; one that does not fit it is an error.
class array_file {
public:
    array_file(std::string path, std::shared_ptr<const detail::byte_store> store, detail::stored_array stored,
               detail::row_doubts doubts = {})
        : path_(std::move(path)), store_(std::move(store)), stored_(std::move(stored)), doubts_(std::move(doubts)),
          stride_(sample_size() * stored_.format.bytes()) {}

    const std::string& path() const { return path_; }
    const std::vector<std::size_t>& shape() const { return stored_.shape; }
    std::size_t size() const { return shape().empty() ? 1 : shape()[0]; }
    /// How many values a sample has.
    std::size_t sample_size() const {
        return std::accumulate(shape().begin() + (shape().empty() ? 0 : 1), shape().end(), std::size_t{1},
                               std::multiplies<>());
    }

    /// The same values, each sample in another shape: {} for one number, {28, 28, 1} for an image.
    array_file reshaped(const std::vector<std::size_t>& sample) const { return try_reshaped(sample).value(); }
    result<array_file> try_reshaped(const std::vector<std::size_t>& sample) const {
        if (detail::checked_size(sample) != sample_size())
            return detail::file_complaint(path_, "it is ", detail::describe_list(shape()), ", so a sample cannot be ",
                                          detail::describe_list(sample));
        return with_samples_of(sample);
    }

    /// `count` values of each sample, from its value `first` on: for records that hold an input and its target.
    array_file columns(std::size_t first, std::size_t count) const { return try_columns(first, count).value(); }
    result<array_file> try_columns(std::size_t first, std::size_t count) const {
        if (first > sample_size() || count > sample_size() - first)
            return detail::file_complaint(path_, "a sample has ", sample_size(), " values, too few for ", count,
                                          " from position ", first);
        array_file part = with_samples_of({count});
        if (picks_.empty())
            part.stored_.offset += first * stored_.format.bytes();
        else
            part.picks_.assign(picks_.data() + first, picks_.data() + first + count);
        return part;
    }

    /// The values at these positions of each sample, in that order.
    array_file picked(const std::vector<std::size_t>& positions) const { return try_picked(positions).value(); }
    result<array_file> try_picked(const std::vector<std::size_t>& positions) const {
        array_file part = with_samples_of({positions.size()});
        part.picks_.clear();
        for (const std::size_t at : positions) {
            if (at >= sample_size())
                return detail::file_complaint(path_, "a sample has ", sample_size(), " values, and none at position ",
                                              at);
            part.picks_.push_back(picks_.empty() ? at : picks_[at]);
        }
        return part;
    }

    /// Each value times `factor`, plus `shift`: scaled(1 / 255.0) for pixels. It can be read only as real numbers.
    array_file scaled(double factor, double shift = 0) const {
        array_file changed = *this;
        changed.factor_ *= factor;
        changed.shift_ = shift_ * factor + shift;
        return changed;
    }

    /// All of it, in memory.
    template <number Value = double> array<Value> read() const { return try_read<Value>().value(); }
    template <number Value = double> result<array<Value>> try_read() const {
        auto values = array<Value>::from_shape(shape());
        detail::file_bytes scratch;
        if (status filled = read_run(0, size(), values.data(), scratch); !filled) return filled;
        return values;
    }

    /// Makes `rows` hold those samples, in that order.
    template <number Value> status gather(std::span<const std::size_t> indices, array<Value>& rows) const {
        detail::extent_list extents = shape().empty() ? detail::extent_list{1} : shape();
        extents[0] = indices.size();
        rows.resize(extents);
        return gather_into(indices, rows.data());
    }

    /// The same into memory that has room for sample_size() values for each index.
    template <number Value> status gather_into(std::span<const std::size_t> indices, Value* target) const {
        if (status known = detail::check_indices(indices, size()); !known) return known;
        detail::file_bytes scratch;
        for (std::size_t at = 0, run = 1; at < indices.size(); at += std::exchange(run, 1)) {
            while (at + run < indices.size() && indices[at + run] == indices[at] + run) ++run;
            if (status filled = read_run(indices[at], run, target + at * sample_size(), scratch); !filled)
                return filled;
        }
        return {};
    }

private:
    friend struct detail::file_rows;

    array_file with_samples_of(const detail::extent_list& sample) const {
        array_file changed = *this;
        changed.stored_.shape = sample;
        changed.stored_.shape.insert(changed.stored_.shape.begin(), size());
        return changed;
    }

    template <number Value>
    status read_run(std::size_t first, std::size_t count, Value* target, detail::file_bytes& scratch) const {
        const std::size_t width = sample_size(), bytes = stored_.format.bytes();
        if (width == 0) return {};
        const std::size_t most = stride_ == width * bytes && picks_.empty() ? (std::size_t{1} << 20U) / stride_ + 1 : 1;
        for (std::size_t done = 0; done < count; done += most) {
            const std::span values(target + done * width, std::min(most, count - done) * width);
            const std::uint64_t offset = stored_.offset + (first + done) * stride_;
            auto source =
                picks_.empty() ? store_->view(offset, values.size() * bytes, scratch) : view_picks(offset, scratch);
            if (!source) return source;
            if (const std::size_t at = detail::decode_numbers(source.value(), stored_.format, values);
                at < values.size())
                return detail::file_complaint(path_, "the value at position ", (first + done) * width + at,
                                              " does not fit the type asked for; read it as double");
        }
        return scale(std::span(target, count * width));
    }

    /// The picked values of the sample at `offset`, side by side in `scratch`.
    result<const unsigned char*> view_picks(std::uint64_t offset, detail::file_bytes& scratch) const {
        const std::size_t bytes = stored_.format.bytes();
        detail::file_bytes spare;
        auto sample = store_->view(offset, (std::ranges::max(picks_) + 1) * bytes, spare);
        if (!sample) return sample;
        scratch.clear();
        for (const std::size_t at : picks_)
            std::copy_n(sample.value() + at * bytes, bytes, std::back_inserter(scratch));
        return scratch.data();
    }

    template <number Value> status scale(std::span<Value> values) const {
        if (factor_ == 1 && shift_ == 0) return {};
        if (std::integral<Value>) return detail::file_complaint(path_, "scaled values cannot be read as integers");
        for (Value& value : values) value = static_cast<Value>(static_cast<double>(value) * factor_ + shift_);
        return {};
    }

    std::string path_;
    std::shared_ptr<const detail::byte_store> store_;
    detail::stored_array stored_;
    detail::row_doubts doubts_;
    std::size_t stride_;             ///< Bytes from one sample to the next.
    std::vector<std::size_t> picks_; ///< Where a sample's values lie, unless they are one run.
    double factor_ = 1;
    double shift_ = 0;
};

namespace detail {

inline result<array_file> array_in(const std::string& path, result<byte_store> store, stored_array stored,
                                   row_doubts doubts = {}) {
    if (!store) return status(store);
    return array_file(path, std::make_shared<const byte_store>(std::move(store).value()), std::move(stored),
                      std::move(doubts));
}

template <number Value> result<array<Value>> read_all(result<array_file> opened) {
    if (!opened) return status(opened);
    return opened.value().template try_read<Value>();
}

} // namespace detail
} // namespace ingrain
