/// Normalisation layers. Each is first written out in operations that take any tensors, for when its parameters are
/// shared.
#pragma once

#include <ingrain/io/models/import/images.hpp>
#include <ingrain/io/models/import/reductions.hpp>

namespace ingrain::detail::importing {

/// x * weight + bias, where either may be absent. `layer` does that and the normalisation of x at once.
inline variable affine(importer& in, variable x, variables parameters, call layer) {
    if (parameters[0] != variable::absent) x = in.emit(INGRAIN_CALL(mul, x, parameters[0]));
    if (parameters[1] != variable::absent) x = in.emit(INGRAIN_CALL(add, x, parameters[1]));
    if (parameters[0] != variable::absent) {
        std::erase(parameters, variable::absent);
        layer.makes = parameters;
        in.layer_calls[x] = std::move(layer);
    }
    return x;
}

/// Of one layer: its weight, its bias, and perhaps its running mean and variance.
inline variables norm_parameters(const values& parts, const dims& extents) {
    constexpr std::string_view suffixes[] = {"weight", "bias", "running_mean", "running_var"};
    variables made;
    for (const value& part : parts) {
        const auto kind = made.size() < 2 ? parameter_kind::weight : parameter_kind::statistic;
        const usage use{kind, "norm", suffixes[made.size()], made.empty() ? variable::absent : made.front()};
        made.push_back(part ? weight_of(reshape(part, extents), use) : variable::absent);
    }
    return made;
}

/// Of a normalisation, which is as good as learnt, since what scales or shifts it are its parameters.
inline variable emit_norm(importer& in, call plain) {
    const variable made = plain.makes.empty() ? in.emit(std::move(plain)) : in.emit_anew(std::move(plain));
    in.model.records[at(static_cast<int>(made))].learnt = true;
    return made;
}

/// Unless the file has it in training mode, whether it keeps its statistics is up to the import options.
inline value batch_norm(const value& x, const value& weight, const value& bias, const value& mean,
                        const value& variance, std::int64_t channels, batch_norm_options options) {
    importer& in = x.in();
    const int axis = x.axis(channels);
    require(weight && bias && mean && variance, "an operand is missing");
    require(options.epsilon >= 0 && options.momentum >= 0 && options.momentum <= 1, "its epsilon or momentum is wrong");
    require_own_sample(x, axis);
    const frame axes(x, channels_last(x, axis), {axis});
    const variable input = axes.operand(x);
    const variables made = norm_parameters({weight, bias, mean, variance}, {x.extent(axis)});
    options.affine = true;
    if (options.always_by_batch) {
        in.mix_samples();
        call layer = INGRAIN_CALL(batch_norm, input, own_label{}, options);
        require_parameters(in, layer.makes = made);
        return axes.result(emit_norm(in, std::move(layer)));
    }
    const variable widened = in.emit(INGRAIN_CALL(add, made[3], literal(in.scalar(options.epsilon))));
    const variable centred = in.emit(INGRAIN_CALL(sub, input, made[2]));
    const variable scaled = in.emit(INGRAIN_CALL(div, centred, in.emit(INGRAIN_CALL(sqrt, widened))));
    options.keep_statistics = !in.options.update_statistics;
    return axes.result(affine(in, scaled, made, INGRAIN_CALL(batch_norm, input, own_label{}, options)));
}

/// Each call draws its own mask.
inline value dropout(const value& x, double rate) {
    require(0 <= rate && rate < 1, "its ratio must be at least 0 and below 1");
    if (rate == 0) return x;
    const frame axes(x);
    const variable input = axes.operand(x, {parameter_kind::weight, "matrix", "weight"});
    return axes.result(x.in().emit_anew(INGRAIN_CALL(dropout, input, rate)));
}

/// The frame of an operation along all axes from `first` on.
inline frame trailing_frame(const value& x, int first) {
    const dims all = counting(x.rank());
    if (x.batch.axis >= first) require_own_sample(x, x.batch.axis);
    const dims busy(all.begin() + first, all.end()), order = order_of(x);
    return {x, std::equal(busy.rbegin(), busy.rend(), order.rbegin()) ? order : all, busy};
}

inline value layer_norm(const value& x, const value& weight, const value& bias, std::int64_t from, double epsilon) {
    const int first = x.axis(from);
    const frame axes = trailing_frame(x, first);
    const variable input = axes.operand(x);
    const layer_norm_options plain{x.rank() - first, epsilon, false}, full{plain.axes, epsilon, true, !!bias};
    const variable normal = emit_norm(x.in(), INGRAIN_CALL(layer_norm, input, own_label{}, plain));
    const variables made = norm_parameters({weight, bias}, {x.shape.begin() + first, x.shape.end()});
    return axes.result(affine(x.in(), normal, made, INGRAIN_CALL(layer_norm, input, own_label{}, full)));
}

inline value rms_norm(const value& x, const value& weight, std::int64_t from, double epsilon) {
    const int first = x.axis(from);
    const frame axes = trailing_frame(x, first);
    const variable input = axes.operand(x);
    const rms_norm_options plain{x.rank() - first, epsilon, false}, full{plain.axes, epsilon};
    const variable normal = emit_norm(x.in(), INGRAIN_CALL(rms_norm, input, own_label{}, plain));
    const variables made = norm_parameters({weight, {}}, {x.shape.begin() + first, x.shape.end()});
    return axes.result(affine(x.in(), normal, made, INGRAIN_CALL(rms_norm, input, own_label{}, full)));
}

/// The weight and the bias have a value for each channel.
inline value group_norm(const value& x, const value& weight, const value& bias, std::int64_t groups, double epsilon,
                        layout_id order) {
    require(x.rank() >= 2, "its input ", x.shape, " has no channels");
    const int axis = channel_axis(x.rank(), order);
    const frame axes(x, channels_last(x, axis), {});
    if (x.batched && (axes.hidden == 0 || x.batch.axis > 0)) unsupported("several images in each sample");
    const variable input = axes.operand(x);
    const group_norm_options plain{narrow(groups), epsilon, false}, full{plain.groups, epsilon};
    const variable normal = emit_norm(x.in(), INGRAIN_CALL(group_norm, input, own_label{}, plain));
    const variables made = norm_parameters({weight, bias}, {x.extent(axis)});
    const variable y = affine(x.in(), normal, made, INGRAIN_CALL(group_norm, input, own_label{}, full));
    if (!bias) x.in().layer_calls.erase(y);
    return axes.result(y);
}

} // namespace ingrain::detail::importing
