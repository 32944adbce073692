/// Attention, one query at a time. Each score is worked out wherever it is needed.
#pragma once

#include <ingrain/backend/attention_call.hpp>
#include <ingrain/backend/reference/reference.hpp>

#include <cmath>
#include <numeric>

namespace ingrain {
namespace detail::reference {

template <std::floating_point Scalar> class attending_query {
public:
    attending_query(const attention_call<Scalar>& c, isize stack, isize head, const attended_sequence& within,
                    isize token)
        : c_(c), stack_(stack), head_(head), first_(within.first), token_(token), seen_(c.keys_for(within, token)),
          query_(c.query.offset(stack, head, first_ + token)), row_(c.result.row(stack, head, first_ + token)) {}

    void forward() const {
        Scalar largest = std::numeric_limits<Scalar>::lowest(), total = 0;
        for (isize key = seen_.begin; key < seen_.end; ++key) largest = std::max(largest, score(key));
        for (isize key = seen_.begin; key < seen_.end; ++key) total += std::exp(score(key) - largest);
        const bool zeros = c_.options.gives_zeros(total);
        const Scalar inverse = zeros ? 0 : 1 / total;
        if (c_.totals != nullptr) {
            c_.totals[2 * row_] = largest;
            c_.totals[2 * row_ + 1] = inverse;
        }
        Scalar* const y = c_.results + row_ * c_.value.width;
        std::fill_n(y, c_.value.width, Scalar{0} * inverse);
        for (isize key = seen_.begin; key < seen_.end && !zeros; ++key)
            add(y, std::exp(score(key) - largest) * inverse * kept(key), c_.values + at(c_.value, key), c_.value.width);
    }

    void backward() const {
        const Scalar largest = c_.kept_totals[2 * row_], inverse = c_.kept_totals[2 * row_ + 1];
        const isize width = c_.query.width, value_width = c_.value.width;
        const Scalar* const dy = c_.result_gradients + row_ * value_width;
        const Scalar mean = dot(dy, c_.kept_results + row_ * value_width, value_width);
        for (isize key = seen_.begin; key < seen_.end && inverse != 0; ++key) {
            const Scalar weight = std::exp(score(key) - largest) * inverse;
            const Scalar above = kept(key) * dot(dy, c_.values + at(c_.value, key), value_width);
            const Scalar slope = is_visible(key) ? weight * (above - mean) * real(c_.options.scale) : 0;
            if (c_.query_gradients != nullptr)
                add(c_.query_gradients + query_, slope, c_.keys + at(c_.key, key), width);
            if (c_.key_gradients != nullptr) add(c_.key_gradients + at(c_.key, key), slope, c_.queries + query_, width);
            if (c_.value_gradients != nullptr)
                add(c_.value_gradients + at(c_.value, key), weight * kept(key), dy, value_width);
        }
    }

private:
    static Scalar real(double number) { return static_cast<Scalar>(number); }
    static Scalar dot(const Scalar* a, const Scalar* b, isize size) {
        return std::inner_product(a, a + size, b, Scalar{0});
    }
    static void add(Scalar* sum, Scalar factor, const Scalar* x, isize size) {
        for (isize at = 0; at < size; ++at) sum[at] += factor * x[at];
    }

    isize at(const head_rows& rows, isize key) const { return rows.offset(stack_, head_ / c_.group(), first_ + key); }
    isize in_mask(const shape& mask, isize key) const {
        return c_.mask_row(mask, stack_, head_, token_) + (mask[-1] == 1 ? 0 : key);
    }
    bool is_visible(isize key) const { return c_.visibles == nullptr || c_.visibles[in_mask(c_.visible, key)] != 0; }

    Scalar score(isize key) const {
        const Scalar product =
            real(c_.options.scale) * dot(c_.queries + query_, c_.keys + at(c_.key, key), c_.key.width);
        const Scalar bias = c_.biases == nullptr ? 0 : c_.biases[in_mask(c_.bias, key)];
        if (c_.options.bias_hides != 0 && bias <= real(attending::hiding_bias))
            return -std::numeric_limits<Scalar>::infinity();
        if (is_visible(key)) return product + bias;
        return real(c_.options.fill) + (c_.options.bias_first != 0 ? 0 : bias);
    }

    /// What dropout multiplies a weight by.
    Scalar kept(isize key) const {
        const auto [threshold, ordinal] = c_.options.dropout;
        const std::uint32_t place = c_.first_weight(stack_, head_, token_) + static_cast<std::uint32_t>(key);
        return threshold == 0 || c_.random.split(ordinal).narrow_bits(place) >= threshold ? real(c_.options.kept_factor)
                                                                                          : 0;
    }

    const attention_call<Scalar>& c_;
    isize stack_, head_, first_, token_;
    interval seen_;
    isize query_, row_;
};

template <std::floating_point Scalar>
void for_each_query(const attention_call<Scalar>& c, void (attending_query<Scalar>::*pass)() const) {
    if (!c.accepted()) return;
    for (isize stack = 0; stack < c.stacks(c.samples); ++stack)
        for (isize head = 0; head < c.query.heads; ++head)
            for (attended_sequence each = c.first_sequence(); each.queries > 0; each = c.sequence_after(each))
                for (isize token = 0; token < each.queries; ++token)
                    (attending_query<Scalar>(c, stack, head, each, token).*pass)();
}

} // namespace detail::reference

template <layout_tag Layout> struct trainable_op<ops::attention, backend::reference, Layout> {
    template <kernel_call Call> static void forward(const Call& c) {
        using scalar = typename Call::scalar;
        detail::reference::for_each_query(
            detail::attention_call<scalar>::forward(c, detail::attention_geometry(c.signature)),
            &detail::reference::attending_query<scalar>::forward);
    }
    template <kernel_call Call> static void backward(const Call& c) {
        using scalar = typename Call::scalar;
        for (const view<scalar>& sums :
             {input_gradient<0, scalar>(c), input_gradient<1, scalar>(c), input_gradient<2, scalar>(c)})
            if (sums.data != nullptr) detail::reference::clear(sums);
        detail::reference::for_each_query(
            detail::attention_call<scalar>::backward(c, detail::attention_geometry(c.signature)),
            &detail::reference::attending_query<scalar>::backward);
    }
};

template <layout_tag Layout>
struct trainable_op<ops::write_cache, backend::reference, Layout> : detail::cache_writer {};

} // namespace ingrain
