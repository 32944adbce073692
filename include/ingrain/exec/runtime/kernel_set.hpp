/// The kernels of some backends, compiled for any shape and held as values.
#pragma once

#include <ingrain/compiler/passes.hpp>
#include <ingrain/exec/frame.hpp>
#include <ingrain/ops/any_optimizer.hpp>

#include <vector>

namespace ingrain {

namespace runtime {

/// The user's own operations, which a run-time executor must be told of.
template <operation... Ops> struct operations {};

} // namespace runtime

namespace detail {

template <class List> inline constexpr bool is_operation_list = false;
template <operation... Ops> inline constexpr bool is_operation_list<runtime::operations<Ops...>> = true;
template <class List>
concept operation_list = is_operation_list<List>;

template <std::floating_point Scalar> struct backend_kernels {
    struct generating_context {
        int backend;
        void (*generate)(const program&, int backend, std::span<runtime_function<Scalar>>);
    };

    targets offers;
    std::vector<generating_context> contexts; ///< One for each backend and layout.
};

/// What depends on the optimizer: a few instructions.
template <std::floating_point Scalar> struct optimizer_kernels {
    int state_slots = 0;
    std::size_t rule_bytes = 0;
    decltype(any_rule<Scalar>::apply) apply = nullptr;
    std::vector<instruction_function> by_backend;
};

template <std::floating_point Scalar> struct kernel_set {
    const backend_kernels<Scalar>* backends = nullptr;
    optimizer_kernels<Scalar> optimizer;
    layout_id layout = layout_id::nhwc;
};

template <backend_choice Backend, std::floating_point Scalar, operation... Library, operation... Own>
backend_kernels<Scalar> gather_kernels(type_list<Library...> /*library*/, runtime::operations<Own...> /*own*/) {
    using backends = typename resolution<Backend>::backends;
    backend_kernels<Scalar> all{resolution<Backend>::describe(layout_id::nhwc, type_list<Library..., Own...>{}), {}};
    for_each_index<backends::size>([&]<int At>() {
        using backend = typename backends::template at<At>;
        if constexpr (std::same_as<Scalar, float> || !computes_in_float<backend>) {
            all.contexts.push_back(
                {At, &context<backend, layout::nhwc>::template generate<Scalar, Library..., Own...>});
            all.contexts.push_back(
                {At, &context<backend, layout::nchw>::template generate<Scalar, Library..., Own...>});
        }
    });
    return all;
}

template <backend_choice Backend, std::floating_point Scalar, optimizer Optimizer>
optimizer_kernels<Scalar> kernels_for(const Optimizer& /*chosen*/) {
    using rule = rule_of<Optimizer, Scalar>;
    using backends = typename resolution<Backend>::backends;
    constexpr int slots = Optimizer::state_slots;
    const auto apply = [](const void* state, Scalar* values) {
        [&]<int... At>(std::integer_sequence<int, At...>) {
            (*static_cast<const rule*>(state))(values[At]...);
        }(std::make_integer_sequence<int, slots + 2>{});
    };
    optimizer_kernels<Scalar> made{slots, sizeof(rule), apply, {}};
    for_each_index<backends::size>([&]<int At>() {
        using kernel = trainable_op<ops::update, typename backends::template at<At>, layout::nhwc>;
        instruction_function& code = made.by_backend.emplace_back();
        if constexpr (std::same_as<Scalar, float> && requires { kernel::template compile_update<rule, slots>(); })
            code = kernel::template compile_update<rule, slots>();
    });
    return made;
}

template <backend_choice Backend, std::floating_point Scalar>
optimizer_kernels<Scalar> kernels_for(const runtime::any_optimizer& chosen) {
    optimizer_kernels<Scalar> made = chosen.visit([](const auto& own) { return kernels_for<Backend, Scalar>(own); });
    made.rule_bytes = sizeof(rule_of<runtime::any_optimizer, Scalar>);
    return made;
}

} // namespace detail

namespace runtime {

/// Every kernel of these backends. It is nearly all that a run-time executor costs to compile, so a program with
/// several translation units may instantiate it in one, and declare it `extern template` in the others.
template <backend_choice Backend, std::floating_point Scalar = float, detail::operation_list Operations = operations<>>
struct kernels {
    static const detail::backend_kernels<Scalar>& all();
};

template <backend_choice Backend, std::floating_point Scalar, detail::operation_list Operations>
const detail::backend_kernels<Scalar>& kernels<Backend, Scalar, Operations>::all() {
    static const detail::backend_kernels<Scalar> made =
        detail::gather_kernels<Backend, Scalar>(detail::library_operations{}, Operations{});
    return made;
}

} // namespace runtime
} // namespace ingrain
