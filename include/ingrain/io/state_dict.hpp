/// Weights in safetensors files, with the names and shapes of a PyTorch state dict. Needs nlohmann/json.
#pragma once

#include <ingrain/base/finite.hpp>
#include <ingrain/io/weights/safetensors_writer.hpp>
#include <ingrain/train/trainer.hpp>

namespace ingrain {

/// By default the file and the model must have the same weights and running statistics, in the same shapes.
struct load_options {
    /// Names, as the model has or would have them, that are neither loaded nor missed: "fc" for a new head.
    patterns skip{};
    bool allow_missing = false;      ///< Parameters that the file lacks keep their values.
    bool allow_unexpected = false;   ///< Tensors that the model lacks are passed over.
    std::string_view file_prefix{};  ///< Only the tensors that start with it are read, and without it: "module.".
    std::string_view model_prefix{}; ///< Only the parameters that start with it are set: "backbone.".
};

/// By the model's names.
struct load_report {
    std::vector<std::string> loaded;
    std::vector<std::string> missing;
    std::vector<std::string> unexpected;
    std::vector<std::string> tied; ///< Tensors that the model lacks, but which are loaded ones under another name.
};

struct save_options {
    patterns skip{};      ///< Parameters to leave out.
    patterns constants{}; ///< Constants to include, because they are buffers of the PyTorch module.
};

namespace detail {

/// What a checkpoint holds besides parameters has names that start with this.
inline constexpr std::string_view own_tensors = "ingrain/";
/// PyTorch's batch norm has this buffer. It reads it only if its momentum is None, which ingrain does not offer.
inline constexpr std::string_view batch_counter = "num_batches_tracked";

inline extent_list extents_of(const shape& whole) { return {whole.extents, whole.extents + whole.rank}; }

/// The first few, and how many more there are.
inline text<140> describe_names(std::span<const std::string> names) {
    text<140> listed;
    std::size_t shown = 0;
    for (; shown < names.size() && listed.length < 40; ++shown)
        listed.append(shown > 0 ? ", '" : "'", printable_name(names[shown]), "'");
    if (shown < names.size()) listed.append(" and ", names.size() - shown, " more");
    return listed;
}

/// The tensor `label`, if it has a shape and a type that suit the parameter.
template <std::floating_point Scalar>
result<array<Scalar>> read_for(const placed_parameter& each, const safetensors_file& file, std::string_view label) {
    if (const auto found = file.tensors().find(label); found != file.tensors().end()) {
        const auto [type, extents] = std::tie(found->second.type, found->second.shape);
        if (extents != extents_of(each.shape))
            return file_complaint(file.path(), "'", label, "' is ", describe_list(extents), "; the model expects ",
                                  each.shape);
        if (const auto format = safetensors_format(type);
            format && !format->real() && each.kind != parameter_kind::constant)
            return file_complaint(file.path(), "'", label, "' is of type ", type,
                                  "; a weight is F16, BF16, F32 or F64");
    }
    return file.try_read<Scalar>(label);
}

/// A constant may be a mask of -infinity.
template <std::floating_point Scalar> bool is_spoilt(const placed_parameter& each, std::span<const Scalar> values) {
    return each.kind != parameter_kind::constant &&
           !std::ranges::all_of(values, [](Scalar value) { return is_finite(value); });
}

/// Values that wait until all have been read, so that a load that fails changes nothing.
template <std::floating_point Scalar> class staged_values {
public:
    explicit staged_values(const safetensors_file& file) : file_(file) {}

    status read(std::string_view label, const placed_parameter& each, int slot = weights<Scalar>::own_values) {
        result<array<Scalar>> values = read_for<Scalar>(each, file_, label);
        if (!values) return values;
        if (slot == weights<Scalar>::own_values &&
            is_spoilt<Scalar>(each, {values.value().data(), values.value().size()}))
            return file_complaint(file_.path(), "'", label, "' holds NaN or infinity");
        waiting_.push_back({&each, slot, std::move(values).value()});
        return {};
    }

    status store_in(const weights<Scalar>& target) const {
        for (const item& each : waiting_)
            if (status taken = target.accepts(*each.parameter, {each.values.data(), each.values.size()}); !taken)
                return taken;
        for (const item& each : waiting_)
            target.store(*each.parameter, {each.values.data(), each.values.size()}, each.slot);
        return {};
    }

private:
    struct item {
        const placed_parameter* parameter;
        int slot;
        array<Scalar> values;
    };

    const safetensors_file& file_;
    std::vector<item> waiting_;
};

/// A pattern that matches nothing is a slip of the pen.
inline status check_used(std::string_view option, const patterns& given, std::span<const std::string> names) {
    if (given.cut)
        return status(failure::invalid_argument, option, " is longer than ", patterns::capacity, " characters");
    if (const std::string_view stray = first_unmatched(given, names, std::identity{}); !stray.empty())
        return status(failure::unknown_name, option, " names '", stray, "', which matches nothing");
    return {};
}

inline std::vector<std::string> names_of(std::span<const placed_parameter> table) {
    std::vector<std::string> names;
    for (const placed_parameter& each : table) names.emplace_back(each.name);
    return names;
}

/// The name in the file of each tensor that may be a parameter, by its name in the model.
inline string_map offered_by(const safetensors_file& file, const load_options& chosen) {
    string_map offered;
    const auto offer = [&](const std::string& label, const std::string& stored) {
        if (label.starts_with(chosen.file_prefix) && !label.starts_with(own_tensors) && !label.ends_with(batch_counter))
            offered.emplace(std::string(chosen.model_prefix) + label.substr(chosen.file_prefix.size()), stored);
    };
    for (const auto& [label, tensor] : file.tensors()) offer(label, label);
    // safetensors' save_model keeps one name of a tied weight, and notes it under each of the others.
    for (const auto& [dropped, kept] : file.metadata())
        if (file.tensors().contains(kept)) offer(dropped, kept);
    return offered;
}

/// Whether a tensor is one of `others` once more. Fresh biases and scales are equal without being tied, so one number
/// throughout shows nothing.
inline bool repeats(const safetensors_file& file, const std::string& label, std::span<const std::string> others) {
    if (std::ranges::count(others, label) > 0) return true;
    result<array<float>> values = file.try_read<float>(label);
    if (!values ||
        std::ranges::adjacent_find(values.value().storage(), std::not_equal_to{}) == values.value().storage().end())
        return false;
    return std::ranges::any_of(others, [&](const std::string& other) {
        if (file.tensors().at(other).shape != file.tensors().at(label).shape) return false;
        result<array<float>> twin = file.try_read<float>(other);
        return twin && std::ranges::equal(twin.value().storage(), values.value().storage());
    });
}

/// Whether it is of a layer that the importer numbered, as rules 1 did with most.
inline bool is_numbered(std::string_view label) {
    const std::size_t digits = label.find_first_of("123456789");
    constexpr std::string_view families[] = {"conv", "dense", "embedding", "gru", "lstm", "scale", "shift"};
    return digits != std::string_view::npos && std::ranges::count(families, label.substr(0, digits)) > 0;
}

inline status check_report(const std::string& path, const load_report& report, const load_options& chosen) {
    const bool lacks = !chosen.allow_missing && !report.missing.empty();
    const bool exceeds = !chosen.allow_unexpected && !report.unexpected.empty();
    const std::string_view hint =
        std::ranges::any_of(report.unexpected, is_numbered) ? "; an imported model may need --rules-version 1" : "";
    if (lacks && exceeds)
        return file_complaint(path, "it lacks ", describe_names(report.missing), ", and the model lacks ",
                              describe_names(report.unexpected), hint);
    if (lacks) return file_complaint(path, "it lacks ", describe_names(report.missing), "; set skip or allow_missing");
    if (exceeds)
        return file_complaint(path, "the model lacks ", describe_names(report.unexpected),
                              "; set skip or allow_unexpected", hint);
    if (report.loaded.empty() && !report.missing.empty())
        return file_complaint(path, "it has none of the model's parameters, such as '", report.missing[0], "'");
    return {};
}

template <std::floating_point Scalar>
result<load_report> load_state_dict(const weights<Scalar>& target, const std::string& path,
                                    const load_options& chosen) {
    result<safetensors_file> file = safetensors_file::try_open(path);
    if (!file) return status(file);
    string_map offered = offered_by(file.value(), chosen);
    std::vector<std::string> names = names_of(target.table());
    for (const auto& [ours, theirs] : offered) names.push_back(ours);
    if (status used = check_used("skip", chosen.skip, names); !used) return used;

    load_report report;
    staged_values<Scalar> staged(file.value());
    std::vector<std::string> taken;
    for (const placed_parameter& each : target.table()) {
        if (!each.name.starts_with(chosen.model_prefix) || matches(chosen.skip, each.name)) continue;
        if (const auto found = offered.extract(std::string(each.name))) {
            if (status read = staged.read(found.mapped(), each); !read) return read;
            report.loaded.push_back(found.key());
            taken.push_back(found.mapped());
        } else if (each.kind != parameter_kind::constant) {
            report.missing.emplace_back(each.name);
        }
    }
    for (const auto& [ours, theirs] : offered) {
        if (matches(chosen.skip, ours)) continue;
        const bool only_noted = theirs != std::string(chosen.file_prefix) + ours.substr(chosen.model_prefix.size());
        if (repeats(file.value(), theirs, taken))
            report.tied.push_back(ours);
        else if (!only_noted)
            report.unexpected.push_back(ours);
    }
    if (status accepted = check_report(path, report, chosen); !accepted) return accepted;
    if (status stored = staged.store_in(target); !stored) return stored;
    return report;
}

template <std::floating_point Scalar>
status save_state_dict(const weights<Scalar>& source, std::int64_t steps, const std::string& path,
                       const save_options& chosen) {
    const std::vector<std::string> names = names_of(source.table());
    if (status used = check_used("skip", chosen.skip, names); !used) return used;
    if (status used = check_used("constants", chosen.constants, names); !used) return used;
    safetensors_writer writer;
    writer.note("format", "pt");
    for (const placed_parameter& each : source.table()) {
        if (matches(chosen.skip, each.name) ||
            (each.kind == parameter_kind::constant && !matches(chosen.constants, each.name)))
            continue;
        if (is_spoilt<Scalar>(each, source.copy(each)))
            return status(failure::not_finite, "'", each.name, "' holds NaN or infinity, so ", path,
                          " was not written");
        writer.add<Scalar>(std::string(each.name), extents_of(each.shape), [&] { return source.copy(each); });
        if (constexpr std::string_view variance = "running_var";
            each.kind == parameter_kind::statistic && each.name.ends_with(variance))
            writer.add<std::int64_t>(
                std::string(each.name.substr(0, each.name.size() - variance.size())).append(batch_counter), {},
                [&] { return std::vector{each.frozen ? 0 : steps}; });
    }
    return writer.write(path);
}

} // namespace detail

/// Sets the parameters from a state dict or a checkpoint: all that it should or, if it fails, none. The optimizer's
/// state stays as it is. A constant is set if the file has it.
template <weight_owner Owner>
result<load_report> try_load_weights(Owner& owner, const std::string& path, const load_options& chosen = {}) {
    return detail::load_state_dict(detail::trainer_access::executors(owner).weights(), path, chosen);
}

template <weight_owner Owner>
load_report load_weights(Owner& owner, const std::string& path, const load_options& chosen = {}) {
    return try_load_weights(owner, path, chosen).value();
}

/// Writes what `load_state_dict(strict=True)` takes for the same model in PyTorch.
template <weight_owner Owner>
status try_save_weights(const Owner& owner, const std::string& path, const save_options& chosen = {}) {
    std::int64_t steps = 0;
    if constexpr (requires { owner.steps(); }) steps = owner.steps();
    return detail::save_state_dict(detail::trainer_access::executors(owner).weights(), steps, path, chosen);
}

template <weight_owner Owner>
void save_weights(const Owner& owner, const std::string& path, const save_options& chosen = {}) {
    try_save_weights(owner, path, chosen).check();
}

} // namespace ingrain
