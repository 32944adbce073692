#include "given_data.hpp"

#include "tables.hpp"

#include <ingrain/io/class_names.hpp>
#include <ingrain/io/data_file.hpp>
#include <ingrain/io/photos.hpp>

#include <iostream>

namespace ingrain::cli {
namespace {

bool is_text_file(const std::string& path) {
    std::error_code unread;
    if (!std::filesystem::is_regular_file(path, unread) || is_photo_name(path)) return false;
    result<file_kind> kind = try_kind_of_file(path);
    return kind && kind.value() != file_kind::npy && kind.value() != file_kind::idx && !is_raw(path);
}

bool is_photos(const std::string& path) {
    std::error_code unread;
    return std::filesystem::is_directory(path, unread) || is_photo_name(path);
}

/// A mistyped path would otherwise be taken for arrays, and refused for some flag.
bool is_mistyped(const data_request& data) {
    std::error_code unread;
    return data.inputs.size() == 1 && data.input_names[0].empty() && !std::filesystem::exists(data.inputs[0], unread);
}

result<record_file> try_open_records(const data_request& data, const std::string& path,
                                     std::vector<std::string> wanted) {
    record_options chosen;
    chosen.separator = separator_of(data);
    chosen.decimal = data.decimal[0];
    chosen.header = data.header;
    chosen.skip_lines = data.skip_lines.value_or(0);
    chosen.skip_empty_rows = data.skip_empty_rows;
    chosen.wanted = std::move(wanted);
    return record_file::try_open(path, chosen);
}

record_file open_records(const data_request& data, const std::string& path, std::vector<std::string> wanted) {
    result<record_file> opened = try_open_records(data, path, std::move(wanted));
    check_naming_flags(opened);
    if (opened.value().size() == 0) refuse(path, ": it has no rows");
    return opened.value();
}

/// Whether most of the first cells of a column are such.
template <std::predicate<std::string> Such>
bool is_mostly(const record_file& table, std::size_t column, const Such& such) {
    const std::size_t rows = std::min<std::size_t>(table.size(), 200);
    return 2 * static_cast<std::size_t>(std::ranges::count_if(
                   counting(rows), [&](std::size_t at) { return such(table.cell(at, column)); })) >
           rows;
}

/// A word among numbers is a mistake, which the reader of numbers names. So is a file that cannot be opened.
bool expects_words(const data_request& data) {
    if (data.expected.size() != 1 || data.expected_columns.size() > 1 || !is_text_file(data.expected[0])) return false;
    result<record_file> table = try_open_records(data, data.expected[0], data.expected_columns);
    if (!table || (data.expected_columns.empty() && table.value().columns().size() != 1)) return false;
    result<std::size_t> column =
        data.expected_columns.empty() ? std::size_t{0} : table.value().try_column(data.expected_columns[0]);
    return column && is_mostly(table.value(), column.value(), [&](const std::string& cell) {
               const std::string word = lower_case(cell);
               const auto is_letter = [](unsigned char letter) { return letter >= 0x80 || std::isalpha(letter) != 0; };
               return !table.value().number_in(cell) && std::ranges::any_of(word, is_letter) && word != "true" &&
                      word != "false" && word != "nan";
           });
}

bool has_note(const model_file* model, const char* key) {
    return model != nullptr && model->metadata().notes.contains(key);
}

std::vector<std::string> target_names_of(const model_file* model) {
    return model == nullptr ? std::vector<std::string>{}
                            : note_of(*model, note::targets).value("columns", std::vector<std::string>{});
}

/// Paths that were written on Windows have backslashes.
std::string as_path_under(const std::filesystem::path& root, std::string cell) {
    if (std::error_code unread; !std::filesystem::exists(root / cell, unread)) {
        std::ranges::replace(cell, '\\', '/');
        cell.erase(cell.find_last_not_of(' ') + 1).erase(0, cell.find_first_not_of(' '));
    }
    return cell;
}

} // namespace

bool is_one_table(const data_request& data) { return data.inputs.size() == 1 && is_text_file(data.inputs[0]); }

bool is_named_data(const train_request& request, const model_file* model) {
    const data_request& data = request.data;
    if (request.named.has_flags() || request.language.max_length || std::ranges::any_of(data.inputs, is_photos))
        return true;
    if (data.expected.empty() && data.raw_expected.empty() && is_mistyped(data)) return true;
    const bool has_own_targets = data.expected.empty() && data.raw_expected.empty() && !data.expected_columns.empty();
    const auto is_noted = std::bind_front(has_note, model);
    if (is_one_table(data) &&
        (has_own_targets ||
         std::ranges::any_of(std::array{note::table, note::tokenizer, note::photos, note::inputs}, is_noted)))
        return true;
    return expects_words(data);
}

given_data::given_data(const train_request& request, const model_file* model, bool with_targets) : request_(request) {
    const data_request& data = request.data;
    std::vector<std::string> targets = data.expected_columns;
    if (targets.empty() && data.expected.empty() && with_targets) targets = target_names_of(model);
    if (data.inputs.empty()) refuse("give --input: a folder of photos, a CSV or JSONL file, or arrays");
    if (is_mistyped(data)) try_kind_of_file(data.inputs[0]).check();
    if (std::ranges::any_of(data.inputs, is_photos)) {
        if (data.inputs.size() > 1) refuse("photos come from one --input: a folder, or a CSV of their paths");
        list_folder(data.inputs[0]);
    } else if (is_one_table(data) || model == nullptr || !request.named.tokenizer.empty()) {
        if (data.inputs.size() > 1) refuse("texts and tables come from one --input");
        open_table(data.inputs[0], model, data.expected.empty() ? targets : std::vector<std::string>{});
    }
    refuse_idle_flags();
    if (with_targets) find_targets(targets);
    if (kind_ == data_kind::texts) find_texts(*model, with_targets);
    if (kind_ == data_kind::table && model == nullptr && data.input_columns.empty()) refuse_leaks(input_columns());
}

void given_data::find_texts(const model_file& model, bool with_targets) {
    const data_request& data = request_.data;
    const std::string stored = note_of(model, note::text).value("column", "");
    result<std::size_t> found = table().try_column_named(stored);
    const bool known = data.input_columns.empty() && !stored.empty() && found;
    column_ = known ? found.value() : only_column("texts");
    // With targets, a line that is lost shows in their number.
    if (!known && !with_targets && data.input_columns.empty() && data.header != false)
        refuse(table().path(), ": if its column ", in_quotes(table().columns()[column_]),
               " holds the texts, give --input-columns; if its first line is a text too, give --header no");
}

/// In another file, a column of a target's name may be that target, or a past value of it.
void given_data::refuse_leaks(const std::vector<std::size_t>& inputs) const {
    for (const std::size_t target : target_columns_) {
        const std::string& label = target_table_->columns()[target];
        const bool apart = target_table_->path() != table().path();
        if (apart && (!request_.data.input_columns.empty() || table().number_in(label))) continue;
        if (result<std::size_t> found = apart ? table().try_column_named(label) : target;
            found && std::ranges::count(inputs, found.value()) > 0)
            refuse(table().path(), ": column ", in_quotes(label), " is to be learnt, and would be an input too; ",
                   apart ? "list the inputs in --input-columns" : "train without a model file, to get a new one");
    }
}

void given_data::list_folder(const std::string& path) {
    photo_list found = try_list_photos(path).value();
    if (found.passed_over > 0)
        std::cerr << "ingrain: " << path << ": passing over " << found.passed_over << " files that are no photos\n";
    kind_ = data_kind::photos;
    root_ = std::move(found.root);
    files_ = std::move(found.files);
    subfolders_ = std::move(found.labels);
}

void given_data::open_table(const std::string& path, const model_file* model, const std::vector<std::string>& targets) {
    const data_request& data = request_.data;
    std::vector<std::string> wanted = data.input_columns;
    wanted.insert(wanted.end(), targets.begin(), targets.end());
    if (has_note(model, note::table))
        std::ranges::copy(table_encoding::try_parse(model->metadata().notes.at(note::table)).value().columns(),
                          std::back_inserter(wanted));
    if (const std::string stored = model != nullptr ? note_of(*model, note::text).value("column", "") : "";
        !stored.empty())
        wanted.push_back(stored);
    table_ = open_records(data, path, wanted);
    // A bare list of photos has no label that comes again, to show that it lacks a header.
    if (!data.header && std::ranges::any_of(table().columns(), [](const auto& each) { return is_photo_name(each); }) &&
        model != nullptr && !has_note(model, note::table)) {
        data_request bare = data;
        bare.header = false;
        table_ = open_records(bare, path, {});
    }

    if (!request_.named.tokenizer.empty() || has_note(model, note::tokenizer)) {
        if (model == nullptr) refuse("--tokenizer needs a model to tune, such as a BERT in an .onnx file");
        kind_ = data_kind::texts;
        return;
    }
    if (model == nullptr || has_note(model, note::table)) {
        kind_ = data_kind::table;
        return;
    }
    std::vector<std::size_t> of_photos = input_columns();
    std::erase_if(of_photos, [&](std::size_t each) {
        return !is_mostly(table(), each,
                          [](const std::string& cell) { return is_photo_name(as_path_under("", cell)); });
    });
    if (of_photos.size() > 1) refuse(path, ": several columns name photos; choose one with --input-columns");
    if (of_photos.empty()) {
        const std::vector<std::size_t> columns = input_columns();
        const auto is_wordy = [&](std::size_t each) {
            return is_mostly(table(), each, [&](const std::string& cell) { return !table().number_in(cell); });
        };
        if (model->inputs().front().element != dtype::real && columns.size() == 1 && is_wordy(columns[0]))
            refuse(path, ": column ", in_quotes(table().columns()[columns[0]]),
                   " holds texts; give the model's --tokenizer");
        return;
    }
    kind_ = data_kind::photos;
    column_ = of_photos[0];
    root_ = std::filesystem::path(path).parent_path();
    for (std::size_t row = 0; row < table().size(); ++row)
        files_.push_back(as_path_under(root_, table().cell(row, column_)));
    if (const auto empty = std::ranges::find(files_, ""); empty != files_.end())
        refuse(path, ": line ", table().line(static_cast<std::size_t>(empty - files_.begin())), " names no photo");
    // A list may have been made in the working folder, and then put elsewhere.
    if (std::error_code unread; !std::filesystem::exists(std::filesystem::path(root_) / files_[0], unread) &&
                                std::filesystem::exists(files_[0], unread))
        root_.clear();
}

void given_data::refuse_idle_flags() const {
    const data_request& data = request_.data;
    const named_request& named = request_.named;
    const std::tuple<const char*, bool, bool> flags[] = {
        {"--pixels, --mean, --std, --crop and --augment are for photos", named.has_photo_flags(),
         kind_ == data_kind::photos},
        {"--tokenizer and --max-length are for texts", !named.tokenizer.empty() || request_.language.max_length,
         kind_ == data_kind::texts},
        {"--input-scale is for arrays", data.input_scale.has_value(), kind_ == data_kind::arrays},
        {"--ignore-label is for arrays of labels", request_.ignore_label.has_value(), false},
        {"onert's raw files cannot go with this data", !data.raw_inputs.empty() || !data.raw_expected.empty(), false},
        {"the subfolders are the labels of a folder of photos, so --expected and the flags for columns are not for it",
         !data.expected.empty() || !data.expected_columns.empty() || !data.input_columns.empty(),
         kind_ != data_kind::photos || table_}};
    for (const auto& [cause, given, applies] : flags)
        if (given && !applies) refuse(cause);
}

void given_data::find_targets(const std::vector<std::string>& named) {
    const data_request& data = request_.data;
    if (kind_ == data_kind::photos && !table_) return;
    if (data.expected.size() > 1) refuse("this data takes one --expected");
    if (data.expected.empty() && !table_) refuse("give --expected: a CSV with a label for each sample");
    const bool apart = !data.expected.empty() && (!table_ || !same_file(data.expected[0], table().path()));
    target_table_ = apart ? open_records(data, data.expected[0], named) : table();
    const std::vector<std::string>& all = target_table_->columns();
    for (const std::string& each : named) target_columns_.push_back(target_table_->column(each));
    if (named.empty() && apart && all.size() == 1) target_columns_ = {0};
    if (named.empty() && !apart && all.size() == 2 && kind_ == data_kind::photos) target_columns_ = {1 - column_};
    if (target_columns_.empty())
        refuse("give --expected-columns: what is to be learnt, among ", shown_name(joined(all)));
    for (const std::string& each : data.input_columns)
        if (!apart && std::ranges::count(target_columns_, table().column(each)) > 0)
            refuse("column ", in_quotes(each), " is both in --input-columns and in --expected-columns");
}

std::vector<std::size_t> given_data::input_columns() const {
    std::vector<std::size_t> chosen = counting(request_.data.input_columns.empty() ? table().columns().size() : 0);
    for (const std::string& each : request_.data.input_columns) chosen.push_back(table().column(each));
    if (target_table_ && target_table_->path() == table().path())
        for (const std::size_t each : target_columns_) std::erase(chosen, each);
    if (chosen.empty()) refuse(table().path(), ": no column is left for the inputs");
    return chosen;
}

std::size_t given_data::only_column(const char* purpose) const {
    const std::vector<std::size_t> columns = input_columns();
    if (columns.size() != 1)
        refuse(table().path(), ": give --input-columns the one column of ", purpose, ", among ",
               shown_name(joined(table().columns())));
    return columns[0];
}

std::unique_ptr<input_source> given_data::open_encoded(const model_file& model) const {
    table_encoding encoding = table_encoding::try_parse(model.metadata().notes.at(note::table)).value();
    const std::vector<std::size_t> matched = encoding.try_match(table()).value();
    if (target_table_ && target_table_->path() == table().path()) refuse_leaks(matched);
    const std::vector<std::size_t> offered = input_columns();
    for (const std::size_t each : matched)
        if (std::ranges::count(offered, each) == 0)
            refuse(model.path(), ": it takes column ", in_quotes(table().columns()[each]),
                   ", which --input-columns leaves out");
    for (const std::string& each : encoding.remarks_on(table())) std::cerr << "ingrain: " << shown_name(each) << '\n';
    return std::make_unique<table_source>(table(), std::move(encoding));
}

std::unique_ptr<input_source> given_data::open_inputs(const model_file& model) const {
    if (kind_ == data_kind::photos) return open_photos(request_, model, root_, files_);
    if (kind_ == data_kind::texts) return open_texts(request_, model, table(), column_);
    if (kind_ == data_kind::table) return open_encoded(model);
    // The reader of numbers leaves out the columns that are expected from the same file.
    data_request data = request_.data;
    if (target_table_) data.expected = {target_table_->path()};
    if (target_table_ && data.expected_columns.empty())
        for (const std::size_t each : target_columns_) data.expected_columns.push_back(target_table_->columns()[each]);
    if (data.input_columns.empty() && table_)
        data.input_columns = note_of(model, note::inputs).value("columns", data.input_columns);
    return std::make_unique<array_source>(data, model);
}

std::vector<std::string> given_data::labels() const {
    if (target_table_) return try_labels_in(*target_table_, target_columns_.front()).value();
    if (const auto loose = std::ranges::find(subfolders_, ""); loose != subfolders_.end())
        refuse(place_of(static_cast<std::size_t>(loose - subfolders_.begin())),
               ": it lies in no subfolder, so it has no class; ", "give a folder with a subfolder for each class");
    return subfolders_;
}

std::string given_data::place_of(std::size_t sample) const {
    if (target_table_) return target_table_->path() + ": line " + std::to_string(target_table_->line(sample));
    return printable((std::filesystem::path(root_) / files_[sample]).native(), 300);
}

} // namespace ingrain::cli
