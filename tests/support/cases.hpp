/// Many test cases in one model, since each trainer takes seconds to compile.
#pragma once

#include <ingrain/ops/reduce.hpp>

#include <vector>

namespace support {

namespace ig = ingrain;

/// A model made of independent cases. Each starts from a parameter of its own, spread over the batch, so that input
/// gradients are computed and can be read; each ends in a loss whose gradient differs from element to element.
class cases {
public:
    constexpr explicit cases(ig::graph& g) : g_(g), scale_(g.input("scale", {ig::batch, 1})) {}

    /// A batched tensor with these other extents.
    constexpr ig::tensor source(const ig::shape& sample) {
        ig::shape whole{ig::batch}, spread{ig::batch};
        for (int axis = 0; axis < sample.rank; ++axis) {
            whole.append(sample[axis]);
            spread.append(1);
        }
        const ig::tensor base =
            g_.parameter({"source", sources_++}, {static_cast<int>(sample.size())}, ig::init::uniform(-1, 1));
        return ig::reshape(base * scale_ + scale_ * scale_ * 0.25, whole);
    }
    /// The same, as an image in this layout.
    constexpr ig::tensor source(const ig::shape& sample, ig::layout_id order) {
        const ig::tensor x = source(sample);
        ig::detail::internals::tables(g_).tensors[x.id()].layout = order;
        return x;
    }
    constexpr ig::name next() const { return {"case", checks_}; }
    constexpr void check(ig::tensor y) {
        g_.output(next(), y);
        g_.loss(next(), ig::sum(ig::square(y + 0.5)));
        ++checks_;
    }

    /// The model's input: a factor for each sample, no two neighbours alike.
    static std::vector<float> input(int samples) {
        std::vector<float> scale;
        for (int at = 0; at < samples; ++at) scale.push_back(at % 2 == 0 ? 1 + static_cast<float>(at) / 16 : -0.75F);
        return scale;
    }

private:
    ig::graph& g_;
    ig::tensor scale_;
    int sources_ = 0;
    int checks_ = 0;
};

} // namespace support
