#include "resume.hpp"

#include "formats.hpp"
#include "likeness.hpp"

#include <ingrain/io/safetensors.hpp>

#include <iostream>

namespace ingrain::cli {
namespace {

/// Calls visit(key, member) for each flag that is kept in the notes. The keys are in checkpoints.
template <std::convertible_to<train_request> Request, std::copy_constructible Visit>
void each_kept_flag(Request& request, bool with_layers, const Visit& visit) {
    visit("loss", request.loss);
    visit("reduction", request.onert.reduction);
    visit("ignore_label", request.ignore_label);
    visit("schedule", request.schedule);
    visit("warm_up", request.warm_up);
    visit("validation_split", request.validation_split);
    visit("classes", request.import.classes);
    visit("head", request.import.head);
    visit("pooling", request.import.pooling);
    visit("update_statistics", request.import.update_statistics);
    visit("rules_version", request.import.rules_version);
    visit("shapes", request.import.shapes);
    visit("max_trips", request.import.max_trips);
    visit("output_holds", request.import.output_holds);
    visit("lora_rank", request.import.lora.rank);
    visit("lora_alpha", request.import.lora.alpha);
    visit("lora_targets", request.import.lora.targets);
    visit("max_length", request.language.max_length);
    visit("adapter", request.language.adapter);
    visit("weights", request.language.weights.precision);
    visit("arithmetic", request.language.weights.arithmetic);
    visit("pixels", request.named.pixels);
    visit("mean", request.named.mean);
    visit("std", request.named.deviation);
    visit("crop", request.named.crop);
    visit("augment", request.named.augment);
    visit("tokenizer", request.named.tokenizer);
    visit("class_names", request.named.classes);
    visit("table", request.named.table);
    if (!with_layers) return;
    visit("train_last", request.import.train_last);
    visit("train", request.import.train);
    visit("freeze", request.import.freeze);
    visit("trainable_operators", request.onert.trainable_operators);
}

/// The same for the flags that say how to read the data. Each key is its flag.
template <std::convertible_to<data_request> Data, std::copy_constructible Visit>
void each_data_flag(Data& data, const Visit& visit) {
    visit("--input-scale", data.input_scale);
    visit("--input-columns", data.input_columns);
    visit("--expected-columns", data.expected_columns);
    visit("--separator", data.separator);
    visit("--decimal", data.decimal);
    visit("--header", data.header);
    visit("--skip-lines", data.skip_lines);
    visit("--skip-empty-rows", data.skip_empty_rows);
}

nlohmann::json flag_as_json(const std::vector<input_shape>& shapes) {
    nlohmann::json all = nlohmann::json::array();
    for (const input_shape& each : shapes) all.push_back({{"name", each.name}, {"extents", each.extents}});
    return all;
}
void read_flag(const nlohmann::json& kept, std::vector<input_shape>& shapes) {
    for (const nlohmann::json& each : kept)
        shapes.push_back({each.at("name").get<std::string>(), each.at("extents").get<std::vector<std::int64_t>>()});
}

template <std::regular Value> nlohmann::json flag_as_json(const Value& value) { return value; }
template <std::regular Value> nlohmann::json flag_as_json(const std::optional<Value>& value) {
    return value ? nlohmann::json(*value) : nlohmann::json();
}

template <std::regular Value> void read_flag(const nlohmann::json& kept, Value& value) { kept.get_to(value); }
template <std::regular Value> void read_flag(const nlohmann::json& kept, std::optional<Value>& value) {
    value = kept.get<Value>();
}

nlohmann::json flags_as_json(const train_request& request) {
    nlohmann::json flags;
    each_kept_flag(request, true, [&](const char* key, const auto& value) { flags[key] = flag_as_json(value); });
    return flags;
}

nlohmann::json data_flags_as_json(const data_request& data) {
    nlohmann::json flags;
    each_data_flag(data, [&](const char* key, const auto& value) { flags[key] = flag_as_json(value); });
    return flags;
}

/// It says which it takes, since the files may be new.
void take_up_data_flags(const nlohmann::json& written, data_request& data) {
    data_request earlier;
    each_data_flag(earlier, [&](const char* key, auto& value) {
        if (!written.at(key).is_null()) read_flag(written.at(key), value);
    });
    const nlohmann::json kept = data_flags_as_json(for_files_of(earlier, data)), unset = data_flags_as_json({});
    std::string taken;
    each_data_flag(data, [&](const char* key, auto& value) {
        if (flag_as_json(value) != unset.at(key) || kept.at(key) == unset.at(key)) return;
        read_flag(kept.at(key), value);
        taken += std::string(" ") + key + ' ' + kept.at(key).dump(-1, ' ', true);
    });
    if (!taken.empty()) std::cerr << "ingrain: reading the data as the checkpoint's run did:" << taken << '\n';
}

run_notes take_up_notes(const std::string& written, train_request& request) {
    const nlohmann::json all = nlohmann::json::parse(written), unset = flags_as_json({});
    nlohmann::json kept = all.at("flags");
    for (const auto& each : unset.items()) kept.emplace(each.key(), each.value()); // An earlier release wrote fewer.
    // The flags that choose layers work together, so they are all given or all kept.
    const import_options& import = request.import;
    const bool with_layers =
        import.train_last < 0 && import.train.empty() && import.freeze.empty() && !request.onert.trainable_operators;
    each_kept_flag(request, with_layers, [&](const char* key, auto& value) {
        if (flag_as_json(value) == unset.at(key) && !kept.at(key).is_null()) read_flag(kept.at(key), value);
    });
    take_up_data_flags(all.at("data_flags"), request.data);
    if (request.import.output_holds > output_kind::probabilities) refuse(request.checkpoint, ": its notes are damaged");
    const double share = request.validation_split.value_or(0);
    if (share < 0 || share >= 1 || request.warm_up.value_or(0) < 0)
        refuse(request.checkpoint, ": its notes hold a validation split or a warm-up that is out of range");
    return {all.at("models").get<std::set<std::uint64_t>>(), all.at("data").get<std::uint64_t>(),
            all.at("limits_steps").get<bool>(),
            kept.at("validation_split").is_null() ? 0 : kept.at("validation_split").get<double>()};
}

/// What is not finite is left out, since neither a checkpoint nor an export will be written with it.
model_file as_exported(model_file model, const training_engine& trained) {
    static_cast<void>(take_trained(model, trained));
    result<model_file> saved = model.try_as_saved();
    return saved ? std::move(saved).value() : model;
}

} // namespace

std::optional<earlier_run> take_up_checkpoint(train_request& request) {
    const std::string& path = request.checkpoint;
    if (path.empty() || (!request.starts_from_checkpoint() && !std::filesystem::exists(path))) return std::nullopt;
    earlier_run earlier{read_run(path)};
    const run_record& run = earlier.record;
    earlier.supplies_label = !request.ignore_label;
    if (run.version == 1) request.import.rules_version = 1;
    try {
        if (!run.notes.empty()) earlier.notes = take_up_notes(run.notes, request);
    } catch (const nlohmann::json::exception&) {
        refuse(path, ": its notes are damaged, or were not written by this program");
    }

    if (request.seed && *request.seed != run.fit.seed)
        refuse(path, ": its run has --seed ", std::to_string(run.fit.seed), ", which cannot change");
    request.seed = run.fit.seed;
    if (!request.batch_size && run.fit.batch_size > 0) request.batch_size = run.fit.batch_size;
    if (!request.epochs && !request.starts_from_checkpoint()) request.epochs = run.fit.epochs;
    if (!request.max_gradient_norm) request.max_gradient_norm = run.max_gradient_norm;
    // onert's raw files, which drop a short batch, were in order without being asked.
    if (!request.shuffle && !run.fit.drop_last && request.data.raw_inputs.empty()) request.shuffle = run.fit.shuffle;
    return earlier;
}

std::string notes_as_text(const run_notes& notes, const train_request& request) {
    const nlohmann::json all{{"flags", flags_as_json(request)},
                             {"data_flags", data_flags_as_json(request.data)},
                             {"models", notes.models},
                             {"data", notes.data},
                             {"limits_steps", notes.limits_steps}};
    return all.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

status take_trained(model_file& model, const training_engine& trained) {
    const std::vector<model_parameter> all = model.parameters();
    // Frozen weights too, since an earlier part of the run may have trained them.
    const auto take = [&](bool of_rounding) -> status {
        for (const model_parameter& each : all) {
            if (each.kind == parameter_kind::constant || each.of_rounding != of_rounding) continue;
            const array<float> now = trained.parameter(each.name);
            if (status taken = model.try_assign(each.name, {now.data(), now.size()}); !taken) return taken;
        }
        return {};
    };
    if (std::ranges::none_of(all, &model_parameter::of_rounding)) return take(false);
    // Ranges follow the data at a rate of 0 too, but a model that has learnt nothing keeps its scales.
    const model_file before = model;
    if (status taken = take(false); !taken) return taken;
    result<model_file> after = model.try_as_saved();
    const auto is_unchanged = [&](const model_parameter& each) {
        return before.values(each.name) == after.value().values(each.name);
    };
    return after && std::ranges::all_of(all, is_unchanged) ? status() : take(true);
}

std::uint64_t fingerprint_of(const model_file& model, const training_engine* trained) {
    if (trained != nullptr &&
        (model.rounds_weights() || std::ranges::any_of(model.parameters(), &model_parameter::of_adapter)))
        return fingerprint_of(as_exported(model, *trained));
    // A sum, since an export may change the order of the parameters.
    std::uint64_t sum = 0;
    for (const model_parameter& each : model.parameters()) {
        if (each.kind == parameter_kind::constant || each.fresh || each.of_adapter || each.of_rounding) continue;
        fingerprint own;
        trained != nullptr ? own.add(trained->parameter(each.name)) : own.add(model.values(each.name));
        sum += own.value();
    }
    return sum;
}

void require_own_checkpoint(const train_request& request, const earlier_run& earlier, const model_file& model) {
    const std::string& path = request.checkpoint;
    const safetensors_file checkpoint(path);
    const auto stranger = [&](const auto&... cause) {
        refuse(path, ": it is a checkpoint of another model than ", model.path(), ": ", cause...,
               "; to start a new run, name another checkpoint");
    };
    const bool has_fingerprints = !earlier.notes.models.empty();
    for (const model_parameter& each : model.parameters()) {
        if (!earlier.record.supplies(each.name)) continue;
        const auto found = checkpoint.tensors().find(each.name);
        const std::vector<std::size_t> extents(each.shape.extents, each.shape.extents + each.shape.rank);
        bool same = found != checkpoint.tensors().end() && found->second.shape == extents;
        if (same && (each.kind == parameter_kind::constant || (each.frozen && !each.fresh && !has_fingerprints))) {
            const std::vector<float> ours = model.values(each.name);
            same =
                std::memcmp(checkpoint.read<float>(each.name).data(), ours.data(), std::span(ours).size_bytes()) == 0;
        }
        if (!same && each.of_adapter)
            refuse(path, ": its run had no adapter like '", each.name,
                   "', and --lora-rank, --lora-alpha and --lora-targets cannot change; leave them out, or name another "
                   "checkpoint");
        // Fixing a dynamic dimension cuts a table of positions, or a mask, to that extent.
        if (!same)
            stranger("they differ in '", each.name, "'",
                     request.import.shapes.empty() ? "" : ", or its inputs had other extents");
    }
    if (has_fingerprints ? !earlier.notes.models.contains(fingerprint_of(model))
                         : is_of_other_weights(checkpoint, earlier.record, model))
        stranger("its run neither began with these weights nor exported them");
}

void require_unseen_validation(const train_request& request, const earlier_run& earlier, std::uint64_t data,
                               std::size_t training, std::size_t validation) {
    if (validation == 0 || earlier.record.step == 0) return;
    const run_notes& notes = earlier.notes;
    if (!notes.models.empty() && request.validation_split != notes.validation_share &&
        (notes.data == data || notes.data == 0))
        refuse(
            request.checkpoint, ": its run has --validation-split ", nlohmann::json(notes.validation_share).dump(),
            ", and another would validate on samples that it has trained on; leave the flag out, or start a new run");
    const std::vector<epoch_record>& history = earlier.record.fit.start.history;
    if (earlier.record.version != 1 || history.empty()) return;
    // Version 1 has only the counts of its last epoch.
    double trained = 0, validated = 0;
    for (const reading& each : history.back().readings) {
        if (each.name == "loss") trained = each.total.count;
        if (each.name == "validation_loss") validated = each.total.count;
    }
    if (trained + validated == static_cast<double>(training + validation) &&
        static_cast<double>(validation) > validated)
        refuse(request.checkpoint, ": its run validated on ", static_cast<std::size_t>(validated),
               " samples and trained on the rest; give the --validation-split that it had, or start a new run");
}

} // namespace ingrain::cli
