/// Tells from the graph whether an output holds probabilities, and along which axis its classes lie.
#pragma once

#include <ingrain/ops/activations.hpp>
#include <ingrain/ops/concat.hpp>
#include <ingrain/ops/constant_ranges.hpp>
#include <ingrain/ops/functions.hpp>
#include <ingrain/ops/fused_attention.hpp>
#include <ingrain/ops/gather.hpp>
#include <ingrain/ops/matmul.hpp>
#include <ingrain/ops/permute.hpp>
#include <ingrain/ops/pick.hpp>
#include <ingrain/ops/pool.hpp>
#include <ingrain/ops/producers.hpp>
#include <ingrain/ops/quantization.hpp>
#include <ingrain/ops/rectifiers.hpp>
#include <ingrain/ops/resize.hpp>
#include <ingrain/ops/rounding.hpp>
#include <ingrain/ops/softmax.hpp>
#include <ingrain/ops/strided.hpp>
#include <ingrain/ops/variables.hpp>

#include <algorithm>

namespace ingrain::detail {

/// Bounds that hold for a tensor whatever the weights and the data.
struct value_range {
    static constexpr double unbounded = 1e30;

    double low = -unbounded;
    double high = unbounded;
    /// The axes along which the values add up to `high` at most. Bit 0 is the last axis, so broadcasting moves none.
    unsigned distributions = 0;
    bool logarithm = false; ///< Whether all that holds for the tensor's exponential instead.

    /// The slack is for a small number that keeps a later logarithm finite.
    constexpr bool probabilities() const { return !logarithm && low >= -1e-6 && high <= 1.001; }
    /// Also true of a sum of several distributions, which lacks only a factor.
    constexpr bool class_shares() const {
        return probabilities() || (!logarithm && distributions != 0 && low >= 0 && high < unbounded);
    }
    constexpr bool has_distribution(int axis, int rank) const { return (distributions & bit(axis, rank)) != 0; }
    static constexpr unsigned bit(int axis, int rank) { return 1U << static_cast<unsigned>(rank - 1 - axis); }
};

/// Interval arithmetic from a tensor backwards, as far as the nearest layers with weights.
class range_finder {
public:
    constexpr value_range of(tensor x) {
        const output_kind stated = record_of(x).content;
        if (stated == output_kind::unstated) return inferred(x);
        if (stated == output_kind::logits) return {.distributions = record_of(x).class_axes};
        value_range found = inferred(x);
        if (record_of(x).class_axes != 0) found.distributions = record_of(x).class_axes;
        return stated == output_kind::probabilities ? value_range{0, 1, found.distributions} : found;
    }

private:
    static constexpr int most_visits = 256;

    constexpr value_range inferred(tensor x) {
        if (is_literal(x)) return between(record_of(x).literal, record_of(x).literal);
        if (x.element() == dtype::boolean) return {0, 1};
        if (visits_++ > most_visits) return {};
        if (const std::span<const double> values = known_values(x); !values.empty())
            return between(least_of(values), most_of(values));
        const producer last(x);
        if (last.is<ops::softmax, ops::log_softmax>())
            return {0, 1, value_range::bit(last.options<int>(), x.rank()), last.is<ops::log_softmax>()};
        if (last.is<ops::sigmoid, ops::hard_sigmoid>()) return {0, 1};
        if (last.is<ops::tanh, ops::erf, ops::sin, ops::cos>()) return {-1, 1};
        if (last.is<ops::relu6>()) return {0, 6};
        if (last.is<ops::relu, ops::softplus, ops::abs>()) return {0, value_range::unbounded};
        if (last.is<ops::square, ops::sqrt>())
            return {0, plain(last.input()).probabilities() ? 1 : value_range::unbounded};
        if (last.is<ops::neg>()) return product(plain(last.input()), between(-1, -1));
        if (last.is<ops::gather, ops::pick>()) return gathered(last, x);
        if (last.is<ops::dense>()) return through_dense(last);
        if (last.is<ops::exp, ops::log>()) return exponential_or_logarithm(last);
        if (last.is<ops::reshape, ops::transpose, ops::permute>()) return moved(last, x);
        if (last.is<ops::copy, ops::stop_gradient, ops::round_to_float16, ops::round_to_bfloat16, ops::slice,
                    ops::split, ops::pad, ops::resize, ops::avg_pool2d, ops::max_pool2d, ops::mean, ops::max,
                    ops::min>())
            return chosen_or_averaged(last, x);
        if (last.is<ops::fake_quantize, ops::recovering_quantize>()) return of(last.input());
        if (last.is<ops::where>()) return either(of(last.input(1)), of(last.input(2)));
        if (last.is<ops::concat>()) return joined(last, x);
        if (last.is<ops::load>() && last.options<int>() == 0) return stored_in(last.input());
        if (last.is<ops::sum>()) return sum_of(last.input(), x.shape());
        if (last.is<ops::div>()) return quotient(last.input(0), last.input(1));
        if (last.is<ops::matmul>()) return mixed(last);
        if (last.is<ops::attention>())
            return weighted(last.input(attending::value), last.options<attending>().kept_factor);
        if (last.is<ops::clip>()) return limited(plain(last.input()), of(last.input(1)).low, of(last.input(2)).high);
        if (last.is<ops::add, ops::sub, ops::mul, ops::maximum, ops::minimum>()) return combined(last);
        return {};
    }

