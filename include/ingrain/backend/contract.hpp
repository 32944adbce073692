/// What a backend is: a tag with a name, and a specialisation of trainable_op for each operation and layout it serves.
#pragma once

#include <ingrain/backend/call.hpp>

namespace ingrain {

template <class Backend>
concept backend_tag = std::is_empty_v<Backend> && requires { std::string_view(Backend::name); };

namespace backend {

/// The base of a tag that leaves to `Base` whatever it has no kernel for. The printed plan shows which one serves.
template <backend_tag Base> struct extending : Base {
    using fallback = Base;
};

} // namespace backend

/// What a kernel tells the compiler about one signature.
struct kernel_plan {
    std::string_view name = "loops";
    isize shared_scratch = 0; ///< Bytes.
    isize thread_scratch = 0; ///< Bytes for each thread.
    /// A rough cost at the largest batch. A kernel that states it may be run by all threads, and must then give the
    /// same bits for any number of them.
    isize cycles = 0;
    ingrain::fusion fusion = fusion::none;
    /// Whether this forward kernel, and each backward one that reads its input 0, would take `prologue_input`s.
    bool prologue = false;
};

/// An operation on one backend in one layout. A specialisation has these static members:
/// - `forward(const kernel_call auto&)`;
/// - `backward(const kernel_call auto&)`, if the operation's gradient rule uses `by_kernel`;
/// - optionally `constexpr kernel_plan plan(const signature&)`;
/// - optionally `constexpr prepare(const signature&)`, which returns a plain struct that the kernel reads through
///   `prepared`. It is worked out once: by the compiler, or when the run-time executor plans the model;
/// - optionally `constexpr packing weight_packing(const signature&)`: the order in which it wants input 1 and gives
///   that input's gradient. It must not depend on the batch size.
template <operation Op, backend_tag Backend, layout_tag Layout> struct trainable_op {
    using not_implemented = void;
};

template <class Op, class Backend, class Layout>
concept implemented = !requires { typename trainable_op<Op, Backend, Layout>::not_implemented; };

} // namespace ingrain
