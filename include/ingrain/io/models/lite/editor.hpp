/// Changes a FlatBuffer without knowing all of its schema. Offsets only point forwards, so new tables go in front of
/// the old bytes and refer to whatever in those has not changed.
#pragma once

#include <ingrain/io/bytes/stored_file.hpp>
#include <ingrain/io/models/lite/table.hpp>

#include <map>
#include <optional>

namespace ingrain::detail::lite {

class editor {
public:
    /// A table or a vector, by its distance from the end.
    using reference = flatbuffers::uoffset_t;
    /// By slot: a number or a reference, or nothing to leave the field out.
    using changes = std::map<int, std::optional<std::uint64_t>>;

    /// `added` bounds the bytes to come.
    editor(byte_span old, std::size_t added)
        : out_(capacity_for(old.size() + added)), padding_((alignment - old.size() % alignment) % alignment) {
        out_.Pad(padding_);
        if (!old.empty()) out_.PushBytes(old.data(), old.size());
        out_.TrackMinAlign(alignment);
        start_ = out_.GetSize();
    }

    reference kept(const table& old) const { return start_ - static_cast<reference>(old.position()); }

    /// A vector whose items have this many bytes.
    reference data(byte_span bytes, std::size_t width = 1) {
        out_.ForceVectorAlignment(bytes.size(), 1, alignment);
        const reference made = out_.CreateVector(bytes.data(), bytes.size()).o;
        flatbuffers::WriteScalar(out_.GetCurrentBufferPointer(), static_cast<reference>(bytes.size() / width));
        return made;
    }
    reference list(const dims& numbers) {
        return out_.CreateVector(std::vector<std::int32_t>(numbers.begin(), numbers.end())).o;
    }
    reference text(std::string_view letters) { return out_.CreateString(letters.data(), letters.size()).o; }
    reference tables(const std::vector<reference>& items) {
        return out_.CreateVector(std::vector<flatbuffers::Offset<void>>(items.begin(), items.end())).o;
    }

    /// A table like `old`, which may be absent. `kinds` has a letter for each slot: o, or the bytes of a number.
    reference changed(const table& old, std::string_view kinds, changes fields) {
        for (int slot = 0; old && slot < old.slots(); ++slot) {
            if (!old.has(slot) || fields.contains(slot)) continue;
            require(slot < std::ssize(kinds), "its source has a field that is newer than ingrain, and would be lost");
            switch (kinds[at(slot)]) {
            case 'o': fields[slot] = start_ - old.target(slot); break;
            case '1': fields[slot] = old.number<std::uint8_t>(slot); break;
            case '4': fields[slot] = old.number<std::uint32_t>(slot); break;
            default: fields[slot] = old.number<std::uint64_t>(slot); break;
            }
        }
        const reference begun = out_.StartTable();
        for (const auto& [slot, field] : fields) {
            if (!field) continue;
            switch (kinds[at(slot)]) {
            case 'o': out_.AddOffset(field_at(slot), flatbuffers::Offset<void>(static_cast<reference>(*field))); break;
            case '1': out_.AddElement(field_at(slot), static_cast<std::uint8_t>(*field)); break;
            case '4': out_.AddElement(field_at(slot), static_cast<std::uint32_t>(*field)); break;
            default: out_.AddElement(field_at(slot), *field); break;
            }
        }
        return out_.EndTable(begun);
    }

    /// The file, in the editor's own memory. It ends as the old one did, so an appended archive stays readable.
    std::span<unsigned char> finished(reference root, const char* identifier) {
        out_.Finish(flatbuffers::Offset<void>(root), identifier);
        return {out_.GetBufferPointer(), out_.GetSize() - padding_};
    }
    file_bytes finish(reference root, const char* identifier) {
        const byte_span made = finished(root, identifier);
        return {made.begin(), made.end()};
    }

private:
    static constexpr std::size_t alignment = 16;

    /// Growing would hold the file twice.
    static std::size_t capacity_for(std::size_t bytes) {
        require(bytes < FLATBUFFERS_MAX_BUFFER_SIZE, "it would be larger than a FlatBuffer can be");
        return bytes + 1024;
    }

    flatbuffers::FlatBufferBuilder out_;
    std::size_t padding_;
    reference start_ = 0;
};

} // namespace ingrain::detail::lite
