/// The outputs, or the gradients of inputs, that the last call of a run-time plan left in the workspace.
#pragma once

#include <ingrain/exec/runner.hpp>
#include <ingrain/exec/runtime/executor.hpp>

namespace ingrain::detail {

template <std::floating_point Scalar, port_kind Kind> class runtime_results {
    static constexpr std::string_view kind = Kind == port_kind::output ? "output" : "the gradient of input";

public:
    void forget() { ports_ = {}; }
    /// For a stage of this plan that is about to run: it leaves room only for the plan's own results.
    void forget_unless(purpose running) {
        if (source_ != running) forget();
    }

    void note(const runner<runtime_entry<Scalar>>& call) {
        ports_ = call.entry().template ports<Kind>();
        samples_ = call.samples();
        source_ = call.entry().use();
    }

    /// Empty if the last call made none.
    std::span<const placed_port> ports() const { return ports_; }

    result<shape> shape_of(std::size_t index) const {
        if (index >= ports_.size())
            return status(failure::wrong_order, kind, " ", index, " was not made by the last call, which made ",
                          ports_.size());
        return ports_[index].shape.for_samples(samples_);
    }

    template <number Element> result<array<Element>> copy(std::size_t index, const memory& regions) const {
        result<shape> found = shape_of(index);
        if (!found) return status(found);
        const shape& extents = found.value();
        auto values =
            array<Element>::from_shape(std::vector<std::size_t>(extents.extents, extents.extents + extents.rank));
        write(index, regions, values);
        if (ports_[index].element == dtype::integer) {
            const std::int32_t* const exact = regions.at<std::int32_t>(region::workspace, ports_[index].offset);
            if (!std::equal(exact, exact + extents.size(), values.data(), std::equal_to<double>{}))
                return status(failure::out_of_range, kind, " '", ports_[index].name,
                              "' holds integers that this type cannot; read it as std::int32_t");
        }
        return values;
    }

    bool read(std::size_t index, const memory& regions, std::vector<double>& values) const {
        if (index >= ports_.size()) return false;
        values.resize(static_cast<std::size_t>(ports_[index].shape.for_samples(samples_).size()));
        write(index, regions, values);
        return true;
    }

    /// Whether the tensors of `data` from `first` on have the shapes of these results for this many samples.
    template <user_data... Data>
    static status check(std::span<const placed_port> made, std::size_t first, int samples,
                        const std::tuple<Data...>& data) {
        status outcome;
        for_each_tensor(data, [&](std::size_t index, const auto& item) {
            if (index >= first && outcome)
                outcome = check_shape(item, {kind, made[index - first].name}, made[index - first].shape, samples);
        });
        return outcome;
    }

    /// Writes the results to those tensors: all of them or, if a shape is wrong, none.
    template <user_data... Data>
    status deliver(std::size_t first, const memory& regions, const std::tuple<Data...>& data) const {
        status outcome = check(ports_, first, samples_, data);
        for_each_tensor(data, [&]<class Item>(std::size_t index, Item& item) {
            if (index < first || !outcome) return;
            if constexpr (writable_data<Item>)
                write(index - first, regions, item);
            else
                outcome = status(failure::invalid_argument, "the place for ", kind, " '", ports_[index - first].name,
                                 "' cannot be written");
        });
        return outcome;
    }

private:
    template <tensor_data Data> void write(std::size_t index, const memory& regions, Data& data) const {
        const placed_port& port = ports_[index];
        with_element_type<Scalar>(port.element, [&]<class Element>() {
            write_elements(regions.at<Element>(region::workspace, port.offset), port.shape.for_samples(samples_).size(),
                           data);
        });
    }

    std::span<const placed_port> ports_;
    int samples_ = 0;
    purpose source_ = purpose::train;
};

} // namespace ingrain::detail
