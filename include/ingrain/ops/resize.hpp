/// Giving an image another height and width.
#pragma once

#include <ingrain/ops/window.hpp>

#include <cstdint>

namespace ingrain {

/// Where output pixel o of n lies among m input pixels.
enum class sampling : std::uint8_t {
    standard,      ///< As in PyTorch: `origin` for the nearest pixel, and `centres` for bilinear.
    origin,        ///< o * m / n.
    centres,       ///< (o + 1/2) * m / n - 1/2.
    align_corners, ///< o * (m - 1) / (n - 1).
};

/// Give either the size or the scale.
struct resize_options {
    size2d size{};
    size2d scale{};
    ingrain::sampling sampling = sampling::standard;
};

/// The options of a resize's node.
struct resizing {
    int bilinear = 0;
    int sampling = 0;

    /// An output is (1 - share) * input[low] + share * input[high].
    struct source {
        isize low = 0;
        isize high = 0;
        double share = 0;
    };

    INGRAIN_INLINE constexpr source source_of(isize output, isize outputs, isize inputs) const {
        const auto rule = static_cast<ingrain::sampling>(sampling);
        if (bilinear == 0) {
            const isize index = detail::lesser(nearest(rule, output, outputs, inputs), inputs - 1);
            return {index, index, 0};
        }
        isize above = 2 * output * inputs + (rule == sampling::centres ? inputs - outputs : 0), below = 2 * outputs;
        if (rule == sampling::align_corners) {
            above = 2 * output * (inputs - 1);
            below = 2 * detail::greater(outputs - 1, 1);
        }
        const isize low = detail::greater(above, 0) / below;
        if (above < 0 || low == inputs - 1) return {low, low, 0};
        return {low, low + 1, static_cast<double>(above % below) / static_cast<double>(below)};
    }

private:
    /// In floats, as PyTorch and LiteRT compute it, whose rounding decides where a pixel lies on a border.
    INGRAIN_INLINE static constexpr isize nearest(ingrain::sampling rule, isize output, isize outputs, isize inputs) {
        const isize ends = rule == sampling::align_corners && outputs > 1 ? 1 : 0;
        const float scale = static_cast<float>(inputs - ends) / static_cast<float>(outputs - ends);
        const float place = (static_cast<float>(output) + (rule == sampling::centres ? 0.5F : 0.0F)) * scale;
        return static_cast<isize>(static_cast<double>(place) + (rule == sampling::align_corners ? 0.5 : 0.0));
    }
};

namespace ops {

struct resize {
    static constexpr std::string_view name = "resize";
    static constexpr op_family family = op_family::image;
    static constexpr void derive(derivation& d) { d.by_kernel({0}); }
};

} // namespace ops

template <> struct registry<id_of<ops::resize>> : registered<ops::resize> {};

namespace detail {

constexpr tensor resize(tensor x, bool bilinear, const resize_options& options) {
    graph& g = x.graph();
    const graph::layer scope(g, bilinear ? "resize_bilinear" : "resize_nearest");
    const bool sized = options.size.height != 0;
    if (!require_image(x, 4) || !g.require(sized != (options.scale.height != 0), "give either its size or its scale") ||
        !require_positive(x, sized ? "size" : "scale", sized ? options.size : options.scale))
        return g.nothing();
    const image_extents in = as_image(x.shape(), x.layout());
    const size2d out = sized ? options.size : size2d{in.height * options.scale.height, in.width * options.scale.width};
    const sampling usual = bilinear ? sampling::centres : sampling::origin;
    return g.apply<ops::resize>(
        {x}, {image_shape(x.shape(), x.layout(), out.height, out.width, in.channels)},
        resizing{bilinear ? 1 : 0,
                 static_cast<int>(options.sampling == sampling::standard ? usual : options.sampling)});
}

} // namespace detail

constexpr tensor resize_nearest(tensor x, const resize_options& options) { return detail::resize(x, false, options); }
constexpr tensor resize_bilinear(tensor x, const resize_options& options) { return detail::resize(x, true, options); }

} // namespace ingrain