    static constexpr value_range between(double low, double high, unsigned distributions = 0) {
        constexpr double most = value_range::unbounded;
        return {low < -1e9 ? -most : std::min(low, most), high > 1e9 ? most : std::max(high, -most), distributions};
    }
    static constexpr value_range limited(const value_range& x, double low, double high) {
        return {std::min(std::max(x.low, low), high), std::min(std::max(x.high, low), high), x.distributions};
    }
    static constexpr value_range either(const value_range& a, const value_range& b) {
        if (a.logarithm != b.logarithm) return {};
        return {std::min(a.low, b.low), std::max(a.high, b.high), a.distributions & b.distributions, a.logarithm};
    }
    static constexpr value_range product(const value_range& a, const value_range& b) {
        const auto [low, high] = std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
        return between(low, high, a.low >= 0 && b.low >= 0 ? a.distributions | b.distributions : 0);
    }

    constexpr value_range plain(tensor x) {
        const value_range found = of(x);
        return found.logarithm ? value_range{} : found;
    }

    constexpr value_range exponential_or_logarithm(const producer& last) {
        value_range found = of(last.input());
        if (last.is<ops::exp>() && !found.logarithm) return {0, found.high <= 0 ? 1 : value_range::unbounded};
        if (last.is<ops::log>() && !found.probabilities()) return {};
        found.logarithm = last.is<ops::log>();
        return found;
    }

    constexpr value_range moved(const producer& last, tensor y) {
        const shape from = last.input().shape(), to = y.shape();
        const auto becomes = [&](int source, int axis) {
            if (last.is<ops::transpose>()) return last.options<striding>().source_axes[axis] == source;
            if (last.is<ops::reshape>()) return from[source] == to[axis] && from.size(source) == to.size(axis);
            const auto [before, after] = last.options<permutation>();
            return axis == (before == after ? source : moved_axis(source, from.rank, static_cast<layout_id>(before)));
        };
        const value_range found = of(last.input());
        value_range result{found.low, found.high, 0, found.logarithm};
        for (int source = 0; source < from.rank; ++source)
            for (int axis = 0; axis < to.rank; ++axis)
                if (found.has_distribution(source, from.rank) && becomes(source, axis))
                    result.distributions |= value_range::bit(axis, to.rank);
        return result;
    }

    constexpr value_range chosen_or_averaged(const producer& last, tensor y) {
        value_range found = of(last.input());
        for (int axis = 0; axis < y.rank(); ++axis)
            if (y.extent(axis) > last.input().extent(axis - y.rank()))
                found.distributions &= ~value_range::bit(axis, y.rank());
        if (!last.is<ops::pad>() || found.logarithm) return found;
        const double border = last.options<pad_options>().value;
        return either(found, between(border, border, found.distributions));
    }

    constexpr value_range gathered(const producer& last, tensor y) {
        const tensor x = last.input();
        value_range found = of(x);
        const unsigned before = std::exchange(found.distributions, 0U);
        if (last.is<ops::pick>()) return found;
        const int along = last.options<int>(), added = y.rank() - x.rank();
        for (int axis = 0; axis < x.rank(); ++axis)
            if ((before & value_range::bit(axis, x.rank())) != 0 &&
                (axis != along || (added == 0 && y.extent(axis) <= x.extent(axis))))
                found.distributions |= value_range::bit(axis < along ? axis : axis + added, y.rank());
        return found;
    }

    constexpr value_range joined(const producer& last, tensor y) {
        value_range all = of(last.input());
        for (int at = 1; last.input(at); ++at) all = either(all, of(last.input(at)));
        all.distributions &= ~value_range::bit(last.options<int>(), y.rank());
        return all;
    }

    /// By the branches of an If.
    constexpr value_range stored_in(tensor variable) {
        list<value_range> branches;
        for (const node& step : internals::tables(variable.graph()).nodes)
            if (step.op->id == id_of<ops::store> && step.tensor_of(role::output, 0) == variable.id())
                branches.add(of({variable.graph(), step.tensor_of(role::input, 0)}));
        return branches.size() == 2 ? either(branches[0], branches[1]) : value_range{};
    }

    static constexpr value_range summed(value_range terms, const shape& from, const shape& to) {
        bool bounded_once = false;
        for (int axis = 0; axis < from.rank; ++axis) {
            if (from[axis] == to[axis]) continue;
            const bool adds_up = terms.has_distribution(axis, from.rank) && !std::exchange(bounded_once, true);
            terms = between(terms.low * from[axis], terms.high * (adds_up ? 1 : from[axis]),
                            terms.distributions & ~value_range::bit(axis, from.rank));
        }
        return terms;
    }

