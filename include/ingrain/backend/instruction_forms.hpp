/// The functions that an elementwise operation has, for kernels that learn only at run time which one a node wants.
#pragma once

#include <ingrain/backend/call.hpp>
#include <ingrain/ops/update.hpp>

namespace ingrain::detail {

template <int> using any_number = double;

/// How many gradients `backward` returns for these arguments: 0 if it does not take them.
template <elementwise_operation Op, int... At>
constexpr int gradients_from(std::integer_sequence<int, At...> /*each*/) {
    if constexpr (requires { std::get<0>(Op::backward(any_number<At>{}...)); })
        return std::tuple_size_v<decltype(Op::backward(any_number<At>{}...))>;
    else
        return requires { Op::backward(any_number<At>{}...); } ? 1 : 0;
}

template <elementwise_operation Op, int... At> constexpr bool has_forward(std::integer_sequence<int, At...> /*each*/) {
    return requires { Op::forward(any_number<At>{}...); };
}

/// Calls body.operator()<GradientOf, Arguments>() with the form of Op that an instruction names.
template <elementwise_operation Op, int Arguments = 1, generic_lambda Body>
void with_form(const instruction& step, const Body& body) {
    constexpr std::make_integer_sequence<int, Arguments> each;
    if (step.argument_count == Arguments) {
        if constexpr (has_forward<Op>(each))
            if (step.gradient_of < 0) body.template operator()<-1, Arguments>();
        if constexpr (constexpr int gradients = gradients_from<Op>(each); gradients > 0)
            for_each_index<gradients>([&]<int Of>() {
                if (lesser(step.gradient_of, gradients - 1) == Of) body.template operator()<Of, Arguments>();
            });
    } else if constexpr (Arguments < max_arguments) {
        with_form<Op, Arguments + 1>(step, body);
    }
}

constexpr bool has_integers(const signature& s) {
    for (const operand_info& operand : s.operands)
        if (operand.element == dtype::integer) return true;
    return false;
}

} // namespace ingrain::detail
