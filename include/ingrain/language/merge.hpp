/// Writes a model's folder again, with an adapter added into its weights.
#pragma once

#include <ingrain/language/adapter.hpp>

#include <list>

namespace ingrain {
namespace detail {

/// To the nearest, and from a tie to the even one. It must be finite, and overflows to infinity.
inline std::uint16_t narrowed(weight_type type, float value) {
    const auto bits = std::bit_cast<std::uint32_t>(value);
    const auto rounded = [](std::uint32_t all, unsigned dropped) {
        return (all + (1U << (dropped - 1)) - 1 + (all >> dropped & 1U)) >> dropped;
    };
    if (type == weight_type::bfloat16) return static_cast<std::uint16_t>(rounded(bits, 16));
    const float size = std::abs(value);
    const std::uint32_t half = size < 0x1p-14F ? static_cast<std::uint32_t>(std::nearbyint(size * 0x1p24F))
                                               : std::min(rounded((bits & 0x7fffffffU) - (112U << 23U), 13), 0x7c00U);
    return static_cast<std::uint16_t>(half | (bits >> 16U & 0x8000U));
}

/// A stored matrix, and the layer of the adapter that it gains.
struct merged_weight {
    const std::string* label;
    const stored_tensor* stored;
    const adapter::layer* change;
};

/// A row at a time: weight[row] += scale * left[row] * right.
inline status write_merged(output_file& file, const merged_weight& weight, bool transposed) {
    const auto& [options, a, b] = *weight.change;
    const weight_type type = weight.stored->type.value_or(weight_type::float32);
    const std::size_t rows = weight.stored->shape[0], columns = weight.stored->shape[1], rank = a.shape()[0];
    const auto size = static_cast<std::size_t>(bytes_of(type));
    std::vector<float> right(rank * columns), sums(columns);
    for (std::size_t at = 0; at < right.size(); ++at)
        right[at] = transposed ? b.data()[at % columns * rank + at / columns] : a.data()[at];
    const auto scale = static_cast<float>(options.alpha / options.rank);
    file_bytes bytes(rows * columns * size);
    for (std::size_t row = 0; row < rows; ++row) {
        std::ranges::fill(sums, 0.0F);
        for (std::size_t inner = 0; inner < rank; ++inner) {
            const float left = transposed ? a.data()[inner * rows + row] : b.data()[row * rank + inner];
            const float* next = right.data() + inner * columns;
            for (float& sum : sums) sum += left * *next++;
        }
        for (std::size_t at = row * columns * size; const float sum : sums) {
            const float value = widened(type, weight.stored->bytes.data() + at) + scale * sum;
            if (type == weight_type::float32) {
                std::memcpy(&bytes[at], &value, size);
            } else {
                const std::uint16_t half = narrowed(type, value);
                std::memcpy(&bytes[at], &half, size);
            }
            if (!is_finite(value) || !is_finite(widened(type, reinterpret_cast<const std::byte*>(&bytes[at]))))
                return status(failure::not_finite, "'", *weight.label,
                              "' would not be finite in its stored type once it is merged");
            at += size;
        }
    }
    file.write(bytes);
    return file.state();
}

/// The file as it is, but for the weights that lie in it.
inline status write_merged_file(output_file& file, std::span<const unsigned char> rest,
                                const std::vector<merged_weight>& in_order, bool transposed) {
    for (const merged_weight& each : in_order) {
        const auto* const first = reinterpret_cast<const unsigned char*>(each.stored->bytes.data());
        if (std::less{}(first, rest.data()) || !std::less{}(first, rest.data() + rest.size())) continue;
        const auto before = static_cast<std::size_t>(first - rest.data());
        file.write(rest.first(before));
        if (status written = write_merged(file, each, transposed); !written) return written;
        rest = rest.subspan(before + each.stored->bytes.size());
    }
    file.write(rest);
    return file.state();
}

/// Those besides the weights, with config.json last.
inline std::vector<std::string> companions_of(const language_model& model) {
    std::vector<std::string> names;
    if (model.weight_files().front().name != whole_weights) names.emplace_back(weight_index);
    for (const char* each : companion_files)
        if (is_present(inside(model.folder(), each))) names.emplace_back(each);
    return names;
}

} // namespace detail

/// The files that `save_merged` would write, or why it would refuse. It never writes over the model itself.
inline result<std::vector<std::string>> files_merged_in(const language_model& model, const std::string& folder) {
    if (model.folder().empty())
        return status(failure::invalid_argument, "only a model that was read from a folder can be merged");
    std::vector<std::string> names = detail::companions_of(model);
    for (const detail::weight_file& each : model.weight_files()) names.push_back(each.name);
    for (const std::string& each : names)
        if (same_file(detail::inside(folder, each), detail::inside(model.folder(), each)))
            return detail::file_complaint(folder, "its ", each, " is the base model's own; name another folder");
    return detail::check_export_folder(folder, names);
}

/// A whole folder that transformers loads, with the model's shards, tokenizer and stored types: a sum is rounded to its
/// weight's type. No file takes its place before all have been written.
inline status try_save_merged(const language_model& model, const adapter& tuned, const std::string& folder) {
    if (status usable = files_merged_in(model, folder); !usable) return usable;
    if (status usable = tuned.fits(model); !usable) return usable;
    if (status usable = model.unchanged(); !usable) return usable;
    if (status made = detail::make_folder(folder); !made) return made;
    std::vector<detail::merged_weight> changed;
    for (const auto& [label, each] : tuned.layers()) changed.push_back({&label, model.find(label + ".weight"), &each});
    std::ranges::sort(changed, std::less{},
                      [](const detail::merged_weight& each) { return each.stored->bytes.data(); });

    std::list<output_file> files;
    const auto copy_of = [&](const std::string& each) -> output_file& {
        return files.emplace_back(detail::inside(folder, each),
                                  file_rights{0666, {detail::inside(model.folder(), each)}});
    };
    for (const detail::weight_file& each : model.weight_files())
        if (status written = detail::write_merged_file(copy_of(each.name), each.content.bytes(), changed,
                                                       model.config().family == decoder_family::gpt2);
            !written)
            return written;
    for (const std::string& each : detail::companions_of(model)) {
        result<detail::file_bytes> content = detail::read_file(detail::inside(model.folder(), each));
        if (!content) return status(content);
        copy_of(each).write(content.value());
        if (!files.back().state()) return files.back().state();
    }
    for (output_file& each : files)
        if (status published = each.commit(); !published) return published;
    return {};
}

inline void save_merged(const language_model& model, const adapter& tuned, const std::string& folder) {
    try_save_merged(model, tuned, folder).check();
}

} // namespace ingrain
