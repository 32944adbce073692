/// The fused head and cross-entropy. It has no room for logits, so it makes each one wherever it is needed.
#pragma once

#include <ingrain/backend/reference/stored.hpp>
#include <ingrain/ops/head.hpp>

#include <cmath>

namespace ingrain {

template <layout_tag Layout> struct trainable_op<ops::head_cross_entropy, backend::reference, Layout> {
    template <kernel_call Call> static void forward(const Call& c) {
        using scalar = typename Call::scalar;
        const isize classes = c.signature.input(1)[0], features = c.signature.input(1)[1];
        const auto losses = output<0>(c), slopes = output<1>(c), logarithms = output<2>(c);
        for (const auto& each : {losses, slopes, logarithms})
            if (each.data != nullptr) detail::reference::clear(each);
        for_each_counted(c, [&](isize row, isize label) {
            scalar largest = logit(c, row, 0), total = 0;
            for (isize at = 0; at < classes; ++at) largest = std::max(largest, logit(c, row, at));
            for (isize at = 0; at < classes; ++at) total += std::exp(logit(c, row, at) - largest);
            const scalar logarithm = largest + std::log(total);
            if (losses.data != nullptr) losses.data[row] = logarithm - logit(c, row, label);
            if (logarithms.data != nullptr) logarithms.data[row] = logarithm;
            for (isize at = 0; at < classes && slopes.data != nullptr; ++at) {
                const scalar slope = std::exp(logit(c, row, at) - logarithm) - (at == label ? 1 : 0);
                for (isize k = 0; k < features; ++k)
                    slopes.data[row * features + k] += slope * weight(c, at * features + k);
            }
        });
    }

    static void backward(const kernel_call auto& c) {
        const isize classes = c.signature.input(1)[0], features = c.signature.input(1)[1];
        const auto gradient = input_gradient<1>(c);
        detail::reference::clear(gradient);
        for_each_counted(c, [&](isize row, isize label) {
            for (isize at = 0; at < classes; ++at) {
                const auto slope = (std::exp(logit(c, row, at) - output<2>(c).data[row]) - (at == label ? 1 : 0)) *
                                   output_gradient<0>(c).data[row];
                for (isize k = 0; k < features; ++k)
                    gradient.data[at * features + k] += slope * input<0>(c).data[row * features + k];
            }
        });
    }

private:
    static auto weight(const kernel_call auto& c, isize flat) {
        return detail::reference::weight_at<1>(c, detail::reference::options_of<head_form>(c).type, flat);
    }

    template <kernel_call Call> static typename Call::scalar logit(const Call& c, isize row, isize of_class) {
        const auto x = input<0>(c);
        typename Call::scalar sum = 0;
        for (isize k = 0, features = x.shape[-1]; k < features; ++k)
            sum += x.data[row * features + k] * weight(c, of_class * features + k);
        return sum;
    }

    template <kernel_call Call> static void for_each_counted(const Call& c, detail::callable<isize, isize> auto visit) {
        const auto labels = input<2, std::int32_t>(c);
        for (isize row = 0, classes = c.signature.input(1)[0]; row < labels.shape.size(); ++row) {
            const isize label = labels.data[row];
            if (label == detail::reference::options_of<head_form>(c).ignored) continue;
            if (0 <= label && label < classes)
                visit(row, label);
            else
                c.refuse_index("label", row, label, classes);
        }
    }
};

} // namespace ingrain
