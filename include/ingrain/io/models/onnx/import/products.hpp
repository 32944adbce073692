/// ONNX's Gemm, MatMul, Einsum and Attention.
#pragma once

#include <ingrain/io/models/onnx/import/movement.hpp>

namespace ingrain::detail::importing::from_onnx {

inline outcome read_gemm(const node_call& n) {
    const auto matrix = [&n](std::size_t index, std::string_view turned) {
        return n.flag(turned) ? transpose(n[index], moving(n[index], -1, -2)) : n[index];
    };
    const auto scaled = [&n](const value& x, std::string_view factor) {
        return n.real(factor, 1) == 1 ? x : x * n.real(factor, 1);
    };
    const value product = scaled(matmul(matrix(0, "transA"), matrix(1, "transB")), "alpha");
    return n.optional(2) ? product + scaled(n[2], "beta") : product;
}

/// An operand of Einsum, with a letter for each axis. Digits stand for the axes of an ellipsis, counted from its end.
struct lettered {
    value x;
    std::string letters;

    static std::string expanded(std::string term, std::int64_t rank) {
        if (const std::size_t dots = term.find("..."); dots != std::string::npos) {
            const std::int64_t count = rank + 3 - std::ssize(term);
            require(0 <= count && count <= max_rank, "term ", in_quotes(term), " does not suit ", rank, " axes");
            term.replace(dots, 3, std::string("543210").substr(at(max_rank - count)));
        }
        require(std::ssize(term) == rank, "term ", in_quotes(term), " does not suit ", rank, " axes");
        return term;
    }

    /// Those of its letters that are among `others`, or that are not.
    std::string those(std::string_view others, bool among = true) const {
        std::string kept = letters;
        std::erase_if(kept, [&](char letter) { return (others.find(letter) != std::string::npos) != among; });
        return kept;
    }
    dims axes_of(std::string_view wanted) const {
        dims found;
        for (const char letter : wanted) {
            require(std::ranges::count(letters, letter) == 1, "no operand has the axis ", in_quotes({&letter, 1}));
            found.push_back(static_cast<std::int64_t>(letters.find(letter)));
        }
        return found;
    }
    dims extents_of(std::string_view wanted) const { return in_order(x.shape, axes_of(wanted)); }
    lettered summed_to(std::string_view needed) const {
        return {reduce("sum", x, axes_of(those(needed, false)), false), those(needed)};
    }

