/// The files that a model was read from, and those that saving it writes.
#pragma once

#include <ingrain/io/output_file.hpp>

namespace ingrain::detail::importing {

/// By absolute paths, in which links are not followed.
struct source_files {
    std::string model;
    std::vector<std::string> data;    ///< ONNX's external data.
    std::vector<std::string> package; ///< The members of the nnpackage that it lies in.

    std::vector<std::string> all() const {
        std::vector<std::string> files{model};
        for (const auto* more : {&data, &package}) files.insert(files.end(), more->begin(), more->end());
        return files;
    }

    /// For a new file that holds the model's weights.
    file_rights rights() const {
        file_rights limited{.sources = data};
        limited.sources.push_back(model);
        return limited;
    }

    /// Where the external data goes when the model goes to `target`: beside the file itself, and named after it.
    /// Runtimes look beside the path that they are given, so a link that had the data beside it gets it too.
    /// A stream takes the data inside the model.
    std::vector<std::string> data_saved_with(const std::string& target) const {
        namespace fs = std::filesystem;
        if (data.empty() || is_stream(target)) return {};
        std::error_code unread;
        const fs::path file = followed(target), label = file.filename().concat(".data");
        std::vector<std::string> paths{file.parent_path() / label};
        const auto add_beside = [&](const fs::path& link, bool had_data) {
            const fs::path beside = link.parent_path() / label;
            if ((had_data || (link.filename() == file.filename() && fs::exists(beside, unread))) &&
                std::ranges::none_of(paths, [&](const std::string& each) { return same_file(each, beside); }))
                paths.push_back(beside);
        };
        if (same_file(target, model))
            add_beside(model, fs::path(data.front()).parent_path() == fs::path(model).parent_path());
        add_beside(target, false);
        return paths;
    }

    std::vector<std::string> saved_as(const std::string& target) const {
        std::vector<std::string> files = data_saved_with(target);
        files.insert(files.begin(), target);
        return files;
    }

    /// Refuses a target that would leave a model with other data than its own. Ask before any long work.
    status check_target(const std::string& target) const {
        const auto name_of = [](const std::filesystem::path& path) { return path.filename().string(); };
        const auto overwrites = [&](const std::string& file, std::string_view what, const std::string& whose) {
            return file_complaint(target, "saving here would overwrite ", name_of(file), ", which ", what, whose,
                                  "; choose another name");
        };
        const std::vector<std::string> written = saved_as(target);
        const bool replaces = same_file(target, model);
        for (const std::string& file : written) {
            const auto is_hit = [&file](const std::string& each) { return same_file(file, each); };
            if (&file != written.data() && (is_hit(model) || is_hit(target)))
                return overwrites(file, "is the model itself", "");
            if (replaces) continue;
            if (const auto hit = std::ranges::find_if(data, is_hit); hit != data.end())
                return overwrites(*hit, "holds the weights of ", name_of(model));
            if (const auto hit = std::ranges::find_if(package, is_hit); hit != package.end())
                return overwrites(*hit, "belongs to the nnpackage of ", name_of(model));
        }
        if (std::error_code unread; written.size() > 1 && std::filesystem::exists(written[1], unread))
            if (const std::string twin = hard_link_beside(followed(target)); !twin.empty())
                return overwrites(written[1], "holds the weights of its hard link ", name_of(twin));
        return {};
    }

private:
    /// Another name of the file in the same folder, if it has one.
    static std::string hard_link_beside(const std::filesystem::path& file) {
        namespace fs = std::filesystem;
        std::error_code unread, ended;
        if (fs::hard_link_count(file, unread) == 1 || unread) return {};
        for (fs::directory_iterator each(file.parent_path(), ended), end; each != end; each.increment(ended))
            if (each->path() != file && !each->is_symlink(unread) && fs::equivalent(*each, file, unread))
                return each->path();
        return {};
    }
};

} // namespace ingrain::detail::importing
