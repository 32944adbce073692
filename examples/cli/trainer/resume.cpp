#include "resume.hpp"

#include <ingrain/io/safetensors.hpp>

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
    visit("update_statistics", request.import.update_statistics);
    visit("rules_version", request.import.rules_version);
    if (!with_layers) return;
    visit("train_last", request.import.train_last);
    visit("train", request.import.train);
    visit("freeze", request.import.freeze);
    visit("trainable_operators", request.onert.trainable_operators);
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

run_notes take_up_notes(const std::string& written, train_request& request) {
    const nlohmann::json all = nlohmann::json::parse(written), unset = flags_as_json({});
    const nlohmann::json& kept = all.at("flags");
    // The flags that choose layers work together, so they are all given or all kept.
    const import_options& import = request.import;
    const bool with_layers =
        import.train_last < 0 && import.train.empty() && import.freeze.empty() && !request.onert.trainable_operators;
    each_kept_flag(request, with_layers, [&](const char* key, auto& value) {
        if (flag_as_json(value) == unset.at(key) && !kept.at(key).is_null()) read_flag(kept.at(key), value);
    });
    const double share = request.validation_split.value_or(0);
    if (share < 0 || share >= 1 || request.warm_up.value_or(0) < 0)
        refuse(request.checkpoint, ": its notes hold a validation split or a warm-up that is out of range");
    return {all.at("models").get<std::set<std::uint64_t>>(), all.at("data").get<std::uint64_t>(),
            all.at("limits_steps").get<bool>()};
}

/// For a checkpoint without fingerprints. Adam moves no weight by more than a few times its rate in a step.
bool is_out_of_reach(const safetensors_file& checkpoint, const run_record& run, const model_file& model) {
    const auto rate = run.optimizer.settings.find("learning_rate");
    if (run.optimizer.kind.find("adam") == std::string::npos || rate == run.optimizer.settings.end()) return false;
    double furthest = 0, product = 0, our_squares = 0, their_squares = 0;
    for (const model_parameter& each : model.parameters()) {
        if (each.kind != parameter_kind::weight || each.frozen || each.fresh) continue;
        const array<float> saved = checkpoint.read<float>(each.name);
        for (const float* next = saved.data(); const double ours : model.values(each.name)) {
            const double theirs = *next++;
            furthest = std::max(furthest, std::abs(theirs - ours));
            product += ours * theirs;
            our_squares += ours * ours;
            their_squares += theirs * theirs;
        }
    }
    // The rate may have been higher earlier, so the two must also be unlike each other.
    return furthest > 4 * std::max(rate->second, 1e-3) * static_cast<double>(run.step) &&
           product < 0.5 * std::sqrt(our_squares * their_squares);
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
                             {"models", notes.models},
                             {"data", notes.data},
                             {"limits_steps", notes.limits_steps}};
    return all.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::uint64_t fingerprint_of(const model_file& model, const training_engine* trained) {
    // A sum, since an export may change the order of the parameters.
    std::uint64_t sum = 0;
    for (const model_parameter& each : model.parameters()) {
        if (each.kind == parameter_kind::constant || each.fresh) continue;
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
        // Fixing a dynamic dimension cuts a table of positions, or a mask, to that extent.
        if (!same)
            stranger("they differ in '", each.name, "'",
                     request.import.shapes.empty() ? "" : ", or its inputs had other extents");
    }
    if (has_fingerprints ? !earlier.notes.models.contains(fingerprint_of(model))
                         : is_out_of_reach(checkpoint, earlier.record, model))
        stranger("its run neither began with these weights nor exported them");
}

} // namespace ingrain::cli
