/// What an operation is to the graph: a type with a name and a gradient rule. Nodes hold a pointer to its descriptor,
/// which keeps passes ordinary functions, and code generation finds the type again through the registry.
#pragma once

#include <ingrain/ir/attributes.hpp>
#include <ingrain/ir/layout.hpp>

#include <concepts>
#include <type_traits>

namespace ingrain {

class derivation;
struct signature;

/// How an operation relates to layouts. An operation states it as `family`; the default is `as_written`.
enum class op_family : std::uint8_t {
    as_written,  ///< Sees its operands in the layout in which the model was written.
    elementwise, ///< Runs in any layout, broadcasts its inputs, and can be fused.
    axes,        ///< Runs in any layout once `move_axes(attributes&, rank, from)` has rewritten its options.
    image,       ///< Its kernel is written for a layout: that of its first input and of its outputs.
    view,        ///< Gives its input another shape and moves nothing.
};

/// Besides `name`, an operation may have `family`, `derive(derivation&)` and `move_axes`. Without `derive` no gradient
/// passes through it. If it sets `skips_unused_outputs`, an output that nothing reads gets no memory. With
/// `multiply_adds(const signature&, layout_id)` a profile shows its FLOP/s.
template <class Op>
concept operation = requires { std::string_view(Op::name); };

using op_id = std::uint32_t;

template <operation Op> inline constexpr op_id id_of = detail::hash(Op::name);

/// Specialise this beside each operation: `template <> struct registry<id_of<relu>> : registered<relu> {};`.
/// Two operations of one name are then a redefinition.
template <op_id Id> struct registry;

template <operation Op> using registered = std::type_identity<Op>;

namespace detail {

template <op_id Id> using operation_of = typename registry<Id>::type;

struct op_descriptor {
    std::string_view name;
    op_id id;
    op_family family;
    bool builtin; ///< Runs on the builtin backend, whatever the resolver says.
    bool control;
    bool differentiable;
    bool skips_unused_outputs;
    // Never null: g++'s sanitizer makes comparisons of addresses non-constant.
    void (*derive)(derivation&);
    void (*move_axes)(attributes&, int rank, layout_id from);
    isize (*multiply_adds)(const signature&, layout_id);
};

template <class Op>
concept differentiable = requires(derivation& rule) { Op::derive(rule); };

template <operation Op> constexpr op_family family_of() {
    if constexpr (requires { Op::family; })
        return Op::family;
    else
        return op_family::as_written;
}
template <operation Op> constexpr void derive([[maybe_unused]] derivation& rule) {
    if constexpr (differentiable<Op>) Op::derive(rule);
}
template <operation Op>
constexpr void move_axes([[maybe_unused]] attributes& options, [[maybe_unused]] int rank,
                         [[maybe_unused]] layout_id from) {
    if constexpr (family_of<Op>() == op_family::axes) Op::move_axes(options, rank, from);
}

template <operation Op>
constexpr isize multiply_adds([[maybe_unused]] const signature& s, [[maybe_unused]] layout_id order) {
    if constexpr (requires { Op::multiply_adds(s, order); })
        return Op::multiply_adds(s, order);
    else
        return 0;
}

/// The base of operations that belong to the builtin backend.
struct builtin_operation {};

/// The base of those that run the blocks before them.
struct control_operation : builtin_operation {};

template <class Op>
concept skips_outputs = Op::skips_unused_outputs;

template <operation Op>
inline constexpr op_descriptor descriptor_of{Op::name,
                                             id_of<Op>,
                                             family_of<Op>(),
                                             std::derived_from<Op, builtin_operation>,
                                             std::derived_from<Op, control_operation>,
                                             differentiable<Op>,
                                             skips_outputs<Op>,
                                             &derive<Op>,
                                             &move_axes<Op>,
                                             &multiply_adds<Op>};

} // namespace detail
} // namespace ingrain
