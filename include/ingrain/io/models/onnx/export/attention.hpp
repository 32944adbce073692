/// Attention and rotary embedding, as the plain ONNX nodes that every runtime has.
#pragma once

#include <ingrain/io/models/onnx/export/exporter.hpp>
#include <ingrain/ops/fused_attention.hpp>
#include <ingrain/ops/rotary.hpp>

#include <numeric>

namespace ingrain::detail::onnx {

/// count numbers from 0, each `repeats` times.
inline integers counting_up(std::int64_t count, std::int64_t repeats = 1) {
    integers all(static_cast<std::size_t>(count * repeats));
    std::iota(all.begin(), all.end(), 0);
    for (std::int64_t& each : all) each /= repeats;
    return all;
}

/// [queries, keys]: what each query's place lets it see.
inline std::string causal_mask(const exported_node& n, const attending& options) {
    exporter& out = n.out;
    const auto column = [&out](const std::string& row) { return out.add("Unsqueeze", {row, out.list({1})}); };
    const auto range = [&out](const std::string& count) {
        return out.add("Range", {out.number(0, data_type::int64), count, out.number(1, data_type::int64)});
    };
    const bool packed = options.form == attending::sequences::packed;
    const auto places = [&](int operand) {
        return range(packed ? out.add("Size", {n.input(attending::places)})
                            : out.number(n.input_shape(operand)[-2], data_type::int64));
    };
    const std::string behind = out.add("Sub", {column(places(attending::query)), places(attending::key)});
    std::string seen = out.add("GreaterOrEqual", {behind, out.number(0, data_type::int64)});
    if (packed) seen = out.add("And", {seen, out.add("LessOrEqual", {behind, column(n.input(attending::places))})});
    if (options.window > 0)
        seen = out.add("And", {seen, out.add("Less", {behind, out.number(options.window, data_type::int64)})});
    return seen;
}

/// Of a node as `attention` or `packed_attention` made it.
inline void export_attention(const exported_node& n) {
    exporter& out = n.out;
    const auto options = n.options<attending>();
    const bool packed = options.form == attending::sequences::packed;
    const auto by_head = [&](const std::string& x) { return packed ? out.transposed(x, {1, 0, 2}) : x; };
    const int heads = n.input_shape()[packed ? -2 : -3], key_heads = n.input_shape(attending::key)[packed ? -2 : -3];
    const auto for_each_head = [&](int operand) {
        const std::string x = by_head(n.input(operand));
        return heads == key_heads ? x
                                  : out.add("Gather", {x, out.list(counting_up(key_heads, heads / key_heads))},
                                            {integer_named("axis", n.rank() - 3)});
    };
    integers turn = counting_up(n.rank());
    std::reverse(turn.end() - 2, turn.end());
    std::string scores = out.add("MatMul", {by_head(n.input()), out.transposed(for_each_head(attending::key), turn)});
    scores = out.add("Mul", {scores, out.number(options.scale)});

    const std::string hidden = out.number(attending::hiding_bias);
    std::string seen = n.input(attending::visible);
    if (const std::string bias = n.input(attending::bias); !bias.empty()) {
        scores = out.add("Add", {scores, bias});
        seen = out.add("Not", {out.add("LessOrEqual", {bias, hidden})});
    }
    const bool may_see_nothing = !seen.empty() || (options.window > 0 && !packed);
    if (options.causal != 0)
        seen = seen.empty() ? causal_mask(n, options) : out.add("And", {seen, causal_mask(n, options)});
    if (!seen.empty()) scores = out.add("Where", {seen, scores, hidden});
    std::string weights = out.add("Softmax", {scores}, {integer_named("axis", n.rank() - 1)});
    if (may_see_nothing) weights = out.add("Where", {seen, weights, out.number(0)});
    n.give(by_head(out.add("MatMul", {weights, for_each_head(attending::value)})));
}

/// y = x * cos + partner * sin, where each table has an entry for each element of a head, and sin has its sign.
inline void export_rotary(const exported_node& n) {
    exporter& out = n.out;
    const bool interleaved = n.options<rotation>().interleaved != 0;
    const std::int64_t width = n.input_shape()[-1], half = width / 2;
    integers partners, angles;
    std::vector<float> signs;
    for (std::int64_t at = 0; at < width; ++at) {
        partners.push_back(interleaved ? at ^ 1 : (at + half) % width);
        angles.push_back(interleaved ? at / 2 : at % half);
        signs.push_back(partners.back() > at ? -1 : 1);
    }
    const auto along_width = [&out](const std::string& x, const integers& sources) {
        return out.add("Gather", {x, out.list(sources)}, {integer_named("axis", -1)});
    };
    const auto table = [&](int operand) {
        const std::string given =
            n.input_shape(operand).rank == 0 ? out.reshaped(n.input(operand), {1}) : n.input(operand);
        return out.add("Unsqueeze", {along_width(given, angles), out.list({-2})});
    };
    const std::string sines =
        out.add("Mul", {table(2), out.store(make_tensor("signs", data_type::float32, {width}, signs))});
    const std::string kept = out.add("Mul", {n.input(), table(1)});
    n.give(out.add("Add", {kept, out.add("Mul", {along_width(n.input(), partners), sines})}));
}

inline export_rules attention_exports() {
    return {
        {"attention", export_attention},
        {"rotary", export_rotary},
        {"write_cache",
         [](const exported_node& n) {
             require(false, "cannot export ", n.out.tables.label("cached_attention", n.step.layer, n.step.named),
                     ": an ONNX graph keeps nothing between calls; export the model with packed_attention");
         }},
    };
}

} // namespace ingrain::detail::onnx
