/// ONNX's Resize. Its many rules for placing cells become ingrain's resize where they agree with one of its three.
#pragma once

#include <ingrain/io/models/onnx/import/node_call.hpp>

namespace ingrain::detail::importing::from_onnx {

/// Where each cell of a resized axis lies in the input.
class resized_axis {
public:
    std::vector<resizing::source> sources;

    resized_axis(const node_call& n, std::int64_t cells, std::int64_t count, float scale) : cells_(cells) {
        const bool linear = n.text("mode", "nearest") == "linear";
        const std::string placing = n.text("coordinate_transformation_mode", "half_pixel");
        const std::string rounding = n.text("nearest_mode", "round_prefer_floor");
        require(cells > 0 && narrow(count) > 0 && scale > 0, "it resizes ", cells, " cells to ", count);
        if (linear && n.flag("antialias") && scale < 1) unsupported("antialiasing");
        n.in.spend(count);
        for (const std::int64_t index : counting(count)) {
            const float exact = std::clamp(place(placing, static_cast<float>(index), static_cast<float>(count), scale),
                                           0.0F, static_cast<float>(cells - 1));
            const float whole = linear || rounding == "floor"     ? std::floor(exact)
                                : rounding == "ceil"              ? std::ceil(exact)
                                : rounding == "round_prefer_ceil" ? std::floor(exact + 0.5F)
                                                                  : std::ceil(exact - 0.5F);
            const isize low = std::min(importer::cut(whole), cells - 1);
            sources.push_back({low, std::min(low + 1, cells - 1), linear ? exact - whole : 0});
        }
    }

    /// Whether ingrain's own resize puts them there, but for the rounding of floats.
    bool follows(resizing rule) const {
        const auto position = [](const resizing::source& one) { return static_cast<double>(one.low) + one.share; };
        for (isize index = 0; const resizing::source& each : sources)
            if (std::abs(position(rule.source_of(index++, std::ssize(sources), cells_)) - position(each)) >
                1e-6 * (1 + position(each)))
                return false;
        return true;
    }
    bool stays() const { return std::ssize(sources) == cells_ && follows({}); }

    /// By gathering, which serves any rule.
    value applied(const value& x, int axis) const {
        dims lows, highs, extents(at(x.rank() - axis), 1);
        std::vector<double> shares;
        for (const auto& [low, high, share] : sources) {
            lows.push_back(low);
            highs.push_back(high);
            shares.push_back(share);
        }
        extents[0] = std::ssize(sources);
        value low = gather(x, x.in().integers({extents[0]}, lows), axis);
        if (std::ranges::max(shares) == 0) return low;
        return low + (gather(x, x.in().integers({extents[0]}, highs), axis) - low) * x.in().reals(extents, shares);
    }

private:
    /// In floats, as runtimes compute it.
    float place(const std::string& placing, float index, float count, float scale) const {
        const auto cells = static_cast<float>(cells_);
        const float centred = (index + 0.5F) / scale - 0.5F;
        if (placing == "half_pixel") return centred;
        if (placing == "pytorch_half_pixel") return count > 1 ? centred : 0;
        if (placing == "half_pixel_symmetric") return centred + (cells - count / scale) / 2;
        if (placing == "align_corners") return count > 1 ? index * (cells - 1) / (count - 1) : 0;
        if (placing == "asymmetric") return index / scale;
        if (placing == "tf_half_pixel_for_nn") return (index + 0.5F) / scale;
        unsupported("coordinates ", in_quotes(placing));
    }

    std::int64_t cells_;
};

inline outcome read_resize(const node_call& n) {
    value x = n[0];
    const std::string mode = n.text("mode", "nearest");
    if (mode != "nearest" && mode != "linear") unsupported("mode ", in_quotes(mode));
    const bool sized = n.optional(3) && n[3].size() > 0;
    if (sized && n.text("keep_aspect_ratio_policy", "stretch") != "stretch") unsupported("keeping the aspect ratio");
    const std::vector<double> given = sized ? n[3].numbers_at() : n[2].numbers();
    const dims along = n.list("axes", counting(x.rank()));
    require(given.size() == along.size(), "it has ", given.size(), " sizes or scales for ", along.size(), " axes");

    std::map<int, resized_axis> changes;
    for (std::size_t index = 0; index < along.size(); ++index) {
        if (sized && x.axis(along[index]) != x.batch.axis &&
            entry_of(n[3], static_cast<std::int64_t>(index)).counts_samples())
            refuse_batch_size();
        const auto cells = static_cast<float>(x.extent(along[index])), wanted = static_cast<float>(given[index]);
        resized_axis change(n, x.extent(along[index]), importer::cut(sized ? wanted : cells * wanted),
                            sized ? wanted / cells : wanted);
        if (!change.stays()) changes.emplace(x.axis(along[index]), std::move(change));
    }
    const auto are_spatial = [&](int rows) {
        return x.rank() == 4 && changes.size() == 2 && changes.contains(rows) && changes.contains(rows + 1);
    };
    for (const int rows : {2, 1}) {
        for (const sampling rule : {sampling::origin, sampling::centres, sampling::align_corners}) {
            const resizing own{mode == "linear" ? 1 : 0, static_cast<int>(rule)};
            if (!are_spatial(rows) || !changes.at(rows).follows(own) || !changes.at(rows + 1).follows(own)) continue;
            const size2d size{narrow(std::ssize(changes.at(rows).sources)),
                              narrow(std::ssize(changes.at(rows + 1).sources))};
            return resize(x, mode == "linear", {.size = size, .sampling = rule},
                          rows == 2 ? layout_id::nchw : layout_id::nhwc);
        }
    }
    for (const auto& [axis, change] : changes) x = change.applied(x, axis);
    return x;
}

} // namespace ingrain::detail::importing::from_onnx
