/// The running totals of a reduction, and the order in which terms are combined into them.
#pragma once

#include <ingrain/backend/cpu/cpu.hpp>
#include <ingrain/ops/reduce.hpp>

#include <array>
#include <utility>

namespace ingrain::detail::cpu {

/// One vector for each of an operation's totals.
template <reduction_operation Op, simd::value Value> struct totals {
    std::array<Value, Op::totals> of;

    template <callable<std::size_t> Make> INGRAIN_INLINE static totals from(const Make& make) {
        return [&]<std::size_t... Kind>(std::index_sequence<Kind...>)
                   INGRAIN_INLINE_LAMBDA { return totals{{make(Kind)...}}; }(std::make_index_sequence<Op::totals>{});
    }

    INGRAIN_INLINE static totals none() {
        return from([](std::size_t /*kind*/) INGRAIN_INLINE_LAMBDA { return simd::splat<Value>(Op::start); });
    }

    INGRAIN_INLINE totals with(const totals& more) const {
        return from([&](std::size_t kind)
                        INGRAIN_INLINE_LAMBDA { return Op::combine(of[kind], simd::settled(more.of[kind])); });
    }

    /// Combines term(0) to term(count - 1) in blocks of two chains, which hides latency and bounds rounding error.
    template <callable<isize> Term> INGRAIN_INLINE static totals fold(isize count, const Term& term) {
        constexpr isize block = 128;
        totals all = none();
        INGRAIN_ROLLED
        for (isize first = 0; first < count; first += block) {
            const isize size = lesser(block, count - first);
            totals even = none(), odd = none();
            INGRAIN_ROLLED
            for (isize pair = 0; pair < size / 2; ++pair) {
                even = even.with(term(first + 2 * pair));
                odd = odd.with(term(first + 2 * pair + 1));
            }
            if (size % 2 != 0) even = even.with(term(first + size - 1));
            all = all.with(even.with(odd));
        }
        return all;
    }

    /// Combines term(column, count) over a run of `size` elements. The result is in every lane.
    template <callable<isize, isize> Term> INGRAIN_INLINE static totals fold_run(isize size, const Term& term) {
        constexpr isize lanes = simd::lanes<Value>;
        totals all = fold(size / lanes, [&](isize at) INGRAIN_INLINE_LAMBDA { return term(at * lanes, lanes); });
        if (const isize rest = size % lanes; rest != 0) {
            const totals last = term(size - rest, rest);
            all = all.with(from([&](std::size_t kind) INGRAIN_INLINE_LAMBDA {
                return simd::first_lanes(last.of[kind], rest, simd::splat<Value>(Op::start));
            }));
        }
        return from([&](std::size_t kind) INGRAIN_INLINE_LAMBDA {
            return simd::across(all.of[kind], [](Value a, Value b) INGRAIN_INLINE_LAMBDA { return Op::combine(a, b); });
        });
    }
};

} // namespace ingrain::detail::cpu
