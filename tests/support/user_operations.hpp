/// Operations and a backend defined outside the library.
#pragma once

#include <ingrain/runtime.hpp>

namespace ig = ingrain;

namespace user {

/// Elementwise, so every backend can run and fuse it.
struct cube : ig::differentiable_elementwise<ig::keeps::inputs> {
    static constexpr std::string_view name = "user.cube";
    static auto forward(auto x) { return x * x * x; }
    static auto backward(auto x, auto dy) { return ig::simd::like(x, 3) * x * x * dy; }
};

/// It has no gradient.
struct above : ig::elementwise {
    static constexpr std::string_view name = "user.above";
    static auto forward(auto a, auto b) {
        return ig::simd::select(a > b, ig::simd::like(a, 1), ig::simd::zero_like(a));
    }
};

/// The running sum along the last axis. It needs a kernel.
struct running_sum {
    static constexpr std::string_view name = "user.running_sum";
    static constexpr void derive(ig::derivation& d) { d.by_kernel(ig::positions::all()); }
};

template <class Base> struct backend : ig::backend::extending<Base> {
    static constexpr std::string_view name = "user";
};

using operations = ig::runtime::operations<cube, above, running_sum>;
using on_reference = backend<ig::backend::reference>;
/// Only the running sum leaves the cpu backend.
using beside_cpu = ig::resolver<ig::backend::cpu<>, ig::by_kind<running_sum, on_reference>>;

} // namespace user

template <> struct ig::registry<ig::id_of<user::cube>> : ig::registered<user::cube> {};
template <> struct ig::registry<ig::id_of<user::above>> : ig::registered<user::above> {};
template <> struct ig::registry<ig::id_of<user::running_sum>> : ig::registered<user::running_sum> {};

template <class Base, ig::layout_tag Layout> struct ig::trainable_op<user::running_sum, user::backend<Base>, Layout> {
    static constexpr kernel_plan plan(const signature& /*unused*/) { return {.name = "scan"}; }

    static void forward(const kernel_call auto& c) {
        const auto x = input<0>(c);
        auto* const y = output<0>(c).data;
        for (isize at = 0; at < x.shape.size(); ++at) y[at] = x.data[at] + (at % x.shape[-1] == 0 ? 0 : y[at - 1]);
    }
    static void backward(const kernel_call auto& c) {
        const auto dy = output_gradient<0>(c);
        auto* const dx = input_gradient<0>(c).data;
        for (isize at = dy.shape.size() - 1; at >= 0; --at)
            dx[at] = dy.data[at] + ((at + 1) % dy.shape[-1] == 0 ? 0 : dx[at + 1]);
    }
};

// kernels.cpp and exact_kernels.cpp have these.
extern template struct ig::runtime::kernels<user::on_reference, double, user::operations>;
extern template struct ig::runtime::kernels<user::beside_cpu, float, user::operations>;
extern template struct ig::runtime::kernels<ig::backend::cpu<>, float, user::operations>;
extern template struct ig::runtime::kernels<ig::backend::reference, float, user::operations>;
