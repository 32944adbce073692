/// One use of an operation: its forward pass, or part of its backward pass.
#pragma once

#include <ingrain/base/list.hpp>
#include <ingrain/ir/operation.hpp>

namespace ingrain {

/// When in a training step a node runs.
enum class stage : std::uint8_t { forward, backward, update };

/// What an operand is to the operation. A backward node keeps the forward node's inputs and outputs.
enum class role : std::uint8_t { input, output, output_gradient, input_gradient, fused };

/// With `none` the kernel knows the operand's shape and gets no data.
enum class access : std::uint8_t { none, read, write, update };

/// Which elementwise operations a kernel can apply to its result before storing it, by what else they read.
enum class fusion : std::uint8_t {
    none,
    flat, ///< Scalars, and tensors of the result's size.
    rows, ///< Those, and vectors along the result's last axis.
    any,  ///< Whatever broadcasts to the result.
};

namespace detail {

inline constexpr int max_operands = 24;
inline constexpr int max_instructions = 12;
inline constexpr int max_arguments = 8;

/// The inputs of a step with a prologue, after its own. It takes input 0 to be ops::standardize of that and the first
/// four, which have a number for each index of its last axis, held between the two scalars.
struct prologue_input {
    static constexpr int centre = 3, scale = 4, weight = 5, bias = 6, lowest = 7, highest = 8;
};

constexpr bool reads(access use) { return use == access::read || use == access::update; }
constexpr bool writes(access use) { return use == access::write || use == access::update; }

// These two have no default member initialisers, which g++ would evaluate for every unused entry of every node.
struct operand {
    int tensor;
    ingrain::role role;
    int index; ///< Among the operands of its role.
    ingrain::access access;
};

/// One elementwise operation inside a node. Arguments and result are positions among the node's operands.
struct instruction {
    op_id op;
    int gradient_of; ///< The input whose gradient this computes, or -1 for the forward pass.
    int result;
    int argument_count;
    int arguments[max_arguments];
};

using instruction_list = small_list<instruction, max_instructions>;

struct node {
    const op_descriptor* op = nullptr;
    attributes options;
    unsigned gradients = 0; ///< A bit for each input whose gradient this node computes; 0 in a forward node.
    small_list<operand, max_operands> operands;
    /// An elementwise node's own operation, then whatever was fused into the node.
    instruction_list instructions;

    int layer = 0; ///< Its layer's name or, where `named` is false, the name of the layer before it.
    bool named = false;
    int block = 0;
    ingrain::stage stage = stage::forward;
    int backend = 0;
    layout_id layout = layout_id::none;

    // Set when its kernel is planned.
    std::string_view kernel;
    int scratch = 0; ///< A tensor: the shared part, then one part for each thread.
    isize shared_scratch = 0;
    isize thread_scratch = 0;
    isize cycles = 0;
    ingrain::fusion fusion = fusion::none;
    bool parallel = false;
    bool repeats = false; ///< Whether it makes again what an earlier step made.

    /// The operand's position, or -1.
    constexpr int find(role wanted, int index) const {
        for (int at = 0; at < operands.count; ++at)
            if (operands.items[at].role == wanted && operands.items[at].index == index) return at;
        return -1;
    }
    /// The position of what it computes first: output 0, or its first gradient. If it has neither, 0.
    constexpr int result() const {
        const role wanted = gradients == 0 ? role::output : role::input_gradient;
        for (int at = 0; at < operands.count; ++at)
            if (operands.items[at].role == wanted) return at;
        return 0;
    }
    /// The operand's tensor, or 0.
    constexpr int tensor_of(role wanted, int index) const {
        const int at = find(wanted, index);
        return at < 0 ? 0 : operands.items[at].tensor;
    }
};

/// Gives an elementwise node its instruction: what it reads are the arguments, and its last operand is the result.
constexpr void add_own_instruction(node& step, int gradient_of) {
    instruction own{step.op->id, gradient_of, step.operands.count - 1, 0, {}};
    for (int at = 0; at < own.result; ++at)
        if (step.operands.items[at].access != access::none) own.arguments[own.argument_count++] = at;
    step.instructions.add(own);
}

} // namespace detail
} // namespace ingrain
