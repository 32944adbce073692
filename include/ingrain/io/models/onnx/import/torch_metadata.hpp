/// Reads the texts that PyTorch's exporters leave in a file: signatures, lists, calls and scopes.
#pragma once

#include <ingrain/io/models/import/provenance.hpp>
#include <ingrain/io/models/onnx/schema.hpp>

namespace ingrain::detail::importing::from_onnx::torch {

inline constexpr std::string_view signature_key = "pkg.torch.export.ExportedProgram.graph_signature",
                                  kind_key = "pkg.torch.export.graph_signature.InputSpec.kind",
                                  placeholder_key = "pkg.torch.onnx.original_node_name",
                                  sources_key = "pkg.onnxscript.optimizer.folded_from",
                                  call_key = "pkg.torch.onnx.fx_node", scopes_key = "pkg.torch.onnx.name_scopes";

inline std::string_view property(const onnx::properties& all, std::string_view key) {
    const auto found = std::ranges::find(all, key, &onnx::properties::value_type::first);
    return found == all.end() ? "" : found->second;
}

inline std::vector<std::string_view> pieces(std::string_view whole, char between) {
    std::vector<std::string_view> all;
    for (std::size_t start = 0; start <= whole.size(); start += all.back().size() + 1)
        all.push_back(whole.substr(start, whole.find(between, start) - start));
    return all;
}

/// Of "['a', 'b']".
inline std::vector<std::string_view> quoted_in(std::string_view list) {
    const std::vector<std::string_view> parts = pieces(list, '\'');
    std::vector<std::string_view> all;
    for (std::size_t index = 1; index + 1 < parts.size(); index += 2) all.push_back(parts[index]);
    return all;
}

inline tensor_role role_of(std::string_view kind) {
    if (kind.starts_with("PARAMETER")) return tensor_role::parameter;
    return kind.starts_with("BUFFER") || kind.starts_with("CONSTANT_TENSOR") ? tensor_role::buffer
                                                                             : tensor_role::unknown;
}

struct signature_entry {
    std::string_view placeholder;
    std::string_view name;
    tensor_role role = tensor_role::unknown;
};

/// Of lines such as "p_fc_weight: PARAMETER target='fc.weight'".
inline std::vector<signature_entry> entries_of(std::string_view signature) {
    std::vector<signature_entry> all;
    for (const std::string_view line : pieces(signature, '\n')) {
        const std::size_t colon = line.find(": ");
        const std::vector<std::string_view> target = quoted_in(line);
        if (colon != std::string_view::npos && !target.empty())
            all.push_back({line.substr(0, colon), target.front(), role_of(line.substr(colon + 2))});
    }
    return all;
}

/// The tensors among the arguments of "%linear : ... = call_function[...](args = (%x, %p_fc_weight), kwargs = {})".
inline std::vector<std::string_view> arguments_of(std::string_view call) {
    std::vector<std::string_view> all = pieces(call.substr(std::min(call.find("(args"), call.size())), '%');
    all.erase(all.begin());
    for (std::string_view& each : all) each = each.substr(0, each.find_first_of(",)] "));
    return all;
}

/// "layer1.0.conv1" of the TorchScript exporter's "/layer1/layer1.0/conv1/Conv".
inline std::string module_of(std::string_view node_name) {
    if (!node_name.starts_with('/') || node_name.size() > 4 * most_name_bytes) return {};
    const std::vector<std::string_view> scopes = pieces(node_name, '/');
    std::string path;
    for (std::size_t index = 1; index + 1 < scopes.size(); ++index) {
        // A member of a list repeats the list's name.
        const std::string outer = std::string(scopes[index - 1]) + ".";
        path += (path.empty() ? "" : ".") +
                std::string(scopes[index].substr(scopes[index].starts_with(outer) ? outer.size() : 0));
    }
    return path;
}

/// The digits of "fc_2", with which that exporter counts the calls of a module, or the nodes of one type in it.
inline std::string_view count_in(std::string_view label) {
    const std::size_t last = label.find_last_not_of("0123456789");
    return last != std::string_view::npos && label[last] == '_' ? label.substr(last + 1) : "";
}

} // namespace ingrain::detail::importing::from_onnx::torch
