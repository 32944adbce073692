/// xtensor, from 0.24 on. Its headers moved into folders in 0.26.
#pragma once

#include <ingrain/base/sizes.hpp>

#if __has_include(<xtensor/containers/xtensor.hpp>)
#include <xtensor/containers/xadapt.hpp>
#include <xtensor/containers/xarray.hpp>
#include <xtensor/containers/xtensor.hpp>
#include <xtensor/views/xview.hpp>
#else
#include <xtensor/xadapt.hpp>
#include <xtensor/xarray.hpp>
#include <xtensor/xtensor.hpp>
#include <xtensor/xview.hpp>
#endif

#include <concepts>
#include <type_traits>
#include <vector>

namespace ingrain {

template <class Value>
concept number = std::is_arithmetic_v<Value>;

/// An xt::xarray whose shape is a std::vector, because xtensor 0.24's own shape type does not compile on clang 19.
template <number Value>
using array = xt::xarray_container<xt::uvector<Value>, xt::layout_type::row_major, std::vector<std::size_t>>;

/// Any xtensor container, view or lazy expression of numbers.
template <class Data>
concept expression = xt::is_xexpression<std::remove_cvref_t<Data>>::value &&
                     number<std::remove_cv_t<typename std::remove_cvref_t<Data>::value_type>>;

} // namespace ingrain
