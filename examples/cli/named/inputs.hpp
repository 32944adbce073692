/// A model's inputs, made from photos, texts or the rows of a table.
#pragma once

#include "../trainer/data.hpp"

#include <ingrain/io/imported_model.hpp>
#include <ingrain/io/records.hpp>

namespace ingrain::cli {

/// The keys of the program's notes in a model's metadata. docs/own-data.md has their contents.
namespace note {
inline constexpr const char *photos = "photos", *text = "text", *tokenizer = "tokenizer", *table = "table",
                            *inputs = "inputs", *scale = "scale", *targets = "targets";
} // namespace note

/// An empty object if the model lacks it.
inline nlohmann::json note_of(const model_file& model, const char* key) {
    const auto found = model.metadata().notes.find(key);
    if (found == model.metadata().notes.end()) return nlohmann::json::object();
    // The program's own are flat, and a deep one would overflow the stack when it is copied.
    const auto shallow = [](int depth, nlohmann::json::parse_event_t /*event*/, nlohmann::json& /*value*/) {
        return depth < 4;
    };
    nlohmann::json parsed = nlohmann::json::parse(found->second, shallow, false);
    if (!parsed.is_object()) refuse(model.path(), ": its metadata 'ingrain.", key, "' is damaged");
    return parsed;
}

/// Keeps its letters, but no character that would command a terminal.
inline std::string shown_name(std::string label, std::size_t most = 400) {
    const auto is_plain = [](unsigned char letter) { return letter >= ' ' && letter != 0x7f; };
    if (label.size() > most) return printable(label, most);
    for (std::size_t at = 0; at < label.size(); ++at)
        if (!is_plain(static_cast<unsigned char>(label[at])) ||
            (label[at] == '\xc2' && static_cast<unsigned char>(label[at + 1]) < 0xa0))
            return printable(label, most);
    return label;
}

/// The request's flags, with the --input-scale that the model was trained with where they have none.
inline data_request with_noted_scale(data_request data, const model_file& model) {
    if (const nlohmann::json noted = note_of(model, note::scale); !data.input_scale && noted.contains("factor"))
        data.input_scale = noted.at("factor").get<double>();
    return data;
}

inline void note_scale(model_metadata& metadata, std::optional<double> factor) {
    metadata.notes.erase(note::scale);
    if (factor) metadata.notes[note::scale] = nlohmann::json{{"factor", *factor}}.dump();
}

/// "0", "1", and so on.
inline std::vector<std::string> numbered_classes(std::size_t count) {
    std::vector<std::string> names;
    while (names.size() < count) names.push_back(std::to_string(names.size()));
    return names;
}

class input_source : public samples {
public:
    /// That of each of the model's inputs.
    virtual std::vector<shape> shapes() const = 0;
    /// Reads all of it once, for what would spoil a run halfway. Returns a fingerprint.
    virtual std::uint64_t check() const = 0;
    /// Records what `predict` needs to read such inputs alike.
    virtual void note_in(model_metadata& /*metadata*/) const {}
    /// Each photo's path as the user knows it. Empty for other inputs.
    virtual std::span<const std::string> files() const { return {}; }
    /// Whether its samples are padded, and run faster by length.
    virtual bool by_length() const { return false; }

    std::vector<dtype> elements() const override { return {dtype::real}; }
    using samples::gather;
    status gather(std::size_t /*column*/, std::span<const std::size_t> /*indices*/,
                  std::vector<std::int32_t>& /*values*/) const override {
        return status(failure::invalid_argument, "these inputs are real numbers");
    }
};

/// `files` are relative to `root`, unless they are absolute.
std::unique_ptr<input_source> open_photos(const train_request& request, const model_file& model,
                                          const std::string& root, std::vector<std::string> files);

std::unique_ptr<input_source> open_texts(const train_request& request, const model_file& model,
                                         const record_file& table, std::size_t column);

} // namespace ingrain::cli
