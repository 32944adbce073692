/// What a kernel is called with.
#pragma once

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
    isize limit = 0; ///< 0 for an integer that cannot be held.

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

} // namespace detail

/// Operands never overlap, except that a kernel's result may replace something that only its elementwise instructions
/// read. Each starts on a multiple of memory_alignment, scalars apart. Outputs and scratch start out undefined.
template <signature Signature, std::floating_point Scalar, std::copyable Rule> struct call {
    static constexpr const ingrain::signature& signature = Signature;
    using scalar = Scalar;

    void* operands[static_cast<std::size_t>(Signature.operands.count)];
    int samples;
    ingrain::worker worker; ///< Alone, unless the kernel's plan states its cycles.
    void* shared_scratch;   ///< What the plan asked for.
    void* thread_scratch;
    [[no_unique_address]] Rule rule; ///< The optimizer's, if an update was fused in.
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

template <class Call>
concept kernel_call = requires(const Call& c) {
    typename Call::scalar;
    { Call::signature } -> std::convertible_to<signature>;
};

namespace detail {

/// The operand at a position of the signature, typed, and const unless it is written.
template <int At, kernel_call Call> INGRAIN_INLINE auto* operand_data(const Call& c) {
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

template <int At, kernel_call Call> INGRAIN_INLINE auto operand_view(const Call& c) {
    auto* const data = operand_data<At>(c);
    view<std::remove_pointer_t<decltype(data)>> result{data, {}};
    if constexpr (At >= 0) result.shape = Call::signature.operands.items[At].shape.for_samples(c.samples);
    return result;
}

} // namespace detail

/// An absent operand, such as a bias that a layer lacks, is a null view.
template <int Index, kernel_call Call> INGRAIN_INLINE auto input(const Call& c) {
    return detail::operand_view<Call::signature.find(role::input, Index)>(c);
}
template <int Index, kernel_call Call> INGRAIN_INLINE auto output(const Call& c) {
    return detail::operand_view<Call::signature.find(role::output, Index)>(c);
}
template <int Index, kernel_call Call> INGRAIN_INLINE auto output_gradient(const Call& c) {
    return detail::operand_view<Call::signature.find(role::output_gradient, Index)>(c);
}
/// A backward kernel overwrites this.
template <int Index, kernel_call Call> INGRAIN_INLINE auto input_gradient(const Call& c) {
    return detail::operand_view<Call::signature.find(role::input_gradient, Index)>(c);
}

} // namespace ingrain
