/// Small ONNX files, written node by node.
#pragma once

#include "support/scratch_folder.hpp"

#include <ingrain/io/models/onnx/decode.hpp>
#include <ingrain/io/models/onnx/encode.hpp>
#include <ingrain/prebuilt.hpp>

namespace support {

namespace ig = ingrain;
namespace onnx = ig::detail::onnx;

using floats = std::vector<float>;

inline onnx::tensor_proto reals(std::string name, onnx::integers extents, const floats& values) {
    return onnx::make_tensor(std::move(name), onnx::data_type::float32, std::move(extents), values);
}

inline onnx::tensor_proto list(std::string name, const onnx::integers& values) {
    return onnx::make_tensor(std::move(name), onnx::data_type::int64, {std::ssize(values)}, values);
}

/// A negative extent is dynamic.
inline onnx::value_info port(std::string name, const onnx::integers& extents,
                             onnx::data_type type = onnx::data_type::float32) {
    onnx::value_info made{std::move(name), type, true};
    for (const std::int64_t extent : extents) made.dims.push_back({extent, extent < 0 ? "open" : ""});
    return made;
}

/// From the input "x" to the output "y", both [batch, 2].
inline onnx::model_proto model_of(std::vector<onnx::node_proto> nodes, std::vector<onnx::tensor_proto> stored = {}) {
    return {8, 19, {"main", std::move(nodes), std::move(stored), {port("x", {-1, 2})}, {port("y", {-1, 2})}}};
}

inline ig::model_file opened(const scratch_folder& folder, std::string_view bytes,
                             const ig::import_options& options = {}) {
    return ig::prebuilt::try_read_model(folder.holding(bytes, "model.onnx"), options).value();
}

inline onnx::model_proto decoded(const std::string& path) {
    return onnx::decoder(path, onnx::shared_bytes::of(content_of(path))).model();
}

/// The values of an initializer, or none if there is no such one.
inline floats stored_in(const onnx::model_proto& whole, std::string_view name) {
    const auto found = std::ranges::find(whole.graph.initializers, name, &onnx::tensor_proto::name);
    return found == whole.graph.initializers.end() ? floats{} : found->values<float>();
}

inline std::string fuzzer_seed(const std::string& name) {
    return content_of(INGRAIN_FIXTURES "/../../fuzz/seeds/" + name);
}

inline std::string saved_bytes(const ig::model_file& file) {
    const scratch_folder folder;
    file.save(folder / "saved");
    return content_of(folder / "saved");
}

} // namespace support
