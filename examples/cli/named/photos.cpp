#include "inputs.hpp"

#include <ingrain/io/photos.hpp>

#include <iostream>
#include <sstream>

namespace ingrain::cli {
namespace {

constexpr int usual_side = 224;

/// Where an input has its height, width and channels. An image without the last has one.
struct image_axes {
    int height = 1, width = 2, channels = -1;

    explicit image_axes(const model_file& model) {
        const model_port& port = model.inputs().front();
        const auto is_colour = [&](int axis) {
            return (port.shape[axis] == 1 || port.shape[axis] == 3) &&
                   std::ranges::count(port.dynamic_axes, axis, &dynamic_axis::axis) == 0;
        };
        const bool one_image = model.inputs().size() == 1 && port.element == dtype::real && port.shape.batched;
        if (one_image && port.shape.rank == 3) return;
        if (!one_image || port.shape.rank != 4 || is_colour(1) == is_colour(3))
            refuse(model.path(),
                   ": photos need a model with one real input of 1 or 3 channels, as [batch, 3, height, width] or ",
                   "[batch, height, width, 3]; its first is ", declared_shape(port));
        channels = is_colour(1) ? 1 : 3;
        if (channels == 1) std::tie(height, width) = std::pair(2, 3);
    }
};

std::optional<pixel_scaling> scaling_by_flags(const named_request& given) {
    if (!given.mean.empty()) {
        const auto beyond = [](double value) { return value > 1; };
        if (std::ranges::any_of(given.mean, beyond) || std::ranges::any_of(given.deviation, beyond))
            refuse("--mean and --std are for pixels from 0 to 1; divide them by 255");
        return pixel_scaling{given.mean, given.deviation};
    }
    if (given.pixels.empty()) return std::nullopt;
    return given.pixels == "imagenet" ? imagenet_pixels()
           : given.pixels == "unit"   ? unit_pixels()
           : given.pixels == "signed" ? signed_pixels()
                                      : raw_pixels();
}

/// Refuses a choice of --pixels that a quantised input would clip most of, and warns of any other scaling that it
/// clips.
void check_range(const pixel_scaling& scaling, const model_port& port, bool is_named) {
    if (!port.quantized_range || scaling.mean.empty() || scaling.deviation.empty()) return;
    const double low = port.quantized_range->first, high = port.quantized_range->second;
    const double black = (0 - scaling.mean.front()) / scaling.deviation.front(),
                 white = black + 1 / scaling.deviation.front();
    const double kept = (std::min(white, high) - std::max(black, low)) / (white - black);
    if (!(kept < 0.9)) return;
    std::ostringstream cause;
    cause << "the pixels are scaled to between " << black << " and " << white << ", but the quantised "
          << in_quotes(port.name) << " holds only " << low << " to " << high;
    if (is_named && kept < 0.6) refuse(cause.str(), "; give the --pixels that fits, or --mean and --std");
    std::cerr << "ingrain: " << cause.str() << '\n';
}

/// The flags come before the model's metadata, and that before a preprocessor_config.json.
photo_options options_for(const train_request& request, const model_file& model, const image_axes& axes) {
    const model_port& port = model.inputs().front();
    const nlohmann::json stored = note_of(model, note::photos);
    const auto side = [&](int axis, const char* key) {
        return std::ranges::count(port.dynamic_axes, axis, &dynamic_axis::axis) == 0 ? port.shape[axis]
                                                                                     : stored.value(key, 0);
    };
    photo_options chosen;
    chosen.height = side(axes.height, "height");
    chosen.width = side(axes.width, "width");
    chosen.channels = axes.channels < 0 ? 1 : port.shape[axes.channels];
    chosen.layout = axes.channels == 1 ? layout_id::nchw : layout_id::nhwc;

    std::optional<pixel_scaling> scaling = scaling_by_flags(request.named);
    if (!scaling) scaling = model.metadata().pixels;
    if (!stored.empty()) {
        chosen.crop = stored.value("crop", 1.0);
        chosen.stretch = stored.value("stretch", false);
        chosen.filter = stored.value("filter", "") == "bicubic" ? resampling::bicubic : resampling::bilinear;
    } else if (const std::optional<photo_options> beside = try_read_preprocessor(model.path(), chosen).value()) {
        chosen = *beside;
        if (!scaling) scaling = beside->scaling;
    }
    if (!scaling)
        refuse(
            model.path(),
            ": it does not say how its pixels are scaled; give --pixels imagenet, unit (0 to 1), signed (-1 to 1) or ",
            "raw (0 to 255), or --mean and --std");
    check_range(*scaling, port, !request.named.pixels.empty());
    chosen.scaling = *scaling;
    for (int* each : {&chosen.height, &chosen.width})
        if (*each == 0) *each = usual_side;
    if (request.named.crop) std::tie(chosen.crop, chosen.stretch) = std::pair(*request.named.crop, false);
    chosen.bgr = model.metadata().bgr.value_or(chosen.bgr);
    chosen.augment = request.named.augment;
    chosen.seed = request.seed.value_or(0);
    chosen.threads = request.threads;
    return chosen;
}

std::vector<std::string> paths_under(const std::filesystem::path& root, const std::vector<std::string>& files) {
    std::vector<std::string> paths;
    for (const std::string& each : files) paths.push_back(root / each);
    return paths;
}

class photo_source final : public input_source {
public:
    photo_source(const train_request& request, const model_file& model, const std::string& root,
                 std::vector<std::string> files)
        : axes_(model), chosen_(options_for(request, model, axes_)), files_(std::move(files)),
          photos_(paths_under(root, files_), chosen_),
          shape_(model.inputs().front().shape.with(axes_.height, chosen_.height).with(axes_.width, chosen_.width)) {}

    std::size_t size() const override { return photos_.size(); }
    std::vector<shape> shapes() const override { return {shape_}; }
    std::span<const std::string> files() const override { return files_; }
    bool varies() const override { return chosen_.augment; }
    std::uint64_t check() const override { return photos_.try_check().value(); }

    void note_in(model_metadata& metadata) const override {
        metadata.pixels = chosen_.scaling;
        if (chosen_.bgr) metadata.bgr = true;
        metadata.notes[note::photos] =
            nlohmann::json{{"height", chosen_.height},
                           {"width", chosen_.width},
                           {"crop", chosen_.crop},
                           {"stretch", chosen_.stretch},
                           {"filter", chosen_.filter == resampling::bicubic ? "bicubic" : "bilinear"}}
                .dump();
    }

    using input_source::gather;
    status gather(std::size_t column, std::span<const std::size_t> indices, std::vector<float>& values) const override {
        return gather_in(std::nullopt, column, indices, values);
    }
    void expect(std::span<const std::size_t> indices, std::optional<int> epoch) const override {
        photos_.expect(indices, epoch);
    }
    status gather_in(std::optional<int> epoch, std::size_t /*column*/, std::span<const std::size_t> indices,
                     std::vector<float>& values) const override {
        values.resize(indices.size() * photos_.sample_size());
        return photos_.gather(indices, values.data(), epoch);
    }

private:
    image_axes axes_;
    photo_options chosen_;
    std::vector<std::string> files_;
    photo_files photos_;
    shape shape_;
};

} // namespace

std::unique_ptr<input_source> open_photos(const train_request& request, const model_file& model,
                                          const std::string& root, std::vector<std::string> files) {
    return std::make_unique<photo_source>(request, model, root, std::move(files));
}

} // namespace ingrain::cli
