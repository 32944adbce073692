#include "train.hpp"

#include "../prebuilt_engine.hpp"
#include "../trainer/training.hpp"
#include "head.hpp"
#include "tables.hpp"

#include <ingrain/prebuilt.hpp>

namespace ingrain::cli {
namespace {

/// Those that suit each kind of data, where no flag gives another.
void take_defaults(train_request& request, data_kind kind, const named_targets& targets) {
    if (kind == data_kind::arrays) return;
    if (!request.epochs && !request.onert.epochs) request.epochs = kind == data_kind::table ? 30 : 3;
    if (request.schedule.empty()) request.schedule = "cosine";
    if (kind == data_kind::photos && !request.batch_size) request.batch_size = 8;
    if (!request.model.empty()) return;
    // A small table needs a strong decay, and a large one is held back by it.
    const bool classes = !targets.classes.empty();
    if (!request.learning_rate) request.learning_rate = classes ? 0.01 : 0.001;
    if (!request.optimizer.empty()) return;
    request.optimizer = "adamw";
    if (!request.weight_decay)
        request.weight_decay = classes ? std::min(1.0, 500 / static_cast<double>(targets.size())) : 1;
}

table_head head_for(const named_targets& targets) {
    if (!targets.classes.empty()) return {.classes = static_cast<int>(targets.width)};
    table_head head{0, std::vector<double>(targets.width), std::vector<double>(targets.width)};
    const auto count = static_cast<double>(targets.size());
    for (std::size_t at = 0; const double value : targets.values) head.mean[at++ % targets.width] += value / count;
    for (std::size_t at = 0; const double value : targets.values) {
        head.deviation[at % targets.width] += std::pow(value - head.mean[at % targets.width], 2) / count;
        ++at;
    }
    for (double& each : head.deviation) each = each > 0 ? std::sqrt(each) : 1;
    return head;
}

/// The bytes of an .onnx file. A run that goes on keeps its encoding.
std::vector<unsigned char> new_table_model(train_request& request, const given_data& data,
                                           const named_targets& targets) {
    std::string& kept = request.named.table;
    result<table_encoding> encoding =
        kept.empty() ? table_encoding::try_fit(data.table(), data.input_columns(), counting(data.table().size()))
                     : table_encoding::try_parse(kept);
    check_naming_flags(encoding);
    if (kept.empty())
        for (const std::string& each : encoding.value().remarks()) std::cerr << "ingrain: " << shown_name(each) << '\n';
    kept = encoding.value().json();
    return table_model(encoding.value(), head_for(targets), request.seed.value_or(0));
}

std::string names_as_note(const record_file& table, const std::vector<std::size_t>& columns) {
    std::vector<std::string> names;
    for (const std::size_t each : columns) names.push_back(table.columns()[each]);
    return nlohmann::json{{"columns", names}}.dump();
}

/// In place of what an earlier run noted.
void note_data(model_metadata& metadata, const given_data& data, const labelled_samples& all) {
    for (const char* key : {note::photos, note::text, note::tokenizer, note::table, note::inputs, note::scale})
        metadata.notes.erase(key);
    all.inputs().note_in(metadata);
    if (data.kind() == data_kind::arrays && data.has_table())
        metadata.notes[note::inputs] = names_as_note(data.table(), data.input_columns());
    metadata.classes = all.targets().classes;
    metadata.notes[note::targets] =
        data.target_table() ? names_as_note(*data.target_table(), data.target_columns()) : "{}";
}

} // namespace

int train_on_named_data(train_request request, std::optional<earlier_run> earlier, std::optional<model_file> model) {
    const given_data data(request, model ? &*model : nullptr, true);
    std::unique_ptr<input_source> inputs = model ? data.open_inputs(*model) : nullptr;
    named_targets targets = choose_targets(request, data, model ? &*model : nullptr);
    if (!earlier) take_defaults(request, data.kind(), targets);

    model_source source = [&](const import_options& chosen) { return prebuilt::try_read_model(request.model, chosen); };
    if (!model) {
        source = [bytes = new_table_model(request, data, targets)](const import_options& chosen) {
            return prebuilt::try_read_model("the table's model", bytes, chosen);
        };
        inputs = std::make_unique<table_source>(data.table(), table_encoding::try_parse(request.named.table).value());
    }
    model.reset();
    const labelled_samples all(std::move(inputs), std::move(targets), data);

    training_job job(request, std::move(earlier),
                     shaped_by(source, [&](const model_file& /*read*/) { return all.inputs().shapes(); }));
    if (job.targets.size() != 1 || product_of(sample_of(job.targets[0])) != all.targets().width)
        refuse(job.model.path(), ": this data needs one output of ", all.targets().width,
               " values a sample, and it has ", job.targets[0].shape, job.targets.size() > 1 ? " and more" : "");
    if (all.targets().classes.empty() && job.request.import.classes > 0 && job.loss == loss_kind::mse &&
        job.targets[0].activation != final_activation::none)
        refuse(job.model.path(),
               ": it ends in a softmax or a sigmoid, so a new head cannot give amounts; export it without that");
    job.tunes_briefly = data.kind() == data_kind::photos || data.kind() == data_kind::texts;
    job.by_length = all.inputs().by_length();
    note_data(job.model.metadata(), data, all);
    return train(job, all, prebuilt_engine);
}

} // namespace ingrain::cli
