/// Recognises a tensor in another graph of the same model, where it has another id.
#pragma once

#include <ingrain/ir/program.hpp>

#include <bit>
#include <map>
#include <vector>

namespace ingrain::detail {

/// Gives tensors that are computed alike the same number, in one graph or in several of one model.
class value_numbers {
public:
    /// By tensor.
    list<int> of(const program& p) {
        list<int> numbers(p.tensors.size(), 0);
        for (const parameter_record& each : p.parameters) numbers[each.tensor] = named(0, p.name(each.name));
        for (const port& each : p.ports)
            if (each.kind == port_kind::input) numbers[each.tensor] = named(1, p.name(each.name));
        for (int id = 1; id < p.tensors.size(); ++id)
            if (const tensor_record& each = p.tensors[id]; each.storage > storage::workspace)
                numbers[id] = number_of({2, static_cast<int>(each.storage), static_cast<int>(each.element),
                                         std::bit_cast<std::int64_t>(each.literal), each.offset});
        for (const node& step : p.nodes) {
            key words{3, step.op->id};
            words.insert(words.end(), std::begin(step.options.words), std::end(step.options.words));
            for (const operand& use : step.operands) {
                const tensor_record& record = p.tensors[use.tensor];
                words.insert(words.end(), {use.index, numbers[use.tensor], static_cast<int>(record.element)});
                words.insert(words.end(), std::begin(record.shape.extents), std::end(record.shape.extents));
            }
            const int whole = number_of(words);
            for (const operand& use : step.operands)
                if (writes(use.access)) numbers[use.tensor] = number_of({4, whole, use.index});
        }
        return numbers;
    }

private:
    using key = std::vector<std::int64_t>;

    int number_of(const key& words) { return known_.emplace(words, static_cast<int>(known_.size()) + 1).first->second; }
    int named(int kind, std::string_view label) {
        key words{kind};
        words.insert(words.end(), label.begin(), label.end());
        return number_of(words);
    }

    std::map<key, int> known_;
};

} // namespace ingrain::detail
