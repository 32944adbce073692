/// One step of a plan, as the run-time executor holds it.
#pragma once

#include <ingrain/backend/binding.hpp>
#include <ingrain/backend/call.hpp>
#include <ingrain/backend/traffic.hpp>

#include <memory>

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

    std::string_view layer;
    binding bound;
    ingrain::signature signature;
    union literal {
        Scalar real;
        std::int32_t integer;
        std::uint8_t byte;
    } literals[max_operands]{};
};

} // namespace ingrain::detail
