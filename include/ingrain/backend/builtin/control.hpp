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
        *input<0>(c).data != 0 ? then(c.trip) : otherwise(c.trip);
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
            if (*input<0>(c).data == 0) break;
            if (trips == *input<1>(c).data) {
                c.refuse_trips(trips);
                break;
            }
            body(trips);
            c.worker.sync();
        }
        if constexpr (Call::signature.uses(role::output, 0))
            if (c.worker.index == 0) *output<0>(c).data = trips;
    }
};

template <architecture Arch, layout_tag Layout> struct trainable_op<ops::repeat, backend::builtin<Arch>, Layout> {
    static constexpr kernel_plan plan(const signature& /*s*/) { return {.name = "loop"}; }

    template <kernel_call Call>
    INGRAIN_INLINE static void run(const Call& c, detail::callable<int> auto /*unused*/,
                                   detail::callable<int> auto body) {
        constexpr bool descending = Call::signature.options.template as<detail::bodies>().descending != 0;
        for (int done = 0, trips = *input<0>(c).data; done < trips; ++done) {
            body(descending ? trips - 1 - done : done);
            c.worker.sync();
        }
    }
};

template <operation Op, architecture Arch, layout_tag Layout>
    requires std::same_as<Op, ops::take_step> || std::same_as<Op, ops::put_step>
struct trainable_op<Op, backend::builtin<Arch>, Layout> {
    static constexpr kernel_plan plan(const signature& /*s*/) { return {.name = "copy"}; }

    template <kernel_call Call> INGRAIN_INLINE static void forward(const Call& c) {
        constexpr bool takes = std::same_as<Op, ops::take_step>;
        constexpr auto where = Call::signature.options.template as<detail::stepping>();
        constexpr shape whole = takes ? Call::signature.input() : Call::signature.output();
        constexpr axis_split sequence = split_at(whole, where.axis);
        const isize step = where.reverse != 0 ? sequence.extent - 1 - c.trip : c.trip;
        for (isize row = 0, rows = whole.for_samples(c.samples).size(0, where.axis); row < rows; ++row) {
            const isize among = (row * sequence.extent + step) * sequence.inner, alone = row * sequence.inner;
            std::copy_n(input<0>(c).data + (takes ? among : alone), sequence.inner,
                        output<0>(c).data + (takes ? alone : among));
        }
    }
};

} // namespace ingrain
