/// FlatBuffers tables by slot number, each part verified as it is read. Code from flatc would tie users to one exact
/// version of FlatBuffers.
#pragma once

#include <ingrain/io/bytes/stored_numbers.hpp>
#include <ingrain/io/models/import/dims.hpp>

#include <flatbuffers/flatbuffers.h>

#include <cstring>
#include <span>

namespace ingrain::detail::lite {

using namespace importing;

using byte_span = std::span<const unsigned char>;

template <class Number>
concept wire_number = std::is_arithmetic_v<Number> && !std::same_as<Number, bool>;

/// Files do not always align their data.
template <wire_number Number, wire_number Wide = Number> std::vector<Wide> numbers_in(byte_span bytes) {
    std::vector<Wide> all(bytes.size() / sizeof(Number));
    if (std::same_as<Number, Wide> && std::endian::native == std::endian::little && !all.empty())
        std::memcpy(all.data(), bytes.data(), all.size() * sizeof(Number));
    else
        for (std::size_t index = 0; index < all.size(); ++index)
            all[index] = static_cast<Wide>(load_number<Number>(&bytes[index * sizeof(Number)], std::endian::little));
    return all;
}

constexpr flatbuffers::voffset_t field_at(int slot) { return static_cast<flatbuffers::voffset_t>(4 + 2 * slot); }

inline bool has_identifier(byte_span file, std::string_view identifier) {
    return file.size() >= 8 && std::memcmp(&file[4], identifier.data(), 4) == 0;
}

template <class Value>
concept slot_value = std::is_arithmetic_v<Value> || std::is_enum_v<Value> || std::same_as<Value, dims>;

/// A field of a table in the schema.
template <slot_value Value> struct typed_slot {
    int slot = 0;
    int fallback = 0; ///< Where a file leaves it out.
};

/// The default one is absent, and all its fields have their defaults.
class table {
public:
    table() = default;

    /// The file's bytes must be aligned to 8, and outlive all its tables.
    static table root(byte_span file) {
        require(file.size() < FLATBUFFERS_MAX_BUFFER_SIZE, "it is larger than a FlatBuffer can be");
        table whole;
        whole.file_ = file;
        return whole.table_at(whole.follow(0));
    }

    explicit operator bool() const { return table_ != nullptr; }
    std::size_t position() const { return at(reinterpret_cast<const unsigned char*>(table_) - file_.data()); }
    /// No slot from this one on has a field.
    int slots() const { return (flatbuffers::ReadScalar<flatbuffers::voffset_t>(table_->GetVTable()) - 4) / 2; }
    bool has(int slot) const { return table_ != nullptr && table_->CheckField(field_at(slot)); }

    template <wire_number Number> Number number(int slot, Number fallback = 0) const {
        if (!has(slot)) return fallback;
        check(verifier().Verify<Number>(place_of(slot)));
        return table_->GetField<Number>(field_at(slot), fallback);
    }
    bool flag(int slot) const { return number<std::uint8_t>(slot) != 0; }

    /// Where a field that it has lies in the file.
    std::size_t place_of(int slot) const { return position() + table_->GetOptionalFieldOffset(field_at(slot)); }
    /// Where the table, vector or string in a slot lies in the file.
    std::size_t target(int slot) const { return follow(place_of(slot)); }
    table child(int slot) const { return has(slot) ? table_at(target(slot)) : table{}; }

    /// The contents of a vector whose items have this many bytes.
    byte_span bytes(int slot, std::size_t width = 1) const {
        if (!has(slot)) return {};
        std::size_t end = 0;
        check(verifier().VerifyVectorOrString(&file_[target(slot)], width, &end));
        return file_.first(end).subspan(target(slot) + sizeof(flatbuffers::uoffset_t));
    }

    std::string_view text(int slot) const {
        const byte_span letters = bytes(slot);
        return {reinterpret_cast<const char*>(letters.data()), letters.size()};
    }

    /// A vector of int32 that is short in any sound file.
    dims list(int slot) const {
        constexpr std::size_t most = 4096;
        require(count(slot) <= most, "it has a list of ", count(slot), " indices or extents; the limit is ", most);
        return numbers_in<std::int32_t, std::int64_t>(bytes(slot, 4));
    }

    template <slot_value Value> Value get(typed_slot<Value> field) const {
        if constexpr (std::same_as<Value, dims>)
            return list(field.slot);
        else if constexpr (wire_number<Value>)
            return number(field.slot, static_cast<Value>(field.fallback));
        else
            return static_cast<Value>(number(field.slot, static_cast<std::uint8_t>(field.fallback)));
    }

    /// Of a vector of tables.
    std::size_t count(int slot) const { return bytes(slot, 4).size() / 4; }
    table item(int slot, std::int64_t index, std::string_view what = "entry") const {
        require(0 <= index && at(index) < count(slot), "it is corrupt: there is no ", what, " ", index);
        return table_at(follow(target(slot) + 4 + 4 * at(index)));
    }
    std::vector<table> items(int slot) const {
        std::vector<table> all;
        for (const std::size_t total = count(slot); all.size() < total;) all.push_back(item(slot, std::ssize(all)));
        return all;
    }

private:
    static void check(bool sound) { require(sound, "it is truncated or corrupt: an offset in it leads nowhere"); }
    flatbuffers::Verifier verifier() const { return {file_.data(), file_.size()}; }

    std::size_t follow(std::size_t place) const {
        const flatbuffers::uoffset_t offset = verifier().VerifyOffset(place);
        check(offset != 0);
        return place + offset;
    }

    table table_at(std::size_t place) const {
        flatbuffers::Verifier checker = verifier();
        check(checker.VerifyTableStart(&file_[place]));
        table found = *this;
        found.table_ = reinterpret_cast<const flatbuffers::Table*>(&file_[place]);
        return found;
    }

    byte_span file_;
    const flatbuffers::Table* table_ = nullptr;
};

} // namespace ingrain::detail::lite
