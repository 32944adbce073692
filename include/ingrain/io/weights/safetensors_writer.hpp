/// Writes a safetensors file. Needs nlohmann/json.
#pragma once

#include <ingrain/io/bytes/output_file.hpp>
#include <ingrain/io/safetensors.hpp>

#include <functional>

namespace ingrain::detail {

/// Makes each tensor only when its turn comes, so that saving needs memory for one of them at a time.
class safetensors_writer {
public:
    void note(const std::string& key, const std::string& value) { header_["__metadata__"][key] = value; }

    template <number Value> void add(std::string label, extent_list shape, std::function<std::vector<Value>()> make) {
        const text<8> type{std::floating_point<Value> ? "F" : std::is_signed_v<Value> ? "I" : "U", 8 * sizeof(Value)};
        tensors_.push_back({std::move(label), std::string(type.view()), std::move(shape), sizeof(Value),
                            [make = std::move(make)](output_file& file) {
                                file_bytes bytes;
                                append_little_endian<Value>(make(), bytes);
                                file.write(bytes);
                            }});
    }

    /// A tensor of another file, as it is there. Its bytes must last until they are written.
    void add_copy(std::string label, const safetensors_file::entry& about, std::span<const unsigned char> bytes) {
        const std::size_t count = checked_size(about.shape).value_or(0);
        tensors_.push_back({std::move(label), about.type, about.shape, count == 0 ? 1 : bytes.size() / count,
                            [bytes](output_file& file) { file.write(bytes); }});
    }

    /// Of the tensors, once they have been written.
    std::uint64_t data_bytes() const { return end_; }

    status write(const std::string& path) {
        output_file file(path);
        const status written = write(file, path);
        return written ? file.commit() : written;
    }

    /// Leaves the file to be committed.
    status write(output_file& file, const std::string& path) {
        // Wide types first, and a header padded to a multiple of 8, leave every tensor aligned.
        std::ranges::sort(tensors_, [](const pending& a, const pending& b) {
            return std::tie(b.width, a.label) < std::tie(a.width, b.label);
        });
        end_ = 0;
        for (const pending& each : tensors_) {
            if (header_.contains(each.label))
                return file_complaint(path, "two tensors would be named '", each.label, "'");
            const std::uint64_t begin = std::exchange(end_, end_ + checked_size(each.shape, each.width).value_or(0));
            header_[each.label] = {{"dtype", each.type}, {"shape", each.shape}, {"data_offsets", {begin, end_}}};
        }
        std::string header = header_.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
        header.resize((header.size() + 7) / 8 * 8, ' ');

        if (header.size() > longest_safetensors_header)
            return file_complaint(path, "its header would have ", header.size(), " bytes; the limit is ",
                                  longest_safetensors_header);

        file_bytes bytes;
        append_little_endian<std::uint64_t>(std::array{std::uint64_t{header.size()}}, bytes);
        file.write(bytes);
        file.write(header);
        for (const pending& each : tensors_) each.write(file);
        return file.state();
    }

private:
    struct pending {
        std::string label;
        std::string type;
        extent_list shape;
        std::size_t width;
        std::function<void(output_file&)> write;
    };

    nlohmann::json header_ = nlohmann::json::object();
    std::vector<pending> tensors_;
    std::uint64_t end_ = 0;
};

} // namespace ingrain::detail
