/// All that a kernel knows at compile time. It holds no name and no address, so equal layers have equal signatures
/// and share one instantiation.
#pragma once

#include <ingrain/ir/derivation.hpp>

namespace ingrain {

struct operand_info {
    ingrain::shape shape;
    dtype element = dtype::real;
    ingrain::role role = role::input;
    int index = 0;
    ingrain::access access = access::none;
    bool is_literal = false;
    real_attribute literal;
};

struct signature {
    attributes options;
    positions gradients; ///< The inputs whose gradients a backward kernel computes; none in a forward one.
    detail::small_list<operand_info, detail::max_operands> operands;
    detail::instruction_list instructions;

    constexpr bool backward() const { return gradients.bits != 0; }

    /// The operand's position, or -1.
    constexpr int find(role wanted, int index) const {
        for (int at = 0; at < operands.count; ++at)
            if (operands.items[at].role == wanted && operands.items[at].index == index) return at;
        return -1;
    }
    /// Whether the kernel is to read or write this operand.
    constexpr bool uses(role wanted, int index) const {
        const int at = find(wanted, index);
        return at >= 0 && operands.items[at].access != access::none;
    }
    constexpr int count(role wanted) const {
        int found = 0;
        for (const operand_info& each : operands) found += each.role == wanted ? 1 : 0;
        return found;
    }

    /// It must be there.
    constexpr const operand_info& operand(role wanted, int index) const {
        int at = 0;
        while (operands.items[at].role != wanted || operands.items[at].index != index) ++at;
        return operands.items[at];
    }

    constexpr bool has_input(int index) const { return find(role::input, index) >= 0; }

    /// Shapes of the forward pass, which a backward kernel knows too.
    constexpr const shape& input(int index = 0) const { return operand(role::input, index).shape; }
    constexpr const shape& output(int index = 0) const { return operand(role::output, index).shape; }

    /// The position of what the kernel computes first: output 0, or its first gradient.
    constexpr int result() const {
        return backward() ? find(role::input_gradient, std::countr_zero(gradients.bits)) : find(role::output, 0);
    }
};

namespace detail {

constexpr bool has_prologue(const signature& s) { return s.has_input(prologue_input::highest); }

template <class Tables>
concept tensor_tables = requires(const Tables& tables) { tables.tensors[0].shape; };

template <tensor_tables Tables> constexpr signature signature_of(const Tables& tables, const node& step) {
    signature result{step.options, {}, {}, step.instructions};
    result.gradients.bits = step.gradients;
    for (const operand& use : step.operands) {
        const tensor_record& record = tables.tensors[use.tensor];
        result.operands.add({record.shape, record.element, use.role, use.index, use.access,
                             record.storage == storage::literal, record.literal});
    }
    return result;
}

} // namespace detail
} // namespace ingrain
