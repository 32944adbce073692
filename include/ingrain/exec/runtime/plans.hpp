/// The plans of one model, by purpose and by the shapes of its inputs. All of them run on one set of weights.
#pragma once

#include <ingrain/compiler/census.hpp>
#include <ingrain/exec/runtime/constants.hpp>
#include <ingrain/exec/runtime/executor.hpp>
#include <ingrain/exec/runtime/model.hpp>
#include <ingrain/exec/user_data.hpp>

namespace ingrain::detail {

/// Flat data that brings its own shape to a call.
struct shaped_span : std::span<const double> {
    shape axes;
};

template <std::floating_point Scalar> class plan_cache {
public:
    using executor = runtime_executor<Scalar>;

    /// Makes the plans for the model's own shapes: all three, or only the one that predicts.
    status open(any_model model, const runtime::any_loss& loss, const options& chosen, kernel_set<Scalar> kernels,
                bool trains) {
        if (status taken = take(std::move(model), loss, chosen, std::move(kernels)); !taken) return taken;
        main_ = trains ? purpose::train : purpose::predict;

        variant& own = variants_.emplace_back();
        for (const purpose use : {purpose::train, purpose::evaluate, purpose::predict})
            if (trains || use == purpose::predict) own.plans[index_of(use)] = make(use, {});
        if (trains) census_ = census_of([&](graph& g) { model_.build(g, {}); });
        if (!model_.varies) model_.build = nullptr;
        for (const placed_port& each : main().ports(port_kind::input)) own.inputs.push_back(unbatched(each.shape));
        wanted_ = own.inputs;
        const message mistake = trains ? mistake_between(options_, main().outline(), first(purpose::evaluate).outline(),
                                                         first(purpose::predict).outline())
                                       : main().tables().error;
        return mistake.empty() ? status{} : status(failure::invalid_argument, mistake);
    }

    /// The one plan that `open` would make for this purpose.
    static program one_plan(any_model model, const runtime::any_loss& loss, const options& chosen,
                            kernel_set<Scalar> kernels, purpose use) {
        plan_cache own;
        const status taken = own.take(std::move(model), loss, chosen, std::move(kernels));
        if (taken) return own.make(use, {})->tables();
        program refused;
        refused.fail(taken.message());
        return refused;
    }

    const options& chosen() const { return options_; }
    bool varies() const { return model_.varies; }
    const detail::census& census() const { return census_; }
    /// Whether the model brings this parameter's values.
    bool supplies(std::string_view label) const { return std::ranges::binary_search(model_.supplied, label); }

    /// For the model's own shapes.
    const executor& first(purpose use) const { return *variants_.front().plans[index_of(use)]; }
    /// The one that lays out the weights and the optimizer's state.
    const executor& main() const { return first(main_); }
    bool has(purpose use) const { return variants_.front().plans[index_of(use)] != nullptr; }

    /// What lies outside the regions. It grows when new shapes bring constants.
    isize stored_bytes() const { return main().tables().stored_bytes + later_constant_bytes(); }

    /// The plan for a call whose data starts with its inputs. Data that has no axes has the model's own shape.
    template <user_data... Data> result<const executor*> find(purpose use, const std::tuple<Data...>& data) {
        if (!model_.varies) return &first(use);
        std::ranges::copy(variants_.front().inputs, wanted_.begin());
        for_each_tensor(data, [&]<class Item>(std::size_t index, [[maybe_unused]] const Item& item) {
            if constexpr (std::same_as<Item, shaped_span>) {
                if (index < wanted_.size()) wanted_[index] = unbatched(item.axes);
            } else if constexpr (expression<Item>) {
                if (index >= wanted_.size() || std::cmp_not_equal(item.dimension(), wanted_[index].rank)) return;
                shape& extents = wanted_[index];
                for (int axis = extents.batched ? 1 : 0; axis < extents.rank; ++axis)
                    extents.extents[axis] =
                        static_cast<int>(std::min<std::size_t>(item.shape()[static_cast<std::size_t>(axis)], INT_MAX));
            }
        });
        return find_wanted(use);
    }

private:
    struct variant {
        std::vector<shape> inputs;
        std::array<std::unique_ptr<const executor>, 3> plans;
    };

    static std::size_t index_of(purpose use) { return static_cast<std::size_t>(use); }
    static shape unbatched(const shape& extents) { return extents.for_samples(batch); }

    status take(any_model model, const runtime::any_loss& loss, const options& chosen, kernel_set<Scalar> kernels) {
        if (chosen.precision == precision::float64 && !std::same_as<Scalar, double>)
            return status(failure::invalid_argument, "for float64, make the executor's Scalar double");
        model_ = std::move(model);
        loss_ = loss;
        options_ = chosen;
        options_.precision = std::same_as<Scalar, double> ? precision::float64 : precision::float32;
        kernels_ = std::move(kernels);
        return {};
    }

    std::unique_ptr<const executor> make(purpose use, runtime::input_shapes shapes) {
        const job task{options_, use, kernels_.optimizer.state_slots};
        const auto build = [&](graph& g) { model_.build(g, shapes); };
        program built = build_graph(build, loss_.insert, task);
        constants_.take_from(built);
        if (!shapes.empty()) settle_constants(built, main().tables());
        return std::make_unique<const executor>(std::move(built), task, kernels_);
    }

    /// A constant parameter may serve only one shape, so its users cannot choose its packing for the others.
    static void settle_constants(program& p, const program& own) {
        for (int index = 0; index < lesser(p.parameters.size(), own.parameters.size()); ++index) {
            parameter_record& each = p.parameters[index];
            const parameter_record& first = own.parameters[index];
            const bool constant = each.kind == parameter_kind::constant || first.kind == parameter_kind::constant;
            each.settled = constant && each.shape == first.shape;
            if (each.settled) each.packing = first.packing;
        }
    }

    result<const executor*> find_wanted(purpose use) {
        auto found = std::ranges::find(variants_, wanted_, &variant::inputs);
        if (found != variants_.end() && found->plans[index_of(use)]) return found->plans[index_of(use)].get();
        const std::size_t blocks = constants_.blocks();
        std::unique_ptr<const executor> made = make(use, wanted_);
        if (const message problem = mistake_in_variant(*made); !problem.empty()) {
            constants_.keep_first(blocks);
            message shapes;
            for (const shape& each : wanted_) shapes.append(shapes.empty() ? "" : ", ", each);
            return status(failure::wrong_shape, "with inputs of ", shapes, ": ", problem);
        }
        if (found == variants_.end()) found = variants_.insert(found, {wanted_, {}});
        return (found->plans[index_of(use)] = std::move(made)).get();
    }

    message mistake_in_variant(const executor& made) const {
        const executor& model = first(made.use());
        if (made.tables().failed()) return made.tables().error;
        const auto same_state = [](const placed_parameter& a, const placed_parameter& b) {
            return a.state_offset == b.state_offset && a.gradient_offset == b.gradient_offset;
        };
        if (!stored_alike(made.parameters(), model.parameters()) ||
            !std::ranges::equal(made.parameters(), model.parameters(), same_state))
            return {"the model has other parameters than with its own shapes"};
        const auto same_port = [](const placed_port& a, const placed_port& b) {
            return a.name == b.name && a.element == b.element && a.group == b.group;
        };
        for (const port_kind kind : {port_kind::input, port_kind::target, port_kind::output, port_kind::loss})
            if (!std::ranges::equal(made.ports(kind), model.ports(kind), same_port))
                return {"the model has other inputs, targets, outputs or losses than with its own shapes"};
        isize workspace = workspace_of(made);
        for (const variant& each : variants_)
            for (const auto& plan : each.plans)
                if (plan) workspace = greater(workspace, workspace_of(*plan));
        if (const isize budget = options_.memory_budget,
            all = main().tables().memory_bytes() - workspace_of(main()) + workspace + later_constant_bytes();
            budget > 0 && all > budget)
            return beyond_budget(budget, all);
        return {};
    }

    isize later_constant_bytes() const {
        return greater(constants_.bytes() - main().tables().constant_bytes, isize{0});
    }

    static isize workspace_of(const executor& plan) {
        return plan.tables().region_bytes[static_cast<int>(region::workspace)];
    }

    any_model model_;
    runtime::any_loss loss_;
    options options_;
    detail::census census_{};
    kernel_set<Scalar> kernels_;
    purpose main_ = purpose::train;
    plan_constants constants_;
    std::vector<variant> variants_; ///< The first has the model's own shapes.
    std::vector<shape> wanted_;
};

} // namespace ingrain::detail
