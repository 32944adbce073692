/// What a kernel is called with.
#pragma once

#include <ingrain/base/plan_handle.hpp>
#include <ingrain/base/random.hpp>
#include <ingrain/base/status.hpp>
#include <ingrain/base/worker.hpp>
#include <ingrain/ir/signature.hpp>

#include <atomic>

namespace ingrain {

/// An operand in row-major order. The shape counts the samples of this call; `data` is null if the signature says that
/// the kernel does not use it.
template <class Element>
    requires std::is_arithmetic_v<Element>
struct view {
    Element* data = nullptr;
    ingrain::shape shape;
};

namespace detail {

/// What the kernels of one call refused.
struct fault {
    /// By the first bad index, or endless loop, in the forward pass. That stops the step before anything changes.
    std::atomic<bool> raised{false};
    const std::string_view* layer = nullptr;
    const char* what = nullptr; ///< Null for a loop.
    isize position = 0;
    isize value = 0;
    isize limit = 0; ///< 0 for an integer that cannot be held; negative for positions out of order.

    /// The first weight or statistic that a backward kernel could not move without making it NaN or infinite.
    std::atomic<const std::string_view*> not_finite{nullptr};
};

template <dtype Element, std::floating_point Scalar>
using element_type = std::conditional_t<Element == dtype::real, Scalar,
                                        std::conditional_t<Element == dtype::integer, std::int32_t, std::uint8_t>>;

template <dtype Element, std::floating_point Scalar, real_attribute Value>
inline constexpr auto literal = static_cast<element_type<Element, Scalar>>(static_cast<double>(Value));

/// The rule of a call that updates no weight.
struct no_rule {};

/// An optimizer's rule, whose type a run-time kernel does not know.
template <std::floating_point Scalar> struct any_rule {
    const void* state = nullptr;
    void (*apply)(const void* state, Scalar* gradient_weight_and_state) = nullptr;

    template <std::same_as<Scalar>... Lasting> void operator()(Scalar gradient, Lasting&... weight_and_state) const {
        Scalar values[] = {gradient, weight_and_state...};
        apply(state, values);
        const Scalar* next = values;
        ((weight_and_state = *++next), ...);
    }
};

struct instruction_plan;
struct instruction_block;
/// One elementwise instruction, compiled for a backend. False if it refused an update.
using instruction_function = bool (*)(const instruction_block&);

/// What a call has besides its operands.
struct call_state {
    int samples;
    ingrain::worker worker; ///< Alone, unless the kernel's plan states its cycles.
    void* shared_scratch;   ///< What the plan asked for.
    void* thread_scratch;
    detail::fault* fault;
    const std::string_view* layer;
    detail::random_stream random{0}; ///< Differs from step to step, and from trip to trip of a loop.
    int trip = 0;                    ///< Of the innermost loop around the kernel.

    /// Reports that a label or index, as `what` calls it, at `position` is outside [0, limit). The kernel goes on
    /// without using it.
    INGRAIN_INLINE void refuse_index(const char* what, isize position, isize value, isize limit) const {
        if (fault->raised.exchange(true)) return;
        fault->layer = layer;
        fault->what = what;
        fault->position = position;
        fault->value = value;
        fault->limit = limit;
    }

    /// Reports that a token's position is not the one expected, and why. The kernel goes on without using it.
    INGRAIN_INLINE void refuse_order(const char* why, isize token, isize position, isize expected) const {
        refuse_index(why, token, position, -1 - expected);
    }

    /// Reports that a new weight, state or statistic is not finite. The kernel goes on without storing it.
    INGRAIN_INLINE void refuse_update() const {
        if (fault->not_finite.load(std::memory_order_relaxed) == nullptr)
            fault->not_finite.store(layer, std::memory_order_relaxed);
    }

    /// Reports that a loop has not ended after its most trips.
    INGRAIN_INLINE void refuse_trips(isize most) const { refuse_index(nullptr, 0, most, most); }

