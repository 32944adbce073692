/// Reads a .tflite, .circle or .onnx file, or an nnpackage folder.
/// Needs exceptions, and the headers of FlatBuffers, protozero and nlohmann/json.
#pragma once

#include <ingrain/io/imported_model.hpp>
#include <ingrain/io/models/import/reading.hpp>
#include <ingrain/io/models/lite/package.hpp>
#include <ingrain/io/models/lite/reader.hpp>
#include <ingrain/io/models/onnx/import/read.hpp>

namespace ingrain {
namespace detail::importing {

/// Tells the format by content.
inline void read_any(importer& in, const std::string& path, const file_content& bytes) {
    require(!bytes.bytes().empty(), "it is empty");
    if (lite::is_lite(bytes.bytes())) return lite::read_lite(in, bytes);
    require(!as_text(bytes.bytes()).starts_with("GGUF"),
            "it is a GGUF file; `train`, `generate`, `tokenize` and language_model::read take a language model");
    try {
        from_onnx::read_onnx(in, path, bytes);
    } catch (refusal& problem) {
        if (path.ends_with(".tflite") || path.ends_with(".circle"))
            problem.cause.insert(0, "it does not start as a .tflite or .circle file does; read as ONNX, ");
        throw;
    }
}

/// The model in a file. If it lacks something, `lacking` says what, and the rest is incomplete.
inline result<description> describe_model(const std::string& path, const file_content& bytes,
                                          const import_options& options) {
    return described(path, options, [&](importer& in) { read_any(in, path, bytes); });
}

/// The same from a path. That of an nnpackage becomes that of its model.
inline result<description> describe_model(std::string& path, const import_options& options) {
    std::vector<std::string> members;
    try {
        if (std::error_code unread; std::filesystem::is_directory(path, unread)) {
            members = lite::package_members(path);
            path = lite::packaged_model(path);
        }
    } catch (const refusal& problem) {
        return file_complaint(path, problem.cause);
    }
    result<file_content> content = file_content::open(path, most_file_bytes);
    if (!content) return status(content);
    result<description> model = describe_model(path, content.value(), options);
    if (model) model.value().files.package = std::move(members);
    return model;
}

} // namespace detail::importing

/// Of a file that is in memory. `path` is for messages, and for finding what the file refers to.
inline result<model_file> try_read_model(const std::string& path, std::vector<unsigned char> content,
                                         const import_options& options = {}) {
    using namespace detail::importing;
    const auto bytes = std::make_shared<const detail::file_bytes>(std::move(content));
    return file_access::make(path, describe_model(path, bytes, options));
}

inline result<model_file> try_read_model(std::string path, const import_options& options = {}) {
    result<detail::importing::description> model = detail::importing::describe_model(path, options);
    return detail::importing::file_access::make(std::move(path), std::move(model));
}

inline model_file read_model(const std::string& path, const import_options& options = {}) {
    return try_read_model(path, options).value();
}

} // namespace ingrain
