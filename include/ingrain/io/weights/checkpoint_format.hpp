/// The layout of a checkpoint file, which docs/checkpoints.md describes. Nothing here knows the type of a model.
#pragma once

#include <ingrain/base/finite.hpp>
#include <ingrain/io/state_dict.hpp>
#include <ingrain/io/weights/run_record.hpp>

#include <ranges>

namespace ingrain::detail {

inline constexpr std::string_view checkpoint_version = "2";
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

/// What is frozen is as it came, and a mask may hold minus infinity.
template <std::floating_point Scalar>
status check_finite(const std::string& path, const weights<Scalar>& source, int state_slots) {
    status outcome;
    each_checkpoint_tensor(source, state_slots, [&](const std::string& label, const placed_parameter& each, int slot) {
        if (!each.frozen && !std::ranges::all_of(source.stored(each, slot), [](Scalar x) { return is_finite(x); }))
            outcome = status(failure::not_finite,
                             file_complaint(path, "it was not saved, since '", label, "' is not finite").message());
    });
    return outcome;
}

template <std::floating_point Scalar>
status write_checkpoint(const std::string& path, const weights<Scalar>& source, const run_record& run,
                        std::span<const std::byte> best_weights = {}) {
    if (status finite = check_finite(path, source, run.optimizer.state_slots); !finite) return finite;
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
    const bool version_1 = notes.at(version_key) == "1";
    if (!version_1 && notes.at(version_key) != checkpoint_version)
        return file_complaint(file.path(), "it is a checkpoint of version ", printable_name(notes.at(version_key)),
                              ", and this release reads up to version ", checkpoint_version);
    run_parser parser;
    run_record run = parser.parse(parse_shallow_json(notes.at(run_key)), version_1);
    if (!parser.damaged().empty())
        return file_complaint(file.path(), "its record of the run has no sound '", printable_name(parser.damaged()),
                              "'");
    return run;
}

inline status check_optimizer(const std::string& path, const optimizer_record& theirs, const optimizer_record& ours) {
    if (theirs.same_kind(ours)) return {};
    return file_complaint(path, "it was trained with ", printable_name(theirs.kind), " (", theirs.state_slots,
                          " values a weight), not with ", ours.kind, " (", ours.state_slots, ")");
}

inline status check_census(const std::string& path, const run_record& run, const census& ours) {
    for (std::size_t kind = 0; run.census && kind < ours.size(); ++kind)
        if (const int theirs = (*run.census)[kind]; theirs != ours[kind])
            return file_complaint(path, "it is of another model, which has ", theirs, " of ", telling_operations[kind],
                                  " where this one has ", ours[kind]);
    return {};
}

/// What a checkpoint must suit, besides the parameters.
struct trainer_traits {
    optimizer_record optimizer;
    detail::census census{};
    bool can_clip = false;
};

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

/// Sets the parameters and the optimizer's state: all of them, or none.
template <std::floating_point Scalar>
result<run_record> read_checkpoint(const std::string& path, const weights<Scalar>& target, const trainer_traits& ours) {
    result<safetensors_file> opened = safetensors_file::try_open(path);
    if (!opened) return status(opened);
    const safetensors_file& file = opened.value();
    result<run_record> run = read_run_record(file);
    if (!run) return run;
    if (status same = check_optimizer(path, run.value().optimizer, ours.optimizer); !same) return same;
    if (status same = check_census(path, run.value(), ours.census); !same) return same;
    if (run.value().max_gradient_norm > 0 && !ours.can_clip)
        return file_complaint(path, "its run clips gradients, which needs options{.updates = updates::deferred}");

    staged_values<Scalar> staged(file);
    auto unread = file.tensors();
    const std::string_view cause =
        run.value().version == 1
            ? "', so it is of another model or has other layers frozen; an imported model needs --rules-version 1"
            : "', so it is of another model, or one with other layers frozen";
    status outcome;
    each_checkpoint_tensor(target, ours.optimizer.state_slots,
                           [&](const std::string& label, const placed_parameter& each, int slot) {
                               if (each.kind == parameter_kind::constant && !run.value().supplies(label)) return;
                               if (outcome && unread.erase(label) == 0)
                                   outcome = file_complaint(path, "it lacks '", label, cause);
                               if (outcome) outcome = staged.read(label, each, slot);
                           });
    if (!outcome) return outcome;
    result<std::vector<std::byte>> best = read_best_weights<Scalar>(file, target.table(), unread);
    if (!best) return status(best);
    std::erase_if(unread, [&](const auto& each) { return !run.value().supplies(each.first); });
    if (!unread.empty()) return file_complaint(path, "it has '", printable_name(unread.begin()->first), cause);

    if (status stored = staged.store_in(target); !stored) return stored;
    if (!best.value().empty())
        run.value().fit.start.best_weights = std::make_shared<const std::vector<std::byte>>(std::move(best).value());
    return run;
}

} // namespace ingrain::detail
