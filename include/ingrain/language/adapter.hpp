/// What LoRA learns for a language model, and peft's folder and llama.cpp's file for it.
#pragma once

#include <ingrain/base/finite.hpp>
#include <ingrain/io/weights/safetensors_writer.hpp>
#include <ingrain/language/folder/adapter_config.hpp>
#include <ingrain/language/folder/export_folder.hpp>
#include <ingrain/language/gguf/adapter_file.hpp>
#include <ingrain/language/gguf/export_file.hpp>
#include <ingrain/train/weight_front.hpp>

namespace ingrain {

struct adapter_options {
    int rank = 8;
    double alpha = 16;
    std::string targets{}; ///< Such as "q_proj,v_proj". By default all linear layers but the head.
    std::uint64_t seed = 0;
};

/// The default one changes nothing.
class adapter {
public:
    using layer = adapter_layer;

    adapter() = default;

    /// One that has learnt nothing yet: A is uniform within 1 / sqrt(inputs), and B is 0.
    explicit adapter(const language_model& model, const adapter_options& chosen = {})
        : adapter(try_create(model, chosen).value()) {}
    static result<adapter> try_create(const language_model& model, const adapter_options& chosen = {}) {
        if (chosen.rank < 1 || chosen.rank > detail::most_rank || !(0 < chosen.alpha && chosen.alpha < 1e30))
            return status(failure::invalid_argument, "LoRA needs a rank from 1 to ", detail::most_rank,
                          " and a positive alpha");
        result<std::vector<std::string>> targets = detail::targets_in(model, chosen.targets);
        if (!targets) return status(targets);
        adapter made;
        made.config_ = detail::peft_config(model, chosen.rank, chosen.alpha, targets.value());
        const auto rank = static_cast<std::size_t>(chosen.rank);
        for (const linear_layer& each : model.linear_layers()) {
            if (std::ranges::none_of(targets.value(),
                                     [&](const std::string& target) { return detail::is_target(target, each.name); }))
                continue;
            layer& added =
                made.layers_[each.name] = {{chosen.rank, chosen.alpha},
                                           array<float>::from_shape({rank, static_cast<std::size_t>(each.inputs)}),
                                           array<float>::from_shape({static_cast<std::size_t>(each.units), rank})};
            const detail::random_stream draws = detail::random_stream(chosen.seed).split(detail::hash(each.name));
            for (std::size_t at = 0; at < added.a.size(); ++at)
                added.a.data()[at] = static_cast<float>((2 * draws.uniform(at) - 1) / std::sqrt(each.inputs));
            added.b.fill(0);
        }
        return made;
    }

    /// A folder of peft's or a GGUF file of llama.cpp's, whichever kind the model is from.
    static adapter read(const std::string& path, const language_model& model) { return try_read(path, model).value(); }
    static result<adapter> try_read(const std::string& path, const language_model& model) {
        if (!is_gguf(path)) return try_read(path);
        result<adapter_layers> stored = detail::gguf::read_adapter(path, model);
        if (!stored) return status(stored);
        adapter made;
        made.layers_ = std::move(stored).value();
        made.config_ = detail::gguf::peft_config_of(model, made.layers_);
        return made;
    }

    /// A folder of peft's, with its own ranks, alphas and dropout.
    static adapter read(const std::string& folder) { return try_read(folder).value(); }
    static result<adapter> try_read(const std::string& folder) {
        if (is_gguf(folder)) return needs_model(folder);
        const std::string config_path = detail::inside(folder, config_file), path = detail::inside(folder, weight_file);
        result<nlohmann::json> config = detail::read_json_object(config_path);
        if (!config) return status(config);
        if (status usable = detail::check_peft_config(config.value(), config_path); !usable) return usable;
        if (!detail::is_present(path) && detail::is_present(detail::inside(folder, "adapter_model.bin")))
            return detail::file_complaint(folder, "it has adapter_model.bin; save the adapter again as safetensors");
        result<safetensors_file> file = safetensors_file::try_open(path);
        if (!file) return status(file);
        adapter made;
        made.config_ = std::move(config).value();
        if (status taken = made.take_tensors(file.value()); !taken) return taken;
        for (auto& [label, each] : made.layers_) {
            result<lora_options> own = detail::peft_options(made.config_, config_path, label);
            if (!own) return status(own);
            each.options = own.value();
            if (each.a.dimension() != 2 || each.b.dimension() != 2 ||
                std::cmp_not_equal(each.a.shape()[0], each.options.rank) ||
                std::cmp_not_equal(each.b.shape()[1], each.options.rank))
                return detail::file_complaint(path, "'", detail::printable_name(label), "' lacks an A or a B of rank ",
                                              each.options.rank);
        }
        return made;
    }

    /// By their names in transformers.
    const adapter_layers& layers() const { return layers_; }

    /// Whether the model has each of its layers, in that shape.
    status fits(const language_model& model) const {
        for (const auto& [label, each] : layers_) {
            const auto found = std::ranges::find(model.linear_layers(), label, &linear_layer::name);
            if (found == model.linear_layers().end())
                return status(failure::unknown_name, "the adapter has '", detail::printable_name(label),
                              "', which is no linear layer of this model below its head");
            if (std::cmp_not_equal(each.a.shape()[1], found->inputs) ||
                std::cmp_not_equal(each.b.shape()[0], found->units))
                return status(failure::wrong_shape, "the adapter is of another model: its '", label, "' takes ",
                              each.a.shape()[1], " inputs to ", each.b.shape()[0], " units, and this model's ",
                              found->inputs, " to ", found->units);
        }
        return {};
    }

