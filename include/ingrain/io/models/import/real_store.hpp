/// The importer's real numbers, by their places. Those of a file stay in the file until they are given new values.
#pragma once

#include <ingrain/io/bytes/stored_numbers.hpp>
#include <ingrain/io/models/import/places.hpp>

#include <map>

namespace ingrain::detail::importing {

/// Numbers that never change, and need not be aligned.
struct real_block {
    std::shared_ptr<const void> owner;
    const unsigned char* bytes = nullptr;
    std::size_t count = 0;
    number_format format{}; ///< Of f32, f16 or bf16.

    static real_block of(std::vector<float> numbers) {
        return sharing(std::make_shared<const std::vector<float>>(std::move(numbers)));
    }
    static real_block sharing(const std::shared_ptr<const std::vector<float>>& held) {
        return {held,
                reinterpret_cast<const unsigned char*>(held->data()),
                held->size(),
                {stored_type::f32, std::endian::native}};
    }

    float operator[](std::int64_t index) const {
        if (format.type == stored_type::f32) return load_number<float>(bytes + 4 * index, format.order);
        const auto bits = load_number<std::uint16_t>(bytes + 2 * index, format.order);
        return format.type == stored_type::f16 ? widen_half(bits) : widen_brain_half(bits);
    }

    void copy(std::int64_t first, std::int64_t stride, std::span<float> target) const {
        if (stride == 1) {
            decode_numbers(bytes + at(first) * format.bytes(), format, target);
            return;
        }
        for (float& each : target) each = (*this)[std::exchange(first, first + stride)];
    }
};

/// Copies share their blocks, and a write replaces those that it touches.
class real_store {
public:
    std::size_t size() const { return size_; }

    void add(real_block block) {
        const std::size_t first = std::exchange(size_, size_ + block.count);
        if (block.count > 0) blocks_.push_back({static_cast<std::int64_t>(first), std::move(block)});
    }

    float operator[](std::uint32_t place) const {
        const entry& holder = blocks_[block_at(place)];
        return holder.numbers[place - holder.first];
    }

    /// The block that has this place.
    const real_block& block_of(std::size_t place) const {
        return blocks_[block_at(static_cast<std::int64_t>(place))].numbers;
    }

    std::vector<float> read(const places& where) const {
        std::vector<float> all(where.size());
        float* next = all.data();
        for_each_piece(where, [&](std::size_t block, std::int64_t first, std::int64_t count, std::int64_t stride) {
            blocks_[block].numbers.copy(first, stride, {std::exchange(next, next + count), at(count)});
        });
        return all;
    }

    void write(const places& where, std::span<const float> numbers) {
        std::map<std::size_t, std::shared_ptr<std::vector<float>>> changed;
        const float* next = numbers.data();
        for_each_piece(where, [&](std::size_t block, std::int64_t first, std::int64_t count, std::int64_t stride) {
            auto& own = changed[block];
            if (const real_block& old = blocks_[block].numbers; !own)
                old.copy(0, 1, *(own = std::make_shared<std::vector<float>>(old.count)));
            for (float* const target = own->data(); count > 0; --count, first += stride) target[first] = *next++;
        });
        for (const auto& [block, own] : changed) blocks_[block].numbers = real_block::sharing(own);
    }

    /// In any order, and once for each place.
    template <std::predicate<float> Test> bool all_of(const places& where, const Test& test) const {
        for (const auto [first, end] : where.ranges())
            for (std::int64_t place = first; place < end;) {
                const auto& [start, numbers] = blocks_[block_at(place)];
                const std::int64_t stop = std::min<std::int64_t>(end, start + static_cast<std::int64_t>(numbers.count));
                for (; place < stop; ++place)
                    if (!test(numbers[place - start])) return false;
            }
        return true;
    }

    bool all_are(const places& where, float number) const {
        return all_of(where, [number](float each) { return each == number; });
    }

    /// Of two sequences of one length, a row at a time, so that those which differ cost little.
    bool same_bits(const places& a, const places& b, std::size_t row) const {
        for (std::size_t done = 0; done < a.size(); done += row) {
            const places part = places::consecutive(done, std::min(row, a.size() - done));
            const std::vector<float> left = read(a.picked(part)), right = read(b.picked(part));
            if (std::memcmp(left.data(), right.data(), left.size() * sizeof(float)) != 0) return false;
        }
        return true;
    }

private:
    struct entry {
        std::int64_t first = 0;
        real_block numbers;

        bool holds(std::int64_t place) const { return first <= place && at(place - first) < numbers.count; }
    };

    std::size_t block_at(std::int64_t place) const {
        return at(std::ranges::upper_bound(blocks_, place, {}, &entry::first) - blocks_.begin() - 1);
    }

    /// Calls visit(block, first, count, stride) for each line of `where`, or each place of a line that leaves its
    /// block.
    template <std::invocable<std::size_t, std::int64_t, std::int64_t, std::int64_t> Visit>
    void for_each_piece(const places& where, const Visit& visit) const {
        std::size_t block = 0;
        where.for_each_line([&](std::int64_t first, std::int64_t count, std::int64_t stride) {
            for (; count > 0; --count, first += stride) {
                if (!blocks_[block].holds(first)) block = block_at(first);
                const bool whole = blocks_[block].holds(first + (count - 1) * stride);
                visit(block, first - blocks_[block].first, whole ? count : 1, stride);
                if (whole) return;
            }
        });
    }

    std::vector<entry> blocks_;
    std::size_t size_ = 0;
};

} // namespace ingrain::detail::importing
