/// What `predict` writes for a model that has names: a row for each sample, under a header.
#pragma once

#include "inputs.hpp"

#include <ingrain/io/class_names.hpp>
#include <ingrain/io/model_outline.hpp>

#include <charconv>

namespace ingrain::cli {

/// The logarithms of one sample's probabilities, from an output that has those or logits. A lone score is of the
/// second of two classes.
inline std::vector<double> log_probabilities(const model_port& output, std::span<const double> values) {
    const bool logits = !output.holds_probabilities;
    std::vector<double> all(values.begin(), values.end());
    if (all.size() == 1) all.insert(all.begin(), logits ? 0 : 1 - all[0]);
    for (double& each : all) each = logits ? each : std::log(std::max(each, 1e-45));
    const double largest = std::ranges::max(all);
    double total = 0;
    for (const double each : all) total += std::exp(each - largest);
    for (double& each : all) each -= largest + std::log(total);
    return all;
}

/// Those of its metadata if they fit, and otherwise their numbers.
inline std::vector<std::string> class_names_of(const model_file& model, std::size_t count) {
    return model.metadata().classes.size() == count ? model.metadata().classes : numbered_classes(count);
}

class answer_rows {
public:
    answer_rows(const model_file& model, const input_source& inputs, char separator)
        : output_(model.outputs().front()), width_(product_of(sample_of(output_))), files_(inputs.files()),
          separator_(separator) {
        const std::vector<std::string> numbers =
            note_of(model, note::targets).value("columns", std::vector<std::string>{});
        const bool amounts = model.metadata().classes.empty() && numbers.size() == width_;
        classifies_ = !amounts && width_ > 1 && (model.metadata().classes.size() == width_ || classes_of_head(model));
        names_ = amounts ? numbers : class_names_of(model, width_);
    }

    std::string header() const {
        std::vector<std::string> cells;
        if (!files_.empty()) cells.emplace_back("file");
        if (classifies_) cells.emplace_back("label");
        for (std::string each : names_) {
            while (std::ranges::count(cells, each) > 0) each += " score";
            cells.push_back(std::move(each));
        }
        for (std::string& each : cells) each = cell(each);
        return line(cells);
    }

    /// For whole samples, from this one on.
    std::string rows(std::size_t sample, std::span<const double> values) const {
        std::string lines;
        for (; !values.empty(); values = values.subspan(width_), ++sample) {
            std::vector<std::string> cells;
            std::vector<double> scores(values.begin(), values.begin() + static_cast<isize>(width_));
            if (!files_.empty()) cells.push_back(cell(files_[sample]));
            if (classifies_) {
                if (!std::ranges::all_of(scores, [](double each) { return each < HUGE_VAL; }))
                    refuse("the model's scores for sample ", sample, ", counted from 0, are not finite");
                cells.push_back(
                    cell(names_[static_cast<std::size_t>(std::ranges::max_element(scores) - scores.begin())]));
                // Sigmoids are scores of their own.
                if (!output_.holds_probabilities)
                    std::ranges::transform(log_probabilities(output_, scores), scores.begin(),
                                           [](double each) { return std::exp(each); });
            }
            std::array<char, 32> digits{};
            for (const double score : scores)
                cells.emplace_back(
                    digits.data(),
                    std::to_chars(digits.data(), digits.data() + digits.size(), static_cast<float>(score)).ptr);
            lines += line(cells);
        }
        return lines;
    }

private:
    std::string cell(std::string_view words) const {
        const std::string plain = csv_cell(words);
        return plain.starts_with('"') || plain.find(separator_) == std::string::npos ? plain : '"' + plain + '"';
    }
    std::string line(const std::vector<std::string>& cells) const { return joined(cells, {&separator_, 1}) + '\n'; }

    model_port output_;
    std::size_t width_;
    std::span<const std::string> files_;
    char separator_;
    bool classifies_ = false;
    std::vector<std::string> names_;
};

} // namespace ingrain::cli
