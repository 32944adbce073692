/// A model that has been read from a file: its graph, as a header or at run time, its weights, and the way back.
/// model_file.hpp reads one. Code that only uses one includes this, and compiles much sooner.
#pragma once

#include <ingrain/base/finite.hpp>
#include <ingrain/io/models/import/header.hpp>
#include <ingrain/io/models/import/reading.hpp>

#include <filesystem>

namespace ingrain {

class model_file;

namespace detail::importing {

/// The library's own way into a model file.
struct file_access {
    /// Fails if the model lacks something.
    static result<model_file> make(std::string path, result<description> model);
    static const description& model(const model_file& file);
};

/// Takes weights by name, as a trainer does.
template <class Trainer>
concept weight_holder = requires(Trainer& trainer, std::string_view label, std::span<const float> values) {
    { trainer.try_set_parameter(label, values) } -> std::same_as<status>;
    trainer.try_parameter(label);
};

} // namespace detail::importing

class model_file {
public:
    /// Of the model's own file, also where that lies in an nnpackage.
    const std::string& path() const { return path_; }
    /// All that it was read from, by absolute paths: that file, its external data and the members of its nnpackage.
    std::vector<std::string> files() const { return model_.files.all(); }
    /// What `save` would write: the target, then any external data.
    std::vector<std::string> files_saved_as(const std::string& target) const { return model_.files.saved_as(target); }
    /// "tflite", "circle" or "onnx".
    std::string_view format() const { return model_.format; }
    const std::vector<model_port>& inputs() const { return model_.inputs; }
    const std::vector<model_port>& outputs() const { return model_.outputs; }

    /// Whether a sample's outputs depend on the others in its batch.
    bool mixes_samples() const { return model_.mixes_samples; }

    /// In order of use, the constants included.
    std::vector<model_parameter> parameters() const {
        std::vector<model_parameter> all;
        for (const auto* each : model_.used_parameters()) all.push_back(*each);
        return all;
    }

    /// What a circle+ file says about training. `save` writes these into a .circle or a .tflite.
    std::optional<training_settings>& training() { return model_.training; }
    const std::optional<training_settings>& training() const { return model_.training; }

    /// Builds the model as its header would, for make_plan.
    void build(graph& g) const { model_.build(g); }

    /// A header that defines the struct `type`, with `build` and with `forward`, which takes and returns tensors.
    std::string header(std::string_view type = "model") const { return try_header(type).value(); }
    result<std::string> try_header(std::string_view type = "model") const {
        if (!detail::importing::is_type_name(type))
            return status(failure::invalid_argument, detail::importing::in_quotes(type), " cannot name a model in C++");
        return detail::importing::header_writer(model_).write(type, std::filesystem::path(path_).filename().string());
    }

    /// A parameter's values, in PyTorch's order.
    std::vector<float> values(std::string_view label) const { return try_values(label).value(); }
    result<std::vector<float>> try_values(std::string_view label) const {
        const auto* const found = find(label);
        if (found == nullptr) return unknown(label);
        return values_of(*found);
    }

    /// Gives a weight or a running statistic the values that `save` will write.
    void assign(std::string_view label, std::span<const float> values) { try_assign(label, values).check(); }
    status try_assign(std::string_view label, std::span<const float> values) {
        const auto* const found = find(label);
        if (found == nullptr) return unknown(label);
        if (values.size() != found->origins.size())
            return status(failure::wrong_shape, "parameter '", label, "' is ", found->shape, ", but was given ",
                          values.size(), " values");
        if (found->kind == parameter_kind::constant && !std::ranges::equal(values, values_of(*found)))
            return status(failure::invalid_argument, "'", label, "' is a constant of the file, which cannot change");
        // What the file already holds may stay, such as a mask of minus infinity.
        for (std::size_t index = 0; index < values.size(); ++index)
            if (!can_replace(model_.reals[found->origins[index]], values[index])) return not_finite(label);
        for (std::size_t index = 0; index < values.size(); ++index) model_.reals[found->origins[index]] = values[index];
        for (const auto [copy, original] : found->copies) model_.reals[copy] = model_.reals[original];
        return {};
    }

    /// Sets each of the file's parameters in the trainer, whose model may have others too. If one is missing or has
    /// another shape, none changes.
    template <detail::importing::weight_holder Trainer> void load_into(Trainer& trainer) const {
        try_load_into(trainer).check();
    }
    template <detail::importing::weight_holder Trainer> status try_load_into(Trainer& trainer) const {
        if (status fits = matches(trainer); !fits) return fits;
        std::vector<const detail::importing::parameter*> changing;
        for (const auto* each : model_.used_parameters()) {
            const auto held = trainer.try_parameter(each->name).value();
            if (std::ranges::equal(held, values_of(*each))) continue;
            // Setting what it already has finds any that is read-only before one has changed.
            if (status set = trainer.try_set_parameter(each->name, held); !set) return set;
            changing.push_back(each);
        }
        for (const auto* each : changing)
            if (status set = trainer.try_set_parameter(each->name, values_of(*each)); !set) return set;
        return {};
    }

