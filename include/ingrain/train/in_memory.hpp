/// A data set made of xtensor expressions.
#pragma once

#include <ingrain/train/dataset.hpp>

namespace ingrain {
namespace detail {

template <user_data Column> struct rows_of : std::type_identity<std::vector<item_of<Column>>> {};
template <user_data Column>
    requires expression<Column>
struct rows_of<Column> : std::type_identity<array<std::remove_cv_t<typename Column::value_type>>> {};

template <user_data Column> std::size_t row_count(const Column& column) {
    if constexpr (expression<Column>)
        return column.dimension() == 0 ? 0 : static_cast<std::size_t>(column.shape()[0]);
    else
        return std::ranges::size(column);
}

template <user_data Column, user_data Rows>
void gather_rows(const Column& column, std::span<const std::size_t> indices, Rows& rows) {
    if (rows.size() == 0 || row_count(rows) != indices.size()) {
        if constexpr (expression<Column>) {
            std::vector<std::size_t> extents{indices.size()};
            for (std::size_t axis = 1; axis < column.dimension(); ++axis) extents.push_back(column.shape()[axis]);
            rows.resize(extents);
        } else {
            rows.resize(indices.size());
        }
    }
    if (rows.size() == 0) return;
    const auto width = static_cast<isize>(rows.size() / indices.size());
    with_elements(column, [&](auto first) {
        auto* target = rows.data();
        for (const std::size_t index : indices) {
            auto source = first + static_cast<isize>(index) * width;
            for (isize left = width; left > 0; --left, ++source) *target++ = *source;
        }
    });
}

} // namespace detail

/// in_memory(inputs..., targets...). Each is an xtensor expression whose first axis counts the samples, or a
/// std::vector or span with one number a sample. It refers to variables, which must outlive it, and owns temporaries.
template <user_data... Columns>
    requires(sizeof...(Columns) > 0)
class in_memory {
public:
    using batch_type = std::tuple<typename detail::rows_of<std::remove_cvref_t<Columns>>::type...>;

    explicit in_memory(Columns&&... columns) : columns_(std::forward<Columns>(columns)...) {}

    std::size_t size() const { return detail::row_count(std::get<0>(columns_)); }

    status gather(std::span<const std::size_t> indices, batch_type& filled) const {
        return gather_each(indices, filled, std::index_sequence_for<Columns...>{});
    }

private:
    template <std::size_t... At>
    status gather_each(std::span<const std::size_t> indices, batch_type& filled,
                       std::index_sequence<At...> /*each*/) const {
        const std::array counts{detail::row_count(std::get<At>(columns_))...};
        for (std::size_t at = 1; at < counts.size(); ++at)
            if (counts[at] != counts[0])
                return status(failure::wrong_shape, "in_memory: argument ", at + 1, " has ", counts[at],
                              " samples and the first has ", counts[0]);
        if (status known = detail::check_indices(indices, counts[0]); !known) return known;
        (detail::gather_rows(std::get<At>(columns_), indices, std::get<At>(filled)), ...);
        return {};
    }

    std::tuple<Columns...> columns_;
};

template <user_data... Columns> in_memory(Columns&&...) -> in_memory<Columns...>;

} // namespace ingrain
