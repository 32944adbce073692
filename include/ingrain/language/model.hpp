/// A pretrained language model, whose weights stay in their files.
#pragma once

#include <ingrain/compiler/build_graph.hpp>
#include <ingrain/language/families.hpp>
#include <ingrain/language/folder/config_file.hpp>
#include <ingrain/language/folder/generation_file.hpp>
#include <ingrain/language/folder/weight_files.hpp>
#include <ingrain/language/gguf/model_parts.hpp>
#include <ingrain/language/quantize.hpp>
#include <ingrain/train/fingerprint.hpp>

namespace ingrain {

/// One that LoRA can adapt.
struct linear_layer {
    std::string name;
    int inputs = 0;
    int units = 0;
};

/// Its copies share the weights.
class language_model {
public:
    /// A GGUF file or the first of its parts; or a Hugging Face folder: config.json, and safetensors in one file or in
    /// shards.
    static language_model read(const std::string& folder, const weight_options& chosen = {}) {
        return try_read(folder, chosen).value();
    }
    static result<language_model> try_read(const std::string& folder, const weight_options& chosen = {}) {
        if (is_gguf(folder)) return from_gguf(folder, chosen);
        if (std::error_code unknown; !std::filesystem::is_directory(folder, unknown))
            return detail::file_complaint(folder, "it is no folder with config.json in it, and no GGUF file");
        const std::string path = detail::inside(folder, "config.json");
        if (!detail::is_present(path) && detail::is_present(detail::inside(folder, "adapter_config.json")))
            return detail::file_complaint(folder, "it is an adapter, which needs the folder of its base model too");
        if (!detail::is_present(path) && detail::is_present(detail::inside(folder, "snapshots")))
            return detail::file_complaint(folder, "it is a hub's cache of a model; name a folder in its snapshots/");
        result<nlohmann::json> source = detail::read_json_object(path);
        if (!source) return status(source);
        result<decoder_config> config = detail::parse_decoder_config(source.value(), path);
        if (!config) return status(config);
        result<std::set<std::string>> names = detail::weight_files_in(folder);
        if (!names) return status(names);
        state made{folder, config.value()};
        for (const std::string& each : names.value()) {
            result<detail::weight_file> mapped = detail::map_weights(folder, each, made.tensors);
            if (!mapped) return status(mapped);
            made.files.push_back(std::move(mapped).value());
        }
        return checked(std::move(made), chosen);
    }

    /// On weights in the caller's memory, by their names in transformers. Their bytes must outlive it.
    static result<language_model> try_create(const decoder_config& config, stored_tensors tensors,
                                             const weight_options& chosen = {}) {
        return checked({"", config, std::move(tensors)}, chosen);
    }

    /// Empty unless it was read from one.
    const std::string& folder() const { return state_->folder; }
    /// The folder or the GGUF file.
    const std::string& path() const { return state_->path(); }
    const decoder_config& config() const { return state_->config; }
    /// All but the head.
    const std::vector<linear_layer>& linear_layers() const { return state_->linear; }
    /// Null if there is none of this name. A file may leave out the first part of all its names, as GPT-2's does.
    /// It is the weight as the file has it, whatever the weight_options.
    const stored_tensor* find(std::string_view label) const { return find_in(state_->tensors, label); }

    /// For a decoder_source. The model must outlive the trainer.
    tensor weight(graph& g, const name& label, const shape& extents) const {
        return weight_in(*state_, g, label, extents);
    }

    /// The makers' settings and end tokens.
    generation_options generation() const { return try_generation().value(); }
    result<generation_options> try_generation() const {
        if (!gguf_files().empty()) {
            if (status intact = unchanged(); !intact) return intact;
            return detail::gguf::read_generation(gguf_files().front());
        }
        if (folder().empty()) return generation_options{};
        std::string path = detail::inside(folder(), "generation_config.json");
        if (!detail::is_present(path)) path = detail::inside(folder(), "config.json");
        result<nlohmann::json> source = detail::read_json_object(path);
        if (!source) return status(source);
        return detail::parse_generation_config(source.value(), path);
    }