    /// Terms that a constant weights add up to no more than the weights allow.
    constexpr value_range sum_of(tensor terms, const shape& to) {
        value_range found = summed(plain(terms), terms.shape(), to);
        const producer last(terms);
        if (!last.is<ops::mul>() || found.low < 0) return found;
        for (const int side : {0, 1}) {
            const tensor factor = last.input(side);
            const std::span<const double> values = known_values(before_reshapes(factor));
            if (values.empty() || least_of(values) < 0 || found.high >= value_range::unbounded) continue;
            const double most = largest_sum(values, factor.shape(), terms.shape(), to);
            found.high = std::min(found.high, most * plain(last.input(1 - side)).high);
        }
        return found;
    }

    /// With a constant weight, such as one that merges classes, or with one that is itself a distribution.
    constexpr value_range through_dense(const producer& last) {
        const tensor weight = last.input(1), bias = last.input(2);
        const value_range factors = plain(weight);
        if (factors.low <= -value_range::unbounded || factors.high >= value_range::unbounded) return {};
        const value_range x = plain(last.input());
        const bool shared = (x.distributions & 1U) != 0 && x.low >= 0;
        const std::span<const double> values = known_values(weight), shifts = known_values(bias);
        if (values.empty())
            return shared && !bias
                       ? product({0, x.high}, between(factors.low, factors.high, factors.distributions >> 1U & 1U))
                       : value_range{};
        if (bias && shifts.empty()) return {};
        const int inputs = weight.extent(1);
        const auto [low, high] =
            dense_bounds(values, shifts, static_cast<std::size_t>(inputs), {x.low, x.high}, shared);
        if (!shared || bias || factors.low < 0) return between(low, high);
        const double total = x.high * largest_sum(values, weight.shape(), weight.shape(), {1, inputs});
        return total > 1.001 && high <= 1.001 ? between(low, high) : between(low, total, 1);
    }

    /// Also x / sum(x), and the weighted mean sum(x * w) / sum(w).
    constexpr value_range quotient(tensor dividend, tensor divisor) {
        if (const double by = record_of(divisor).literal; is_literal(divisor) && by > 1e-30)
            return product(plain(dividend), between(1 / by, 1 / by));
        if (!known_values(divisor).empty())
            if (const value_range by = of(divisor); by.low > 1e-30)
                return product(plain(dividend), between(1 / by.high, 1 / by.low));
        const tensor total = sum_in_divisor(divisor);
        if (!total) return {};
        const tensor weights = producer(total).input();
        if (weights.id() == dividend.id() && plain(weights).low >= 0) {
            value_range shares{0, 1};
            for (int axis = 0; axis < total.rank(); ++axis)
                if (total.extent(axis) < weights.extent(axis))
                    shares.distributions |= value_range::bit(axis, total.rank());
            return shares;
        }
        const producer sum(before_reshapes(dividend));
        if (!sum.is<ops::sum>()) return {};
        if (const producer terms(sum.input()); terms.is<ops::mul>())
            for (const int side : {0, 1})
                if (before_reshapes(terms.input(side)).id() == before_reshapes(weights).id()) {
                    const value_range averaged = plain(terms.input(1 - side));
                    return between(averaged.low, averaged.high);
                }
        return {};
    }

    /// Rows of the second operand, weighted by a distribution.
    constexpr value_range mixed(const producer& last) {
        const auto [transpose_a, transpose_b] = last.options<matrix_product>();
        const value_range shares = plain(last.input(0));
        if (transpose_b != 0 || (shares.distributions & (transpose_a != 0 ? 2U : 1U)) == 0) return {};
        return weighted(last.input(1), shares.high);
    }
    /// The rows of x, by weights that add up to this at most.
    constexpr value_range weighted(tensor x, double total) {
        const value_range rows = plain(x);
        return product({0, total}, between(rows.low, rows.high, rows.distributions & 1U));
    }

    constexpr value_range combined(const producer& last) {
        const value_range a = plain(last.input(0)), b = plain(last.input(1));
        const unsigned any = a.distributions | b.distributions;
        if (last.is<ops::mul>()) return product(a, b);
        if (last.is<ops::add>()) return between(a.low + b.low, a.high + b.high, any);
        if (last.is<ops::sub>()) return between(a.low - b.high, a.high - b.low);
        if (last.is<ops::maximum>()) return {std::max(a.low, b.low), std::max(a.high, b.high), any};
        return {std::min(a.low, b.low), std::min(a.high, b.high), any};
    }

    int visits_ = 0;
};

constexpr value_range range_of(tensor y) { return range_finder().of(y); }

/// That of a softmax behind y. Otherwise the channels of an image, and the last axis of anything else.
constexpr int class_axis(tensor y, const value_range& range) {
    const int usual = channel_axis(y.rank(), record_of(y).layout);
    if (range.distributions == 0 || range.has_distribution(usual, y.rank())) return usual;
    for (int axis = y.rank() - 1; axis >= 0; --axis)
        if (range.has_distribution(axis, y.rank()) && y.extent(axis) > 1) return axis;
    return usual;
}
constexpr int class_axis(tensor y) { return class_axis(y, range_of(y)); }

} // namespace ingrain::detail
