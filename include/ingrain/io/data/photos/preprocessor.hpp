/// Reads the preprocessor_config.json of a Hugging Face image model. Needs nlohmann/json.
#pragma once

#include <ingrain/io/bytes/json.hpp>
#include <ingrain/io/data/photos/options.hpp>
#include <ingrain/io/safetensors.hpp>

#include <filesystem>

namespace ingrain {
namespace detail::photos {

/// Keeps the first thing that it cannot follow.
class preprocessor_reader {
public:
    preprocessor_reader(std::string path, const nlohmann::json& config) : path_(std::move(path)), config_(config) {
        for (const char* key : {"feature_extractor_type", "image_processor_type"})
            if (json_member(config, key).is_string()) type_ = json_member(config, key).get<std::string>();
    }

    result<photo_options> over(photo_options known) {
        for (const char* key : {"do_pad", "include_top", "rescale_offset", "keep_aspect_ratio", "do_color_quantize"})
            if (flag(key, false)) refuse("'", key, "' is not supported");
        if (!flag("do_resize", true)) refuse("'do_resize' is false, and photos are always resized");
        read_sizes(known);
        read_filter(known);
        read_scaling(known);
        if (!outcome_) return outcome_;
        if (status usable = check_options(known); !usable) return file_complaint(path_, usable.message());
        return known;
    }

private:
    using json = nlohmann::json;

    struct sides {
        double height = 1, width = 1;
        bool exact = true; ///< Otherwise both are the shortest edge.
    };

    template <text_part... Parts> void refuse(const Parts&... cause) {
        if (outcome_) outcome_ = file_complaint(path_, cause...);
    }

    bool has(const char* key) const { return !json_member(config_, key).is_null(); }

    bool is_of(std::initializer_list<std::string_view> families) const {
        return std::ranges::any_of(families, [&](std::string_view each) {
            return type_.starts_with(std::string(each) + "Image") || type_.starts_with(std::string(each) + "Feature");
        });
    }

    bool flag(const char* key, bool otherwise) {
        const json& value = json_member(config_, key);
        if (has(key) && !value.is_boolean()) refuse("'", key, "' must be true or false");
        return value.is_boolean() ? value.get<bool>() : otherwise;
    }

    double positive(const char* key, double otherwise) {
        const json& value = json_member(config_, key);
        if (value.is_number() && value.get<double>() > 0) return value.get<double>();
        if (has(key)) refuse("'", key, "' must be a number above 0");
        return otherwise;
    }

    std::vector<double> numbers(const char* key) {
        const json& value = json_member(config_, key);
        if (value.is_number()) return {value.get<double>()};
        if (value.is_array() && std::ranges::all_of(value, [](const json& each) { return each.is_number(); }))
            return value.get<std::vector<double>>();
        refuse("'", key, "' must be there, as a number or a list of numbers");
        return {};
    }

    sides sides_in(const char* key, bool number_is_exact) {
        const auto side = [&](const json& value) {
            if (value.is_number_unsigned() && value >= 1 && value <= longest_input_side) return value.get<double>();
            refuse("'", key, "' must give a height and a width, or a shortest_edge, of 1 to ", longest_input_side);
            return 1.0;
        };
        const json& value = json_member(config_, key);
        if (!json_member(value, "longest_edge").is_null()) refuse("a 'longest_edge' is not supported");
        if (value.is_number()) return {side(value), side(value), number_is_exact};
        if (value.is_array() && value.size() == 2) return {side(value[0]), side(value[1])};
        if (const json& edge = json_member(value, "shortest_edge"); !edge.is_null())
            return {side(edge), side(edge), false};
        return {side(json_member(value, "height")), side(json_member(value, "width"))};
    }