    /// Its settings without its values, which `try_take_from` fills in again.
    adapter outline() const {
        adapter made;
        made.config_ = config_;
        for (const auto& [label, each] : layers_) made.layers_[label].options = each.options;
        return made;
    }

    /// Between it and the parameters of a trainer or a predictor that has these layers.
    template <weight_owner Owner> status try_take_from(const Owner& owner) {
        // A checkpoint brings its own scales.
        for (const auto& [label, each] : layers_) {
            result<array<float>> scale = owner.try_parameter(label + ".lora_scale");
            if (!scale) return status(scale);
            if (*scale.value().data() != static_cast<float>(each.options.alpha / each.options.rank))
                return status(failure::invalid_argument, "'", label, "' was trained with another alpha of LoRA");
        }
        for (auto& [label, each] : layers_) {
            each.a = owner.parameter(label + a_suffix);
            each.b = owner.parameter(label + b_suffix);
        }
        return {};
    }
    template <weight_owner Owner> status try_load_into(Owner& owner) const {
        for (const auto& [label, each] : layers_) {
            if (status set = owner.try_set_parameter(label + a_suffix, each.a); !set) return set;
            if (status set = owner.try_set_parameter(label + b_suffix, each.b); !set) return set;
        }
        return {};
    }

    /// The files that `save` would write, or why it would refuse: a model is there, or it cannot be written.
    static result<std::vector<std::string>> files_saved_in(const std::string& path) {
        if (is_gguf(path)) return detail::gguf::check_export_file(path, "adapter");
        return detail::check_export_folder(path, {weight_file, config_file});
    }

    /// For llama.cpp's --lora if the name ends in .gguf, and otherwise for peft.
    void save(const std::string& path, const language_model& model) const { try_save(path, model).check(); }
    status try_save(const std::string& path, const language_model& model) const {
        if (!is_gguf(path) || layers_.empty()) return try_save(path);
        if (status usable = fits(model); !usable) return usable;
        if (status usable = files_saved_in(path); !usable) return usable;
        if (status made = detail::gguf::make_folder_of(path); !made) return made;
        output_file file(path);
        return detail::gguf::write_adapter(model.config(), layers_, file);
    }

    /// Makes the folder if need be. `PeftModel.from_pretrained` loads it.
    void save(const std::string& folder) const { try_save(folder).check(); }
    status try_save(const std::string& folder) const {
        if (layers_.empty()) return status(failure::invalid_argument, "the adapter has no layers to save");
        if (is_gguf(folder)) return needs_model(folder);
        if (status usable = files_saved_in(folder); !usable) return usable;
        if (status made = detail::make_folder(folder); !made) return made;
        detail::safetensors_writer writer;
        writer.note("format", "pt");
        const auto add = [&](const std::string& label, const array<float>& values) {
            writer.add<float>(prefix + label, {values.shape().begin(), values.shape().end()},
                              [&values] { return std::vector<float>(values.data(), values.data() + values.size()); });
        };
        for (const auto& [label, each] : layers_) {
            add(label + a_suffix, each.a);
            add(label + b_suffix, each.b);
        }
        output_file config(detail::inside(folder, config_file));
        config.write(config_.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + '\n');
        if (!config.state()) return config.state();
        if (status written = writer.write(detail::inside(folder, weight_file)); !written) return written;
        return config.commit();
    }

private:
    static constexpr const char *config_file = "adapter_config.json", *weight_file = "adapter_model.safetensors";
    static constexpr const char *prefix = "base_model.model.", *a_suffix = ".lora_A.weight",
                                *b_suffix = ".lora_B.weight";

    static status needs_model(const std::string& path) {
        return detail::file_complaint(path, "the order of a GGUF adapter's rows depends on its model; pass that too");
    }

    status take_tensors(const safetensors_file& file) {
        const std::size_t before = std::string_view(prefix).size(), after = std::string_view(a_suffix).size();
        for (const auto& [key, about] : file.tensors()) {
            if (key.size() <= before + after || !key.starts_with(prefix) ||
                !(key.ends_with(a_suffix) || key.ends_with(b_suffix)))
                return detail::file_complaint(file.path(), "it has '", detail::printable_name(key),
                                              "'; only the A and B of linear layers are supported");
            result<array<float>> values = file.try_read<float>(key);
            if (!values) return status(values);
            if (!std::all_of(values.value().data(), values.value().data() + values.value().size(),
                             [](float x) { return detail::is_finite(x); }))
                return detail::file_complaint(file.path(), "'", detail::printable_name(key), "' is not finite");
            layer& each = layers_[key.substr(before, key.size() - before - after)];
            (key.ends_with(a_suffix) ? each.a : each.b) = std::move(values).value();
        }
        return layers_.empty() ? detail::file_complaint(file.path(), "it has no tensors") : status{};
    }

    nlohmann::json config_;
    adapter_layers layers_;
};

/// The decoder_source of a pretrained model under an adapter, whose values are still to be loaded.
struct adapted_weights {
    const language_model& model;
    const ingrain::adapter& adapter;

    tensor weight(graph& g, const name& label, const shape& extents, const initializer& /*start*/) const {
        return model.weight(g, label, extents);
    }
    lora_options lora_for(const name& layer, int /*inputs*/, int /*units*/) const {
        const auto found = adapter.layers().find(layer.view());
        return found == adapter.layers().end() ? lora_options{} : found->second.options;
    }
};

} // namespace ingrain
