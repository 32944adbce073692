/// Where a trained model goes: into a file or, if it came in an nnpackage, into a folder.
#pragma once

#include "safeguards.hpp"
#include "whole_files.hpp"

#include <ingrain/io/model_copies.hpp>
#include <ingrain/io/nnpackage.hpp>

namespace ingrain::cli {

class destination {
    using path = std::filesystem::path;

public:
    /// `source` is the model as the command line names it.
    destination(const std::string& source, const std::string& target) : path_(target) {
        namespace fs = std::filesystem;
        if (!fs::is_directory(source)) return;
        if (!fs::is_directory(target) && (fs::exists(target) || path(target).has_extension())) return;
        if (!fs::exists(target) || fs::is_empty(target)) {
            path_ = followed(target.substr(0, target.find_last_not_of('/') + 1));
            if (!path_.has_filename()) path_ = path_.parent_path();
            copied_ = fs::canonical(source);
            return;
        }
        result<nnpackage> package = try_open_nnpackage(target);
        if (!package) refuse(package.message(), "; export to a new folder");
        path_ = package.value().model;
        members_ = package.value().members;
        if (manifest_of(target) != manifest_of(source))
            refuse(target, ": it is another nnpackage than ", source, "; export to a new folder");
    }

    /// The target, then the other files that will belong to it.
    std::vector<std::string> files(const model_file& model) const {
        std::vector<std::string> all =
            copied_.empty() ? model.files_saved_as(path_) : model.files_saved_as(path_ / inside(model));
        all.insert(all.end(), members_.begin(), members_.end());
        if (copied_.empty()) return all;
        all.insert(all.begin(), path_);
        for (const path& each : contents()) all.push_back(path_ / each);
        return all;
    }

    /// Refuses what would damage the model's own files, and returns the paths that must be writable now.
    std::vector<std::string> check(const model_file& model) const {
        if (!copied_.empty()) return {std::filesystem::exists(path_) ? staging() : path_};
        can_be_saved_as(model, path_).check();
        return model.files_saved_as(path_);
    }

    /// Whether a file would lie in a folder that is yet to become a package.
    bool will_hold(const std::string& file) const {
        return !copied_.empty() && !file.empty() && followed(file).parent_path() == path_;
    }

    /// All at once or not at all. A folder that exists is filled from the inside, and gets its manifest last.
    void save(const model_file& model) const {
        namespace fs = std::filesystem;
        if (copied_.empty()) return model.save(path_);
        const path folder = staging();
        std::error_code ignored;
        const std::shared_ptr<void> clean(nullptr, [&](void*) { fs::remove_all(folder, ignored); });
        copy_package(folder, model.files_saved_as(copied_ / inside(model)));
        model.save(folder / inside(model));
        if (!fs::exists(path_)) return fs::rename(folder, path_);
        for (const path& each : std::vector<path>(fs::directory_iterator(folder), {}))
            if (each.filename() != "metadata") fs::rename(each, path_ / each.filename());
        fs::rename(folder / "metadata", path_ / "metadata");
    }

private:
    static std::string manifest_of(const path& folder) { return content_of(folder / "metadata/MANIFEST"); }

    path inside(const model_file& model) const { return std::filesystem::relative(model.path(), copied_); }

    path staging() const {
        return (std::filesystem::exists(path_) ? path_ : path_.parent_path()) /
               (".ingrain-" + std::to_string(::getpid()));
    }

    /// Of the package that is copied, each folder before what it holds.
    std::vector<path> contents() const {
        std::vector<path> all;
        for (const path& each : std::filesystem::recursive_directory_iterator(copied_))
            if (each != path_) all.push_back(each.lexically_relative(copied_));
        return all;
    }

    /// Links stay links, so nothing from outside the package is copied. One into the package leads into the copy.
    path link_in_copy(const path& link) const {
        const path target = followed(link.parent_path() / std::filesystem::read_symlink(link));
        const path within = target.lexically_relative(copied_);
        return *within.begin() == ".." ? target : target.lexically_relative(link.parent_path());
    }

    /// No copy is more open than its original.
    void copy_package(const path& folder, const std::vector<std::string>& left_out) const {
        namespace fs = std::filesystem;
        const auto copy_folder = [&](const path& original, const path& copy) {
            if (::mkdir(copy.c_str(), file_rights{0777, {original}}.mode_in(copy.parent_path())) != 0)
                refuse(path_.native(), ": cannot write it: ", std::generic_category().message(errno));
        };
        // Listed first, since the new folder may lie inside the old.
        const std::vector<path> entries = contents();
        copy_folder(copied_, folder);
        for (const path& each : entries) {
            const path original = copied_ / each, copy = folder / each;
            if (std::ranges::count(left_out, original.native()) > 0) continue;
            if (fs::is_symlink(original))
                fs::create_symlink(link_in_copy(original), copy);
            else if (fs::is_directory(original))
                copy_folder(original, copy);
            else if (fs::is_regular_file(original))
                replace_file(
                    copy, content_of(original),
                    {static_cast<mode_t>(fs::status(original).permissions() & fs::perms::all) | S_IWUSR, {original}})
                    .check();
        }
    }

    path path_;                        ///< Of the model's file, or of a package that is yet to be made.
    path copied_;                      ///< For the latter, the package that it is a copy of.
    std::vector<std::string> members_; ///< Of a package that is there already.
};

} // namespace ingrain::cli
