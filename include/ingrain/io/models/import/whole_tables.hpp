/// A model with dynamic axes may use more of a stored tensor at other shapes than at its own, as it does of a table of
/// positions. So the whole tensor is the parameter, and the graph takes its part from that.
#pragma once

#include <ingrain/io/models/import/call_edits.hpp>
#include <ingrain/io/models/import/folding.hpp>
#include <ingrain/io/models/import/formulas.hpp>

namespace ingrain::detail::importing {

/// Takes elements from a tensor. An empty one stands for a choice that has no short formula.
using excerpt = std::function<tensor(tensor)>;

/// Of the elements at these row-major indices of a tensor of the shape `from`. `express` gives irregular ones to the
/// graph.
inline excerpt excerpt_at(const places& indices, const shape& from, const shape& to, decltype(&formula_for) express) {
    const auto size = static_cast<int>(from.size());
    if (indices.is_consecutive()) {
        const slice_options range{0, narrow(indices.front()), narrow(indices.back()) + 1};
        return [=](tensor whole) {
            if (to.size() < size) whole = ingrain::slice(ingrain::reshape(whole, {size}), range);
            return from == to ? whole : ingrain::reshape(whole, to);
        };
    }
    if (indices == places::consecutive(0, at(size)).transposed(from[0]))
        return [=](tensor whole) {
            return ingrain::reshape(ingrain::transpose(ingrain::reshape(whole, {from[0], size / from[0]}), {1, 0}), to);
        };
    if (indices.ranges().back().end > 1U << 23U) return {};
    const std::vector<std::uint32_t> listed = indices.list();
    const formula where = express(std::vector<float>(listed.begin(), listed.end()), to);
    if (!where) return {};
    return [=](tensor whole) {
        return ingrain::gather(ingrain::reshape(whole, {size}), ingrain::cast(where(whole.graph()), dtype::integer));
    };
}

/// `parts` are the parameters that hold some of the tensor. They stay as they are if they hold all of it once, as the
/// parts of a fused projection do, or if one cannot be taken from it.
inline void keep_whole(importer& in, const stored_tensor& whole, const std::vector<int>& parts) {
    const places all = whole.origins();
    const shape extents = shape_from(whole.shape);
    place_marks covered;
    bool repeats = false;
    for (const int index : parts) {
        const places& origins = in.model.parameters[at(index)].origins;
        covered.set(origins);
        repeats = repeats || origins.has_repeats();
    }
    if (covered.all_are(all, 1) && !repeats) return;

    std::vector<excerpt> excerpts;
    for (const int index : parts) {
        const parameter& part = in.model.parameters[at(index)];
        const std::vector<place_range> ranges = part.origins.ranges();
        if (ranges.front().first < all.front() || ranges.back().end - 1 > all.back() || !part.copies.empty() ||
            is_among(part.family, {"lstm", "gru", "norm", "conv", "depthwise", "deconv"}))
            return;
        if (!excerpts.emplace_back(excerpt_at(all.indices_of(part.origins), extents, part.shape, formula_for))) return;
    }

    parameter table = in.model.parameters[at(parts.front())];
    // Parts that overlap or repeat could not be written back, but the whole can.
    if (!in.folded.touches(all)) {
        in.pinned.set(all, 0);
        if (table.family != "constant") table.kind = parameter_kind::weight;
    }
    table.layer = static_cast<int>(in.model.parameters.size());
    table.id = in.add_variable({{extents}, {}, table.layer, table.kind != parameter_kind::constant});
    if (whole.name.ends_with(".weight")) table.suffix = "weight";
    table.shape = extents;
    table.origins = all;
    table.operators.clear();
    for (std::size_t slot = 0; const int index : parts) {
        const parameter& part = in.model.parameters[at(index)];
        table.operators.insert(table.operators.end(), part.operators.begin(), part.operators.end());
        const auto apply = [take = excerpts[slot++]](bindings& known, const call& self) -> tensor_list {
            return take(known[self.inputs.front()]);
        };
        compute_parameter(in, part.id, {"ig::slice($0)", apply, {table.id}});
    }
    in.claims.set(all, table.layer);
    in.model.parameters.push_back(std::move(table));
}

inline void keep_tables_whole(importer& in, const std::vector<parameter*>& used) {
    std::map<const stored_tensor*, std::vector<int>> parts;
    for (const parameter* const own : used) {
        std::set<const stored_tensor*> touched;
        for (const auto [first, end] : own->origins.ranges())
            for (std::uint32_t place = first; place < end;) {
                const stored_tensor* const whole = in.model.stored_at(place);
                place = whole == nullptr ? place + 1 : whole->origins().back() + 1;
                if (whole != nullptr && touched.insert(whole).second)
                    parts[whole].push_back(in.model[own->id].parameter);
            }
    }
    for (const auto& [whole, each] : parts) keep_whole(in, *whole, each);
}

} // namespace ingrain::detail::importing
