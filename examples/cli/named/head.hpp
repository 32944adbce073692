/// Whether named data has classes or numbers, and the head that the model needs for them.
#pragma once

#include "targets.hpp"

#include <ingrain/io/model_outline.hpp>

#include <iostream>
#include <set>

namespace ingrain::cli {

/// Words are classes and fractions are numbers. Whole numbers are classes for a classifier, or if they are at most
/// three or count from 0; if they are many they are numbers. Between those, --loss must tell.
inline bool has_classes(const train_request& request, const given_data& data, const model_file* model) {
    if (!request.loss.empty()) return request.loss == "cross-entropy" || request.loss == "2";
    if (!data.target_table() || request.import.classes > 0) return true;
    if (data.target_columns().size() > 1) return false;
    constexpr std::size_t surely_few = 3, many = 20;
    const std::vector<std::string> labels = data.labels();
    std::set<double> values;
    std::size_t words = 0;
    for (const std::string& label : labels)
        if (const std::optional<double> value = data.target_table()->number_in(label))
            values.insert(*value);
        else
            ++words;
    const bool whole = std::ranges::all_of(values, [](double value) { return value == std::trunc(value); });
    // A few words among many numbers are mistakes, which reading them as numbers names.
    if (words > 0) return 2 * words > labels.size() || (whole && values.size() <= many);
    if (!whole) return false;
    if (model != nullptr && model->metadata().notes.contains(note::targets)) return !model->metadata().classes.empty();
    if (model != nullptr && classes_of_head(*model)) return classes_of_head(*model) > 1 || values.size() == 2;
    const bool counts = *values.begin() == 0 && *values.rbegin() + 1 == static_cast<double>(values.size());
    if (values.size() <= surely_few || values.size() > many) return values.size() <= surely_few;
    if (!counts)
        refuse(data.target_table()->path(), ": ", in_quotes(data.target_table()->columns()[data.target_columns()[0]]),
               " has ", values.size(),
               " whole numbers, which may be classes or amounts; give --loss cross-entropy or --loss mse");
    return true;
}

/// The model's own, if the data has just those. Otherwise the data's, for which it sets request.import.classes.
inline std::vector<std::string> choose_classes(train_request& request, const given_data& data,
                                               const model_file* model) {
    if (data.target_columns().size() > 1)
        refuse("classes come from one column, and --expected-columns names ", data.target_columns().size());
    std::vector<std::string> found = class_names::try_of(data.labels()).value().names();
    const auto are_among = [&](const std::vector<std::string>& classes) {
        const class_names known(classes);
        return std::ranges::all_of(found, [&](const std::string& each) { return known.index_of(each).has_value(); });
    };
    if (const auto given = static_cast<std::size_t>(request.import.classes); given > 0 && given != found.size()) {
        if (!are_among(numbered_classes(given)))
            refuse("--classes is ", given, ", and the data has ", found.size(), "; leave it out");
        return numbered_classes(given);
    }
    if (found.size() < 2)
        refuse("every sample has the label ", in_quotes(found[0]), "; a classifier needs two classes or more");
    if (model == nullptr) return found;
    std::vector<std::string> own = model->metadata().classes;
    const auto count = static_cast<std::size_t>(classes_of_head(*model).value_or(0));
    if (own.size() != count) own = numbered_classes(count);
    if (request.import.classes == 0 && count == found.size() && are_among(own)) return own;
    request.import.classes = static_cast<int>(found.size());
    std::cerr << "ingrain: the model gets a new head"
              << (count > 1 ? ", in place of its " + std::to_string(count) + " classes" : "") << '\n';
    return found;
}

/// Completes the request's loss, classes and new head. A run that goes on keeps its classes.
inline named_targets choose_targets(train_request& request, const given_data& data, const model_file* model) {
    if (has_classes(request, data, model)) {
        request.loss = "cross-entropy";
        if (request.named.classes.empty()) request.named.classes = choose_classes(request, data, model);
        const std::vector<std::string>& classes = request.named.classes;
        std::cerr << "ingrain: " << classes.size()
                  << " classes: " << (classes.size() > 12 ? some_of(classes, 12) : shown_name(joined(classes))) << '\n';
        named_targets labels = named_targets::of_classes(data, classes);
        // Among texts, nothing else shows a second row of the header.
        if (data.target_table() && labels.size() > 4 * classes.size() &&
            std::ranges::count(labels.values, labels.values[0]) == 1)
            std::cerr << "ingrain: " << data.place_of(0)
                      << ": no other row has its label; if it is part of the header, "
                      << "delete it\n";
        return labels;
    }
    named_targets numbers = named_targets::of_numbers(data);
    if (request.loss.empty()) request.loss = "mse";
    if (request.loss == "binary-cross-entropy") {
        if (model == nullptr) refuse("a table's own model takes --loss cross-entropy or mse");
        const auto beyond = std::ranges::find_if(numbers.values, [](double value) { return value < 0 || value > 1; });
        if (beyond != numbers.values.end())
            refuse(data.place_of(static_cast<std::size_t>(beyond - numbers.values.begin()) / numbers.width),
                   ": this loss expects values from 0 to 1");
    }
    if (model != nullptr &&
        (model->outputs().size() > 1 || product_of(sample_of(model->outputs()[0])) != numbers.width))
        request.import.classes = static_cast<int>(numbers.width);
    return numbers;
}

} // namespace ingrain::cli
