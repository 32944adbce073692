/// Dense layers and matrix products.
#pragma once

#include <ingrain/io/models/import/padding.hpp>

namespace ingrain::detail::importing {

/// The call of a layer on these parameters, and the call of one that makes its own.
using layer_forms = std::function<std::pair<call, call>(variable weight, variable bias)>;

inline variable emit_layer(importer& in, variable weight, variable bias, const layer_forms& forms) {
    auto [plain, layer] = forms(weight, bias);
    const variable made = in.emit(std::move(plain));
    layer.makes = bias == variable::absent ? variables{weight} : variables{weight, bias};
    in.layer_calls[made] = std::move(layer);
    in.weighted_calls[made] = {weight, bias,
                               [&in, weight, forms](variable added) { return emit_layer(in, weight, added, forms); }};
    return made;
}

inline variable emit_layer(std::string_view family, const value& weight, const value& bias, const layer_forms& forms) {
    const variable first = weight_of(weight, {parameter_kind::weight, family, "weight"});
    const variable second = weight_of(bias, {parameter_kind::weight, family, "bias", first});
    return emit_layer(weight.in(), first, second, forms);
}

/// Works on the last axis. The weight is [outputs, inputs].
inline value dense(const value& x, const value& weight, const value& bias) {
    require(x.rank() >= 1 && weight.rank() == 2 && weight.extent(1) == x.extent(-1), "its weight is ", weight.shape,
            " and its input ", x.shape);
    if (x.rank() > 1 && x.in().batch > 1 && x.extent(0) == x.in().batch &&
        (!x.in().dynamic_batch || x.sized_by_batch) && is_uniform(x)) {
        // The first state of a recurrent cell, written out for each sample of the file's batch.
        return dense(for_each_sample(x, x.shape, 0), weight, bias);
    }
    const int last = x.rank() - 1;
    require_own_sample(x, last);
    const frame axes(x, order_of(x).back() == last ? order_of(x) : counting(x.rank()), {last});
    variable input = x.is_constant() ? variable::absent : rearranged(x, axes.order);
    if (const shape held = x.in().model[input].type.shape; held.rank < 2 || held[-1] != x.extent(-1))
        input = axes.operand(x, {parameter_kind::weight, "matrix", "weight"});
    const int units = narrow(weight.extent(0));
    const variable made = emit_layer("dense", weight, bias, [input, units](variable w, variable b) {
        return std::pair{INGRAIN_CALL(dense, input, w, b),
                         INGRAIN_CALL(dense, input, own_label{}, dense_options{units, b != variable::absent})};
    });
    dims sample = sample_shape(x);
    sample.back() = units;
    return axes.result(made, sample);
}

/// Of two stacks of matrices that have the same rank.
inline value stacked_product(const value& a, const value& b) {
    const int rank = a.rank(), rows = rank - 2, columns = rank - 1;
    require(a.extent(columns) == b.extent(rows), "shapes ", a.shape, " and ", b.shape, " cannot be multiplied");
    require_own_sample(a, columns);
    require_own_sample(b, rows);
    if (a.batched && b.batched && std::max(a.batch.axis, b.batch.axis) >= rows)
        unsupported("it multiplies samples with each other");
    for (const value* x : {&a, &b}) require_batch_fits(*x, x == &a ? b.shape : a.shape, rows);
    dims extents = broadcast_shape({a.shape.begin(), a.shape.end() - 2}, {b.shape.begin(), b.shape.end() - 2});
    extents.insert(extents.end(), {a.extent(rows), b.extent(columns)});
    const value whole = outline({a, b}, extents);
    const frame axes(whole, counting(rank), {rows, columns});
    const auto operand = [&](const value& x, bool& turned) {
        frame own = axes;
        own.batched = x.batched || whole.batch.axis < rows;
        turned = !x.is_constant() && x.order.back() == rows;
        if (turned) std::swap(own.order[at(rows)], own.order[at(columns)]);
        return own.operand(x, {parameter_kind::weight, "matrix", "weight"});
    };
    matmul_options options;
    const variable left = operand(a, options.transpose_a), right = operand(b, options.transpose_b);
    return axes.result(a.in().emit(INGRAIN_CALL(matmul, left, right, options)), sample_shape(whole));
}

/// By NumPy's rule.
inline value matmul(const value& a, const value& b) {
    require(a.rank() >= 1 && b.rank() >= 1, "it cannot multiply scalars");
    if (b.rank() == 1) return squeeze(matmul(a, unsqueeze(b, {1})), {-1});
    const int rank = std::max(a.rank(), b.rank());
    if (!b.batched && b.size() == b.extent(-2) * b.extent(-1)) {
        const value weight = transpose(reshape(b, {b.extent(-2), b.extent(-1)}), {1, 0});
        return with_rank(dense(a, weight, {}), a.rank() == 1 ? rank - 1 : rank);
    }
    const value y = stacked_product(with_rank(a, rank), with_rank(b, rank));
    return a.rank() == 1 ? squeeze(y, {-2}) : y;
}

} // namespace ingrain::detail::importing
