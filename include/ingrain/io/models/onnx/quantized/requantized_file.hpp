/// What a quantised file's integers, scales and zero points become. A tensor that several nodes read stays one for as
/// long as they agree on its values.
#pragma once

#include <ingrain/io/models/import/requantizer.hpp>
#include <ingrain/io/models/onnx/import/constants.hpp>

namespace ingrain::detail::importing::from_onnx {

class requantized_file {
public:
    /// `readers` tells how often the whole file reads each name.
    requantized_file(const source& from, const description& model, const std::map<std::string_view, int>& readers) {
        const quantized_plan& plan = *from.quantized;
        if (plan.settings.empty()) return;
        const requantizer present(model);
        std::map<const tensor_proto*, grid> grids;
        for (const stored_tensor& each : model.stored) {
            const tensor_proto* const old = from.places[at(each.place)].tensor;
            const auto coded = plan.tensors.find(old);
            if (coded == plan.tensors.end()) continue;
            quantized_values now = present.of(each);
            if (!onnx::is_real(old->type))
                tensors[old] = onnx::make_tensor(old->name, old->type, each.shape, now.integers);
            else if (each.resized || now.on != coded->second.coding.own ||
                     now.integers != quantized(now.on, old->values<float>(), each.shape).integers)
                tensors[old] = onnx::make_tensor(old->name, data_type::float32, each.shape, model.values_of(each));
            grids[old] = std::move(now.on);
        }
        for (const grid_settings& each : plan.settings) {
            if (each.activations < 0 && !grids.contains(each.stored)) continue;
            const grid& on = each.activations < 0 ? grids[each.stored] : present.activations(each.activations);
            for (const setting& scale : each.scales) wish(scale, data_type::float32, on.scales);
            for (const setting& zero : each.zeros) wish(zero, zero.value.type, on.zeros);
        }
        for (const auto& [label, wishes] : wishes_) grant(label, wishes, readers.at(label));
    }

    /// A new initializer, and the inputs that read it in place of the one that it is named after.
    struct copy {
        tensor_proto tensor;
        std::vector<slot> readers{};
    };

    std::map<const tensor_proto*, tensor_proto> tensors; ///< The new contents of the file's own.
    std::map<std::string_view, dims> shapes;             ///< Of the scales and zero points that have others now.
    std::vector<copy> copies;

private:
    struct wished {
        const setting* old = nullptr;
        std::optional<tensor_proto> now{}; ///< None if it stays.
    };

    /// One zero point may stand for those of all channels.
    template <number Value> void wish(const setting& old, data_type type, std::vector<Value> numbers) {
        const std::vector<Value> before = old.value.values<Value>();
        if (before.size() == 1) numbers.resize(1);
        dims extents = old.value.dims;
        std::ranges::replace(extents, std::ssize(before), std::ssize(numbers));
        wished& made = wishes_[old.where.name()].emplace_back(wished{&old});
        if (numbers != before) made.now = onnx::make_tensor(std::string(old.where.name()), type, extents, numbers);
    }

    void grant(std::string_view label, const std::vector<wished>& wishes, int readers) {
        const tensor_proto* const stored = wishes.front().old->tensor;
        std::set<slot> moving;
        for (const wished& each : wishes)
            if (each.now) moving.insert(each.old->where);
        const bool replaces = stored != nullptr && std::cmp_equal(moving.size(), readers);
        std::map<std::pair<dims, std::string_view>, std::size_t> made;
        for (const wished& each : wishes) {
            if (!each.now || moving.erase(each.old->where) == 0) continue;
            if (replaces) {
                const tensor_proto& first = tensors.try_emplace(stored, *each.now).first->second;
                if (first.dims != stored->dims) shapes[label] = first.dims;
                if (first.dims == each.now->dims && first.data.view == each.now->data.view) continue;
            }
            const auto [found, is_new] = made.try_emplace({each.now->dims, each.now->data.view}, copies.size());
            if (is_new) copies.push_back({*each.now});
            copies[found->second].readers.push_back(each.old->where);
        }
    }

    std::map<std::string_view, std::vector<wished>> wishes_; ///< By the name that is read.
};

} // namespace ingrain::detail::importing::from_onnx
