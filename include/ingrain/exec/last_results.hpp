/// The outputs, or the gradients of inputs, that the last call left in the workspace.
#pragma once

#include <ingrain/exec/executor.hpp>
#include <ingrain/exec/runner.hpp>

namespace ingrain::detail {

/// All plans of a model that have these ports give them the shapes that they have in `Model`, but not the same offsets.
template <compiled_plan Model, port_kind Kind> class last_results {
    static constexpr auto ports = manifest<Model>::template ports<Kind>;
    template <std::size_t Index> static constexpr placed_port port = ports[Index];
    template <std::size_t Index> using element = element_type<port<Index>.element, typename Model::scalar>;

    static constexpr std::string_view kind = Kind == port_kind::output ? "output" : "the gradient of input";
    static constexpr std::string_view remedy = Kind == port_kind::output
                                                   ? "predict, evaluate, or train under options.keep_outputs"
                                                   : "it takes a backward pass";

public:
    void forget() { samples_ = 0; }
    /// For a stage of this plan that is about to run: it leaves room only for the plan's own results.
    void forget_unless(purpose running) {
        if (source_ != running) forget();
    }

    template <compiled_plan Plan> void note(const runner<compiled_entry<Plan>>& call) {
        constexpr auto made = manifest<Plan>::template ports<Kind>;
        if constexpr (made.size() == ports.size()) {
            for (std::size_t at = 0; const placed_port& each : made) offsets_[at++] = each.offset;
            samples_ = call.samples();
            source_ = Plan::purpose;
        }
    }

    template <std::size_t Index> auto copy(const memory& regions) const {
        std::array<std::size_t, static_cast<std::size_t>(port<Index>.shape.rank)> extents{};
        using container = xt::xtensor<element<Index>, std::tuple_size_v<decltype(extents)>>;
        if (samples_ == 0)
            return result<container>(status(failure::wrong_order, kind, " '", port<Index>.name,
                                            "' was not made by the last call; ", remedy));
        std::copy_n(port<Index>.shape.for_samples(samples_).extents, extents.size(), extents.begin());
        container values = container::from_shape(extents);
        write<Index>(regions, values);
        return result<container>(std::move(values));
    }

    bool read([[maybe_unused]] std::size_t index, [[maybe_unused]] const memory& regions,
              [[maybe_unused]] std::vector<double>& values) const {
        for_each_index<static_cast<int>(ports.size())>([&]<int Index>() {
            if (index != Index || samples_ == 0) return;
            values.resize(static_cast<std::size_t>(port<Index>.shape.for_samples(samples_).size()));
            write<Index>(regions, values);
        });
        return samples_ > 0;
    }

    /// Whether the items of `data` from `First` on have the shapes of the results for this many samples.
    template <std::size_t First, std::size_t Index = 0, user_data... Data>
    static status check(int samples, const std::tuple<Data...>& data) {
        if constexpr (Index < ports.size()) {
            status fits =
                check_shape(std::get<First + Index>(data), {kind, port<Index>.name}, port<Index>.shape, samples);
            return fits ? check<First, Index + 1>(samples, data) : fits;
        }
        return {};
    }

    /// Writes the results to those items: all of them or, if a shape is wrong, none.
    template <std::size_t First, user_data... Data>
    status deliver(const memory& regions, const std::tuple<Data...>& data) const {
        if (status fits = check<First>(samples_, data); !fits) return fits;
        for_each_index<static_cast<int>(ports.size())>(
            [&]<int Index>() { write<Index>(regions, std::get<First + Index>(data)); });
        return {};
    }

private:
    template <std::size_t Index, user_data Data> void write(const memory& regions, Data& data) const {
        write_elements(regions.at<element<Index>>(region::workspace, offsets_[Index]),
                       port<Index>.shape.for_samples(samples_).size(), data);
    }

    std::array<isize, ports.size()> offsets_{};
    int samples_ = 0;
    purpose source_ = purpose::train;
};

} // namespace ingrain::detail
