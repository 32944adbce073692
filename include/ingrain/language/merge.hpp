/// Writes a model's folder or its GGUF file again, with an adapter added into its weights.
#pragma once

#include <ingrain/language/adapter.hpp>

#include <list>

namespace ingrain {
namespace detail {

/// weight + scale * B * A or, for a weight that is stored as [inputs, units], the transpose of that product.
inline std::vector<float> merged_values(const stored_tensor& weight, const adapter::layer& change, bool transposed) {
    const auto& [options, a, b] = change;
    const weight_type type = weight.type.value_or(weight_type::float32);
    const std::size_t rows = weight.shape[0], columns = weight.shape[1], rank = a.shape()[0];
    std::vector<float> right(rank * columns), all(rows * columns);
    for (std::size_t at = 0; at < right.size(); ++at)
        right[at] = transposed ? b.data()[at % columns * rank + at / columns] : a.data()[at];
    for (std::size_t row = 0; row < rows; ++row)
        for (std::size_t inner = 0; inner < rank; ++inner) {
            const float left = transposed ? a.data()[inner * rows + row] : b.data()[row * rank + inner];
            const float* next = right.data() + inner * columns;
            for (float& sum : std::span(all).subspan(row * columns, columns)) sum += left * *next++;
        }
    const auto scale = static_cast<float>(options.alpha / options.rank);
    for (isize at = 0; float& value : all) value = widened(type, weight.bytes.data(), at++) + scale * value;
    return all;
}

/// Writes one of the model's files again, and returns the bytes of its tensors.
inline result<std::uint64_t> write_merged(const language_model& model, const adapter& tuned, const weight_file& source,
                                          output_file& file, const std::string& path) {
    std::map<const stored_tensor*, const adapter::layer*> changes;
    for (const auto& [label, each] : tuned.layers()) changes.emplace(model.find(label + ".weight"), &each);
    result<safetensors_file> header = safetensors_file::try_open(inside(model.folder(), source.name));
    if (!header) return status(header);
    safetensors_writer writer;
    writer.note("format", "pt");
    for (const auto& [key, value] : header.value().metadata()) writer.note(key, value);
    for (const auto& [label, about] : header.value().tensors()) {
        const stored_tensor* const weight = model.find(label);
        if (weight == nullptr || weight->shape != about.shape || weight->bytes.size() != about.end - about.begin)
            return file_complaint(header.value().path(), "it was replaced after it was read");
        if (const auto found = changes.find(weight); found != changes.end())
            writer.add<float>(label, about.shape, [&model, weight, change = found->second] {
                return merged_values(*weight, *change, model.config().family == decoder_family::gpt2);
            });
        else
            writer.add_copy(label, about,
                            {reinterpret_cast<const unsigned char*>(weight->bytes.data()), weight->bytes.size()});
    }
    if (status written = writer.write(file, path); !written) return written;
    return writer.data_bytes();
}

/// One of companions_of(model), as the merged model needs it.
inline status write_companion(const language_model& model, const std::string& which, std::uint64_t weight_bytes,
                              output_file& file) {
    const std::string path = inside(model.folder(), which);
    if (which != "config.json" && which != weight_index) {
        result<file_bytes> content = read_file(path);
        if (!content) return status(content);
        file.write(content.value());
        return file.state();
    }
    result<nlohmann::json> content = read_json_object(path);
    if (!content) return status(content);
    nlohmann::json& fields = content.value();
    if (which == weight_index) {
        fields["metadata"] = {{"total_size", weight_bytes}};
    } else { // Or a loader would round the sums. If no type is named, it takes that of the first weight.
        fields["dtype"] = "float32";
        if (fields.contains("torch_dtype")) fields["torch_dtype"] = "float32";
    }
    file.write(fields.dump(2) + '\n');
    return file.state();
}

/// Those besides the weights, with config.json last.
inline std::vector<std::string> companions_of(const language_model& model) {
    std::vector<std::string> names;
    if (model.weight_files().front().name != whole_weights) names.emplace_back(weight_index);
    for (const char* each : companion_files)
        if (is_present(inside(model.folder(), each))) names.emplace_back(each);
    return names;
}

/// One file, however many parts the model has.
inline status write_merged_gguf(const language_model& model, const adapter& tuned, output_file& target) {
    const decoder_config& config = model.config();
    gguf::writer out;
    for (const auto& [key, each] : model.gguf_files().front().metadata())
        if (!key.starts_with("split.") && key != "general.alignment" && key != "general.file_type") out.note_copy(each);
    for (const gguf::file& part : model.gguf_files())
        for (const gguf::tensor_entry& each : part.tensors()) {
            const std::string label = gguf::name_in_transformers(config.family, each.name);
            const auto found = tuned.layers().find(label.substr(0, label.rfind(".weight")));
            if (found == tuned.layers().end()) {
                out.add_copy(each);
                continue;
            }
            out.add(each.name, each.shape, [&config, weight = model.find(label), found] {
                adapter::layer change = found->second;
                std::ranges::copy(gguf::b_in_gguf(config, found->first, change.b), change.b.data());
                return merged_values(*weight, change, false);
            });
        }
    return out.write(target);
}

inline result<std::vector<std::string>> check_merged_gguf(const language_model& model, const std::string& path) {
    if (model.gguf_files().empty())
        return file_complaint(path, "a model from a folder is merged into a folder, and not into a GGUF file");
    if (!is_gguf(path)) return file_complaint(path, "a GGUF model is merged into a file whose name ends in .gguf");
    for (const std::string& each : model.weight_paths())
        if (same_file(path, each)) return file_complaint(path, "it is the base model's own; name another file");
    return gguf::check_export_file(path, "model");
}

} // namespace detail

/// The files that `save_merged` would write, or why it would refuse. It never writes over the model itself.
inline result<std::vector<std::string>> files_merged_in(const language_model& model, const std::string& folder) {
    if (model.path().empty())
        return status(failure::invalid_argument, "only a model that was read from a folder or a file can be merged");
    if (model.folder().empty() || is_gguf(folder)) return detail::check_merged_gguf(model, folder);
    std::vector<std::string> names = detail::companions_of(model);
    for (const detail::weight_file& each : model.weight_files()) names.push_back(each.name);
    for (const std::string& each : names)
        if (same_file(detail::inside(folder, each), detail::inside(model.folder(), each)))
            return detail::file_complaint(folder, "its ", each, " is the base model's own; name another folder");
    return detail::check_export_folder(folder, names);
}

/// A whole folder that transformers loads, with the model's shards and tokenizer; or, for a GGUF model, a file that
/// llama.cpp loads. The adapted weights become float32, since fewer bits would round away part of what was learnt. No
/// file takes its place before all have been written.
inline status try_save_merged(const language_model& model, const adapter& tuned, const std::string& folder) {
    if (status usable = files_merged_in(model, folder); !usable) return usable;
    if (status usable = tuned.fits(model); !usable) return usable;
    if (status usable = model.unchanged(); !usable) return usable;
    if (model.folder().empty()) {
        if (status made = detail::gguf::make_folder_of(folder); !made) return made;
        output_file file(folder, file_rights{0666, model.weight_paths()});
        return detail::write_merged_gguf(model, tuned, file);
    }
    if (status made = detail::make_folder(folder); !made) return made;

    std::list<output_file> files;
    const auto copy_of = [&](const std::string& each) -> output_file& {
        return files.emplace_back(detail::inside(folder, each),
                                  file_rights{0666, {detail::inside(model.folder(), each)}});
    };
    std::uint64_t weight_bytes = 0;
    for (const detail::weight_file& each : model.weight_files()) {
        result<std::uint64_t> written =
            detail::write_merged(model, tuned, each, copy_of(each.name), detail::inside(folder, each.name));
        if (!written) return status(written);
        weight_bytes += written.value();
    }
    for (const std::string& each : detail::companions_of(model)) {
        const std::filesystem::path path = detail::inside(folder, each);
        if (status made = detail::make_folder(path.parent_path()); !made) return made;
        if (status written = detail::write_companion(model, each, weight_bytes, copy_of(each)); !written)
            return written;
    }
    for (output_file& each : files)
        if (status published = each.commit(); !published) return published;
    return {};
}

inline void save_merged(const language_model& model, const adapter& tuned, const std::string& folder) {
    try_save_merged(model, tuned, folder).check();
}

} // namespace ingrain
