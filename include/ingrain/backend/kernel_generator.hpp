/// Turns one planned node into the function that runs it.
#pragma once

#include <ingrain/backend/contract.hpp>
#include <ingrain/backend/runtime_function.hpp>

namespace ingrain {
namespace detail {

/// Keyed on the kernel itself, which several operations and both layouts may share.
template <std::floating_point Scalar, void (*Kernel)(const runtime_call<Scalar>&)>
INGRAIN_NOINLINE void entry_point(const runtime_call<Scalar>& c) {
    Kernel(c);
}

} // namespace detail

template <backend_tag Backend, layout_tag Layout> struct kernel_generator {
    /// For the compiled executor. Keyed on the call, which knows shapes and options but not the network.
    template <operation Op, kernel_call Call> struct function {
        static_assert(implemented<Op, Backend, Layout>, "this backend has no kernel for this operation in this layout");

        /// Inlined into the step.
        INGRAIN_INLINE static void run(const Call& c) {
            if constexpr (Call::signature.backward())
                trainable_op<Op, Backend, Layout>::backward(c);
            else
                trainable_op<Op, Backend, Layout>::forward(c);
        }

        /// One copy for all equal layers. The local call is what lets the compiler keep its pointers in registers.
        INGRAIN_NOINLINE static void run_shared(const Call& c) { run(Call(c)); }
    };

    /// For the run-time executor: gives a function that has its signature a kernel, and that kernel its plan.
    template <operation Op, std::floating_point Scalar> static void generate(detail::runtime_function<Scalar>& made) {
        using kernel = trainable_op<Op, Backend, Layout>;
        if constexpr (std::derived_from<Op, detail::control_operation>) {
            made.control = &kernel::run;
        } else {
            made.run = &detail::entry_point<Scalar, &kernel::forward>;
            if constexpr (requires(const runtime_call<Scalar>& c) { kernel::backward(c); })
                if (made.signature.backward()) made.run = &detail::entry_point<Scalar, &kernel::backward>;
        }
        if constexpr (requires { kernel::prepare(made.signature); }) {
            using prepared_plan = decltype(kernel::prepare(made.signature));
            made.plan = std::make_shared<const prepared_plan>(kernel::prepare(made.signature));
        }
    }

    /// Null unless this backend runs Op from a table of instructions.
    template <operation Op>
    static detail::instruction_function compile([[maybe_unused]] const detail::instruction& step,
                                                [[maybe_unused]] bool on_integers) {
        if constexpr (requires { &trainable_op<Op, Backend, Layout>::compile; })
            return trainable_op<Op, Backend, Layout>::compile(step, on_integers);
        else
            return nullptr;
    }
};

} // namespace ingrain
