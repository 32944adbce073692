/// The layout of a checkpoint file, which docs/data.md describes. Nothing here knows the type of a model.
#pragma once

#include <ingrain/io/checkpoint/run_record.hpp>
#include <ingrain/io/state_dict.hpp>

namespace ingrain::detail {

inline constexpr std::string_view checkpoint_version = "1";
inline constexpr const char* version_key = "ingrain/version";
inline constexpr const char* run_key = "ingrain/run";

inline std::string best_key(const placed_parameter& each) {
    return std::string(text<160>{own_tensors, "best/", each.name}.view());
}

/// Calls visit(name, parameter, slot) for each parameter's values, and for each slot of the optimizer's state for it.
template <std::floating_point Scalar, std::invocable<std::string, const placed_parameter&, int> Visit>
void each_checkpoint_tensor(const weights<Scalar>& all, int state_slots, const Visit& visit) {
    for (const placed_parameter& each : all.table()) {
        visit(std::string(each.name), each, weights<Scalar>::own_values);
        for (int slot = 0; slot < state_slots && each.state_offset >= 0; ++slot)
            visit(std::string(text<160>{own_tensors, "state/", slot, "/", each.name}.view()), each, slot);
    }
}

template <std::floating_point Scalar>
status write_checkpoint(const std::string& path, const weights<Scalar>& source, const run_record& run,
                        std::span<const std::byte> best_weights = {}) {
    safetensors_writer writer;
    writer.note(version_key, std::string(checkpoint_version));
    writer.note(run_key, run_as_text(run));
    each_checkpoint_tensor(source, run.optimizer.state_slots,
                           [&](std::string label, const placed_parameter& each, int slot) {
                               writer.add<Scalar>(std::move(label), extents_of(each.shape),
                                                  [&source, &each, slot] { return source.copy(each, slot); });
                           });
    std::size_t next = 0;
    for (const placed_parameter& each : source.table()) {
        if (each.frozen || best_weights.empty()) continue;
        const auto count = static_cast<std::size_t>(each.shape.size());
        writer.add<Scalar>(best_key(each), extents_of(each.shape), [=] {
            std::vector<Scalar> values(count);
            std::memcpy(values.data(), best_weights.data() + next, count * sizeof(Scalar));
            return values;
        });
        next += count * sizeof(Scalar);
    }
    if (next != best_weights.size())
        return status(failure::invalid_argument, "early_stopping: best_weights is of another model");
    return writer.write(path);
}

inline result<run_record> read_run_record(const safetensors_file& file) {
    const string_map& notes = file.metadata();
    if (!notes.contains(version_key) || !notes.contains(run_key))
        return file_complaint(file.path(), "it is no ingrain checkpoint; a file of weights alone is for load_weights");
    if (notes.at(version_key) != checkpoint_version)
        return file_complaint(file.path(), "it is a checkpoint of version ", printable_name(notes.at(version_key)),
                              ", and this release reads version ", checkpoint_version);
    run_parser parser;
    run_record run = parser.parse(parse_shallow_json(notes.at(run_key)));
    if (!parser.damaged().empty())
        return file_complaint(file.path(), "its record of the run has no sound '", printable_name(parser.damaged()),
                              "'");
    return run;
}

inline status check_optimizer(const std::string& path, const optimizer_record& theirs, const optimizer_record& ours) {
    if (theirs.kind == ours.kind && theirs.state_slots == ours.state_slots) return {};
    return file_complaint(path, "it was trained with ", printable_name(theirs.kind), " (", theirs.state_slots,
                          " values a weight), not with ", ours.kind, " (", ours.state_slots, ")");
}

/// As early_stopping holds them, or empty if the file has none. Takes their names out of `unread`.
template <std::floating_point Scalar, std::ranges::range Names>
result<std::vector<std::byte>> read_best_weights(const safetensors_file& file, std::span<const placed_parameter> table,
                                                 Names& unread) {
    std::vector<std::byte> all;
    if (std::ranges::none_of(table, [&](const placed_parameter& each) { return unread.contains(best_key(each)); }))
        return all;
    for (const placed_parameter& each : table) {
        if (each.frozen) continue;
        const std::string label = best_key(each);
        result<array<Scalar>> values = read_for<Scalar>(each, file, label);
        if (!values) return status(values);
        const auto bytes = std::as_bytes(std::span(values.value().data(), values.value().size()));
        all.insert(all.end(), bytes.begin(), bytes.end());
        unread.erase(label);
    }
    return all;
}

/// Sets the parameters, the optimizer's state and `best_weights` if that is given: all of them, or none.
template <std::floating_point Scalar>
result<run_record> read_checkpoint(const std::string& path, const weights<Scalar>& target, const optimizer_record& ours,
                                   std::vector<std::byte>* best_weights = nullptr) {
    result<safetensors_file> opened = safetensors_file::try_open(path);
    if (!opened) return status(opened);
    const safetensors_file& file = opened.value();
    result<run_record> run = read_run_record(file);
    if (!run) return run;
    if (status same = check_optimizer(path, run.value().optimizer, ours); !same) return same;

    staged_values<Scalar> staged(file);
    auto unread = file.tensors();
    status outcome;
    each_checkpoint_tensor(
        target, ours.state_slots, [&](const std::string& label, const placed_parameter& each, int slot) {
            if (outcome && unread.erase(label) == 0)
                outcome = file_complaint(path, "it lacks '", label,
                                         "', so it is of another model, or one with other layers frozen");
            if (outcome) outcome = staged.read(label, each, slot);
        });
    if (!outcome) return outcome;
    result<std::vector<std::byte>> best = read_best_weights<Scalar>(file, target.table(), unread);
    if (!best) return status(best);
    if (!unread.empty())
        return file_complaint(path, "it has '", printable_name(unread.begin()->first),
                              "', so it is of another model, or one with other layers frozen");

    if (status stored = staged.store_in(target); !stored) return stored;
    if (best_weights != nullptr) *best_weights = std::move(best).value();
    return run;
}

} // namespace ingrain::detail