    /// As a stack of matrices.
    value grouped(const std::string& stack, const std::string& rows, const std::string& columns) const {
        dims extents = extents_of(stack);
        extents.insert(extents.end(), {count_of(extents_of(rows)), count_of(extents_of(columns))});
        return reshape(transpose(x, axes_of(stack + rows + columns)), extents);
    }
};

/// The product of two operands, summed over the letters that are not `needed` later.
inline lettered contracted(lettered a, lettered b, const std::string& needed) {
    if (b.x.batched && !a.x.batched) std::swap(a, b);
    a = a.summed_to(needed + b.letters);
    b = b.summed_to(needed + a.letters);
    const lettered shared{{}, a.those(b.letters)};
    const std::string stack = shared.those(needed), depth = shared.those(needed, false);
    const std::string rows = a.those(b.letters, false), columns = b.those(a.letters, false);
    dims extents = broadcast_shape(a.extents_of(stack), b.extents_of(stack));
    for (const dims& more : {a.extents_of(rows), b.extents_of(columns)})
        extents.insert(extents.end(), more.begin(), more.end());
    return {reshape(matmul(a.grouped(stack, rows, depth), b.grouped(stack, depth, columns)), extents),
            stack + rows + columns};
}

inline outcome read_einsum(const node_call& n) {
    std::string equation = n.text("equation");
    std::erase(equation, ' ');
    const std::size_t arrow = equation.find("->");
    std::string terms = equation.substr(0, arrow), all, wanted;
    std::vector<lettered> operands;
    for (std::size_t index = 0; index < n.inputs.size(); ++index) {
        const std::string term = terms.substr(0, terms.find(','));
        terms.erase(0, term.size() + 1);
        const std::string& letters =
            operands.emplace_back(lettered{n[index], lettered::expanded(term, n[index].rank())}).letters;
        for (const char letter : letters)
            if (std::ranges::count(letters, letter) > 1) unsupported("a diagonal");
        all += letters;
    }
    require(!operands.empty() && terms.empty() && all.size() <= 64, "equation ", in_quotes(equation),
            " does not suit its inputs");

    const std::string ellipsis = lettered{{}, "543210"}.those(all);
    if (arrow == std::string::npos) {
        for (const char letter : all)
            if (letter > '9' && std::ranges::count(all, letter) == 1) wanted += letter;
        std::ranges::sort(wanted);
        wanted.insert(0, ellipsis);
    } else {
        wanted = equation.substr(arrow + 2);
        if (const std::size_t dots = wanted.find("..."); dots != std::string::npos) wanted.replace(dots, 3, ellipsis);
    }
    lettered total = operands.front();
    all.erase(0, total.letters.size());
    for (std::size_t index = 1; index < operands.size(); ++index)
        total = contracted(total, operands[index], wanted + all.erase(0, operands[index].letters.size()));
    total = total.summed_to(wanted);
    return transpose(total.x, total.axes_of(wanted));
}

/// Of [batch, heads, positions, width], or of [batch, positions, heads * width].
inline outcome read_attention(const node_call& n) {
    if (n.optional(4) || n.optional(6)) unsupported("a cache of keys and values");
    for (const std::string_view side : {"left_window_size", "right_window_size"})
        if (n.integer(side, -1) >= 0) unsupported("a sliding window");
    const auto by_head = [&n](const value& x, std::string_view heads) {
        return x.rank() == 4 ? x
                             : transpose(reshape(x, {x.extent(0), x.extent(1), n.integer(heads), -1}), {0, 2, 1, 3});
    };
    const value query = by_head(n[0], "q_num_heads");
    const auto for_each_query = [&](const value& given) {
        const value x = by_head(given, "kv_num_heads");
        require(x.extent(1) > 0 && query.extent(1) % x.extent(1) == 0, "the heads of ", query.shape, " and ", x.shape,
                " do not match");
        const std::int64_t sharing = query.extent(1) / x.extent(1);
        return sharing == 1 ? x
                            : resampled(x, 1, query.extent(1), [sharing](std::int64_t head) { return head / sharing; });
    };
    const value key = for_each_query(n[1]), hidden = n.in.scalar(std::numeric_limits<float>::lowest());
    value scores = matmul(query, transpose(key, {0, 1, 3, 2})) *
                   n.real("scale", 1 / std::sqrt(static_cast<float>(query.extent(3))));
    if (const double cap = n.real("softcap", 0); cap > 0) scores = elementwise("tanh", {scores / cap}) * cap;
    const value mask = n.optional(3);
    value seen = mask;
    if (mask && mask.element != dtype::boolean) {
        scores = scores + mask;
        seen = binary("greater", mask, -std::numeric_limits<double>::infinity());
    }
    if (n.flag("is_causal")) {
        const value earlier =
            binary("less_equal", positions_along(n.in, key.extent(2)), positions_along(n.in, query.extent(2), 1));
        seen = mask ? binary("logical_and", seen, earlier) : earlier;
    }
    value weights = softmax(seen ? elementwise("where", {seen, scores, hidden}) : scores, -1);
    // A query that may see nothing gives zeros.
    if (mask) weights = elementwise("where", {seen, weights, n.in.scalar(0)});
    const value y = matmul(weights, for_each_query(n[2]));
    return n[0].rank() == 4 ? y : reshape(transpose(y, {0, 2, 1, 3}), {y.extent(0), y.extent(2), -1});
}

inline rules product_rules() {
    return {
        {"Attention", read_attention},
        {"Einsum", read_einsum},
        {"Gemm", read_gemm},
        {"MatMul", [](const node_call& n) -> outcome { return matmul(n[0], n[1]); }},
    };
}

} // namespace ingrain::detail::importing::from_onnx
