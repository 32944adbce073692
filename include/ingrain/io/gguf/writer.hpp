/// Writes a GGUF file of version 3, a tensor at a time.
#pragma once

#include <ingrain/io/bytes/output_file.hpp>
#include <ingrain/io/gguf/reader.hpp>

#include <functional>

namespace ingrain::detail::gguf {

class writer {
public:
    void note(std::string_view key, std::string_view letters) {
        begin_entry(key, kind::string);
        put_string(metadata_, letters);
    }
    void note(std::string_view key, float number) {
        begin_entry(key, kind::f32);
        put(metadata_, number);
    }
    /// Any but general.alignment, since the writer's is the usual one.
    void note_copy(const value& source) {
        metadata_.insert(metadata_.end(), source.entry.begin(), source.entry.end());
        ++entries_;
    }

    /// `values` is called when their turn comes.
    void add(std::string_view label, const extent_list& shape, std::function<std::vector<float>()> values) {
        describe(label, shape, 0, checked_size(shape, sizeof(float)).value_or(0));
        sources_.push_back({std::move(values), {}});
    }
    /// Its bytes must last until `write`.
    void add_copy(const tensor_entry& source) {
        describe(source.name, source.shape, source.type.number, source.bytes.size());
        sources_.push_back(
            {nullptr, {reinterpret_cast<const unsigned char*>(source.bytes.data()), source.bytes.size()}});
    }

    /// Commits the file too.
    status write(output_file& target) const {
        std::uint64_t written = 0;
        const auto write_padded = [&](byte_view bytes) {
            target.write(bytes);
            written += bytes.size();
            target.write(file_bytes(static_cast<std::size_t>(padded(written) - written)));
            written = padded(written);
        };
        file_bytes head{'G', 'G', 'U', 'F'};
        put(head, std::uint32_t{3});
        put(head, std::uint64_t{sources_.size()});
        put(head, entries_);
        for (const file_bytes* part : {&metadata_, &tensors_}) head.insert(head.end(), part->begin(), part->end());
        write_padded(head);
        for (const auto& [values, copied] : sources_) {
            if (!target.state()) break;
            file_bytes made;
            if (values) append_little_endian<float>(values(), made);
            write_padded(values ? made : copied);
        }
        return target.commit();
    }

private:
    struct tensor_source {
        std::function<std::vector<float>()> values;
        byte_view copied;
    };

    static std::uint64_t padded(std::uint64_t size) {
        return (size + usual_alignment - 1) / usual_alignment * usual_alignment;
    }
    template <number Number> static void put(file_bytes& out, Number one) {
        append_little_endian<Number>({&one, 1}, out);
    }
    static void put_string(file_bytes& out, std::string_view letters) {
        put(out, std::uint64_t{letters.size()});
        out.insert(out.end(), letters.begin(), letters.end());
    }

    void begin_entry(std::string_view key, kind type) {
        put_string(metadata_, key);
        put(metadata_, static_cast<std::uint32_t>(type));
        ++entries_;
    }
    void describe(std::string_view label, const extent_list& shape, std::uint32_t type, std::size_t size) {
        put_string(tensors_, label);
        put(tensors_, static_cast<std::uint32_t>(shape.size()));
        for (std::size_t axis = shape.size(); axis > 0; --axis) put(tensors_, std::uint64_t{shape[axis - 1]});
        put(tensors_, type);
        put(tensors_, data_bytes_);
        data_bytes_ += padded(size);
    }

    file_bytes metadata_, tensors_;
    std::vector<tensor_source> sources_;
    std::uint64_t entries_ = 0, data_bytes_ = 0;
};

} // namespace ingrain::detail::gguf