    void read_sizes(photo_options& known) {
        // In older files the size is one number, which each family reads in its own way.
        const bool square = is_of({"ViT", "DeiT", "Beit"});
        if (json_member(config_, "size").is_number() && !square &&
            !is_of({"ConvNext", "CLIP", "ChineseCLIP", "Bit", "MobileNetV1", "MobileNetV2", "MobileViT", "PoolFormer",
                    "Levit"}))
            refuse("its 'size' is one number, which for the type '", printable_name(type_),
                   "' may be the shortest edge or both sides; write {\"shortest_edge\": N} or a height and a width");
        sides resized = sides_in("size", square), kept = resized;
        if (flag("do_center_crop", has("crop_size"))) kept = sides_in("crop_size", true);

        double share = positive("crop_pct", is_of({"ConvNext", "Levit"}) ? 0.875 : 1);
        if (is_of({"ConvNext"}) && resized.height >= 384) { // From there on, it is stretched and not cropped.
            share = 1;
            resized.exact = true;
        }
        known.stretch = resized.exact;
        known.crop = kept.height / std::floor(resized.height / share);
        if (kept.height * resized.width != kept.width * resized.height)
            refuse("a 'crop_size' in other proportions than the 'size' is not supported");
        if (known.crop > 1) refuse("a 'crop_size' above the 'size' is not supported");
        if (known.height > 0) return;
        known.height = static_cast<int>(kept.height);
        known.width = static_cast<int>(kept.width);
    }

    void read_filter(photo_options& known) {
        const json& value = json_member(config_, "resample");
        if (value.is_null()) return;
        if (value != 2 && value != 3) refuse("its 'resample' is not supported; only 2, bilinear, and 3, bicubic, are");
        known.filter = value == 3 ? resampling::bicubic : resampling::bilinear;
    }

    void read_scaling(photo_options& known) {
        const bool mobile_vit = is_of({"MobileViT"});
        known.bgr = flag("do_flip_channel_order", flag("do_flip_channels", mobile_vit));
        known.scaling = flag("do_normalize", !mobile_vit) ? pixel_scaling{numbers("image_mean"), numbers("image_std")}
                                                          : unit_pixels();
        const double white = flag("do_rescale", true) ? 255 * positive("rescale_factor", 1 / 255.0) : 255;
        for (std::vector<double>* each : {&known.scaling.mean, &known.scaling.deviation}) {
            for (double& value : *each) value /= white;
            if (known.bgr) std::ranges::reverse(*each);
        }
    }

    std::string path_, type_;
    const json& config_;
    status outcome_;
};

inline result<photo_options> read_preprocessor_file(const std::string& path, photo_options known) {
    result<file_bytes> bytes = read_file(path, std::uint64_t{1} << 24U);
    if (!bytes) return status(bytes);
    const nlohmann::json config = parse_shallow_json(as_text(bytes.value()));
    if (!config.is_object()) return file_complaint(path, "it is not a JSON object");
    return preprocessor_reader(path, config).over(std::move(known));
}

} // namespace detail::photos

/// `known` with the scaling, crop, stretch, filter and order of channels from the preprocessor_config.json beside a
/// model, or above its folder if that is called "onnx"; with the size too, if known.height is 0. Nothing without a
/// file.
inline result<std::optional<photo_options>> try_read_preprocessor(const std::string& model_path, photo_options known) {
    namespace fs = std::filesystem;
    std::error_code unread;
    const fs::path folder = fs::absolute(model_path, unread).lexically_normal().parent_path();
    fs::path file = folder / "preprocessor_config.json";
    if (!fs::exists(file, unread) && folder.filename() == "onnx") file = folder.parent_path() / file.filename();
    if (!fs::exists(file, unread)) return std::optional<photo_options>();
    result<photo_options> read = detail::photos::read_preprocessor_file(file, std::move(known));
    if (!read) return status(read);
    return std::optional(std::move(read).value());
}

inline std::optional<photo_options> read_preprocessor(const std::string& model_path, photo_options known) {
    return try_read_preprocessor(model_path, std::move(known)).value();
}

} // namespace ingrain
