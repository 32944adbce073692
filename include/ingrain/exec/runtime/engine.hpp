/// A model's run-time plans with their memory, threads and weights: what `inference` and `compiled_training` are to the
/// compiled executor.
#pragma once

#include <ingrain/exec/missing_flatten.hpp>
#include <ingrain/exec/runtime/plans.hpp>
#include <ingrain/exec/runtime/results.hpp>
#include <ingrain/exec/weights.hpp>

namespace ingrain::detail {

template <std::floating_point Scalar> class runtime_engine {
public:
    using scalar = Scalar;

    static constexpr bool may_defer = true, may_be_eager = true, may_be_from_caller = true;
    static constexpr std::size_t parameter_extent = std::dynamic_extent, loss_extent = std::dynamic_extent,
                                 group_extent = std::dynamic_extent;

    // Each is a constant of that name in the compiled executor.
    std::span<const placed_parameter> placed;
    image_label label;
    int max_batch = 1;
    std::size_t input_count = 0, target_count = 0, output_count = 0, loss_count = 0, loss_groups = 0;
    int state_slots = 0;
    isize slot_bytes = 0;
    bool from_caller = false, deferred = false;

    /// The workspace grows when a call brings shapes that need more.
    std::size_t bytes(region which) const { return static_cast<std::size_t>(sizes_[static_cast<std::size_t>(which)]); }
    std::size_t stored_bytes() const { return static_cast<std::size_t>(plans_.stored_bytes()); }
    const options& chosen() const { return plans_.chosen(); }
    const detail::census& census() const { return plans_.census(); }

    /// For the model's own shapes.
    port_info input_info(std::size_t index) const { return port_at(plans_.main().ports(port_kind::input), index); }
    port_info target_info(std::size_t index) const { return port_at(plans_.main().ports(port_kind::target), index); }
    port_info loss_info(std::size_t index) const { return port_at(loss_ports(), index); }
    /// For the shapes of the last call, if that made its outputs.
    port_info output_info(std::size_t index) const {
        return port_at(outputs_.ports().empty() ? plans_.first(purpose::predict).ports(port_kind::output)
                                                : outputs_.ports(),
                       index);
    }
    /// In the order in which the model made them.
    std::vector<parameter_info> parameters() const { return {placed.begin(), placed.end()}; }

    ingrain::plan plan() const { return ingrain::plan(plans_.main().tables()); }
    ingrain::plan plan(purpose use) const {
        return ingrain::plan(plans_.first(plans_.has(use) ? use : purpose::predict).tables());
    }

    int threads() const { return team_.size(); }
    const memory& regions() const { return memory_; }
    memory& regions() {
        waiting_samples_ = 0;
        return memory_;
    }
    detail::weights<scalar> weights() const { return {placed, regions()}; }
    detail::weights<scalar> weights() { return {placed, regions()}; }

    /// Predicts from io(inputs...), or from io(inputs..., outputs...) to have the outputs written too.
    template <user_data... Data> status execute(const std::tuple<Data...>& data) {
        if (status planned = select(purpose::predict, data); !planned) return planned;
        auto call = start_call<purpose::predict>();
        return compute_outputs(call, data);
    }

    template <number Element> result<array<Element>> output(std::size_t index) const {
        return outputs_.template copy<Element>(index, memory_);
    }
    result<shape> output_shape(std::size_t index) const { return outputs_.shape_of(index); }
    bool read_output(std::size_t index, std::vector<double>& values) const {
        return outputs_.read(index, memory_, values);
    }
    result<array<scalar>> input_gradient(std::size_t index) const {
        return input_gradients_.template copy<scalar>(index, memory_);
    }

    /// The time of each step so far, in calls of the main plan with the model's own shapes.
    ingrain::profile profile() const {
        if (!chosen().profile) status(failure::invalid_argument, "a profile needs options{.profile = true}").check();
        return {plan().steps(), times_};
    }

protected:
    using training_call = runner<runtime_entry<Scalar>>;
    /// Nothing is known of the data until the call.
    template <user_data... Data> using checked_data = status;

    status open(any_model model, const runtime::any_loss& loss, const options& given, kernel_set<Scalar> kernels,
                bool trains) {
        state_slots = kernels.optimizer.state_slots;
        if (status planned = plans_.open(std::move(model), loss, given, std::move(kernels), trains); !planned)
            return planned;
        const runtime_executor<Scalar>& main = plans_.main();
        std::ranges::copy(main.tables().region_bytes, sizes_.begin());
        for (const purpose use : {purpose::train, purpose::evaluate, purpose::predict})
            if (plans_.has(use)) {
                selected(use) = &plans_.first(use);
                sizes_.back() = greater(sizes_.back(), workspace_of(plans_.first(use)));
                threaded_ = threaded_ || plans_.first(use).tables().threaded;
            }
        placed = main.parameters();
        label = label_for(placed, sizeof(scalar), sizes_.front());
        max_batch = given.batch;
        input_count = main.ports(port_kind::input).size();
        target_count = main.ports(port_kind::target).size();
        output_count = plans_.first(purpose::predict).ports(port_kind::output).size();
        loss_count = loss_ports().size();
        loss_groups = static_cast<std::size_t>(main.tables().loss_groups);
        slot_bytes = main.tables().slot_bytes;
        from_caller = main.tables().from_caller;
        deferred = given.updates == updates::deferred || from_caller;
        if (given.profile) times_.resize(static_cast<std::size_t>(main.tables().nodes.size()));
        return {};
    }

    /// Takes memory and starts threads. The weights stay as the memory has them.
    status start(int threads, buffers given) {
        if (status usable = check_threads(threads); !usable) return usable;
        owns_workspace_ = given.workspace.data() == nullptr;
        if (owns_workspace_) {
            workspace_ = allocate_aligned(sizes_.back());
            if (!workspace_) return cannot_allocate(sizes_.back());
            given.workspace = {workspace_.get(), bytes(region::workspace)};
        }
        if (status acquired = memory_.acquire(sizes_, given, label); !acquired) return acquired;
        room_ = std::ssize(given.workspace);
        return threaded_ || plans_.varies() ? team_.start(threads_for(threads, chosen().max_threads)) : status{};
    }
    void initialise(std::uint64_t seed) {
        const list<double>& listed = plans_.main().tables().values;
        for (const placed_parameter& each : placed)
            weights().initialise(each, plans_.supplies(each.name) ? init::zeros : each.start, seed,
                                 {listed.begin(), listed.end()});
    }

    std::span<const placed_port> loss_ports() const { return plans_.main().ports(port_kind::loss); }

    /// Chooses the plan that the next calls of this purpose run.
    template <user_data... Data> status select(purpose use, const std::tuple<Data...>& data) {
        result<const runtime_executor<Scalar>*> found = plans_.find(use, data);
        if (!found) return status(found);
        if (status grown = make_room(workspace_of(*found.value())); !grown) return grown;
        selected(use) = found.value();
        return {};
    }

    template <purpose Purpose> training_call start_call(int samples = 0) {
        const runtime_executor<Scalar>* const plan = selected(Purpose);
        return {{plan}, memory_, plan == &plans_.main() && !times_.empty() ? times_.data() : nullptr, samples};
    }

    /// For a call that is about to use the workspace.
    void forget_results() {
        outputs_.forget();
        input_gradients_.forget();
        waiting_samples_ = 0;
    }

    template <user_data... Data> status receive(training_call& call, const std::tuple<Data...>& data) const {
        if (from_caller)
            return status(failure::invalid_argument,
                          "under caller_gradients there is no loss; call forward, backward and update");
        if (count_of(data) != input_count + target_count)
            return miscounted(data, "pass the model's ", input_count, " inputs, then its ", target_count, " targets");
        if (status received = fill_ports(call, port_kind::input, 0, data); !received) return received;
        const status received = fill_ports(call, port_kind::target, input_count, data);
        if (received || !has_spatial_target(call.entry().template ports<port_kind::target>())) return received;
        const program& p = call.entry().executor->tables();
        return with_flatten_advice(received,
                                   first_unflattened(p, [&](int step) { return p.name(p.nodes[step].layer); }));
    }

    template <user_data... Data> status compute_outputs(training_call& call, const std::tuple<Data...>& data) {
        const std::size_t given = count_of(data);
        if (given != input_count && given != input_count + output_count)
            return miscounted(data, "pass the model's ", input_count,
                              " inputs, and for predict_into a place for each of its ", output_count, " outputs");
        forget_results();
        if (status received = fill_ports(call, port_kind::input, 0, data); !received) return received;
        if (status ran = call.template run<stage::forward, stage::forward>(team_); !ran) return ran;
        outputs_.note(call);
        return outputs_.deliver(input_count, memory_, data);
    }

    template <user_data... Data> status receive_gradients(training_call& call, const std::tuple<Data...>& data) const {
        const std::span<const placed_port> results = call.entry().template ports<port_kind::input_gradient>();
        if (count_of(data) != target_count && count_of(data) != target_count + results.size())
            return miscounted(data, "pass the gradients of the ", target_count,
                              " real outputs, and for backward_into a place for that of each real input");
        if (status fits = input_gradients_.check(results, target_count, call.samples(), data); !fits) return fits;
        return fill_ports(call, port_kind::target, 0, data);
    }

    template <user_data... Data> status deliver_input_gradients(const std::tuple<Data...>& data) const {
        return input_gradients_.deliver(target_count, memory_, data);
    }

    memory memory_;
    team team_;
    runtime_results<Scalar, port_kind::output> outputs_;
    runtime_results<Scalar, port_kind::input_gradient> input_gradients_;
    /// Of a forward pass whose backward pass may still follow: nothing has touched the workspace or the weights since.
    int waiting_samples_ = 0;

private:
    static port_info port_at(std::span<const placed_port> ports, std::size_t index) {
        if (index >= ports.size())
            status(failure::invalid_argument, "there is no port ", index, "; the model has ", ports.size(),
                   " of this kind")
                .check();
        return ports[index];
    }

    static isize workspace_of(const runtime_executor<Scalar>& plan) {
        return plan.tables().region_bytes[static_cast<int>(region::workspace)];
    }

    const runtime_executor<Scalar>*& selected(purpose use) { return selected_[static_cast<std::size_t>(use)]; }

    status make_room(isize needed) {
        if (needed > room_) {
            if (!owns_workspace_)
                return status(failure::invalid_argument, "buffer workspace has ", room_, " bytes; these shapes need ",
                              needed);
            aligned_block larger = allocate_aligned(needed);
            if (!larger) return cannot_allocate(needed);
            forget_results();
            workspace_ = std::move(larger);
            memory_.redirect(region::workspace, workspace_.get());
            room_ = needed;
        }
        sizes_.back() = greater(sizes_.back(), needed);
        return {};
    }

    template <user_data... Data> static std::size_t count_of(const std::tuple<Data...>& data) {
        return for_each_tensor(data, [](std::size_t /*index*/, const auto& /*item*/) {});
    }

    template <user_data... Data, text_part... Parts>
    static status miscounted(const std::tuple<Data...>& data, const Parts&... remedy) {
        return status(failure::invalid_argument, "the call has ", count_of(data), " tensors; ", remedy...);
    }

    /// Copies the tensors of `data` from `first` on into the ports of one kind.
    template <user_data... Data>
    static status fill_ports(training_call& call, port_kind kind, std::size_t first, const std::tuple<Data...>& data) {
        const std::span<const placed_port> ports = call.entry().executor->ports(kind);
        status outcome;
        for_each_tensor(data, [&](std::size_t index, const auto& item) {
            if (index < first || index - first >= ports.size() || !outcome) return;
            const placed_port& port = ports[index - first];
            with_element_type<Scalar>(
                port.element, [&]<class Element>() { outcome = call.template receive<Element>(kind, port, item); });
        });
        return outcome;
    }

    plan_cache<Scalar> plans_;
    std::array<const runtime_executor<Scalar>*, 3> selected_{}; ///< By purpose.
    region_sizes sizes_{};
    aligned_block workspace_;
    isize room_ = 0; ///< In the workspace.
    bool owns_workspace_ = true;
    bool threaded_ = false;
    std::vector<step_time> times_;
};

} // namespace ingrain::detail
