/// JPEG and PNG files as a model's inputs, and a folder of them as a data set. Link with libjpeg-turbo, libspng and
/// libexif. Needs nlohmann/json.
#pragma once

#include <ingrain/io/data/photos/files.hpp>
#include <ingrain/io/data/photos/listing.hpp>
#include <ingrain/io/data/photos/preprocessor.hpp>

#include <map>

namespace ingrain {

/// A data set of images and integer labels, from a folder with a subfolder for each class.
class image_folder {
public:
    using batch_type = std::tuple<array<float>, std::vector<std::int32_t>>;

    /// Decodes every photo once, to name a broken one now. The classes are the subfolders that have photos, sorted by
    /// their bytes, unless they are given: for a test folder that may lack some.
    static result<image_folder> try_open(const std::string& folder, const photo_options& chosen,
                                         std::vector<std::string> classes = {}) {
        result<photo_list> listed = try_list_photos(folder);
        if (!listed) return status(listed);
        const photo_list& found = listed.value();
        result<photo_files> made = photo_files::try_create(found.paths(), chosen);
        if (!made) return status(made);
        if (classes.empty()) {
            const std::set<std::string> sorted(found.labels.begin(), found.labels.end());
            classes.assign(sorted.begin(), sorted.end());
        }
        std::map<std::string_view, std::int32_t> numbers;
        for (std::int32_t number = 0; const std::string& each : classes) numbers.emplace(each, number++);
        std::vector<std::int32_t> labels;
        for (const std::string& each : found.labels) {
            const std::string& path = made.value().paths()[labels.size()];
            if (each.empty()) return detail::file_complaint(path, "it has no class; move it into a class's subfolder");
            if (!numbers.contains(each))
                return detail::file_complaint(path, "'", detail::printable_name(each), "' is not one of the ",
                                              classes.size(), " classes");
            labels.push_back(numbers[each]);
        }
        if (status sound = made.value().try_check(); !sound) return sound;
        return image_folder(std::move(made).value(), std::move(classes), std::move(labels));
    }

    static image_folder open(const std::string& folder, const photo_options& chosen,
                             std::vector<std::string> classes = {}) {
        return try_open(folder, chosen, std::move(classes)).value();
    }

    std::size_t size() const { return labels_.size(); }
    /// A label is a position among these.
    const std::vector<std::string>& classes() const { return classes_; }
    const std::vector<std::int32_t>& sample_classes() const { return labels_; }
    const photo_files& photos() const { return photos_; }
    bool varies() const { return photos_.options().augment; }

    status gather(std::span<const std::size_t> indices, batch_type& filled, std::optional<int> epoch = {}) const {
        if (status known = detail::check_indices(indices, size()); !known) return known;
        auto& [images, labels] = filled;
        const photo_options& chosen = photos_.options();
        std::vector<std::size_t> extents{indices.size(), static_cast<std::size_t>(chosen.height),
                                         static_cast<std::size_t>(chosen.width)};
        extents.insert(chosen.layout == layout_id::nchw ? extents.begin() + 1 : extents.end(),
                       static_cast<std::size_t>(chosen.channels));
        images.resize(extents);
        labels.clear();
        for (const std::size_t index : indices) labels.push_back(labels_[index]);
        return photos_.gather(indices, images.data(), epoch);
    }

    void expect(std::span<const std::size_t> indices, std::optional<int> epoch) const {
        photos_.expect(indices, epoch);
    }

private:
    image_folder(photo_files photos, std::vector<std::string> classes, std::vector<std::int32_t> labels)
        : photos_(std::move(photos)), classes_(std::move(classes)), labels_(std::move(labels)) {}

    photo_files photos_;
    std::vector<std::string> classes_;
    std::vector<std::int32_t> labels_;
};

} // namespace ingrain
