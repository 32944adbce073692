/// Hashes by which a run that goes on knows its data. They are in checkpoints, so they never change.
#pragma once

#include <ingrain/train/dataset.hpp>

#include <bit>

namespace ingrain {

/// Of a sequence of numbers, at float32's precision whatever their type. It is never 0, which stands for unknown.
class fingerprint {
public:
    void add_bits(std::uint64_t bits) { state_ = std::rotl((state_ ^ bits) * 0x9e3779b97f4a7c15U, 29); }

    template <tensor_data Data> void add(const Data& values) {
        detail::with_elements(values, [&](auto source) {
            for (std::size_t left = values.size(); left > 0; --left, ++source)
                add_bits(std::bit_cast<std::uint32_t>(static_cast<float>(*source) + 0.0F));
        });
    }

    std::uint64_t value() const { return state_ | 1U; }

private:
    std::uint64_t state_ = 0xcbf29ce484222325U;
};

namespace detail {

inline std::uint64_t order_fingerprint(std::span<const std::size_t> order) {
    fingerprint made;
    for (const std::size_t sample : order) made.add_bits(sample);
    return made.value();
}

/// Of small data as a whole, and of large data the first samples in `order`. It is 0 if they cannot be read, or if
/// reading them might change what the data set gives later.
template <dataset Data> std::uint64_t values_fingerprint(Data& data, std::span<const std::size_t> order) {
    constexpr std::size_t samples_at_once = 16, enough_values = std::size_t{1} << 18U;
    if (stateful<Data>) return 0;
    fingerprint made;
    batch_of<Data> filled;
    for (std::size_t first = 0, values = 0; first < order.size() && values < enough_values; first += samples_at_once) {
        if (!data.gather(order.subspan(first, std::min(samples_at_once, order.size() - first)), filled)) return 0;
        for_each_tensor(filled, [&](std::size_t /*index*/, const auto& column) {
            made.add(column);
            values += column.size();
        });
    }
    return made.value();
}

} // namespace detail
} // namespace ingrain
