/// One step of a plan, as the run-time executor holds it.
#pragma once

#include <ingrain/backend/binding.hpp>
#include <ingrain/backend/call.hpp>
#include <ingrain/backend/traffic.hpp>

#include <memory>
#include <vector>

namespace ingrain::detail {

/// A branch or a loop's body, as a function of the trip.
struct body_function {
    void (*run)(const void* context, int block, int trip);
    const void* context;
    int block;

    void operator()(int trip) const { run(context, block, trip); }
};

template <std::floating_point Scalar> struct runtime_function {
    /// The kernel: one or the other.
    void (*run)(const runtime_call<Scalar>&) = nullptr;
    void (*control)(const runtime_call<Scalar>&, body_function, body_function) = nullptr;
    std::shared_ptr<const void> plan;
    instruction_function code[max_instructions]{}; ///< That of an update is left to the optimizer's owner.
    instruction_plan instructions;

    binding bound;
    ingrain::signature signature;
    union literal {
        Scalar real;
        std::int32_t integer;
        std::uint8_t byte;
    } literals[max_operands]{};
};

/// Steps for which these numbers are equal have the same function, but for its binding.
inline std::vector<std::int64_t> function_key(const node& step, const signature& types) {
    std::vector<std::int64_t> key{step.op->id, step.backend, static_cast<int>(step.layout), step.gradients,
                                  types.operands.size()};
    key.insert(key.end(), std::begin(types.options.words), std::end(types.options.words));
    for (const operand_info& each : types.operands) {
        key.insert(key.end(),
                   {each.shape.rank, each.shape.batched, static_cast<int>(each.element), static_cast<int>(each.role),
                    each.index, static_cast<int>(each.access), each.is_literal, each.literal.low, each.literal.high});
        key.insert(key.end(), each.shape.extents, each.shape.extents + each.shape.rank);
    }
    for (const instruction& each : types.instructions) {
        key.insert(key.end(), {each.op, each.gradient_of, each.result, each.argument_count});
        key.insert(key.end(), each.arguments, each.arguments + each.argument_count);
    }
    return key;
}

} // namespace ingrain::detail
