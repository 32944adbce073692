/// Sums, means and extremes over axes.
#pragma once

#include <array>
#include <ingrain/ops/arithmetic.hpp>
#include <ingrain/ops/axes.hpp>
#include <ingrain/ops/comparisons.hpp>
#include <ingrain/ops/reshape.hpp>
#include <limits>

namespace ingrain {

struct reduce_options {
    ingrain::axes axes{}; ///< All of them if none is given.
    bool keep_dims = false;
};

namespace detail {

/// A reduction's node keeps the rank, and reduces the axes where its outputs have extent 1 and are not the batch.
/// Other inputs broadcast to the first. Each element gives some `terms`, each kind of term is `combine`d into a total,
/// and `finish` makes the outputs of those totals, the number of elements and the node's option.
struct reducing {
    static constexpr op_family family = op_family::axes;
    static constexpr void move_axes(attributes& /*options*/, int /*rank*/, layout_id /*from*/) {}

    /// Asks the kernel to subtract a typical value from the first input, and add it to the first output.
    static constexpr bool anchored = false;
    static constexpr int inputs = 1;
    static constexpr int totals = 1;
    static constexpr double start = 0;
    static auto terms(auto x) { return std::array{x}; }
    static auto combine(auto a, auto b) { return a + b; }
    static auto finish(auto all, auto /*count*/, auto /*option*/) { return all; }
};

} // namespace detail

template <class Op>
concept reduction_operation = operation<Op> && std::derived_from<Op, detail::reducing>;

namespace ops {

struct sum : detail::reducing {
    static constexpr std::string_view name = "sum";
    static constexpr void derive(derivation& d) { d.set(0, broadcast_to(d.output_gradient(), d.input(0).shape())); }
};

struct mean : sum {
    static constexpr std::string_view name = "mean";
    static auto finish(auto all, auto count, auto /*option*/) { return std::array{all[0] / count}; }
    static constexpr void derive(derivation& d) {
        const shape from = d.input(0).shape(), to = d.output().shape();
        const isize terms = from.for_samples(1).size() / to.for_samples(1).size();
        const tensor fixed = d.graph().scalar(static_cast<double>(terms));
        const tensor count = from.batched == to.batched ? fixed : fixed * d.graph().sample_count();
        d.set(0, broadcast_to(d.output_gradient() / count, from));
    }
};

/// A NaN comes through, and tied elements share the gradient.
struct max : detail::reducing {
    static constexpr std::string_view name = "max";
    static constexpr double start = -std::numeric_limits<double>::infinity();
    static auto combine(auto a, auto b) { return maximum::forward(a, b); }
    static constexpr void derive(derivation& d) {
        const tensor wins = map<equal>({d.input(0), d.output()});
        d.set(0, wins * (d.output_gradient() / d.graph().apply<sum>({wins}, d.output().type())));
    }
};

struct min : max {
    static constexpr std::string_view name = "min";
    static constexpr double start = -max::start;
    static auto combine(auto a, auto b) { return minimum::forward(a, b); }
};

} // namespace ops

template <> struct registry<id_of<ops::sum>> : registered<ops::sum> {};
template <> struct registry<id_of<ops::mean>> : registered<ops::mean> {};
template <> struct registry<id_of<ops::max>> : registered<ops::max> {};
template <> struct registry<id_of<ops::min>> : registered<ops::min> {};

namespace detail {

template <reduction_operation Op> constexpr tensor reduce(tensor x, const reduce_options& options) {
    graph& g = x.graph();
    const graph::layer scope(g, Op::name);
    const shape from = x.shape();
    positions reduced;
    for (const int axis : options.axes)
        if (require_axis(x, axis)) reduced.bits |= positions{from.axis(axis)}.bits;
    if (options.axes.empty()) reduced.bits = ~0U;
    if (!require_real(x)) return g.nothing();

    shape kept, squeezed;
    kept.batched = squeezed.batched = from.batched && !reduced.has(0);
    for (int axis = 0; axis < from.rank; ++axis) {
        kept.append(reduced.has(axis) ? 1 : from[axis]);
        if (!reduced.has(axis)) squeezed.append(from[axis]);
    }
    const tensor y = kept == from ? x : g.apply<Op>({x}, {kept});
    return options.keep_dims ? y : reshape(y, squeezed);
}

/// Undoes broadcasting: sums x down to a shape that broadcasts to its own.
constexpr tensor sum_to(tensor x, const shape& to) {
    const shape from = x.shape();
    reduce_options options{.keep_dims = true};
    for (int axis = -from.rank; axis < 0; ++axis)
        if (to[axis] == 1 && !(to.batched && axis == -to.rank)) options.axes.add(axis);
    return reshape(options.axes.empty() ? x : reduce<ops::sum>(x, options), to);
}

} // namespace detail

constexpr tensor sum(tensor x, const reduce_options& options = {}) { return detail::reduce<ops::sum>(x, options); }
constexpr tensor mean(tensor x, const reduce_options& options = {}) { return detail::reduce<ops::mean>(x, options); }
constexpr tensor max(tensor x, const reduce_options& options = {}) { return detail::reduce<ops::max>(x, options); }
constexpr tensor min(tensor x, const reduce_options& options = {}) { return detail::reduce<ops::min>(x, options); }

} // namespace ingrain