    /// The reverse: takes the trainer's weights and running statistics, for `save`. If one is not finite, none changes.
    template <detail::importing::weight_holder Trainer> void take_from(const Trainer& trainer) {
        try_take_from(trainer).check();
    }
    template <detail::importing::weight_holder Trainer> status try_take_from(const Trainer& trainer) {
        if (status fits = matches(trainer); !fits) return fits;
        for (const auto* each : model_.used_parameters()) {
            const auto all = [&](auto test) {
                return std::ranges::equal(values_of(*each), trainer.try_parameter(each->name).value(), test);
            };
            if (each->kind != parameter_kind::constant && !all(can_replace)) return not_finite(each->name);
            if (each->held && !all(is_same))
                return status(failure::invalid_argument, "'", each->name, "' has changed, but the file holds it as a ",
                              "constant; read the file with the options of the model's header, or name it in `train`");
        }
        for (const auto* each : model_.used_parameters()) {
            if (each->kind == parameter_kind::constant) continue;
            const auto held = trainer.try_parameter(each->name).value();
            if (status set = try_assign(each->name, std::vector<float>(held.begin(), held.end())); !set) return set;
        }
        return {};
    }

    /// Whether the file can take new values for all that trains. Ask before training a model that is to be saved.
    status can_be_tuned() const {
        std::set<const detail::importing::stored_tensor*> training;
        for (const auto* each : model_.used_parameters()) {
            if (each->kind == parameter_kind::constant || each->frozen) continue;
            training.insert({model_.stored_at(each->origins.front()), model_.stored_at(each->origins.back())});
            if (!each->copies.empty()) training.insert(model_.stored_at(each->copies.front().copy));
        }
        return takes(training);
    }

    /// Writes the file that was read, with the present weights, all at once or not at all.
    void save(const std::string& target) const { try_save(target).check(); }
    status try_save(const std::string& target) const {
        if (status allowed = model_.files.check_target(target); !allowed) return allowed;
        if (status taken = takes({}); !taken) return taken;
        try {
            return model_.write(model_, target);
        } catch (const detail::importing::refusal& problem) {
            return detail::file_complaint(target, "cannot write it: ", problem.cause);
        }
    }

private:
    friend detail::importing::file_access;

    model_file(std::string path, detail::importing::description model)
        : path_(std::move(path)), model_(std::move(model)) {
        std::error_code unread;
        model_.files.model = std::filesystem::absolute(path_, unread);
    }

    const detail::importing::parameter* find(std::string_view label) const {
        const auto found = std::ranges::find(model_.parameters, label, &model_parameter::name);
        if (found != model_.parameters.end()) return label.empty() ? nullptr : &*found;
        for (const auto* each : model_.used_parameters())
            if (each->aliases.contains(std::string(label))) return each;
        return nullptr;
    }

    status takes(const std::set<const detail::importing::stored_tensor*>& training) const {
        try {
            if (model_.require_writable) model_.require_writable(model_, training);
            return {};
        } catch (const detail::importing::refusal& problem) {
            return detail::file_complaint(path_, problem.cause);
        }
    }

    static bool is_same(float old, float now) {
        return now == old || std::bit_cast<std::uint32_t>(now) == std::bit_cast<std::uint32_t>(old);
    }
    static bool can_replace(float old, float now) {
        return detail::is_finite(now) || std::bit_cast<std::uint32_t>(now) == std::bit_cast<std::uint32_t>(old);
    }

    static status not_finite(std::string_view label) {
        return status(failure::not_finite, "parameter '", label, "' was given a value that is not finite");
    }

    status unknown(std::string_view label) const {
        return status(failure::unknown_name,
                      detail::file_complaint(path_, "it has no parameter named '", label, "'").message());
    }

    std::vector<float> values_of(const detail::importing::parameter& each) const {
        std::vector<float> all(each.origins.size());
        for (std::size_t index = 0; index < all.size(); ++index) all[index] = model_.reals[each.origins[index]];
        return all;
    }

    template <detail::importing::weight_holder Trainer> status matches(const Trainer& trainer) const {
        for (const auto* each : model_.used_parameters()) {
            auto held = trainer.try_parameter(each->name);
            if (!held) return detail::file_complaint(path_, "it is not this model's file: ", held.message());
            const detail::importing::dims extents(held.value().shape().begin(), held.value().shape().end());
            if (!std::ranges::equal(extents, std::span(each->shape.extents, detail::importing::at(each->shape.rank))))
                return detail::file_complaint(path_, "it is not this model's file: its '", each->name, "' is ",
                                              each->shape, "; the model expects ", detail::importing::worded(extents));
        }
        return {};
    }

    std::string path_;
    detail::importing::description model_;
};

namespace detail::importing {

inline result<model_file> file_access::make(std::string path, result<description> model) {
    if (!model) return status(model);
    if (const shortfalls& lacking = model.value().lacking; !lacking.empty())
        return file_complaint(path, "ingrain does not support ", joined(listed(lacking)));
    return model_file(std::move(path), std::move(model).value());
}

inline const description& file_access::model(const model_file& file) { return file.model_; }

} // namespace detail::importing
} // namespace ingrain
