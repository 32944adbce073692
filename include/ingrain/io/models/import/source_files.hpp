/// The files that a model was read from, and those that saving it writes.
#pragma once

#include <ingrain/io/bytes/file_content.hpp>
#include <ingrain/io/bytes/output_file.hpp>

namespace ingrain::detail::importing {

/// By absolute paths, in which links are not followed.
struct source_files {
    std::string model;
    std::vector<std::string> data;                       ///< ONNX's external data.
    std::vector<std::string> package;                    ///< The members of the nnpackage that it lies in.
    std::vector<std::shared_ptr<file_mapping>> mappings; ///< Of those that are large.

    void note(const file_content& content) {
        if (content.mapping()) mappings.push_back(content.mapping());
    }

    /// Call it before reading anything that may lie in a mapping.
    status unchanged() const {
        for (const auto& each : mappings)
            if (status intact = each->unchanged(); !intact) return intact;
        return {};
    }

    /// Copies the mapped files into memory: all, or those that saving to `target` may write into.
    status detach(const std::optional<std::string>& target = {}) const {
        const std::vector<std::string> written = target ? saved_as(*target) : std::vector<std::string>{};
        for (const auto& each : mappings)
            if (!target || std::ranges::any_of(written, [&each](const std::string& path) { return each->is_at(path); }))
                if (status copied = each->detach(); !copied) return copied;
        return unchanged();
    }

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

    /// Where the external data goes when the model goes to `target`: beside the file itself, and named after it, with
    /// a number if another model there reads that name. A stream takes the data inside the model.
    std::vector<std::string> data_saved_with(const std::string& target) const {
        if (data.empty() || is_stream(target)) return {};
        const auto is_taken = [&](const std::string& path) { return is_read_by_another(path, target); };
        for (int count = 1;; ++count) {
            const std::string ending = count == 1 ? ".data" : "." + std::to_string(count) + ".data";
            if (auto paths = data_paths(target, ending); std::ranges::none_of(paths, is_taken)) return paths;
        }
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
        return {};
    }

private:
    /// Runtimes look beside the path that they are given, so a link that had the data beside it gets it too.
    std::vector<std::string> data_paths(const std::string& target, const std::string& ending) const {
        namespace fs = std::filesystem;
        std::error_code unread;
        const fs::path file = followed(target), label = file.filename().concat(ending);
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

    /// Whether a model in the folder of this data file names it, other than the source and the target. A copy or a
    /// hard link of the target does, such as m.onnx.bak.
    bool is_read_by_another(const std::filesystem::path& file, const std::string& target) const {
        namespace fs = std::filesystem;
        std::error_code unread, ended;
        if (!fs::exists(file, unread)) return false;
        const fs::path folder = fs::absolute(file, unread).parent_path();
        for (fs::directory_iterator each(folder, ended), end; each != end; each.increment(ended)) {
            const fs::path& other = each->path();
            const bool may_be_model = other.filename().native().find(".onnx") != std::string::npos;
            if ((may_be_model || fs::equivalent(other, target, unread)) && other.extension() != ".data" &&
                !same_file(other, target) && !same_file(other, model) && names_data(other, file.filename()))
                return true;
        }
        return false;
    }

    /// Looks for the bytes of an entry of external data. A model that has some is small.
    static bool names_data(const std::string& path, const std::string& label) {
        constexpr std::uint64_t most_bytes = 64 << 20;
        result<file_bytes> content = read_file(path, most_bytes);
        const auto has_entry = [&](const std::string& location) {
            std::string entry = "\x08location\x12";
            if (location.size() >= 128) entry += static_cast<char>(location.size() % 128 + 128);
            entry += static_cast<char>(location.size() >= 128 ? location.size() / 128 : location.size());
            return as_text(content.value()).find(entry + location) != std::string_view::npos;
        };
        return content && (has_entry(label) || has_entry("./" + label));
    }
};

} // namespace ingrain::detail::importing
