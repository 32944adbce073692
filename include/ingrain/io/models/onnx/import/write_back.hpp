/// Writes an imported file again, with its external data.
#pragma once

#include <ingrain/io/models/onnx/import/rewriter.hpp>

namespace ingrain::detail::importing::from_onnx {

/// A name after `path` that nothing has.
inline std::string spare_name(const std::string& path) {
    std::string spare = path + ".new";
    for (std::error_code unread; std::filesystem::exists(std::filesystem::symlink_status(spare, unread));) spare += '~';
    return spare;
}

/// Two files cannot be replaced at once, so a model that is there already is first pointed at a spare copy of the new
/// data: at each moment, one version is whole.
inline status write_back(const source& from, const description& model, const std::string& path) {
    namespace fs = std::filesystem;
    const std::vector<std::string> data_paths = model.files.data_saved_with(path);
    const rewriter revised(from, model, data_paths.empty());
    file_rights rights = model.files.rights();
    if (data_paths.empty()) return revised.model_bytes({}).write_file(path, rights);

    rights.part_of = path;
    const auto publish = [&](const fs::path& data_path) {
        output_file file(path, rights);
        revised.model_bytes(data_path.filename().string()).write_to(file);
        if (!file.state()) return file.state();
        const status written = revised.data().write_file(data_path, rights);
        return written ? file.commit() : written;
    };
    std::error_code problem;
    const std::string &data_path = data_paths.front(), spare = spare_name(data_path);
    if (fs::exists(data_path, problem))
        if (status moved = publish(spare); !moved) return moved;
    if (status written = publish(data_path); !written) return written;
    fs::remove(spare, problem);

    // Beside a link to the model, the data is a link or a copy, as it was.
    for (const std::string& beside : std::span(data_paths).subspan(1)) {
        if (!fs::exists(beside, problem) && fs::is_symlink(model.files.data.front(), problem)) {
            fs::create_symlink(data_path, beside, problem);
            if (!problem) continue;
        }
        if (status written = revised.data().write_file(beside, rights); !written) return written;
    }
    return {};
}

} // namespace ingrain::detail::importing::from_onnx
