/// Where a trained model goes: into a file or, if it came in an nnpackage, into a folder.
#pragma once

#include "request.hpp"
#include "safeguards.hpp"

#include <ingrain/io/imported_model.hpp>
#include <ingrain/io/lite/package.hpp>
#include <ingrain/io/output_file.hpp>

namespace ingrain::cli {

class destination {
public:
    /// `source` is the model as the command line names it.
    destination(const std::string& source, const std::string& target) : path_(target) {
        namespace fs = std::filesystem;
        if (!fs::is_directory(source)) return;
        if (!fs::is_directory(target) && (fs::exists(target) || fs::path(target).has_extension())) return;
        if (!fs::exists(target) || fs::is_empty(target)) {
            const fs::path folder = fs::weakly_canonical(fs::absolute(target));
            path_ = folder.has_filename() ? folder : folder.parent_path();
            copied_ = source;
            return;
        }
        try {
            path_ = detail::lite::packaged_model(target);
        } catch (const detail::importing::refusal& problem) {
            refuse(target, ": ", problem.cause, "; export to a new folder");
        }
        if (manifest_of(target) != manifest_of(source))
            refuse(target, ": it is another nnpackage than ", source, "; export to a new folder");
    }

    /// Refuses what cannot be written, or is one of `kept`.
    void check(std::span<const std::string> kept) const {
        const bool empty_folder = !copied_.empty() && std::filesystem::exists(path_);
        require_destination(empty_folder ? staging().string() : path_, kept);
    }

    /// All at once or not at all.
    void save(const model_file& model) const {
        if (copied_.empty()) return model.save(path_);
        const std::filesystem::path folder = staging();
        std::error_code ignored;
        const std::shared_ptr<void> clean(nullptr, [&](void*) { std::filesystem::remove_all(folder, ignored); });
        const std::filesystem::path inside = std::filesystem::relative(model.path(), copied_);
        copy_package(folder, inside);
        model.save(folder / inside);
        std::filesystem::rename(folder, path_);
    }

private:
    static detail::file_bytes manifest_of(const std::filesystem::path& folder) {
        return detail::read_file(folder / "metadata/MANIFEST").value();
    }

    std::filesystem::path staging() const {
        return std::filesystem::path(path_).replace_filename(".ingrain-" + std::to_string(::getpid()));
    }

    /// Links stay links, so nothing from outside the package is copied.
    void copy_package(const std::filesystem::path& folder, const std::filesystem::path& left_out) const {
        namespace fs = std::filesystem;
        // Listed first, since the new folder may lie inside the old.
        const std::vector<fs::directory_entry> entries(fs::recursive_directory_iterator(copied_), {});
        fs::create_directory(folder);
        for (const fs::directory_entry& each : entries) {
            const fs::path inside = each.path().lexically_relative(copied_);
            if (each.is_symlink())
                fs::copy_symlink(each, folder / inside);
            else if (each.is_directory())
                fs::create_directory(folder / inside);
            else if (each.is_regular_file() && inside != left_out)
                detail::write_file(folder / inside, detail::read_file(each.path()).value()).check();
        }
    }

    std::string path_;   ///< Of the model's file, or of a package that is yet to be made.
    std::string copied_; ///< For the latter, the package that it is a copy of.
};

} // namespace ingrain::cli
