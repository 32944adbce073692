/// What is to be learnt from named data: a class or some numbers for each sample.
#pragma once

#include "given_data.hpp"

#include <ingrain/io/class_names.hpp>

namespace ingrain::cli {

struct named_targets {
    std::vector<std::string> classes{}; ///< Empty for numbers.
    std::size_t width = 0;              ///< Of the model's output.
    std::vector<double> values{};       ///< Each sample's class, or its numbers.

    /// Refuses a label that is none of these classes.
    static named_targets of_classes(const given_data& data, std::vector<std::string> classes) {
        const class_names known(classes);
        named_targets made{std::move(classes), known.size()};
        for (const std::string& label : data.labels()) {
            const std::optional<int> index = known.index_of(label);
            if (!index)
                refuse(data.place_of(made.values.size()), ": its label ", in_quotes(label),
                       " is none of the model's classes: ", shown_name(joined(made.classes)));
            made.values.push_back(*index);
        }
        return made;
    }

    static named_targets of_numbers(const given_data& data) {
        if (!data.target_table())
            refuse("the subfolders of photos are classes; for numbers, give a CSV of paths and values");
        const record_file& table = data.target_table().value();
        named_targets made{{}, data.target_columns().size()};
        for (std::size_t row = 0; row < table.size(); ++row)
            for (const std::size_t column : data.target_columns()) {
                result<double> value = table.try_number(row, column);
                check_naming_flags(value);
                if (!(std::abs(value.value()) <= std::numeric_limits<float>::max()))
                    table.complaint(row, column, "training needs finite numbers").check();
                made.values.push_back(value.value());
            }
        return made;
    }

    std::size_t size() const { return classes.empty() ? values.size() / width : values.size(); }

    void require_size(std::size_t samples, const given_data& data) const {
        if (size() != samples)
            refuse(data.target_table().value().path(), ": it has ", size(),
                   " rows below its header, and the inputs have ", samples, " samples",
                   size() + 1 == samples ? "; if it has no header, give --header no" : "");
    }

    /// Classes come one-hot.
    void gather(std::span<const std::size_t> indices, std::vector<float>& rows) const {
        rows.assign(indices.size() * width, 0);
        for (float* row = rows.data(); const std::size_t sample : indices) {
            if (classes.empty())
                std::copy_n(values.data() + sample * width, width, row);
            else
                row[static_cast<std::size_t>(values[sample])] = 1;
            row += width;
        }
    }
};

/// The inputs, and then one column of targets.
class labelled_samples final : public training_samples {
public:
    labelled_samples(std::unique_ptr<input_source> inputs, named_targets targets, const given_data& data)
        : inputs_(std::move(inputs)), targets_(std::move(targets)), last_(inputs_->elements().size()) {
        targets_.require_size(size(), data);
    }

    const input_source& inputs() const { return *inputs_; }
    const named_targets& targets() const { return targets_; }

    std::size_t size() const override { return inputs_->size(); }
    bool varies() const override { return inputs_->varies(); }
    std::vector<double> classes() const override {
        return targets_.classes.empty() ? std::vector<double>{} : targets_.values;
    }
    std::uint64_t check() const override {
        fingerprint all;
        all.add_bits(inputs_->check());
        all.add(targets_.values);
        return all.value();
    }
    std::vector<dtype> elements() const override {
        std::vector<dtype> all = inputs_->elements();
        all.push_back(dtype::real);
        return all;
    }

    status gather(std::size_t column, std::span<const std::size_t> indices,
                  std::vector<std::int32_t>& values) const override {
        return inputs_->gather(column, indices, values);
    }
    status gather(std::size_t column, std::span<const std::size_t> indices, std::vector<float>& values) const override {
        return gather_in(std::nullopt, column, indices, values);
    }
    status gather_in(std::optional<int> epoch, std::size_t column, std::span<const std::size_t> indices,
                     std::vector<float>& values) const override {
        if (column < last_) return inputs_->gather_in(epoch, column, indices, values);
        targets_.gather(indices, values);
        return {};
    }
    void expect(std::span<const std::size_t> indices, std::optional<int> epoch) const override {
        inputs_->expect(indices, epoch);
    }

private:
    std::unique_ptr<input_source> inputs_;
    named_targets targets_;
    std::size_t last_;
};

} // namespace ingrain::cli
