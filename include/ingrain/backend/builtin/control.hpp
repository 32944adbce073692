/// If and While. Each gets its bodies as functions of the trip, which every thread of the call runs.
#pragma once

#include <ingrain/backend/builtin/builtin.hpp>
#include <ingrain/backend/call.hpp>
#include <ingrain/backend/contract.hpp>
#include <ingrain/ops/control.hpp>

#include <algorithm>

namespace ingrain {

template <architecture Arch, layout_tag Layout> struct trainable_op<ops::if_else, backend::builtin<Arch>, Layout> {
    static constexpr kernel_plan plan(const signature& /*s*/) { return {.name = "branch"}; }

    INGRAIN_INLINE static void run(const kernel_call auto& c, detail::callable<int> auto then,
                                   detail::callable<int> auto otherwise) {
        *input<0, std::uint8_t>(c).data != 0 ? then(c.trip) : otherwise(c.trip);
    }
};

template <architecture Arch, layout_tag Layout> struct trainable_op<ops::while_loop, backend::builtin<Arch>, Layout> {
    static constexpr kernel_plan plan(const signature& /*s*/) { return {.name = "loop"}; }

    template <kernel_call Call>
    INGRAIN_INLINE static void run(const Call& c, detail::callable<int> auto condition,
                                   detail::callable<int> auto body) {
        int trips = 0;
        for (;; ++trips) {
            condition(trips);
            c.worker.sync();
            if (*input<0, std::uint8_t>(c).data == 0) break;
            if (trips == *input<1, std::int32_t>(c).data) {
                c.refuse_trips(trips);
                break;
            }
            body(trips);
            c.worker.sync();
        }
        if (std::int32_t* const count = output<0, std::int32_t>(c).data; count != nullptr && c.worker.index == 0)
            *count = trips;
    }
};

template <architecture Arch, layout_tag Layout> struct trainable_op<ops::repeat, backend::builtin<Arch>, Layout> {
    static constexpr kernel_plan plan(const signature& /*s*/) { return {.name = "loop"}; }
    static constexpr detail::bodies prepare(const signature& s) { return s.options.as<detail::bodies>(); }

    template <kernel_call Call>
    INGRAIN_INLINE static void run(const Call& c, detail::callable<int> auto /*unused*/,
                                   detail::callable<int> auto body) {
        const bool descending = prepared<prepare>(c)->descending != 0;
        for (int done = 0, trips = *input<0, std::int32_t>(c).data; done < trips; ++done) {
            body(descending ? trips - 1 - done : done);
            c.worker.sync();
        }
    }
};

template <operation Op, architecture Arch, layout_tag Layout>
    requires std::same_as<Op, ops::take_step> || std::same_as<Op, ops::put_step>
struct trainable_op<Op, backend::builtin<Arch>, Layout> {
    static constexpr kernel_plan plan(const signature& /*s*/) { return {.name = "copy"}; }

    struct step_plan {
        detail::stepping where;
        shape whole;
        axis_split sequence;
    };
    static constexpr step_plan prepare(const signature& s) {
        const auto where = s.options.as<detail::stepping>();
        const shape& whole = takes ? s.input() : s.output();
        return {where, whole, split_at(whole, where.axis)};
    }

    INGRAIN_INLINE static void forward(const kernel_call auto& c) {
        with_element_of<role::input, 0>(c, [&]<class Element>() INGRAIN_INLINE_LAMBDA {
            const auto p = prepared<prepare>(c);
            const Element* const x = input<0, Element>(c).data;
            Element* const y = output<0, Element>(c).data;
            const isize steps = p->sequence.extent, inner = p->sequence.inner,
                        step = p->where.reverse != 0 ? steps - 1 - c.trip : c.trip;
            for (isize row = 0, rows = p->whole.for_samples(c.samples).size(0, p->where.axis); row < rows; ++row) {
                const isize among = (row * steps + step) * inner, alone = row * inner;
                std::copy_n(x + (takes ? among : alone), inner, y + (takes ? alone : among));
            }
        });
    }

private:
    static constexpr bool takes = std::same_as<Op, ops::take_step>;
};

} // namespace ingrain
