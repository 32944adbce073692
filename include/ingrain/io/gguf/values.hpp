/// The values of a GGUF file's metadata, as views of its bytes.
#pragma once

#include <ingrain/io/bytes/json.hpp>
#include <ingrain/io/bytes/stored_file.hpp>

#include <array>
#include <bit>
#include <cstring>

namespace ingrain::detail::gguf {

using byte_view = std::span<const unsigned char>;

/// By their numbers in a file.
enum class kind : std::uint8_t { u8, i8, u16, i16, u32, i32, f32, boolean, string, list, u64, i64, f64 };

/// Of one value. A string or a list has at least these.
constexpr std::size_t least_bytes(kind type) {
    constexpr std::size_t each[] = {1, 1, 2, 2, 4, 4, 4, 1, 8, 12, 8, 8, 8};
    return each[static_cast<std::size_t>(type)];
}

/// Reads from the front of some bytes. Once it has run out, it gives zeros and empty strings.
class cursor {
public:
    explicit cursor(byte_view all) : rest_(all) {}

    bool ran_out() const { return ran_out_; }
    byte_view rest() const { return rest_; }
    /// What has been read since `rest()` was `earlier`.
    byte_view since(byte_view earlier) const { return earlier.first(earlier.size() - rest_.size()); }

    byte_view take(std::uint64_t count) {
        if (ran_out_ = ran_out_ || count > rest_.size(); ran_out_) return {};
        const auto size = static_cast<std::size_t>(count);
        return std::exchange(rest_, rest_.subspan(size)).first(size);
    }
    template <class Number>
        requires std::is_arithmetic_v<Number>
    Number next() {
        std::array<unsigned char, sizeof(Number)> bytes{};
        std::ranges::copy(take(bytes.size()), bytes.begin());
        if constexpr (std::endian::native != std::endian::little) std::ranges::reverse(bytes);
        return std::bit_cast<Number>(bytes);
    }
    std::string_view string() { return as_text(take(next<std::uint64_t>())); }

    /// A long string is given as its start, and a list as null without being passed.
    nlohmann::json scalar(kind type) {
        switch (type) {
        case kind::u8: return next<std::uint8_t>();
        case kind::i8: return whole(next<std::int8_t>());
        case kind::u16: return next<std::uint16_t>();
        case kind::i16: return whole(next<std::int16_t>());
        case kind::u32: return next<std::uint32_t>();
        case kind::i32: return whole(next<std::int32_t>());
        case kind::u64: return next<std::uint64_t>();
        case kind::i64: return whole(next<std::int64_t>());
        case kind::f32: return next<float>();
        case kind::f64: return next<double>();
        case kind::boolean: return next<std::uint8_t>() != 0;
        case kind::string: return string().substr(0, 256);
        default: return nullptr;
        }
    }

private:
    /// As a parser of JSON would type it.
    static nlohmann::json whole(std::int64_t number) {
        return number < 0 ? nlohmann::json(number) : nlohmann::json(static_cast<std::uint64_t>(number));
    }

    byte_view rest_;
    bool ran_out_ = false;
};

struct value {
    kind type = kind::u8; ///< Of the elements, if it is a list.
    bool is_list = false;
    std::size_t count = 1;
    byte_view elements{};
    byte_view entry{}; ///< All of it as the file has it, from its key on.

    bool is_list_of(kind wanted) const { return is_list && type == wanted; }

    /// Lists that are longer than a model's layers are only described.
    nlohmann::json as_json() const {
        cursor in(elements);
        if (!is_list) return in.scalar(type);
        if (count > 256 || type == kind::string || type == kind::list) return text<48>{"a list of ", count}.view();
        nlohmann::json all = nlohmann::json::array();
        while (all.size() < count) all.push_back(in.scalar(type));
        return all;
    }
};

} // namespace ingrain::detail::gguf
