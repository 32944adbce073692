/// The backend that computes every operation by its definition, in both layouts, in float or double: the oracle for
/// other backends. Its kernels take shapes and options at run time, so a model costs little to compile, and run on one
/// thread.
#pragma once

#include <ingrain/backend/contract.hpp>
#include <ingrain/base/xtensor.hpp>

#include <algorithm>
#include <array>

namespace ingrain {
namespace backend {

struct reference {
    static constexpr std::string_view name = "reference";
};

} // namespace backend

namespace detail::reference {

/// An xtensor over an operand's elements.
template <number Element, std::integral... Extents> auto as_xtensor(const view<Element>& x, Extents... extents) {
    return xt::adapt(static_cast<Element*>(x.data), (static_cast<std::size_t>(extents) * ...), xt::no_ownership(),
                     std::array{static_cast<std::size_t>(extents)...});
}

/// An image, indexed by meaning whatever its layout.
template <layout_tag Layout, number Element> class image : public image_extents {
public:
    explicit image(const view<Element>& x)
        : image_extents(as_image(x.shape, Layout::id)),
          cells_(first ? as_xtensor(x, samples, channels, height, width)
                       : as_xtensor(x, samples, height, width, channels)) {}

    Element& operator()(isize n, isize y, isize x, isize c) { return first ? cells_(n, c, y, x) : cells_(n, y, x, c); }
    bool contains(isize y, isize x) const { return 0 <= y && y < height && 0 <= x && x < width; }

private:
    static constexpr bool first = Layout::id == layout_id::nchw;
    decltype(as_xtensor(view<Element>{}, 1, 1, 1, 1)) cells_;
};

template <callable<isize, isize, isize, isize> Visit>
void for_each_cell(const image_extents& extents, const Visit& visit) {
    for (isize n = 0; n < extents.samples; ++n)
        for (isize y = 0; y < extents.height; ++y)
            for (isize x = 0; x < extents.width; ++x)
                for (isize c = 0; c < extents.channels; ++c) visit(n, y, x, c);
}

/// The index along `axis` of the element at a flat position.
constexpr isize index_along(const shape& extents, isize flat, int axis) {
    return flat / extents.size(axis + 1) % extents[axis];
}

/// Where the element at `flat` in `whole` comes from in a shape that broadcasts to it.
constexpr isize broadcast_source(const shape& whole, isize flat, const shape& part) {
    isize source = 0;
    for (int axis = -part.rank; axis < 0; ++axis)
        source = source * part[axis] + (part[axis] == 1 ? 0 : index_along(whole, flat, whole.axis(axis)));
    return source;
}

template <attribute_struct Options> Options options_of(const kernel_call auto& c) {
    return c.signature.options.template as<Options>();
}

template <number Element> void clear(const view<Element>& x) { std::fill_n(x.data, x.shape.size(), Element{}); }

} // namespace detail::reference
} // namespace ingrain
