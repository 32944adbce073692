/// The samples to train on, and those to validate on.
#pragma once

#include "course.hpp"
#include "data.hpp"

namespace ingrain::cli {

/// The chosen samples of others, which must outlive it.
class some_samples final : public samples {
public:
    some_samples(const samples& whole, std::vector<std::size_t> chosen) : whole_(whole), chosen_(std::move(chosen)) {}

    std::size_t size() const override { return chosen_.size(); }
    bool varies() const override { return whole_.varies(); }
    std::vector<dtype> elements() const override { return whole_.elements(); }
    status gather(std::size_t index, std::span<const std::size_t> indices, std::vector<float>& values) const override {
        return whole_.gather(index, in_whole(indices), values);
    }
    status gather(std::size_t index, std::span<const std::size_t> indices,
                  std::vector<std::int32_t>& values) const override {
        return whole_.gather(index, in_whole(indices), values);
    }
    status gather_in(std::optional<int> epoch, std::size_t index, std::span<const std::size_t> indices,
                     std::vector<float>& values) const override {
        return whole_.gather_in(epoch, index, in_whole(indices), values);
    }
    void expect(std::span<const std::size_t> indices, std::optional<int> epoch) const override {
        whole_.expect(in_whole(indices), epoch);
    }

private:
    std::vector<std::size_t> in_whole(std::span<const std::size_t> indices) const {
        std::vector<std::size_t> rows(indices.begin(), indices.end());
        for (std::size_t& row : rows) row = chosen_[row];
        return rows;
    }

    const samples& whole_;
    std::vector<std::size_t> chosen_;
};

struct sample_parts {
    some_samples training;
    some_samples validation;
};

/// `rule` is needed unless `share` is 0.
inline sample_parts part_samples(const training_samples& all, double share, const std::optional<split_rule>& rule) {
    const std::size_t size = all.size();
    const std::size_t held = held_out_of(size, share);
    const split_rule used = share > 0 ? rule.value() : split_rule{split_method::tail};
    split_samples drawn =
        draw_split(size, held, used, used.method == split_method::by_class ? all.classes() : std::vector<double>{});
    return {{all, std::move(drawn.training)}, {all, std::move(drawn.validation)}};
}

} // namespace ingrain::cli
