/// Reads TFLITE_METADATA, a FlatBuffer of its own among a model's metadata, and ingrain's entries beside it.
#pragma once

#include <ingrain/io/models/import/metadata_text.hpp>
#include <ingrain/io/models/lite/archive.hpp>
#include <ingrain/io/models/lite/source.hpp>

namespace ingrain::detail::lite {

inline constexpr std::string_view metadata_entry = "TFLITE_METADATA", labels_file = "labels.txt";
/// The schema has no word for blue first, so that is said as ONNX says it.
inline constexpr std::string_view bgr_entry = "Image.BitmapPixelFormat", bgr_word = "Bgr8";

/// The tables of metadata_schema.fbs.
namespace about {

inline constexpr const char* identifier = "M001";

struct model {
    enum { name, description, version, subgraphs, author, license, files, min_parser_version };
    static constexpr std::string_view kinds = "oooooooo";
};
struct subgraph {
    enum { name, description, inputs, outputs, files, input_units, output_units, input_groups, output_groups, custom };
    static constexpr std::string_view kinds = "oooooooooo";
};
struct tensor {
    enum { name, description, dimension_names, content, units, stats, files };
    static constexpr std::string_view kinds = "ooooooo";
};
struct file {
    enum { name, description, type };
    enum : std::uint8_t { axis_labels = 2, value_labels, score_calibration };
};
struct content {
    enum { kind, properties };
    enum : std::uint8_t { features = 1, image };
    static constexpr std::string_view kinds = "1oo";
};
struct image {
    enum { color_space };
    enum : std::uint8_t { unknown, rgb, grayscale };
    static constexpr std::string_view kinds = "1o";
};
struct unit {
    enum { kind, options };
    enum : std::uint8_t { normalization = 1, score_calibration };
};
struct normalization {
    enum { mean, deviation };
};

} // namespace about

/// A float on the scale of 255, as the shortest decimal on that of 1 which gives it.
inline double on_unit_scale(float stored) {
    const double exact = static_cast<double>(stored) / 255;
    if (2 * stored == std::round(2 * stored)) return exact;
    for (int digits = 0; digits < 9; ++digits) {
        char letters[32];
        double shorter = 0;
        std::from_chars(letters,
                        std::to_chars(letters, std::end(letters), exact, std::chars_format::scientific, digits).ptr,
                        shorter);
        if (std::abs(shorter) < 1e30 && static_cast<float>(255 * shorter) == stored) return shorter;
    }
    return exact;
}

/// Damaged metadata counts as none.
class stored_metadata {
public:
    stored_metadata(const source_file& file, const description& model) : files(file.bytes, end_of_buffers(file)) {
        for (std::size_t index = model.inputs.size(); index-- > 0;)
            if (model.inputs[index].shape.rank == 4) image_input = index;
        std::map<std::string_view, std::string_view> entries;
        std::size_t room = file.bytes.size(); // Entries may share a buffer.
        for (const table& each : file.root.items(slot::model::metadata)) {
            const std::string_view key = each.text(slot::named::name),
                                   content = as_text(file.buffer(each.number<std::uint32_t>(slot::named::index)));
            if (key.size() + content.size() > room) continue;
            room -= key.size() + content.size();
            entries.emplace(key, content);
            if (key.starts_with(note_prefix) && is_utf8(key) && is_utf8(content))
                found.notes.emplace(key.substr(note_prefix.size()), content);
        }
        bytes.assign(entries[metadata_entry].begin(), entries[metadata_entry].end());
        try {
            if (has_identifier(bytes, about::identifier)) read(table::root(bytes));
        } catch (const refusal&) {
            found = {.notes = std::move(found.notes)};
            labelled_output.reset();
        }
        has_loose_labels = !labelled_output && !references.contains(labels_file) && files.has(labels_file);
        if (has_loose_labels) found.classes = split_names(files.content_of(labels_file), '\n');
        if (entries[bgr_entry] == bgr_word) found.bgr = true;
    }
    stored_metadata(const stored_metadata&) = delete;
    stored_metadata& operator=(const stored_metadata&) = delete;
    ~stored_metadata() = default;

