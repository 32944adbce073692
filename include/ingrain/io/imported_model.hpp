/// A model that has been read from a file: its graph, as a header or at run time, its weights, and the way back.
/// model_file.hpp reads one. Code that only uses one includes this, and compiles much sooner.
#pragma once

#include <ingrain/base/finite.hpp>
#include <ingrain/io/models/import/adapter_merge.hpp>
#include <ingrain/io/models/import/dither.hpp>
#include <ingrain/io/models/import/given_shapes.hpp>
#include <ingrain/io/models/import/header.hpp>
#include <ingrain/io/models/import/requantizer.hpp>
#include <ingrain/train/weight_front.hpp>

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

    /// Class names, the scaling of pixels and notes. `save` writes what has been changed, in the format's own way.
    model_metadata& metadata() { return model_.metadata; }
    const model_metadata& metadata() const { return model_.metadata; }

    /// Builds the model as its header would, for make_plan.
    void build(graph& g) const {
        if (usual_shapes_.empty())
            model_.build(g);
        else
            model_.build_variant(g, usual_shapes_);
    }

    /// The same for inputs of these shapes, which may differ from those of `inputs()` along the dynamic axes; none
    /// means those. The parameters are the same for all. Shapes that the file does not allow fail the graph.
    void build(graph& g, std::span<const shape> shapes) const {
        if (const std::string cause = detail::importing::mistake_in(shapes, model_.inputs); !cause.empty())
            g.require(false, cause);
        else if (detail::importing::are_own(shapes, model_.inputs))
            build(g);
        else
            model_.build_variant(g, shapes);
    }

    /// A copy that has these as its own shapes, in `inputs()`, `outputs()` and `build`. Its parameters are the same.
    model_file with_shapes(std::span<const shape> shapes) const { return try_with_shapes(shapes).value(); }
    result<model_file> try_with_shapes(std::span<const shape> shapes) const {
        detail::program tables;
        graph g(tables);
        build(g, shapes);
        if (tables.failed()) return detail::file_complaint(path_, tables.error);
        model_file copy = *this;
        if (detail::importing::are_own(shapes, model_.inputs)) return copy;
        copy.usual_shapes_.assign(shapes.begin(), shapes.end());
        auto input = copy.model_.inputs.begin(), output = copy.model_.outputs.begin();
        for (const detail::port& each : tables.ports)
            (each.kind == port_kind::input ? input++ : output++)->shape =
                tables.tensors[each.tensor].shape.for_samples(batch);
        return copy;
    }

    /// A header that defines the struct `type`, with `build` and with `forward`, which takes and returns tensors. It
    /// has one shape for each input, so all dynamic axes must have been fixed.
    std::string header(std::string_view type = "model") const { return try_header(type).value(); }
    result<std::string> try_header(std::string_view type = "model") const {
        if (!detail::importing::is_type_name(type))
            return status(failure::invalid_argument, detail::importing::in_quotes(type), " cannot name a model in C++");
        if (const model_port* const port = model_.varying_input())
            return detail::file_complaint(path_, detail::importing::needs_fixing(*port));
        return detail::importing::header_writer(model_).write(type, std::filesystem::path(path_).filename().string());
    }

    /// A parameter's values, in PyTorch's order.
    std::vector<float> values(std::string_view label) const { return try_values(label).value(); }
    result<std::vector<float>> try_values(std::string_view label) const {
        const auto* const found = find(label);
        if (found == nullptr) return unknown(label);
        if (status intact = model_.files.unchanged(); !intact) return intact;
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
        if (status intact = model_.files.unchanged(); !intact) return intact;
        const std::vector<float> old = values_of(*found);
        if (found->kind == parameter_kind::constant && !std::ranges::equal(values, old))
            return status(failure::invalid_argument, "'", label, "' is a constant of the file, which cannot change");
        // What the file already holds may stay, such as a mask of minus infinity.
        if (!std::ranges::equal(old, values, can_replace)) return not_finite(label);
        store(*found, values, model_.reals);
        return {};
    }

    /// Sets each of the file's parameters in the trainer, whose model may have others too. If one is missing or has
    /// another shape, none changes. A trainer that rounds quantised weights gets each at a random place within its
    /// step.
    template <weight_owner Trainer> void load_into(Trainer& trainer) const { try_load_into(trainer).check(); }
    template <weight_owner Trainer> status try_load_into(Trainer& trainer) const {
        if (status fits = matches(trainer); !fits) return fits;
        using scalar = typename Trainer::scalar;
        auto& executors = detail::trainer_access::executors(trainer);
        const auto target = executors.weights();
        const bool rounds = detail::find_placed(target.table(), rounding_switch) != nullptr;
        for (const bool fixed : {true, false})
            for (const auto* each : model_.used_parameters()) {
                const detail::placed_parameter* const placed = detail::find_placed(target.table(), each->name);
                if (placed == nullptr || executors.regions().read_only(*placed) != fixed) continue;
                const std::vector<scalar> plain =
                    converted<scalar>(rounds && !fixed ? dithered(model_, *each, values_of(*each)) : values_of(*each));
                if (status taken = target.accepts(*placed, plain); !taken) return taken;
                if (!fixed) target.store(*placed, plain);
            }
        return {};
    }

    /// The reverse: takes the trainer's weights and running statistics, for `save`. If one is not finite, none changes.
    template <weight_owner Trainer> void take_from(const Trainer& trainer) { try_take_from(trainer).check(); }
    template <weight_owner Trainer> status try_take_from(const Trainer& trainer) {
        if (status fits = matches(trainer); !fits) return fits;
        const auto source = detail::trainer_access::executors(trainer).weights();
        if (status alike = has_same_adapters(source); !alike) return alike;
        detail::importing::real_store taken = model_.reals;
        for (const auto* each : model_.used_parameters()) {
            const detail::placed_parameter* const placed = detail::find_placed(source.table(), each->name);
            if (placed == nullptr || (each->kind == parameter_kind::constant && !each->held)) continue;
            const std::vector<float> old = values_of(*each), now = converted<float>(source.copy(*placed));
            if (std::memcmp(old.data(), now.data(), old.size() * sizeof(float)) == 0) continue;
            if (each->held && !std::ranges::equal(old, now, is_same))
                return status(failure::invalid_argument, "'", each->name, "' has changed, but the file holds it as a ",
                              "constant; read the file with the options of the model's header, or name it in `train`");
            if (each->held) continue;
            if (!std::ranges::equal(old, now, can_replace)) return not_finite(each->name);
            store(*each, now, taken);
        }
        model_.reals = std::move(taken);
        return {};
    }

    /// Whether the file can take new values for all that trains. Ask before training a model that is to be saved: it
    /// also copies a mapped file into memory, so that nothing that happens to the file meanwhile can stop `save`.
    status can_be_tuned() const {
        if (status copied = model_.files.detach(); !copied) return copied;
        std::set<const detail::importing::stored_tensor*> training;
        const auto note = [&](const detail::importing::parameter& each) {
            training.insert({model_.stored_at(each.origins.front()), model_.stored_at(each.origins.back())});
            if (!each.copies.empty()) training.insert(model_.stored_at(each.copies.front().copies.front()));
        };
        for (const auto* each : model_.used_parameters())
            if (each->kind != parameter_kind::constant && !each->frozen) note(*each);
        for (const detail::importing::adapter& each : model_.adapters) note(parameter_at(each.weight));
        return takes(training);
    }

    /// A copy that computes the same, with each adapter's product added to its layer's weight and each B zero.
    model_file merged() const { return try_merged().value(); }
    result<model_file> try_merged() const {
        if (status intact = model_.files.unchanged(); !intact) return intact;
        model_file copy = *this;
        for (const detail::importing::adapter& each : model_.adapters) {
            const detail::importing::parameter &weight = parameter_at(each.weight), &up = parameter_at(each.up);
            const std::vector<float> now = detail::importing::merged_weight(model_, each);
            if (!std::ranges::equal(values_of(weight), now, can_replace)) return not_finite(weight.name);
            store(weight, now, copy.model_.reals);
            store(up, std::vector<float>(up.origins.size()), copy.model_.reals);
        }
        return copy;
    }

    /// Whether `save` rounds any of its parameters, to integers or to float16.
    bool rounds_weights() const {
        return std::ranges::any_of(model_.used_parameters(), [this](auto* each) { return model_.is_narrow(*each); });
    }

    /// A copy with the weights that `save` would write: merged, and rounded to the file's types.
    model_file as_saved() const { return try_as_saved().value(); }
    result<model_file> try_as_saved() const {
        result<model_file> copy = try_merged();
        try {
            if (copy) copy.value().model_.reals = detail::importing::requantizer(copy.value().model_).as_written();
            return copy;
        } catch (const detail::importing::refusal& problem) {
            return detail::file_complaint(path_, problem.cause);
        }
    }

    /// Writes the file that was read, with the present weights and any adapters merged, all at once or not at all.
    void save(const std::string& target) const { try_save(target).check(); }
    status try_save(const std::string& target) const {
        if (status allowed = model_.files.check_target(target); !allowed) return allowed;
        if (status copied = model_.files.detach(target); !copied) return copied;
        if (model_.adapters.empty()) return write(target);
        result<model_file> whole = try_merged();
        return whole ? whole.value().write(target) : status(whole);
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

    const detail::importing::parameter& parameter_at(int index) const {
        return model_.parameters[detail::importing::at(index)];
    }

    status write(const std::string& target) const {
        if (status taken = takes({}); !taken) return taken;
        try {
            return model_.write(model_, target);
        } catch (const detail::importing::refusal& problem) {
            return detail::file_complaint(target, "cannot write it: ", problem.cause);
        }
    }

    /// Otherwise `save` would leave out what an adapter of the trainer has learnt, or scale it wrongly.
    template <std::floating_point Scalar> status has_same_adapters(const detail::weights<Scalar>& source) const {
        constexpr std::string_view mark = ".lora_scale";
        for (const detail::placed_parameter& each : source.table()) {
            if (!each.name.ends_with(mark)) continue;
            const std::string layer(each.name.substr(0, each.name.size() - mark.size()));
            const auto* const own = find(each.name);
            if (own != nullptr && own->of_adapter && values_of(*own) != converted<float>(source.copy(each)))
                return status(failure::invalid_argument, "the adapter of '", layer,
                              "' has another alpha than the file was read with");
            const auto* const up = detail::find_placed(source.table(), layer + ".lora_B.weight");
            if (own == nullptr && up != nullptr && find(layer + ".weight") != nullptr &&
                std::ranges::any_of(source.copy(*up), [](Scalar value) { return value != 0; }))
                return status(failure::invalid_argument, "'", layer, "' has an adapter in the trainer but none in the ",
                              "file; read the file with `lora`, or call merge_lora first");
        }
        return {};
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
        return model_.reals.read(each.origins);
    }

    static void store(const detail::importing::parameter& each, std::span<const float> values,
                      detail::importing::real_store& reals) {
        reals.write(each.origins, values);
        for (const auto& [copies, originals] : each.copies) reals.write(copies, reals.read(originals));
    }

    template <std::floating_point To, std::floating_point From>
    static std::vector<To> converted(std::vector<From> all) {
        if constexpr (std::same_as<To, From>)
            return all;
        else
            return {all.begin(), all.end()};
    }

    template <weight_owner Trainer> status matches(const Trainer& trainer) const {
        for (const auto* each : model_.used_parameters()) {
            const detail::placed_parameter* const held = detail::find_placed(detail::table_of(trainer), each->name);
            if (held == nullptr && each->of_rounding) continue; // The trainer's model computes in reals.
            if (held == nullptr)
                return detail::file_complaint(
                    path_, "it is not this model's file: ", trainer.try_parameter(each->name).message());
            if (held->shape != each->shape)
                return detail::file_complaint(path_, "it is not this model's file: its '", each->name, "' is ",
                                              each->shape, "; the model expects ", held->shape);
        }
        return model_.files.unchanged();
    }

    std::string path_;
    detail::importing::description model_;
    std::vector<shape> usual_shapes_; ///< Empty for those at which the file was read.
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
