/// An edited file as a list of pieces, most of them views of the old file or of weights, so that saving copies neither.
#pragma once

#include <ingrain/io/bytes/output_file.hpp>
#include <ingrain/io/models/onnx/schema.hpp>

namespace ingrain::detail::onnx {

class pieces {
public:
    pieces() = default;
    pieces(std::string bytes) { add(shared_bytes::of(std::move(bytes))); }

    std::size_t size() const { return size_; }

    /// Bytes without an owner must outlive this.
    pieces& add(shared_bytes bytes) {
        size_ += bytes.view.size();
        if (!all_.empty() && all_.back().owner == bytes.owner &&
            all_.back().view.data() + all_.back().view.size() == bytes.view.data())
            all_.back().view = {all_.back().view.data(), all_.back().view.size() + bytes.view.size()};
        else if (!bytes.view.empty())
            all_.push_back(std::move(bytes));
        return *this;
    }
    pieces& add(const pieces& more) {
        for (const shared_bytes& each : more.all_) add(each);
        return *this;
    }

    /// Data or a message.
    pieces& add_field(std::uint32_t tag, const pieces& content) {
        require(std::cmp_less(size_ + content.size(), importing::most_file_bytes),
                "it would be larger than ONNX's limit of 2 GiB");
        std::string start;
        protozero::add_varint_to_buffer(&start, tag << 3U | static_cast<std::uint32_t>(field::wire::length_delimited));
        protozero::add_varint_to_buffer(&start, content.size());
        return add(pieces(std::move(start))).add(content);
    }

    void write_to(output_file& file) const {
        for (const shared_bytes& each : all_) file.write(each.view);
    }

    status write_file(const std::string& path, const file_rights& rights) const {
        output_file file(path, rights);
        write_to(file);
        return file.commit();
    }

private:
    std::vector<shared_bytes> all_;
    std::size_t size_ = 0;
};

/// The field for a tensor's new data. It has the old kind and length where it can, so that the file keeps its size.
inline pieces data_field(const tensor_proto& old, const tensor_proto& now) {
    using tag = tags::tensor;
    std::optional<std::string> varints;
    if (old.data_tag == tag::int32_data && !is_real(now.type))
        for_each_field(old.origin, [&](const field& whole) {
            for_each_field(whole.bytes(), [&](const field& each) {
                if (each.tag == tag::int32_data && !each.payload.empty())
                    varints = varints_of_length(now.values<std::int64_t>(), each.payload.size());
            });
        });
    if (varints) return pieces().add_field(tag::int32_data, std::move(*varints));
    const bool listed = old.data_tag == tag::float_data && now.type == data_type::float32;
    return pieces().add_field(listed ? tag::float_data : tag::raw_data, pieces().add(now.data));
}

/// Puts other fields, or none, in the place of one field of a file.
struct edit {
    std::string_view replaced; ///< A field::whole.
    pieces fields;
    bool appends = false; ///< Whether they go at the end of the message in that field instead.
};

/// The message with the edits that lie in it, at any depth, and otherwise the same bytes. Edits come in file order.
inline pieces edited(std::string_view encoded, std::span<const edit> edits) {
    pieces out;
    for_each_field(encoded, [&](const field& each) {
        const char* const end = each.whole.data() + each.whole.size();
        const auto count = static_cast<std::size_t>(
            std::ranges::partition_point(edits, [end](const edit& one) { return one.replaced.data() < end; }) -
            edits.begin());
        if (count == 0)
            out.add(shared_bytes{nullptr, each.whole});
        else if (edits.front().replaced.data() != each.whole.data())
            out.add_field(each.tag, edited(each.bytes(), edits.first(count)));
        else if (edits.front().appends)
            out.add_field(each.tag, edited(each.bytes(), edits.subspan(1, count - 1)).add(edits.front().fields));
        else
            out.add(edits.front().fields);
        edits = edits.subspan(count);
    });
    return out;
}

} // namespace ingrain::detail::onnx
