/// Recognises attention that is written as matrix products and a softmax.
#pragma once

#include <ingrain/compiler/rewriter.hpp>
#include <ingrain/ops/fused_attention.hpp>
#include <ingrain/ops/matmul.hpp>
#include <ingrain/ops/softmax.hpp>

#include <algorithm>

namespace ingrain::detail {

/// A program's nodes, with what makes and what reads each tensor.
class data_flow {
public:
    constexpr explicit data_flow(const program& p)
        : nodes(p.nodes), readers(count_readers(p)), makers_(p.tensors.size(), -1),
          last_readers_(p.tensors.size(), -1) {
        for (int at = 0; at < nodes.size(); ++at)
            for (const operand& use : nodes[at].operands)
                (use.role == role::output ? makers_ : last_readers_)[use.tensor] = at;
    }

    /// Null for a tensor that no node makes.
    constexpr const node* maker(int id) const { return makers_[id] < 0 ? nullptr : &nodes[makers_[id]]; }
    /// Null too for one that another operation makes.
    template <operation Op> constexpr const node* maker(int id) const {
        return makers_[id] >= 0 && nodes[makers_[id]].op->id == id_of<Op> ? &nodes[makers_[id]] : nullptr;
    }
    constexpr void forget_maker(int id) { makers_[id] = -1; }
    /// A position in `nodes`, or -1.
    constexpr int sole_reader(int id) const { return readers[id] == 1 ? last_readers_[id] : -1; }

    list<node> nodes;
    list<int> readers;

private:
    list<int> makers_, last_readers_;
};

/// From the last matmul backwards:
///
///   scores = matmul(query, key), times or over numbers
///   scores = scores + bias, and where(condition, scores, number)     each at most once, in either order
///   weights = softmax(scores)
///   weights = where(weights are NaN, 0, weights), or where(condition, weights, 0)     if at all
///   weights = dropout(weights)                                                        if at all
///
/// Nothing else may read any of these, and all run on one backend.
class attention_chain {
public:
    constexpr attention_chain(const program& p, const data_flow& flow, const node& last)
        : p_(p), flow_(flow), last_(last) {
        const auto [turn_weights, turn_value] = last.options.as<matrix_product>();
        value = in(last, 1);
        if (turn_value != 0) turned = {attending::value};
        options.undefined = attending::undefined_rows::not_a_number;
        found = turn_weights == 0 && match_weights(before_dropout(in(last, 0)));
    }

    bool found = false;
    int query = 0, key = 0, value = 0, condition = 0, bias = 0;
    bool condition_hides = false;
    positions turned; ///< The operands that are [..., width, positions].
    attending options;

private:
    /// Bounds the depth of the search.
    static constexpr int most_links = 6;

    static constexpr int in(const node& step, int index) { return step.tensor_of(role::input, index); }
    constexpr bool is_number(int id) const { return p_.tensors[id].storage == storage::literal; }
    constexpr double number(int id) const { return p_.tensors[id].literal; }
    constexpr bool is_zero(int id) const { return is_number(id) && number(id) == 0; }

    /// The node that makes a tensor of the scores' shape for the chain alone, if it is one of this operation.
    template <operation Op> constexpr const node* link(int id, int readers = 1) const {
        const node* const step = flow_.maker<Op>(id);
        return step != nullptr && flow_.readers[id] == readers && step->block == last_.block &&
                       step->backend == last_.backend && p_.tensors[id].shape == p_.tensors[in(last_, 0)].shape
                   ? step
                   : nullptr;
    }

    constexpr int before_dropout(int weights) {
        const node* const choice = link<ops::where>(weights);
        if (choice == nullptr || !is_zero(in(*choice, 2))) return weights;
        const node *const mask = link<ops::random_mask>(in(*choice, 0)), *const product =
                                                                             link<ops::mul>(in(*choice, 1));
        if (mask == nullptr || product == nullptr || !is_number(in(*product, 1))) return weights;
        options.dropout = mask->options.as<masking>();
        options.kept_factor = number(in(*product, 1));
        return in(*product, 0);
    }