    /// Of a sample of each weight. It does not depend on the type of floats or on the shards.
    std::uint64_t weights_fingerprint() const { return state_->sample; }

    /// Fails if a file has been written to since it was mapped, after which reading it might end the process.
    status unchanged() const {
        for (const detail::weight_file& each : state_->files)
            if (const auto& mapping = each.content.mapping(); mapping)
                if (status intact = mapping->unchanged(); !intact) return intact;
        return {};
    }

    /// The mapped weights stop counting as this process's memory, until they are read again.
    void release_pages() const { state_->release_pages(); }

    std::vector<std::string> weight_paths() const {
        std::vector<std::string> paths;
        for (const detail::weight_file& each : state_->files) paths.push_back(detail::inside(folder(), each.name));
        return paths;
    }
    const std::vector<detail::weight_file>& weight_files() const { return state_->files; }
    const std::vector<detail::gguf::file>& gguf_files() const { return state_->parts; }

private:
    struct state {
        std::string folder;
        decoder_config config;
        stored_tensors tensors{};
        std::vector<detail::weight_file> files{};
        std::vector<linear_layer> linear{};
        std::uint64_t sample = 0;
        std::vector<detail::gguf::file> parts{};
        std::map<const stored_tensor*, detail::held_weight> held{};
        product_arithmetic arithmetic = product_arithmetic::float32;

        const std::string& path() const { return parts.empty() ? folder : parts.front().path(); }
        void release_pages() const {
            for (const detail::weight_file& each : files)
                if (each.content.mapping()) each.content.mapping()->release();
        }
        std::string name_in_file(std::string_view label) const {
            return parts.empty() ? std::string(label) : detail::gguf::name_in_gguf(config.family, label);
        }
    };

    /// Builds the model once, to check its weights and to list its layers.
    struct surveyor {
        state& made;
        fingerprint sample{};
        std::set<const stored_tensor*> used{};

        tensor weight(graph& g, const name& label, const shape& extents, const initializer& /*start*/) {
            const tensor values = weight_in(made, g, label, extents);
            if (!values) return values;
            const stored_tensor& found = *find_in(made.tensors, label);
            used.insert(&found);
            const weight_type type = found.type.value_or(weight_type::float32);
            for (isize at = 0; at < std::min<isize>(extents.size(), 256); ++at)
                sample.add_bits(std::bit_cast<std::uint32_t>(detail::widened(type, found.bytes.data(), at)));
            return values;
        }
        lora_options lora_for(const name& layer, int inputs, int units) const {
            made.linear.push_back({std::string(layer.view()), inputs, units});
            return {};
        }
    };

    explicit language_model(state made) : state_(std::make_shared<const state>(std::move(made))) {}

    static result<language_model> from_gguf(const std::string& path, const weight_options& chosen) {
        result<detail::gguf::model_parts> read = detail::gguf::read_model(path);
        if (!read) return status(read);
        state made{"", read.value().config, std::move(read.value().tensors)};
        made.parts = std::move(read.value().files);
        for (const detail::gguf::file& each : made.parts) made.files.push_back({each.path(), each.content()});
        made.release_pages(); // Those of the tokenizer.
        return checked(std::move(made), chosen);
    }

    static const stored_tensor* find_in(const stored_tensors& tensors, std::string_view label) {
        auto found = tensors.find(label);
        if (found == tensors.end() && !label.starts_with("lm_head"))
            found = tensors.find(label.substr(label.find('.') + 1));
        return found == tensors.end() ? nullptr : &found->second;
    }

