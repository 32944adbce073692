/// Which samples are held out for validation.
#pragma once

#include <ingrain/train/dataset.hpp>
#include <ingrain/train/fit_state.hpp>

#include <algorithm>
#include <cmath>
#include <map>

namespace ingrain {
namespace detail {

/// The label that a sample's target stands for: one whole number, or the largest of shares that add up to 1.
inline std::optional<double> label_in(std::span<const double> target) {
    if (target.size() == 1) return target[0] == std::trunc(target[0]) ? std::optional(target[0]) : std::nullopt;
    double sum = 0;
    for (const double share : target) sum += share >= 0 ? share : 2;
    if (sum == 0 && !target.empty()) return -1;
    if (std::abs(sum - 1) > 0.01) return std::nullopt;
    return static_cast<double>(std::max_element(target.data(), target.data() + target.size()) - target.data());
}

/// Adds the labels of a batch's column. False if a sample has none.
template <tensor_data Column>
bool append_labels(const Column& column, std::size_t samples, std::vector<double>& labels) {
    std::vector<double> target(column.size() / samples);
    return with_elements(column, [&](auto source) {
        for (std::size_t sample = 0; sample < samples; ++sample) {
            for (double& value : target) {
                value = static_cast<double>(*source);
                ++source;
            }
            const std::optional<double> label = label_in(target);
            if (!label) return false;
            labels.push_back(*label);
        }
        return true;
    });
}

/// Whole numbers that seldom repeat are amounts.
inline bool are_classes(std::span<const double> labels) {
    std::map<double, std::size_t> counts;
    for (const double label : labels) ++counts[label];
    std::size_t alone = 0;
    for (const auto& [label, count] : counts) alone += count == 1 ? 1 : 0;
    return counts.size() > 1 && 2 * alone <= labels.size();
}

/// Sorts the samples so that any number at the end has the classes in proportion, as nearly as whole numbers allow.
/// One of each class comes before all others, and so is the last to be held out.
inline void interleave_classes(std::vector<std::size_t>& order, std::span<const double> labels) {
    std::map<double, std::size_t> counts, seen;
    for (const double label : labels) ++counts[label];
    std::vector<std::pair<double, std::size_t>> place(order.size());
    for (std::size_t at = 0; const std::size_t sample : order) {
        const auto earlier = static_cast<double>(seen[labels[sample]]++);
        place[sample] = {earlier > 0 ? (earlier + 0.5) / static_cast<double>(counts[labels[sample]]) : 0, at++};
    }
    std::sort(order.begin(), order.end(), [&](std::size_t a, std::size_t b) { return place[a] < place[b]; });
}

} // namespace detail

/// Each sample's class, from the last column that has classes, or nothing. The first of several columns is an input.
template <dataset Data> result<std::vector<double>> try_classes_of(Data& data) {
    constexpr std::size_t samples_at_once = 32;
    std::vector<std::optional<std::vector<double>>> found;
    const std::vector<std::size_t> all = detail::natural_order(data.size());
    detail::batch_of<Data> filled;
    const auto hopeful = [&] { return std::ranges::any_of(found, [](const auto& each) { return each.has_value(); }); };
    for (std::size_t first = 0; first < all.size() && (first == 0 || hopeful()); first += samples_at_once) {
        const auto indices = std::span(all).subspan(first, std::min(samples_at_once, all.size() - first));
        if (status gathered = data.gather(indices, filled); !gathered) return gathered;
        if (first == 0) {
            found.assign(detail::for_each_tensor(filled, [](std::size_t /*at*/, const auto& /*column*/) {}),
                         std::vector<double>{});
            if (found.size() > 1) found.front().reset();
        }
        detail::for_each_tensor(filled, [&](std::size_t at, const auto& column) {
            if (found[at] && !detail::append_labels(column, indices.size(), *found[at])) found[at].reset();
        });
    }
    for (std::size_t at = found.size(); at-- > 0;)
        if (found[at] && detail::are_classes(*found[at])) return *found[at];
    return std::vector<double>{};
}

template <dataset Data>
    requires requires(Data& data) { data.sample_classes(); }
result<std::vector<double>> try_classes_of(Data& data) {
    const auto& known = data.sample_classes();
    const std::vector<double> labels(known.begin(), known.end());
    return detail::are_classes(labels) ? labels : std::vector<double>{};
}

template <dataset Data> std::vector<double> classes_of(Data& data) { return try_classes_of(data).value(); }

struct split_samples {
    std::vector<std::size_t> training;
    std::vector<std::size_t> validation;
};

/// Holds out `held` of `size` samples. Under one rule, a smaller number are among those of a larger one. `labels` has
/// the class of each, or is empty.
inline split_samples draw_split(std::size_t size, std::size_t held, const split_rule& rule,
                                std::span<const double> labels = {}) {
    if (held > size || (!labels.empty() && labels.size() != size))
        status(failure::invalid_argument, "draw_split: ", held, " of ", size, " samples cannot be held out by ",
               labels.size(), " labels")
            .check();
    // No epoch is numbered -1, so the choice is independent of every epoch's order.
    std::vector<std::size_t> order =
        rule.method == split_method::tail ? detail::natural_order(size) : shuffled_order(size, rule.seed, -1);
    const auto cut = order.end() - static_cast<isize>(held);
    if (rule.method == split_method::by_class) {
        if (!labels.empty()) detail::interleave_classes(order, labels);
        std::sort(order.begin(), cut);
        std::sort(cut, order.end());
    }
    return {{order.begin(), cut}, {cut, order.end()}};
}

namespace detail {

template <dataset Data> result<split_samples> split_of(Data& data, std::size_t held, const split_rule& rule) {
    if (rule.method != split_method::by_class) return draw_split(data.size(), held, rule);
    result<std::vector<double>> labels = try_classes_of(data);
    if (!labels) return status(labels);
    return draw_split(data.size(), held, rule, labels.value());
}

} // namespace detail
} // namespace ingrain
