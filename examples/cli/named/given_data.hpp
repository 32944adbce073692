/// What --input and --expected name, where that is photos, texts, a table by its column names, or labels in words.
#pragma once

#include "inputs.hpp"

namespace ingrain::cli {

enum class data_kind : std::uint8_t { photos, texts, table, arrays };

/// Whether the flags, the files or the model's notes call for this way of reading. `model` may be null.
bool is_named_data(const train_request& request, const model_file* model);

/// Whether the model's notes could decide that: the one input is a table.
bool is_one_table(const data_request& data);

class given_data {
public:
    /// `model` is null for a table that is to get a model of its own. The request must outlive it.
    given_data(const train_request& request, const model_file* model, bool with_targets);

    data_kind kind() const { return kind_; }
    std::unique_ptr<input_source> open_inputs(const model_file& model) const;

    /// Of the inputs, unless they are a folder or arrays.
    bool has_table() const { return table_.has_value(); }
    const record_file& table() const { return table_.value(); }
    /// Those that --input-columns names, or else all but the targets.
    std::vector<std::size_t> input_columns() const;

    /// Where the targets are, unless they are a folder's subfolders.
    const std::optional<record_file>& target_table() const { return target_table_; }
    const std::vector<std::size_t>& target_columns() const { return target_columns_; }
    /// Each sample's, from the one column of targets or the subfolders.
    std::vector<std::string> labels() const;
    /// For a message about a sample.
    std::string place_of(std::size_t sample) const;

private:
    void list_folder(const std::string& path);
    void open_table(const std::string& path, const model_file* model, const std::vector<std::string>& targets);
    void find_targets(const std::vector<std::string>& named);
    std::size_t only_column(const char* purpose) const;
    void find_texts(const model_file& model, bool with_targets);
    void refuse_idle_flags() const;
    void refuse_leaks(const std::vector<std::size_t>& inputs) const;
    std::unique_ptr<input_source> open_encoded(const model_file& model) const;

    const train_request& request_;
    data_kind kind_ = data_kind::arrays;
    std::optional<record_file> table_, target_table_;
    std::vector<std::size_t> target_columns_;
    std::size_t column_ = 0; ///< Of the texts, or of the photos' paths.
    std::string root_;
    std::vector<std::string> files_, subfolders_;
};

} // namespace ingrain::cli
