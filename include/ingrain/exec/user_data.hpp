/// Copies between the caller's data and a tensor. Only copy_as_doubles allocates.
#pragma once

#include <ingrain/base/status.hpp>
#include <ingrain/base/xtensor.hpp>
#include <ingrain/exec/manifest.hpp>

#include <cmath>
#include <iterator>
#include <tuple>
#include <vector>

namespace ingrain {

namespace detail {

/// std::ranges::range_value_t, without the cost of <ranges>.
template <class Range> using item_of = std::iter_value_t<decltype(std::ranges::begin(std::declval<Range&>()))>;

} // namespace detail

/// Numbers in row-major order, in a std::span, a std::vector or the like.
template <class Data>
concept flat_data = !expression<Data> && requires(Data& data) {
    // In a nested requirement, g++ does not expand this large concept anew for each template that takes user_data.
    requires std::contiguous_iterator<decltype(std::ranges::begin(data))>;
    requires number<detail::item_of<Data>>;
    std::ranges::size(data);
};

/// One tensor's data: an xtensor expression of the exact shape, or flat numbers. Any element type will do.
template <class Data>
concept tensor_data = expression<Data> || flat_data<Data>;

/// A std::variant of kinds of tensor_data.
template <class Data>
concept tensor_variant = requires(const Data& data) {
    data.valueless_by_exception();
    requires tensor_data<std::remove_cvref_t<decltype(get<0>(data))>>;
};

/// For the run-time executor: a range with the data of several tensors, where their number is not a constant.
template <class Data>
concept tensor_range = !expression<Data> && requires(Data& data) {
    requires tensor_data<detail::item_of<Data>> || tensor_variant<detail::item_of<Data>>;
    std::ranges::size(data);
};

/// What the caller passes.
template <class Data>
concept user_data = tensor_data<Data> || tensor_range<Data>;

/// The data of one call: the model's inputs, then its targets or the places for its outputs.
template <user_data... Data> std::tuple<Data&&...> io(Data&&... data) { return {std::forward<Data>(data)...}; }

namespace detail {

/// Calls use(index, data) for each tensor's data, and returns how many there are.
template <user_data... Data, generic_lambda Use>
std::size_t for_each_tensor(const std::tuple<Data...>& data, const Use& use) {
    std::size_t index = 0;
    const auto visit_item = [&]<class Item>(Item& item) {
        if constexpr (!tensor_range<Item>)
            use(index++, item);
        else if constexpr (tensor_variant<item_of<Item>>)
            for (auto& each : item) visit([&](auto& held) { use(index++, held); }, each);
        else
            for (auto& each : item) use(index++, each);
    };
    [&]<std::size_t... At>(std::index_sequence<At...>) {
        (visit_item(std::get<At>(data)), ...);
    }(std::index_sequence_for<Data...>{});
    return index;
}

/// Where data is going, or coming from, for messages.
struct data_label {
    std::string_view kind;
    std::string_view name;
};

constexpr message describe(const data_label& label) { return {label.kind, " '", label.name, "'"}; }

template <tensor_data Data> INGRAIN_COLD message describe_extents(const Data& data) {
    if constexpr (expression<Data>) {
        message result{"is ["};
        for (std::size_t axis = 0; axis < data.dimension(); ++axis)
            result.append(axis > 0 ? ", " : "", data.shape()[axis]);
        result.append("]");
        return result;
    } else {
        return {"has ", std::ranges::size(data), " values"};
    }
}

/// The samples in `data`, or -1 if nothing can make it fit the shape.
template <tensor_data Data> isize samples_in(const Data& data, const shape& expected) {
    if constexpr (expression<Data>) {
        if (std::cmp_not_equal(data.dimension(), expected.rank)) return -1;
        for (int axis = expected.batched ? 1 : 0; axis < expected.rank; ++axis)
            if (std::cmp_not_equal(data.shape()[static_cast<std::size_t>(axis)], expected[axis])) return -1;
        return expected.batched ? static_cast<isize>(data.shape()[0]) : 0;
    } else {
        const isize size = std::ranges::ssize(data);
        if (!expected.batched) return size == expected.size() ? 0 : -1;
        return size % expected.size(1) == 0 ? size / expected.size(1) : -1;
    }
}

/// `samples` is 0 until the first batched tensor of a call sets it; the others must agree.
template <tensor_data Data>
status check_shape(const Data& data, const data_label& label, const shape& expected, int& samples) {
    const isize found = samples_in(data, expected);
    if (!expected.batched)
        return found == 0
                   ? status{}
                   : status(failure::wrong_shape, label, " ", describe_extents(data), "; the model expects ", expected);
    if (samples == 0 && 1 <= found && found <= expected[0]) samples = static_cast<int>(found);
    if (samples > 0 && found == samples) return {};
    if (samples > 0)
        return status(failure::wrong_shape, label, " ", describe_extents(data), "; with ", samples,
                      " samples the model expects ", expected.for_samples(samples));
    return status(failure::wrong_shape, label, " ", describe_extents(data), "; the model expects ",
                  expected.for_samples(batch), " with a batch of 1 to ", expected[0]);
}

/// Calls use(iterator) with the first element in row-major order: a pointer, if the elements lie that way in memory.
template <tensor_data Data, generic_lambda Use> auto with_elements(Data& data, const Use& use) {
    if constexpr (flat_data<Data>) {
        return use(std::ranges::data(data));
    } else {
        using plain = std::remove_const_t<Data>;
        if constexpr (xt::has_data_interface<plain>::value && xt::has_strides<plain>::value) {
            isize run = 1;
            for (std::size_t axis = data.dimension(); axis > 0 && run > 0; --axis) {
                const auto extent = static_cast<isize>(data.shape()[axis - 1]);
                run = extent == 1 || static_cast<isize>(data.strides()[axis - 1]) == run ? run * extent : 0;
            }
            if (run > 0) return use(data.data() + data.data_offset());
        }
        return use(data.template begin<xt::layout_type::row_major>());
    }
}

template <tensor_data Data> void copy_as_doubles(const Data& data, std::vector<double>& values) {
    values.resize(data.size());
    with_elements(data, [&](auto source) {
        for (double& value : values) {
            value = static_cast<double>(*source);
            ++source;
        }
    });
}

/// Integers must arrive as whole numbers that fit.
template <number Element, tensor_data Data>
status read_elements(const Data& data, const data_label& label, Element* target, isize count) {
    return with_elements(data, [&](auto source) -> status {
        if constexpr (std::same_as<decltype(source), const Element*> && sizeof(Element) > 1) {
            std::copy_n(source, count, target);
        } else {
            for (isize at = 0; at < count; ++at, ++source) {
                if constexpr (std::floating_point<Element>) {
                    target[at] = static_cast<Element>(*source);
                } else if constexpr (sizeof(Element) == 1) {
                    target[at] = static_cast<bool>(*source) ? 1 : 0;
                } else {
                    const auto value = static_cast<double>(*source);
                    if (!(std::abs(value) < 0x1p31) || value != std::trunc(value))
                        return status(failure::out_of_range, label,
                                      " takes integers of 32 bits; the value at position ", at, " is not one");
                    target[at] = static_cast<Element>(value);
                }
            }
        }
        return {};
    });
}

/// The slack is for rounding in the caller's own arithmetic.
template <std::floating_point Scalar>
status check_probabilities(const data_label& label, const Scalar* values, isize count) {
    constexpr auto slack = static_cast<Scalar>(1e-5);
    for (isize at = 0; at < count; ++at)
        if (values[at] < -slack || values[at] > 1 + slack)
            return status(failure::out_of_range, label, " takes values from 0 to 1; the one at position ", at, " is ",
                          values[at] < 0 ? "negative" : "larger");
    return {};
}

template <class Data>
concept writable_data = (flat_data<Data> && requires(Data& data) { *std::ranges::data(data) = 0; }) ||
                        (expression<Data> && requires(Data& data) { *data.begin() = 0; });

template <number Element, tensor_data Data> void write_elements(const Element* source, isize count, Data& data) {
    with_elements(data, [&](auto target) {
        using value = std::remove_cvref_t<decltype(*target)>;
        for (isize at = 0; at < count; ++at, ++target) *target = static_cast<value>(source[at]);
    });
}

} // namespace detail
} // namespace ingrain