    static bool names_classes(const table& file) {
        const auto type = file.number<std::uint8_t>(about::file::type);
        return type == about::file::axis_labels || type == about::file::value_labels;
    }
    static bool is_of_kind(const table& unit, std::uint8_t kind) {
        return unit.number<std::uint8_t>(about::unit::kind) == kind;
    }
    /// Absent unless the tensor is said to be one.
    static table image_of(const table& tensor) {
        const table content = tensor.child(about::tensor::content);
        const bool is_image = content.number<std::uint8_t>(about::content::kind) == about::content::image;
        return is_image ? content.child(about::content::properties) : table{};
    }

    zip::archive files;
    file_bytes bytes;
    table root, graph;                          ///< In `bytes`.
    std::map<std::string_view, int> references; ///< How often each file is named.
    std::size_t image_input = 0;
    std::optional<std::size_t> labelled_output;
    bool has_loose_labels = false; ///< In the archive, though no metadata names them.
    model_metadata found;

private:
    static std::size_t end_of_buffers(const source_file& file) {
        std::size_t end = 0;
        for (const table& each : file.root.items(slot::model::buffers))
            if (const byte_span data = contents(each, file.bytes); !data.empty())
                end = std::max(end, at(data.data() - file.bytes.data()) + data.size());
        return end;
    }

    /// Lists may overlap, so a small buffer could otherwise take long.
    std::vector<table> items(const table& owner, int field) {
        require((items_ += owner.count(field)) <= bytes.size(), "it lists more than it can hold");
        return owner.items(field);
    }

    void note_files(const table& owner, int field) {
        for (const table& each : items(owner, field)) ++references[each.text(about::file::name)];
    }

    void read(const table& whole) {
        note_files(whole, about::model::files);
        const std::vector<table> graphs = items(whole, about::model::subgraphs);
        for (const table& each : graphs) {
            note_files(each, about::subgraph::files);
            for (const int ports : {about::subgraph::inputs, about::subgraph::outputs})
                for (const table& tensor : items(each, ports)) {
                    note_files(tensor, about::tensor::files);
                    items(tensor, about::tensor::units);
                }
        }
        const table main = graphs.empty() ? table{} : graphs.front();
        if (image_input < main.count(about::subgraph::inputs))
            read_input(main.items(about::subgraph::inputs)[image_input]);
        for (std::size_t index = 0; const table& output : main.items(about::subgraph::outputs)) {
            for (const table& each : output.items(about::tensor::files)) {
                if (labelled_output || !names_classes(each)) continue;
                labelled_output = index;
                found.classes = split_names(files.content_of(each.text(about::file::name)), '\n');
            }
            ++index;
        }
        root = whole;
        graph = main;
    }

    void read_input(const table& input) {
        if (image_of(input).number<std::uint8_t>(about::image::color_space) == about::image::rgb) found.bgr = false;
        const table content = input.child(about::tensor::content);
        if (content && !image_of(input)) return;
        for (const table& each : input.items(about::tensor::units)) {
            if (found.pixels || !is_of_kind(each, about::unit::normalization)) continue;
            const auto numbers = [options = each.child(about::unit::options)](int field) {
                constexpr std::size_t most_channels = 1024;
                std::vector<double> all;
                if (options.count(field) > most_channels) return all;
                for (const float stored : numbers_in<float>(options.bytes(field, 4)))
                    all.push_back(on_unit_scale(stored));
                return all;
            };
            const pixel_scaling pixels{numbers(about::normalization::mean), numbers(about::normalization::deviation)};
            if (is_sound(pixels)) found.pixels = pixels;
        }
    }

    std::size_t items_ = 0;
};

} // namespace ingrain::detail::lite
