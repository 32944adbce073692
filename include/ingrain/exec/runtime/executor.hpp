/// Runs a plan that is a value: a sequence of functions for each stage of each subgraph.
#pragma once

#include <ingrain/exec/mistakes.hpp>
#include <ingrain/exec/runtime/kernel_set.hpp>

#include <map>

namespace ingrain::detail {

/// It cannot move, since names point into it.
template <std::floating_point Scalar> class runtime_executor {
public:
    static constexpr std::size_t most_loss_groups = 27;

    /// Lowers what build_graph made. If that fails, `tables().error` says why, and nothing may be run.
    runtime_executor(program built, const job& task, const kernel_set<Scalar>& kernels)
        : use_(task.purpose), profiles_(task.options.profile), rule_bytes_(kernels.optimizer.rule_bytes),
          apply_rule_(kernels.optimizer.apply) {
        targets offers = kernels.backends->offers;
        offers.layout = kernels.layout;
        refuse_unknown_operations(built, offers);
        p_ = lower(std::move(built), task, offers);
        if (std::cmp_greater(p_.loss_groups, most_loss_groups))
            p_.fail("its losses have more than ", most_loss_groups, " different divisors");
        for (const port& each : p_.ports)
            ports_[static_cast<std::size_t>(each.kind)].push_back(place_port(p_, each, p_.name(each.name)));
        for (const parameter_record& each : p_.parameters)
            parameters_.push_back(place_parameter(p_, each, p_.name(each.name)));
        if (p_.failed()) return;
        note_gradient_steps(p_, parameters_);
        generate(kernels);
    }
    runtime_executor(const runtime_executor&) = delete;
    runtime_executor& operator=(const runtime_executor&) = delete;
    ~runtime_executor() = default;

    const program& tables() const { return p_; }
    purpose use() const { return use_; }
    std::span<const placed_port> ports(port_kind kind) const { return ports_[static_cast<std::size_t>(kind)]; }
    std::span<const placed_parameter> parameters() const { return parameters_; }
    plan_outline outline() const {
        return {p_,
                parameters_,
                ports(port_kind::input),
                ports(port_kind::target),
                ports(port_kind::output),
                ports(port_kind::loss)};
    }

    /// Every thread calls this, and they must meet before the next stage. after(step) follows each step.
    template <callable<int> After> void run(stage when, int block, const frame<Scalar>& f, const After& after) const {
        for (const int step : sequences_[sequence_of(when, block)]) {
            const bound_step& next = steps_[static_cast<std::size_t>(step)];
            if (profiles_) {
                timed(f, step, [&] { call(next, when, f); });
            } else {
                if (next.waits) f.worker.sync();
                call(next, when, f);
            }
            after(step);
        }
    }
    void run(stage when, int block, const frame<Scalar>& f) const {
        run(when, block, f, [](int /*step*/) {});
    }

private:
    /// A function takes 3 KB, so equal steps share one: a deep model has thousands of steps, and few that differ.
    struct bound_step : step_setting {
        std::size_t function = 0, first_operand = 0; ///< In functions_ and addresses_.
        std::string_view layer;
    };

    static std::size_t sequence_of(stage when, int block) {
        return 3 * static_cast<std::size_t>(block) + static_cast<std::size_t>(when);
    }

    static void refuse_unknown_operations(program& p, const targets& offers) {
        for (const op_descriptor* kind : p.kinds)
            if (std::ranges::count(offers.backends[0].operations, kind->id, &op_offers::op) == 0)
                p.fail("the operation '", kind->name, "' is not the library's; list it in runtime::operations");
    }

    void generate(const kernel_set<Scalar>& kernels) {
        std::vector<runtime_function<Scalar>> all(static_cast<std::size_t>(p_.nodes.size()));
        for (const auto& each : kernels.backends->contexts) each.generate(p_, each.backend, all);
        std::map<std::vector<std::int64_t>, std::size_t> known;
        steps_.reserve(all.size());
        sequences_.resize(sequence_of(stage::forward, p_.blocks.size()));
        for (int step = 0; runtime_function<Scalar> & function : all) {
            const node& planned = p_.nodes[step];
            sequences_[sequence_of(planned.stage, planned.block)].push_back(step++);
            const binding& bound = function.bound;
            const auto [same, is_new] = known.emplace(function_key(planned, function.signature), functions_.size());
            steps_.push_back({bound, same->second, addresses_.size(),
                              p_.name(bound.changed < 0 ? planned.layer : p_.parameters[bound.changed].name)});
            addresses_.insert(addresses_.end(), bound.operands, bound.operands + function.signature.operands.count);
            if (!is_new) continue;
            for (int at = 0; at < planned.instructions.size(); ++at)
                if (planned.instructions[at].op == id_of<ops::update>)
                    function.code[at] = kernels.optimizer.by_backend[static_cast<std::size_t>(planned.backend)];
            for (int at = 0; const operand_info& each : function.signature.operands) {
                auto& literal = function.literals[at++];
                if (!each.is_literal) continue;
                if (const double value = each.literal; each.element == dtype::real)
                    literal.real = static_cast<Scalar>(value);
                else if (each.element == dtype::integer)
                    literal.integer = static_cast<std::int32_t>(value);
                else
                    literal.byte = static_cast<std::uint8_t>(value);
            }
            functions_.push_back(std::move(function));
        }
    }

    struct construct {
        const runtime_executor& self;
        stage when;
        const frame<Scalar>& outer;
        const worker& crew;

        static void run_body(const void* context, int block, int trip) {
            const auto& [self, when, outer, crew] = *static_cast<const construct*>(context);
            self.run(when, block, outer.entering(self.p_.blocks[block], trip, crew));
        }
    };

    void call(const bound_step& bound, stage when, const frame<Scalar>& f) const {
        if (!bound.parallel && f.worker.index != 0) return;
        const runtime_function<Scalar>& function = functions_[bound.function];
        const address* const places = addresses_.data() + bound.first_operand;
        void* operands[max_operands];
        for (int at = 0; at < function.signature.operands.count; ++at)
            // Kernels take all operands through one type of pointer, and write no literal.
            operands[at] = function.signature.operands[at].is_literal
                               ? const_cast<void*>(static_cast<const void*>(&function.literals[at]))
                               : f.locate(places[at]);
        const void* const rule = bound.updated < 0 ? nullptr
                                                   : static_cast<const std::byte*>(f.rules) +
                                                         rule_bytes_ * static_cast<std::size_t>(bound.updated);
        const runtime_call<Scalar> c{f.state_for(bound, &bound.layer),
                                     function.signature,
                                     operands,
                                     {rule, apply_rule_},
                                     function.plan.get(),
                                     function.code,
                                     function.instructions};
        if (function.run != nullptr) return function.run(c);
        const construct inner{*this, when, f, c.worker};
        const auto blocks = function.signature.options.template as<bodies>();
        function.control(c, {&construct::run_body, &inner, blocks.first},
                         {&construct::run_body, &inner, blocks.second});
    }

    program p_;
    purpose use_;
    bool profiles_;
    std::size_t rule_bytes_;
    decltype(any_rule<Scalar>::apply) apply_rule_;
    std::array<std::vector<placed_port>, static_cast<std::size_t>(port_kind::divisor) + 1> ports_;
    std::vector<placed_parameter> parameters_;
    std::vector<runtime_function<Scalar>> functions_;
    std::vector<bound_step> steps_;
    std::vector<address> addresses_;
    std::vector<std::vector<int>> sequences_;
};

template <std::floating_point Scalar> struct runtime_entry {
    using scalar = Scalar;
    static constexpr std::size_t most_loss_groups = runtime_executor<Scalar>::most_loss_groups;

    const runtime_executor<Scalar>* executor;

    bool threaded() const { return executor->tables().threaded; }
    bool from_caller() const { return executor->tables().from_caller; }
    purpose use() const { return executor->use(); }
    template <port_kind Kind> std::span<const placed_port> ports() const { return executor->ports(Kind); }
    std::span<const placed_parameter> parameters() const { return executor->parameters(); }

    template <stage Stage> void run(const frame<Scalar>& f) const { executor->run(Stage, 0, f); }
    template <callable<int> After> void run_backward(const frame<Scalar>& f, const After& after) const {
        executor->run(stage::backward, 0, f, after);
    }
};

} // namespace ingrain::detail