    static tensor weight_in(const state& made, graph& g, const name& label, const shape& extents) {
        const stored_tensor* const found = find_in(made.tensors, label);
        if (found == nullptr) {
            g.require(false, "its weights lack '", made.name_in_file(label), "'");
        } else if (!found->type) {
            g.require(false, "'", label, "' is not stored as float32, bfloat16 or float16");
        } else if (g.require(std::equal(found->shape.begin(), found->shape.end(), extents.extents,
                                        extents.extents + extents.rank,
                                        [](std::size_t a, int b) { return std::cmp_equal(a, b); }),
                             "'", made.name_in_file(label), "' is ", detail::describe_list(found->shape),
                             made.parts.empty() ? "; its config makes it " : "; its metadata makes it ", extents)) {
            if (const auto held = made.held.find(found); held != made.held.end())
                return stored_weight(g, extents, held->second.type, held->second.bytes, made.arithmetic);
            return stored_weight(g, extents, *found->type, found->bytes, made.arithmetic);
        }
        return g.nothing();
    }

    static const char* embedding_of(const decoder_config& config) {
        return config.family == decoder_family::gpt2 ? "transformer.wte.weight" : "model.embed_tokens.weight";
    }

    /// As in transformers, a head that a file holds with values of its own is not tied, whatever the config says.
    static bool has_own_head(const state& made) {
        const stored_tensor* const head = find_in(made.tensors, "lm_head.weight");
        const stored_tensor* const table = find_in(made.tensors, embedding_of(made.config));
        if (head == nullptr || table == nullptr) return false;
        const bool alike =
            head->bytes.size() == table->bytes.size() &&
            (head->bytes.empty() || std::memcmp(head->bytes.data(), table->bytes.data(), head->bytes.size()) == 0);
        made.release_pages();
        return !alike;
    }

    static status quantize(state& made, const std::set<const stored_tensor*>& used, weight_precision chosen) {
        const auto complaint = [&](const std::string& label, const auto&... cause) {
            return detail::file_complaint(made.path().empty() ? "the model" : made.path(), "'",
                                          made.name_in_file(label), "'", cause...);
        };
        for (const auto& [label, each] : made.tensors)
            if (used.contains(&each) && block_size_of(*each.type) > 1)
                return complaint(label, " is quantised already, and only floats can become int8 or int4");
        const std::set tables{find_in(made.tensors, embedding_of(made.config)), find_in(made.tensors, "lm_head.weight"),
                              find_in(made.tensors, "transformer.wpe.weight")};
        for (const auto& [label, each] : made.tensors) {
            if (!used.contains(&each)) continue;
            result<detail::held_weight> held =
                detail::hold(each, type_under(chosen, each, tables.contains(&each)), [&] { made.release_pages(); });
            if (!held) return complaint(label, ": ", held.message());
            made.held.emplace(&each, std::move(held).value());
        }
        return {};
    }

    static result<language_model> checked(state made, const weight_options& chosen) {
        made.arithmetic = chosen.arithmetic;
        made.config.tied = made.config.tied && !has_own_head(made);
        // safetensors keeps one name of a shared weight, which may be the head's.
        if (const stored_tensor* const head = find_in(made.tensors, "lm_head.weight");
            made.config.tied && head != nullptr && find_in(made.tensors, embedding_of(made.config)) == nullptr)
            made.tensors.emplace(embedding_of(made.config), *head);
        detail::program tables;
        graph g(tables);
        surveyor source{made};
        decoder(g, made.config, source);
        if (tables.failed())
            return made.path().empty() ? status(failure::invalid_argument, tables.error)
                                       : detail::file_complaint(made.path(), tables.error);
        // In GGUF, it is the tensors that say what a model has.
        for (const auto& [label, each] : made.tensors)
            if (!made.parts.empty() && !source.used.contains(&each))
                return detail::file_complaint(made.path(), "it has the tensor '",
                                              detail::printable_name(made.name_in_file(label)),
                                              "', for which this model has no place");
        if (chosen.weights != weight_precision::as_stored) {
            if (status held = quantize(made, source.used, chosen.weights); !held) return held;
            source.sample.add_bits(static_cast<std::uint64_t>(chosen.weights));
        }
        made.sample = source.sample.value();
        return language_model(std::move(made));
    }

    std::shared_ptr<const state> state_;
};

} // namespace ingrain
