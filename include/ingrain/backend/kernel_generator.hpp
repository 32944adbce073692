/// Turns one planned node into the function that runs it.
#pragma once

#include <ingrain/backend/contract.hpp>

namespace ingrain {

template <backend_tag Backend, layout_tag Layout> struct kernel_generator {
    /// Keyed on the call, which knows shapes and options but not the network.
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
};

} // namespace ingrain
