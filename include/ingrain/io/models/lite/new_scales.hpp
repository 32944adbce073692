/// Gives tensors other scales and zero points: over the old bytes where those fit and are the tensor's alone, and
/// otherwise in a new table.
#pragma once

#include <ingrain/io/models/lite/editor.hpp>
#include <ingrain/io/models/lite/source.hpp>

namespace ingrain::detail::lite {

/// The vectors of a QuantizationParameters, by slot. The least and the greatest real are there if `old` has them.
inline std::map<int, file_bytes> vectors_for(const grid& on, const table& old) {
    using field = slot::quantization;
    std::map<int, file_bytes> all;
    append_little_endian<float>(on.scales, all[field::scales]);
    append_little_endian<std::int64_t>(on.zeros, all[field::zeros]);
    std::vector<float> lows, highs;
    for (std::size_t channel = 0; channel < on.scales.size(); ++channel) {
        lows.push_back(on.low(channel));
        highs.push_back(on.high(channel));
    }
    if (old.count(field::min) > 0) append_little_endian<float>(lows, all[field::min]);
    if (old.count(field::max) > 0) append_little_endian<float>(highs, all[field::max]);
    return all;
}

inline std::size_t width_of_vector(int slot) { return slot == slot::quantization::zeros ? 8 : 4; }

/// A QuantizationParameters like `old`, which may be absent.
inline editor::reference quantization_table(editor& out, const grid& on, const table& old = {}) {
    editor::changes fields;
    for (const auto& [slot, bytes] : vectors_for(on, old)) fields[slot] = out.data(bytes, width_of_vector(slot));
    return out.changed(old, slot::quantization::kinds, fields);
}

class new_scales {
public:
    explicit new_scales(const source_file& file) : file_(file) {
        for (const table& graph : file.root.items(slot::model::subgraphs))
            for (const table& tensor : graph.items(slot::subgraph::tensors))
                for (int slot = slot::quantization::min; slot <= slot::quantization::zeros; ++slot)
                    if (const table rule = tensor.child(slot::tensor::quantization); rule.has(slot))
                        ++users_[rule.target(slot)];
    }

    void set(address where, const grid& on) {
        const table tensor = file_.tensor(where), rule = tensor.child(slot::tensor::quantization);
        const grid old = grid_of(tensor);
        if (on.scales == old.scales && on.zeros == old.zeros) return;
        std::map<std::size_t, file_bytes> found;
        for (auto& [slot, now] : vectors_for(on, rule)) {
            if (slot == slot::quantization::zeros && on.zeros == old.zeros) continue;
            const byte_span before = rule.bytes(slot, width_of_vector(slot));
            if (before.size() != now.size() || users_[rule.target(slot)] > 1) {
                rebuilt_[where] = on;
                return;
            }
            found[at(before.data() - file_.bytes.data())] = std::move(now);
        }
        patches_.merge(found);
    }

    /// By where they overwrite the file.
    const std::map<std::size_t, file_bytes>& patches() const { return patches_; }
    /// The tensors that need a new table.
    const std::map<address, grid>& rebuilt() const { return rebuilt_; }

private:
    const source_file& file_;
    std::map<std::size_t, int> users_; ///< Of each vector.
    std::map<std::size_t, file_bytes> patches_;
    std::map<address, grid> rebuilt_;
};

} // namespace ingrain::detail::lite
