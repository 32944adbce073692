/// Class names and the scaling of pixels in a model's metadata_props.
#pragma once

#include <ingrain/io/bytes/letter_case.hpp>
#include <ingrain/io/models/import/description.hpp>
#include <ingrain/io/models/import/metadata_text.hpp>
#include <ingrain/io/models/onnx/encode.hpp>

namespace ingrain::detail::importing::from_onnx {

/// In order of preference.
inline constexpr std::string_view class_keys[] = {"labels",      "id2label", "names",      "class_names", "classes",
                                                  "label_names", "label2id", "categories", "class_labels"};
inline constexpr std::string_view range_key = "Image.NominalPixelRange", format_key = "Image.BitmapPixelFormat";

/// ONNX's own keys and values are not case-sensitive.
inline bool same_word(std::string_view a, std::string_view b) {
    return a.size() == b.size() && lower_case(a) == lower_case(b);
}

/// Empty if there is none.
inline std::string_view entry_under(const onnx::model_proto& file, std::string_view key) {
    const auto found = std::ranges::find_if(file.entries, [key](const auto& each) { return same_word(each.key, key); });
    return found == file.entries.end() ? std::string_view{} : found->text;
}

inline std::map<std::string_view, pixel_scaling> nominal_ranges() {
    return {
        {"NominalRange_0_255", {{0}, {1 / 255.}}}, {"Normalized_0_1", {{0}, {1}}}, {"Normalized_1_1", {{0.5}, {0.5}}}};
}

/// Without a rescale_factor, the numbers must show whether they are of pixels up to 1 or up to 255.
inline std::optional<pixel_scaling> scaling_under(const onnx::model_proto& file, const std::string& prefix) {
    pixel_scaling found{reals_in(entry_under(file, prefix + "mean")), reals_in(entry_under(file, prefix + "std"))};
    if (!is_sound(found) || same_word(entry_under(file, "do_normalize"), "false")) return std::nullopt;
    const std::vector<double> factor = reals_in(entry_under(file, "rescale_factor"));
    const auto [least_mean, most_mean] = std::ranges::minmax(found.mean);
    const auto [least_deviation, most_deviation] = std::ranges::minmax(found.deviation);
    double white = 1;
    if (same_word(entry_under(file, "do_rescale"), "false"))
        white = 255;
    else if (factor.size() == 1)
        white = std::abs(255 * factor.front() - 1) < 1e-6 ? 1 : 255 * factor.front();
    else if (least_mean < 0 || most_mean > 255 || most_deviation > 255 || found.mean.size() > 4)
        return std::nullopt;
    else if (least_mean > 16 || least_deviation > 16)
        white = 255;
    else if (most_mean > 1 || most_deviation > 1 || (prefix.empty() && most_deviation == 1))
        return std::nullopt;
    for (auto* const numbers : {&found.mean, &found.deviation})
        for (double& each : *numbers) each /= white;
    return is_sound(found) ? std::optional(found) : std::nullopt;
}

/// Only in a model of images do a bare "mean" and "std" speak of pixels.
inline std::optional<pixel_scaling> bare_scaling(const onnx::model_proto& file, const description& model) {
    const auto is_image = [](const model_port& port) { return port.shape.rank == 4; };
    return std::ranges::any_of(model.inputs, is_image) ? scaling_under(file, "") : std::nullopt;
}

inline model_metadata read_metadata(const onnx::model_proto& file, const description& model) {
    model_metadata found;
    for (const std::string_view key : class_keys)
        if (found.classes.empty()) found.classes = names_in(entry_under(file, key));
    found.pixels = scaling_under(file, "image_");
    if (!found.pixels) found.pixels = bare_scaling(file, model);
    for (const auto& [word, scaling] : nominal_ranges())
        if (!found.pixels && same_word(entry_under(file, range_key), word)) found.pixels = scaling;
    const std::string_view order = entry_under(file, format_key).substr(0, 3);
    if (same_word(order, "bgr") || same_word(order, "rgb")) found.bgr = same_word(order, "bgr");
    for (const onnx::model_entry& each : file.entries)
        if (each.key.starts_with(note_prefix) && is_utf8(each.key) && is_utf8(each.text))
            found.notes.emplace(each.key.substr(note_prefix.size()), each.text);
    return found;
}

/// The entries that go and those that come, so that the file says what the model does. All others stay.
class metadata_changes {
public:
    metadata_changes(const onnx::model_proto& file, const description& model) : file_(file) {
        const model_metadata &old = model.metadata_in_file, &now = model.metadata;
        if (now.classes != old.classes) set_classes(now.classes);
        if (now.pixels != old.pixels) set_pixels(now.pixels, bare_scaling(file, model).has_value());
        if (now.bgr != old.bgr) set(format_key, !now.bgr ? "" : *now.bgr ? "Bgr8" : "Rgb8");
        if (now.notes == old.notes) return;
        for (const onnx::model_entry& each : file.entries)
            if (each.key.starts_with(note_prefix)) removed.insert(&each);
        for (const auto& [key, content] : now.notes) add(std::string(note_prefix) + key, content);
    }

    std::set<const onnx::model_entry*> removed;
    std::string added; ///< Fields of the model.

private:
    void add(std::string_view key, std::string_view content) {
        onnx::encoder out;
        added += onnx::add_properties(out, onnx::tags::model::metadata_props, {{key, content}}).take();
    }

    /// Without content, it only removes.
    void set(std::string_view key, std::string_view content) {
        for (const onnx::model_entry& each : file_.entries)
            if (same_word(each.key, key)) removed.insert(&each);
        if (!content.empty()) add(key, content);
    }

    /// A key that had the old names gets the new ones, so that the tool which wrote it goes on reading them.
    void set_classes(const std::vector<std::string>& names) {
        for (const std::string_view key : class_keys) {
            if (names_in(entry_under(file_, key)).empty() && (key != class_keys[0] || names.empty())) continue;
            nlohmann::json content;
            for (std::size_t index = 0; index < names.size(); ++index) {
                if (key == "label2id")
                    content[names[index]] = index;
                else
                    (key == "id2label" ? content[std::to_string(index)] : content[index]) = names[index];
            }
            set(key, names.empty() ? "" : content.dump());
        }
    }

    /// In the words of Hugging Face's image processors, and in ONNX's own where it has one.
    void set_pixels(const std::optional<pixel_scaling>& pixels, bool had_bare) {
        const auto spelt = [](const nlohmann::json& content) { return content.dump(); };
        set("image_mean", pixels ? spelt(pixels->mean) : "");
        set("image_std", pixels ? spelt(pixels->deviation) : "");
        set("rescale_factor", pixels ? spelt(1 / 255.) : "");
        for (const char* const key : {"do_rescale", "do_normalize"}) set(key, "");
        for (const char* const key : {"mean", "std"})
            if (had_bare) set(key, "");
        std::string_view range;
        for (const auto& [word, scaling] : nominal_ranges())
            if (pixels == scaling) range = word;
        set(range_key, range);
    }

    const onnx::model_proto& file_;
};

} // namespace ingrain::detail::importing::from_onnx
