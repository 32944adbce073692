/// The outputs that the last call left in the workspace.
#pragma once

#include <ingrain/exec/memory.hpp>
#include <ingrain/exec/user_data.hpp>

namespace ingrain::detail {

/// All plans of a model give its outputs the shapes that they have in `Predicting`, but not the same offsets.
template <compiled_plan Predicting> class last_outputs {
    static constexpr auto ports = manifest<Predicting>::template ports<port_kind::output>;
    template <std::size_t Index> static constexpr placed_port port = ports[Index];
    template <std::size_t Index> using element = element_type<port<Index>.element, typename Predicting::scalar>;

public:
    void forget() { samples_ = 0; }

    template <compiled_plan Plan> void note(int samples) {
        constexpr auto made = manifest<Plan>::template ports<port_kind::output>;
        if constexpr (made.size() == ports.size()) {
            std::ranges::transform(made, offsets_.begin(), &placed_port::offset);
            samples_ = samples;
        }
    }

    template <std::size_t Index> auto copy(const memory& regions) const {
        std::array<std::size_t, static_cast<std::size_t>(port<Index>.shape.rank)> extents{};
        using container = xt::xtensor<element<Index>, std::tuple_size_v<decltype(extents)>>;
        if (samples_ == 0)
            return result<container>(
                status(failure::wrong_order, "output '", port<Index>.name,
                       "' was not made by the last call; predict, evaluate, or train under options.keep_outputs"));
        std::copy_n(port<Index>.shape.for_samples(samples_).extents, extents.size(), extents.begin());
        container values = container::from_shape(extents);
        write<Index>(regions, values);
        return result<container>(std::move(values));
    }

    /// Writes each output to an item of `data`, from `First` on: all of them or, if a shape is wrong, none.
    template <std::size_t First, std::size_t Index = 0, user_data... Data>
    status deliver(const memory& regions, const std::tuple<Data...>& data) const {
        if constexpr (Index < ports.size()) {
            int samples = samples_;
            if (status fits = check_shape(std::get<First + Index>(data), {"output", port<Index>.name},
                                          port<Index>.shape, samples);
                !fits)
                return fits;
            if (status later = deliver<First, Index + 1>(regions, data); !later) return later;
            write<Index>(regions, std::get<First + Index>(data));
        }
        return {};
    }

private:
    template <std::size_t Index, user_data Data> void write(const memory& regions, Data& data) const {
        write_elements(regions.at<element<Index>>(region::workspace, offsets_[Index]),
                       port<Index>.shape.for_samples(samples_).size(), data);
    }

    std::array<isize, ports.size()> offsets_{};
    int samples_ = 0;
};

} // namespace ingrain::detail
