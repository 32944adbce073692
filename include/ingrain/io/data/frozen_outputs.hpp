/// A data set of what a model's frozen layers make of another, each sample computed when it is first asked for.
#pragma once

#include <ingrain/io/bytes/row_store.hpp>
#include <ingrain/train/dataset.hpp>

#include <cstring>
#include <functional>
#include <memory>
#include <variant>

namespace ingrain {
namespace detail {

/// What a cached_trainer shares with its data sets.
template <std::floating_point Scalar> struct frozen_front {
    using column = std::variant<std::vector<Scalar>, std::vector<std::int32_t>>;

    std::vector<port_info> given; ///< The model's inputs, then its targets.
    std::vector<port_info> kept;  ///< The frontier, then those targets.
    std::size_t inputs = 0;
    std::size_t frontier = 0;
    /// Fills the frontier, which has its sizes already, from the inputs.
    std::function<status(std::span<const column>, std::span<column>)> run{};
    std::size_t memory_left = SIZE_MAX; ///< Of the budget, for the data sets that live.

    static void resize(std::vector<column>& columns, const std::vector<port_info>& ports, std::size_t samples) {
        columns.resize(ports.size());
        for (std::size_t at = 0; at < ports.size(); ++at) {
            if (ports[at].element != dtype::real && columns[at].index() == 0) columns[at].template emplace<1>();
            std::visit(
                [&](auto& values) { values.resize(samples * static_cast<std::size_t>(ports[at].shape.size(1))); },
                columns[at]);
        }
    }
    static std::size_t sample_bytes(const port_info& port) {
        return static_cast<std::size_t>(port.shape.size(1)) *
               (port.element == dtype::real ? sizeof(Scalar) : sizeof(std::int32_t));
    }
};

} // namespace detail

struct cache_options {
    std::size_t memory_limit = std::size_t{4} << 20U; ///< More bytes than this go to a nameless file in $TMPDIR.
    bool keep = true;                                 ///< False computes a sample anew each time.
};

/// Made by cached_trainer::cached. It keeps the targets too, so a sample is read from its source only once.
template <dataset Data, std::floating_point Scalar> class frozen_outputs {
    using front_type = detail::frozen_front<Scalar>;
    using columns = std::vector<typename front_type::column>;

public:
    using batch_type = std::tuple<columns>;

    frozen_outputs(Data& source, std::shared_ptr<front_type> front, const cache_options& chosen)
        : source_(source), front_(std::move(front)) {
        for (const port_info& each : front_->kept) row_bytes_ += front_type::sample_bytes(each);
        if (chosen.keep && !detail::varies(source))
            store_ = detail::row_store(size(), row_bytes_, std::min(chosen.memory_limit, front_->memory_left));
        front_->memory_left -= store_.memory_bytes();
    }
    frozen_outputs(const frozen_outputs&) = delete;
    frozen_outputs& operator=(const frozen_outputs&) = delete;
    ~frozen_outputs() { front_->memory_left += store_.memory_bytes(); }

    /// False if the source is augmented, or the disk lacks room. The batches are the same either way.
    bool keeps() const { return store_.keeps(); }
    bool on_disk() const { return store_.on_disk(); }
    /// Once all samples are kept.
    std::uint64_t bytes() const { return store_.bytes(); }

    /// By which a fit knows its data.
    Data& origin() const { return source_; }
    std::size_t size() const { return source_.size(); }

    status gather(std::span<const std::size_t> indices, batch_type& filled, std::optional<int> epoch = {}) {
        if (status inside = detail::check_indices(indices, size()); !inside) return inside;
        const std::span<const std::size_t> missing = missing_among(indices);
        if (!missing.empty())
            if (status made = compute(missing, epoch); !made) return made;
        columns& all = std::get<0>(filled);
        front_type::resize(all, front_->kept, indices.size());
        row_.resize(row_bytes_);
        for (std::size_t at = 0, fresh = 0; at < indices.size(); ++at) {
            if (fresh < missing.size() && indices[at] == missing[fresh]) {
                for_each_part(fresh_, fresh++, [](void* part, void* row, std::size_t n) { std::memcpy(row, part, n); });
                store_.put(indices[at], row_.data());
            } else if (status read = store_.get(indices[at], row_.data()); !read) {
                return read;
            }
            for_each_part(all, at, [](void* part, void* row, std::size_t n) { std::memcpy(part, row, n); });
        }
        return {};
    }

    void expect(std::span<const std::size_t> indices, std::optional<int> epoch) {
        expect_batch(source_, missing_among(indices), epoch);
    }

private:
    std::span<const std::size_t> missing_among(std::span<const std::size_t> indices) {
        missing_.clear();
        for (const std::size_t index : indices)
            if (!store_.has(index)) missing_.push_back(index);
        return missing_;
    }

    /// Calls copy(a column's part for the sample, its place in row_, bytes).
    template <std::invocable<void*, void*, std::size_t> Copy>
    void for_each_part(columns& all, std::size_t sample, const Copy& copy) {
        unsigned char* place = row_.data();
        for (std::size_t at = 0; at < all.size(); ++at) {
            const std::size_t bytes = front_type::sample_bytes(front_->kept[at]);
            std::visit([&](auto& values) { copy(values.data() + sample * bytes / sizeof values[0], place, bytes); },
                       all[at]);
            place += bytes;
        }
    }

    /// Fills fresh_.
    status compute(std::span<const std::size_t> indices, std::optional<int> epoch) {
        if (status gathered = gather_batch(source_, indices, raw_, epoch); !gathered) return gathered;
        const std::size_t inputs = front_->inputs, frontier = front_->frontier;
        if (const std::size_t count = detail::for_each_tensor(raw_, [](std::size_t /*index*/, const auto& /*item*/) {});
            count != front_->given.size())
            return status(failure::invalid_argument, "the data has ", count, " tensors; it needs the model's ", inputs,
                          " inputs, then its ", front_->given.size() - inputs, " targets");
        front_type::resize(fresh_, front_->kept, indices.size());
        front_type::resize(given_, front_->given, indices.size());
        status outcome;
        int samples = static_cast<int>(indices.size());
        detail::for_each_tensor(raw_, [&](std::size_t index, const auto& item) {
            const detail::data_label label{index < inputs ? "input" : "target", front_->given[index].name};
            if (outcome) outcome = detail::check_shape(item, label, front_->given[index].shape, samples);
            const auto read = [&](auto& values) {
                return detail::read_elements(item, label, values.data(), std::ssize(values));
            };
            if (outcome) outcome = std::visit(read, index < inputs ? given_[index] : fresh_[index - inputs + frontier]);
        });
        return outcome ? front_->run(std::span(given_).first(inputs), std::span(fresh_).first(frontier)) : outcome;
    }

    Data& source_;
    std::shared_ptr<front_type> front_;
    std::size_t row_bytes_ = 0;
    detail::row_store store_;
    std::vector<std::size_t> missing_;
    detail::batch_of<Data> raw_;
    columns given_;
    columns fresh_;
    detail::file_bytes row_;
};

} // namespace ingrain
