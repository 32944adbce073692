/// What `evaluate` adds up and prints.
#pragma once

#include "named/answers.hpp"

#include <iomanip>
#include <iostream>

namespace ingrain::cli {

/// The first column is aligned to the left, and the others to the right.
inline void print_grid(const std::vector<std::vector<std::string>>& rows) {
    const auto width_of = [](const std::string& cell) {
        return static_cast<std::size_t>(
            std::ranges::count_if(cell, [](unsigned char letter) { return letter / 64 != 2; }));
    };
    std::vector<std::size_t> widths(rows[0].size());
    for (const std::vector<std::string>& row : rows)
        for (std::size_t at = 0; at < row.size(); ++at) widths[at] = std::max(widths[at], width_of(row[at]));
    std::cout << '\n';
    for (const std::vector<std::string>& row : rows) {
        std::cout << row[0] << std::string(widths[0] - width_of(row[0]), ' ');
        for (std::size_t at = 1; at < row.size(); ++at)
            std::cout << std::string(2 + widths[at] - width_of(row[at]), ' ') << row[at];
        std::cout << '\n';
    }
}

inline std::string as_decimal(double value) {
    return (std::ostringstream() << std::fixed << std::setprecision(4) << value).str();
}

inline void print_json_line(const nlohmann::ordered_json& all) {
    std::cout << all.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) << '\n';
}

class class_scores_sum {
public:
    class_scores_sum(model_port output, std::vector<std::string> names)
        : output_(std::move(output)), names_(std::move(names)) {}

    /// One place of the output, and its one-hot or soft target. A negative one is ignored.
    void add(std::span<const double> scores, std::vector<double> target) {
        if (target[0] < 0) return;
        if (target.size() == 1) target.insert(target.begin(), 1 - target[0]);
        const std::vector<double> logarithms = log_probabilities(output_, scores);
        for (std::size_t at = 0; at < target.size(); ++at) loss_ -= target[at] > 0 ? target[at] * logarithms[at] : 0;
        const auto best = [](const std::vector<double>& all) {
            return static_cast<std::size_t>(std::ranges::max_element(all) - all.begin());
        };
        ++confusion_[{best(target), best(logarithms)}];
    }

    void print(bool json) const {
        // Of a thousand classes, only those that occur.
        std::set<std::size_t> used;
        std::map<std::size_t, std::size_t> samples;
        std::size_t all = 0, right = 0;
        for (const auto& [place, count] : confusion_) {
            used.insert({place.first, place.second});
            samples[place.first] += count;
            all += count;
            right += place.first == place.second ? count : 0;
        }
        if (names_.size() <= most_idle) std::ranges::copy(counting(names_.size()), std::inserter(used, used.end()));
        const auto share = [](std::size_t part, std::size_t whole) {
            return static_cast<double>(part) / static_cast<double>(whole);
        };
        nlohmann::ordered_json line{
            {"samples", all}, {"loss", loss_ / static_cast<double>(all)}, {"accuracy", share(right, all)}};
        std::vector<std::vector<std::string>> classes{{"class", "samples", "accuracy"}}, matrix{{"true \\ predicted"}};
        for (const std::size_t truth : used) {
            const std::string label = shown_name(names_[truth]);
            const double accuracy = share(count_of(truth, truth), samples[truth]);
            line["classes"].push_back({{"name", names_[truth]}, {"samples", samples[truth]}, {"accuracy", accuracy}});
            classes.push_back({label, std::to_string(samples[truth]), samples[truth] > 0 ? as_decimal(accuracy) : "-"});
            matrix[0].push_back(label);
            matrix.push_back({label});
            nlohmann::ordered_json& row = line["confusion"].emplace_back();
            for (const std::size_t guess : used) {
                row.push_back(count_of(truth, guess));
                matrix.back().push_back(std::to_string(count_of(truth, guess)));
            }
        }
        if (json) return print_json_line(line);
        std::cout << "samples " << all << "  loss " << as_decimal(line["loss"]) << "  accuracy "
                  << as_decimal(line["accuracy"]) << '\n';
        print_grid(classes);
        std::cout << "\nconfusion matrix:";
        print_grid(matrix);
    }

private:
    static constexpr std::size_t most_idle = 30;

    std::size_t count_of(std::size_t truth, std::size_t guess) const {
        const auto found = confusion_.find({truth, guess});
        return found == confusion_.end() ? 0 : found->second;
    }

    model_port output_;
    std::vector<std::string> names_;
    double loss_ = 0;
    std::map<std::pair<std::size_t, std::size_t>, std::size_t> confusion_;
};

class error_sum {
public:
    void add(double value, double target) {
        ++count_;
        squares_ += (value - target) * (value - target);
        distances_ += std::abs(value - target);
    }

    void print(std::size_t samples, bool json) const {
        if (json)
            return print_json_line(
                {{"samples", samples}, {"loss", squares_ / count_}, {"mean_absolute_error", distances_ / count_}});
        std::cout << "samples " << samples << "  loss " << squares_ / count_ << "  mean_absolute_error "
                  << distances_ / count_ << '\n';
    }

private:
    double count_ = 0, squares_ = 0, distances_ = 0;
};

} // namespace ingrain::cli
