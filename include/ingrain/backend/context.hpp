/// A backend's dealings with the compiler, in one layout: what it offers before planning, and what it owns after.
#pragma once

#include <ingrain/backend/contract.hpp>
#include <ingrain/ir/plan.hpp>

namespace ingrain {
namespace detail {

/// A trainable_op as values, which is all that passes see of a backend.
struct kernel_offer {
    bool exists = false;
    bool packs = false;
    kernel_plan (*plan)(const signature&) = nullptr;
    packing (*weight_packing)(const signature&) = nullptr;
};

constexpr kernel_plan plain_plan(const signature& /*unused*/) { return {}; }

} // namespace detail

template <backend_tag Backend, layout_tag Layout> struct context {
    template <operation Op> static constexpr detail::kernel_offer offer() {
        using kernel = trainable_op<Op, Backend, Layout>;
        detail::kernel_offer result{implemented<Op, Backend, Layout>, false, &detail::plain_plan};
        if constexpr (requires { &kernel::plan; }) result.plan = &kernel::plan;
        if constexpr (requires { &kernel::weight_packing; }) {
            result.packs = true;
            result.weight_packing = &kernel::weight_packing;
        }
        return result;
    }

    /// Its weights and activations. All backends' tensors lie in the same four regions.
    static std::vector<plan::buffer> tensors(const plan& compiled) { return owned(compiled, false); }
    /// Its gradients and optimizer state, and the scratch of its backward kernels.
    static std::vector<plan::buffer> training_tensors(const plan& compiled) { return owned(compiled, true); }
    /// Its kernels, in the order in which they run.
    static std::vector<plan::step> kernels(const plan& compiled) {
        std::vector<plan::step> steps = compiled.steps();
        std::erase_if(steps, [](const plan::step& step) { return !is_mine(step.backend, step.layout); });
        return steps;
    }

private:
    static bool is_mine(std::string_view backend, layout_id order) {
        return backend == Backend::name && order == Layout::id;
    }
    static std::vector<plan::buffer> owned(const plan& compiled, bool training) {
        std::vector<plan::buffer> buffers = compiled.buffers();
        std::erase_if(buffers, [&](const plan::buffer& buffer) {
            return !is_mine(buffer.backend, buffer.layout) || buffer.for_training != training;
        });
        return buffers;
    }
};

} // namespace ingrain