    constexpr bool match_weights(int weights) {
        const node* const choice = link<ops::where>(weights);
        if (choice == nullptr) return match_softmax(weights, 1);
        if (is_zero(in(*choice, 1)) && tests_for_nan(in(*choice, 0), in(*choice, 2))) {
            options.undefined = attending::undefined_rows::zeros;
            return match_softmax(in(*choice, 2), 3);
        }
        // Scores that are replaced by a huge negative number and whose weights are then replaced by 0 are hidden.
        if (!is_zero(in(*choice, 2)) || !match_softmax(in(*choice, 1), 1) || condition == 0 || condition_hides ||
            !alike(condition, in(*choice, 0), most_links) || !(options.fill <= attending::hiding_bias) ||
            (bias != 0 && options.bias_first == 0))
            return false;
        options.fill = attending{}.fill;
        options.undefined = attending::undefined_rows::zeros_if_blind;
        return true;
    }

    /// Whether `test` is not_equal(x, x).
    constexpr bool tests_for_nan(int test, int x) const {
        const node* const negation = link<ops::equal>(test);
        const node* const equality = negation == nullptr ? nullptr : link<ops::equal>(in(*negation, 0));
        return equality != nullptr && is_zero(in(*negation, 1)) && in(*equality, 0) == x && in(*equality, 1) == x;
    }

    /// Whether two tensors are one, or views or casts that repeat each other.
    constexpr bool alike(int a, int b, int links) const {
        if (a == b) return true;
        const node *const first = flow_.maker(a), *const second = flow_.maker(b);
        if (links == 0 || first == nullptr || second == nullptr || first->op->id != second->op->id ||
            p_.tensors[a].shape != p_.tensors[b].shape || p_.tensors[a].element != p_.tensors[b].element)
            return false;
        const bool compares = first->op->id == id_of<ops::equal> && is_zero(in(*first, 1)) && is_zero(in(*second, 1));
        return (compares || first->op->id == id_of<ops::reshape> || first->op->id == id_of<ops::copy>) &&
               alike(in(*first, 0), in(*second, 0), links - 1);
    }

    constexpr bool match_softmax(int weights, int readers) {
        const node* const softmax = link<ops::softmax>(weights, readers);
        return softmax != nullptr && softmax->options.words[0] == p_.tensors[weights].shape.rank - 1 &&
               match_masks(in(*softmax, 0));
    }

    /// A failure leaves the masks as they were.
    constexpr bool match_masks(int scores) {
        if (const node* const sum = link<ops::add>(scores); sum != nullptr && bias == 0) {
            options.bias_first = condition != 0 ? 1 : 0;
            for (const int side : {0, 1}) {
                bias = in(*sum, 1 - side);
                if (p_.tensors[bias].element == dtype::real && match_masks(in(*sum, side))) return true;
            }
            bias = options.bias_first = 0;
            return false;
        }
        if (const node* const choice = link<ops::where>(scores); choice != nullptr && condition == 0) {
            const bool hides = is_number(in(*choice, 1));
            condition = in(*choice, 0);
            if (!is_number(in(*choice, hides ? 1 : 2)) || !match_masks(in(*choice, hides ? 2 : 1))) {
                condition = 0;
                return false;
            }
            condition_hides = hides;
            options.fill = number(in(*choice, hides ? 1 : 2));
            return true;
        }
        return match_product(scores, 1, most_links);
    }

    constexpr bool is_factor(int id) const {
        const double size = number(id) < 0 ? -number(id) : number(id);
        return is_number(id) && 1e-6 < size && size < 1e6;
    }

    constexpr bool match_product(int scores, double scale, int links) {
        if (const node* const product = link<ops::mul>(scores); product != nullptr && links > 0)
            for (const int side : {0, 1})
                if (const int factor = in(*product, 1 - side); is_factor(factor))
                    return match_product(in(*product, side), scale * number(factor), links - 1);
        if (const node* const quotient = link<ops::div>(scores); quotient != nullptr && links > 0)
            return is_factor(in(*quotient, 1)) &&
                   match_product(in(*quotient, 0), scale / number(in(*quotient, 1)), links - 1);
        const node* const product = link<ops::matmul>(scores);
        if (product == nullptr) return false;
        const auto [turn_query, turn_key] = product->options.as<matrix_product>();
        query = in(*product, 0);
        key = in(*product, 1);
        if (turn_query != 0) turned.bits |= positions{attending::query}.bits;
        if (turn_key == 0) turned.bits |= positions{attending::key}.bits;
        options.scale = scale;
        return true;
    }

    const program& p_;
    const data_flow& flow_;
    const node& last_;
};

/// A plan knows the kernels only of the operations that its graph names, so one that may hold a chain names attention.
constexpr void expect_attention(program& p) {
    if (has_kind(p, id_of<ops::softmax>) && has_kind(p, id_of<ops::matmul>)) p.note_kind(descriptor_of<ops::attention>);
}

} // namespace ingrain::detail
