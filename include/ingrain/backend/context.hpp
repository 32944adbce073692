/// A backend's dealings with the compiler and the executors, in one layout: before planning it offers kernels, and
/// after it binds its steps' tensors and builds their functions.
#pragma once

#include <ingrain/backend/instruction_forms.hpp>
#include <ingrain/backend/kernel_generator.hpp>
#include <ingrain/ir/plan.hpp>

#include <span>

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
    using generator = kernel_generator<Backend, Layout>;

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

    /// Where the tensors of one of its steps lie.
    template <detail::tensor_tables Tables> static constexpr detail::binding bind(const Tables& tables, int step) {
        return detail::binding_of(tables, step);
    }

    /// For the run-time executor: fills in the function of each step that is its own. `index` is the backend's in `p`.
    template <std::floating_point Scalar, operation... Ops>
    static void generate(const detail::program& p, int index, std::span<detail::runtime_function<Scalar>> functions) {
        static constexpr std::array<generators<Scalar>, sizeof...(Ops)> table{generators_of<Ops, Scalar>()...};
        const auto of = [](op_id op) { return *std::ranges::find(table, op, &generators<Scalar>::op); };
        for (int step = 0; step < p.nodes.size(); ++step) {
            const detail::node& node = p.nodes[step];
            if (node.backend != index || node.layout != Layout::id) continue;
            detail::runtime_function<Scalar>& made = functions[static_cast<std::size_t>(step)];
            made.signature = detail::signature_of(p, node);
            made.bound = bind(p, step);
            made.instructions = detail::plan_instructions(
                made.signature, node.op->family == op_family::elementwise ? -1 : made.signature.result());
            of(node.op->id).kernel(made);
            for (int at = 0; at < node.instructions.size(); ++at)
                made.code[at] = of(node.instructions[at].op)
                                    .instruction(node.instructions[at], node.op->family == op_family::elementwise &&
                                                                            detail::has_integers(made.signature));
        }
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
    template <std::floating_point Scalar> struct generators {
        op_id op;
        void (*kernel)(detail::runtime_function<Scalar>&);
        detail::instruction_function (*instruction)(const detail::instruction&, bool);
    };

    template <operation Op, std::floating_point Scalar> static constexpr generators<Scalar> generators_of() {
        if constexpr (implemented<Op, Backend, Layout>)
            return {id_of<Op>, &generator::template generate<Op, Scalar>, &generator::template compile<Op>};
        else
            return {id_of<Op>, nullptr, nullptr};
    }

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
