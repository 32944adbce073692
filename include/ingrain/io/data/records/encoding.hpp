/// Turns the rows of a table into a model's input.
#pragma once

#include <ingrain/io/bytes/json.hpp>
#include <ingrain/io/data/records/features.hpp>

namespace ingrain {

/// The input is float32 [batch, width]. A column of numbers goes in as it is, and a category as 1 in one of several
/// places. The model does the scaling.
class table_encoding {
public:
    /// Leaves out row counters, identifiers and free text, and refuses a word among numbers by its line.
    static result<table_encoding> try_fit(const record_file& file, std::span<const std::size_t> chosen,
                                          std::span<const std::size_t> training_rows) {
        if (training_rows.empty()) return status(failure::invalid_argument, "there are no rows to train on");
        if (status inside = detail::check_indices(training_rows, file.size()); !inside) return inside;
        std::vector<bool> trains(file.size());
        for (const std::size_t row : training_rows) trains[row] = true;
        std::vector<detail::records::column_survey> surveys;
        surveys.reserve(chosen.size());
        for (const std::size_t column : chosen) surveys.emplace_back(file, column);
        for (std::size_t row = 0; row < file.size(); ++row) {
            result<std::vector<std::string>> cells = file.try_cells(row, chosen);
            if (!cells) return status(cells);
            for (std::size_t at = 0; at < chosen.size(); ++at)
                surveys[at].add(row, detail::records::stripped(cells.value()[at]), trains[row]);
        }
        table_encoding made;
        for (const detail::records::column_survey& each : surveys) {
            result<std::optional<feature>> decided = each.decide(chosen.size() == 1, made.remarks_);
            if (!decided) return status(decided);
            if (std::optional<feature>& kept = decided.value()) made.features_.push_back(std::move(*kept));
        }
        if (made.features_.empty())
            return detail::file_complaint(file.path(), "no column is left for the model to learn from",
                                          made.remarks_.empty() ? "" : "; " + made.remarks_[0]);
        // A name that stands twice could not be found again.
        if (const result<std::vector<std::size_t>> found = made.try_match(file); !found) return status(found);
        return made;
    }
    static table_encoding fit(const record_file& file, std::span<const std::size_t> chosen,
                              std::span<const std::size_t> training_rows) {
        return try_fit(file, chosen, training_rows).value();
    }

    /// {"version": 1, "columns": [...]}, in the input's order. Each has a "name" and a "type". A "number" has the
    /// "fill" for a missing value, and the "mean" and "deviation" that the model applies. A "category" has its
    /// "one_hot" values.
    std::string json() const {
        nlohmann::ordered_json all{{"version", 1}};
        for (const feature& each : features_) {
            auto& entry = all["columns"].emplace_back();
            entry["name"] = each.column;
            entry["type"] = each.categories ? "category" : "number";
            if (each.categories) {
                entry["one_hot"] = each.categories->names();
                continue;
            }
            entry["fill"] = each.fill;
            entry["mean"] = each.mean;
            entry["deviation"] = each.deviation;
        }
        return all.dump();
    }

    static result<table_encoding> try_parse(std::string_view letters) {
        const auto refusal = [](const detail::message& cause) {
            return status(failure::bad_file, "the encoding of the table's columns ", cause);
        };
        const auto all = nlohmann::json::parse(letters, nullptr, false);
        if (!all.is_object()) return refusal("is not a JSON object");
        if (detail::json_member(all, "version") != 1) return refusal("is not of version 1");
        const nlohmann::json& entries = detail::json_member(all, "columns");
        if (!entries.is_array() || entries.empty()) return refusal("has no list of columns");
        table_encoding made;
        for (const nlohmann::json& entry : entries) {
            std::optional<feature> each = feature_of(entry);
            if (!each) return refusal({"has neither a number nor a category as entry ", made.features_.size() + 1});
            made.features_.push_back(std::move(*each));
        }
        return made;
    }
    static table_encoding parse(std::string_view letters) { return try_parse(letters).value(); }

    /// Those that go into the input, in its order.
    std::vector<std::string> columns() const {
        std::vector<std::string> names;
        names.reserve(features_.size());
        for (const feature& each : features_) names.push_back(each.column);
        return names;
    }

    std::size_t width() const {
        std::size_t sum = 0;
        for (const feature& each : features_) sum += each.width();
        return sum;
    }

    /// For the user: what try_fit took as a category, filled in or left out.
    std::vector<std::string> remarks() const { return remarks_; }

    /// The model computes (input - shifts) * factors. A constant column has the factor 0.
    std::vector<float> shifts() const {
        std::vector<float> all;
        for (const feature& each : features_) all.insert(all.end(), each.width(), each.mean);
        return all;
    }
    std::vector<float> factors() const {
        std::vector<float> all;
        for (const feature& each : features_) {
            const float factor = each.deviation > 1e-37 ? static_cast<float>(1 / each.deviation) : 0;
            all.insert(all.end(), each.width(), each.categories ? 1 : factor);
        }
        return all;
    }

