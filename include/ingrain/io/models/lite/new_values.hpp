/// The bytes and the scales that a model's present values are written as, in each tensor's own type.
#pragma once

#include <ingrain/io/models/import/requantizer.hpp>
#include <ingrain/io/models/lite/new_head.hpp>
#include <ingrain/io/models/lite/quantization.hpp>

namespace ingrain::detail::lite {

struct tensor_contents {
    element_type type = element_type::float32;
    file_bytes data{};
    std::optional<grid> on{};

    friend bool operator==(const tensor_contents&, const tensor_contents&) = default;
};

inline tensor_contents contents_of(element_type type, quantized_values numbers) {
    const std::size_t width = type == element_type::int32 ? 4 : type == element_type::int16 ? 2 : 1;
    tensor_contents made{type, {}, std::move(numbers.on)};
    made.data.reserve(width * numbers.integers.size());
    for (const std::int32_t each : numbers.integers)
        for (std::size_t byte = 0; byte < width; ++byte)
            made.data.push_back(static_cast<unsigned char>(static_cast<std::uint32_t>(each) >> 8 * byte));
    return made;
}

class new_values {
public:
    new_values(const source_file& file, const description& model, const new_head& head)
        : file_(file), model_(model), head_(head) {}

    const grid& activations(int which) const { return present_.activations(which); }

    std::vector<float> reals(const replacement& each) const {
        const places origins = each.from->origins();
        return model_.reals.read(each.transposed ? origins.transposed(each.from->shape[0]) : origins);
    }

    /// Whether it is a copy for an operand that read the result of a DEQUANTIZE, and so is float32.
    bool is_widened(const replacement& each) const {
        const table graph = file_.subgraph(each.where.tensor.first);
        return std::ranges::any_of(each.where.operands, [&](const operand& use) {
            const dims listed = use.first < 0
                                    ? graph.list(slot::subgraph::outputs)
                                    : graph.item(slot::subgraph::operators, use.first).list(slot::node::inputs);
            return listed[at(use.second)] != each.where.tensor.second;
        });
    }

    tensor_contents of(const replacement& each) const {
        const table old = file_.tensor(each.where.tensor);
        tensor_contents made{is_widened(each) ? element_type::float32 : type_of(old)};
        if (made.type == element_type::float32) {
            append_little_endian<float>(reals(each), made.data);
        } else if (made.type == element_type::float16) {
            std::vector<std::uint16_t> halves;
            for (const float number : reals(each)) {
                require(!(std::abs(number) >= 65520) || std::isinf(number), "its tensor ", in_quotes(each.from->name),
                        " is float16, and has been given a value beyond that type");
                halves.push_back(narrow_float16(number));
            }
            append_little_endian<std::uint16_t>(halves, made.data);
        } else {
            made = contents_of(made.type, in_integers(each));
        }
        return made;
    }

private:
    /// Another signature's tensor has the imported one's integers if it had them before, and otherwise its own.
    quantized_values in_integers(const replacement& each) const {
        const address imported = file_.places[at(each.from->place)].tensor;
        const table old = file_.tensor(each.where.tensor), original = file_.tensor(imported);
        if (each.from->coding.sort >= coding::kind::weight && !each.transposed && grid_of(old) == grid_of(original))
            return present_.of(*each.from);
        const dims extents = head_.shape_of(each);
        const std::vector<float> numbers = reals(each);
        const grid own = coding_of(file_, each.where.tensor).own;
        return quantized(covering(each.from->resized ? own.emptied_for(extents) : own, numbers, extents), numbers,
                         extents);
    }

    const source_file& file_;
    const description& model_;
    const new_head& head_;
    const requantizer present_{model_};
};

} // namespace ingrain::detail::lite
