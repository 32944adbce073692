/// Named averages: the losses and metrics of a pass over some data.
#pragma once

#include <ingrain/base/status.hpp>

#include <limits>
#include <string>
#include <vector>

namespace ingrain {

/// A mean in the making.
struct tally {
    double sum = 0;
    double count = 0;

    /// NaN if nothing was counted.
    constexpr double mean() const { return count > 0 ? sum / count : std::numeric_limits<double>::quiet_NaN(); }
    friend constexpr bool operator==(const tally&, const tally&) = default;
};

struct reading {
    std::string name;
    tally total;

    friend bool operator==(const reading&, const reading&) = default;
};

/// In the order in which they were first added.
class readings {
public:
    /// Returns the total so far.
    tally add(std::string_view label, const tally& part) {
        const std::size_t at = index_of(label);
        if (at == all_.size()) all_.push_back({std::string(label), {}});
        all_[at].total.sum += part.sum;
        all_[at].total.count += part.count;
        return all_[at].total;
    }

    /// For a mean that follows from others. Its count stays.
    void set_mean(std::string_view label, double mean) {
        tally& total = all_.at(index_of(label)).total;
        total.sum = mean * total.count;
    }

    bool contains(std::string_view label) const { return index_of(label) < all_.size(); }

    /// The mean of that name.
    double operator[](std::string_view label) const { return try_mean(label).value(); }
    result<double> try_mean(std::string_view label) const {
        if (const std::size_t at = index_of(label); at < all_.size()) return all_[at].total.mean();
        detail::message known;
        for (const reading& each : all_) known.append(known.empty() ? "" : ", ", each.name);
        return status(failure::unknown_name, "there is no reading named '", label, "'; there is ",
                      known.empty() ? "none" : "", known);
    }

    auto begin() const { return all_.begin(); }
    auto end() const { return all_.end(); }
    friend bool operator==(const readings&, const readings&) = default;

private:
    std::size_t index_of(std::string_view label) const {
        std::size_t at = 0;
        while (at < all_.size() && all_[at].name != label) ++at;
        return at;
    }

    std::vector<reading> all_;
};

} // namespace ingrain