    /// Where a file has each of columns(), by name.
    result<std::vector<std::size_t>> try_match(const record_file& file) const {
        std::vector<std::size_t> places;
        std::set<std::size_t> taken;
        for (const feature& each : features_) {
            result<std::size_t> found = file.try_column_named(each.column);
            if (!found) return status(found);
            if (!taken.insert(found.value()).second)
                return detail::file_complaint(file.path(), "its column '", detail::printable_name(each.column),
                                              "' would stand for two of the model's");
            places.push_back(found.value());
        }
        return places;
    }
    std::vector<std::size_t> match(const record_file& file) const { return try_match(file).value(); }

    /// For the user: the columns in which `encode` will meet a missing number, or a category that training did not see.
    result<std::vector<std::string>> try_remarks_on(const record_file& file) const {
        namespace records = detail::records;
        result<std::vector<std::size_t>> matched = try_match(file);
        if (!matched) return status(matched);
        std::vector<std::size_t> counts(features_.size()), firsts(features_.size());
        for (std::size_t row = 0; row < file.size(); ++row) {
            result<std::vector<std::string>> cells = file.try_cells(row, matched.value());
            if (!cells) return status(cells);
            for (std::size_t at = 0; at < features_.size(); ++at) {
                const std::string_view cell = records::stripped(cells.value()[at]);
                const std::optional<class_names>& known = features_[at].categories;
                if ((known ? !known->index_of(records::category_in(cell)) : records::is_missing_number(cell)) &&
                    counts[at]++ == 0)
                    firsts[at] = row;
            }
        }
        std::vector<std::string> all;
        for (std::size_t at = 0; at < features_.size(); ++at)
            if (counts[at] > 0)
                all.emplace_back(file.complaint(firsts[at], matched.value()[at],
                                                features_[at].categories
                                                    ? "training did not see this category, so it counts as none"
                                                    : "the value is missing, so the training rows' mean stands in",
                                                " (", counts[at], " of ", file.size(), " rows)")
                                     .message());
        return all;
    }
    std::vector<std::string> remarks_on(const record_file& file) const { return try_remarks_on(file).value(); }

    /// Fills rows.size() * width() values. A category that training did not see gives zeros.
    status encode(const record_file& file, std::span<const std::size_t> matched, std::span<const std::size_t> rows,
                  float* values) const {
        namespace records = detail::records;
        if (matched.size() != features_.size())
            return status(failure::invalid_argument, matched.size(), " columns are matched; the model has ",
                          features_.size());
        for (const std::size_t row : rows) {
            result<std::vector<std::string>> cells = file.try_cells(row, matched);
            if (!cells) return status(cells);
            for (std::size_t at = 0; at < matched.size(); values += features_[at++].width()) {
                const feature& each = features_[at];
                const std::string_view cell = records::stripped(cells.value()[at]);
                if (each.categories) {
                    std::fill_n(values, each.width(), 0.0F);
                    if (const auto index = each.categories->index_of(records::category_in(cell))) values[*index] = 1;
                } else if (const std::optional<double> value = file.number_in(cell);
                           value && records::fits_float(*value)) {
                    *values = static_cast<float>(*value);
                } else if (records::is_missing_number(cell)) {
                    *values = each.fill;
                } else {
                    return records::not_a_number(file, row, matched[at], "; mend it, or empty it");
                }
            }
        }
        return {};
    }

private:
    using feature = detail::records::feature;

    table_encoding() = default;

    static std::optional<feature> feature_of(const nlohmann::json& entry) {
        const nlohmann::json &label = detail::json_member(entry, "name"), &type = detail::json_member(entry, "type"),
                             &values = detail::json_member(entry, "one_hot");
        if (!label.is_string()) return std::nullopt;
        feature made{label.get<std::string>()};
        if (type == "category") {
            const auto is_text = [](const nlohmann::json& each) { return each.is_string(); };
            if (!values.is_array() || values.empty() || !std::all_of(values.begin(), values.end(), is_text))
                return std::nullopt;
            made.categories = class_names(values.get<std::vector<std::string>>());
            return made;
        }
        const auto has_number = [&](const char* key) {
            return detail::json_member(entry, key).is_number() &&
                   std::abs(detail::json_member(entry, key).get<double>()) <= double{FLT_MAX};
        };
        if (type != "number" || !has_number("fill") || !has_number("mean") || !has_number("deviation"))
            return std::nullopt;
        made.fill = detail::json_member(entry, "fill").get<float>();
        made.mean = detail::json_member(entry, "mean").get<float>();
        made.deviation = detail::json_member(entry, "deviation").get<double>();
        return made;
    }

    std::vector<feature> features_;
    std::vector<std::string> remarks_;
};

} // namespace ingrain
