/// Examples as a data set for a next-token model.
#pragma once

#include <ingrain/ops/cross_entropy.hpp>
#include <ingrain/text/examples.hpp>
#include <ingrain/train/dataset.hpp>

namespace ingrain {

/// An example_file, or examples in memory.
template <class Examples>
concept example_source = std::same_as<Examples, std::vector<example>> || requires(const Examples& all) {
    { all.try_at(all.size()) } -> std::same_as<result<example>>;
};

/// A batch is its examples end to end: each token, its position in its example, and the label of the token after it.
/// What follows an example's last counted label is left out, since no loss depends on it.
template <example_source Examples = example_file> class packed {
public:
    using batch_type = std::tuple<std::vector<token>, std::vector<token>, std::vector<token>>;

    explicit packed(Examples all) : all_(std::move(all)) {}

    std::size_t size() const { return all_.size(); }

    status gather(std::span<const std::size_t> indices, batch_type& filled) const {
        if (status known = detail::check_indices(indices, size()); !known) return known;
        std::apply([](auto&... columns) { (columns.clear(), ...); }, filled);
        for (const std::size_t index : indices) {
            result<example> found = at(index);
            if (!found) return status(found);
            const auto& [ids, labels] = found.value();
            if (ids.size() != labels.size())
                return status(failure::wrong_shape, "example ", index, " has ", ids.size(), " ids and ", labels.size(),
                              " labels");
            std::size_t end = labels.size();
            while (end > 0 && labels[end - 1] == padding_label) --end;
            for (std::size_t next = 1; next < end; ++next) {
                std::get<0>(filled).push_back(ids[next - 1]);
                std::get<1>(filled).push_back(static_cast<token>(next - 1));
                std::get<2>(filled).push_back(labels[next]);
            }
        }
        return {};
    }

private:
    result<example> at(std::size_t index) const {
        if constexpr (std::same_as<Examples, std::vector<example>>)
            return all_[index];
        else
            return all_.try_at(index);
    }

    Examples all_;
};

} // namespace ingrain