    /// Reports a result that no 32-bit integer can hold.
    INGRAIN_INLINE void refuse_integer() const { refuse_index("integer", 0, 0, 0); }
};

} // namespace detail

/// A call by the compiled executor, whose signature is a constant.
/// Operands never overlap, except that a kernel's result may replace something that only its elementwise instructions
/// read. Each starts on a multiple of memory_alignment, scalars apart. Outputs and scratch start out undefined.
template <signature Signature, std::floating_point Scalar, detail::copyable Rule> struct call : detail::call_state {
    static constexpr const ingrain::signature& signature = Signature;
    static constexpr bool constant = true;
    using scalar = Scalar;

    void* operands[static_cast<std::size_t>(Signature.operands.count)];
    [[no_unique_address]] Rule rule; ///< The optimizer's, if an update was fused in.
};

/// The same by the run-time executor. A kernel that reads `c.signature`, and not `Call::signature`, serves both.
template <std::floating_point Scalar> struct runtime_call : detail::call_state {
    static constexpr bool constant = false;
    using scalar = Scalar;

    const ingrain::signature& signature;
    void* const* operands;
    detail::any_rule<Scalar> rule;
    const void* plan;                         ///< What the kernel's `prepare` returned.
    const detail::instruction_function* code; ///< For each of the signature's instructions.
    const detail::instruction_plan& instructions;
};

template <class Call>
concept kernel_call = std::derived_from<Call, detail::call_state>;
template <class Call>
concept constant_call = kernel_call<Call> && Call::constant;

namespace detail {

template <auto Prepare, constant_call Call> struct prepared_for {
    static constexpr auto value = Prepare(Call::signature);
};

/// The operand at a position of the signature, typed, and const unless it is written.
template <int At, constant_call Call> INGRAIN_INLINE auto* operand_data(const Call& c) {
    using scalar = typename Call::scalar;
    if constexpr (At < 0) {
        return static_cast<const scalar*>(nullptr);
    } else {
        constexpr operand_info info = Call::signature.operands.items[At];
        using element = element_type<info.element, scalar>;
        if constexpr (info.is_literal)
            return &literal<info.element, scalar, real_attribute{info.literal}>;
        else if constexpr (info.access == access::read)
            return static_cast<const element*>(c.operands[At]);
        else
            return static_cast<element*>(c.operands[At]);
    }
}

template <class Element>
concept optional_element = std::is_arithmetic_v<Element> || std::is_void_v<Element>;

/// `Element` is void for the operand's own type, which at run time is taken to be real.
template <role Role, int Index, optional_element Element, kernel_call Call>
INGRAIN_INLINE auto operand_view(const Call& c) {
    using stated = std::conditional_t<std::is_void_v<Element>, typename Call::scalar, Element>;
    using element = std::conditional_t<Role == role::input || Role == role::output_gradient, const stated, stated>;
    if constexpr (constant_call<Call>) {
        constexpr int at = Call::signature.find(Role, Index);
        using own = std::remove_pointer_t<decltype(operand_data<at>(c))>;
        view<std::conditional_t<std::is_void_v<Element>, own, element>> result;
        if constexpr (at >= 0)
            result = {operand_data<at>(c), Call::signature.operands.items[at].shape.for_samples(c.samples)};
        return result;
    } else {
        const int at = c.signature.find(Role, Index);
        return at < 0 ? view<element>{}
                      : view<element>{static_cast<element*>(c.operands[at]),
                                      c.signature.operands[at].shape.for_samples(c.samples)};
    }
}

/// Calls body.operator()<Element>() with the C++ type of a dtype, which may be a constant.
template <std::floating_point Scalar, extent Type, generic_lambda Body>
INGRAIN_INLINE void with_element_type(Type type, const Body& body) {
    const auto typed = [&]<dtype Chosen>()
                           INGRAIN_INLINE_LAMBDA { body.template operator()<element_type<Chosen, Scalar>>(); };
    if constexpr (std::is_class_v<Type>)
        with_constant(type, typed);
    else
        with_constant<dtype::real, dtype::integer, dtype::byte>(type == dtype::boolean ? dtype::byte : type, typed);
}

/// An input of any type, as it lies in memory.
template <int Index> INGRAIN_INLINE const std::byte* input_bytes(const kernel_call auto& c) {
    return static_cast<const std::byte*>(c.operands[c.signature.find(role::input, Index)]);
}

} // namespace detail

/// An absent operand, such as a bias that a layer lacks, is a null view. For the run-time executor, an operand that is
/// not real needs its type: `input<1, std::int32_t>(c)`.
template <int Index, detail::optional_element Element = void, kernel_call Call>
INGRAIN_INLINE auto input(const Call& c) {
    return detail::operand_view<role::input, Index, Element>(c);
}
template <int Index, detail::optional_element Element = void, kernel_call Call>
INGRAIN_INLINE auto output(const Call& c) {
    return detail::operand_view<role::output, Index, Element>(c);
}
template <int Index, detail::optional_element Element = void, kernel_call Call>
INGRAIN_INLINE auto output_gradient(const Call& c) {
    return detail::operand_view<role::output_gradient, Index, Element>(c);
}
/// A backward kernel overwrites this.
template <int Index, detail::optional_element Element = void, kernel_call Call>
INGRAIN_INLINE auto input_gradient(const Call& c) {
    return detail::operand_view<role::input_gradient, Index, Element>(c);
}

/// Calls body.operator()<Element>() with the type of an operand's elements.
template <role Role, int Index, kernel_call Call, detail::generic_lambda Body>
INGRAIN_INLINE void with_element_of([[maybe_unused]] const Call& c, const Body& body) {
    if constexpr (constant_call<Call>) {
        constexpr dtype type = Call::signature.operand(Role, Index).element;
        detail::with_element_type<typename Call::scalar>(std::integral_constant<dtype, type>{}, body);
    } else {
        detail::with_element_type<typename Call::scalar>(c.signature.operand(Role, Index).element, body);
    }
}

/// A handle to what the kernel's `prepare` makes of this call's signature: `prepared<prepare>(c)->extent`.
template <auto Prepare, kernel_call Call> INGRAIN_INLINE auto prepared([[maybe_unused]] const Call& c) {
    if constexpr (constant_call<Call>)
        return detail::constant_plan<detail::prepared_for<Prepare, Call>>{};
    else
        return static_cast<const decltype(Prepare(c.signature))*>(c.plan);
}

} // namespace ingrain
