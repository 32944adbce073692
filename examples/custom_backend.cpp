/// A backend with its own dense kernels, as one for a BLAS or an accelerator would have. `cpu` serves the rest.
#include <ingrain/ingrain.hpp>

#include <iostream>

namespace ig = ingrain;

struct plain_loops {
    static constexpr std::string_view name = "plain_loops";
};

template <ig::layout_tag Layout> struct ig::trainable_op<ig::ops::dense, plain_loops, Layout> {
    /// y[row, o] = sum_i x[row, i] * w[o, i] + bias[o]
    static void forward(const kernel_call auto& c) {
        const auto x = input<0>(c), w = input<1>(c), bias = input<2>(c);
        const auto y = output<0>(c);
        const isize units = w.shape[0], inputs = w.shape[1];
        for (isize at = 0; at < y.shape.size(); ++at) {
            y.data[at] = bias.data != nullptr ? bias.data[at % units] : 0;
            for (isize i = 0; i < inputs; ++i)
                y.data[at] += x.data[at / units * inputs + i] * w.data[at % units * inputs + i];
        }
    }

    /// Called once for each gradient that is wanted: of x, of w or of the bias.
    static void backward(const kernel_call auto& c) {
        const auto x = input<0>(c), w = input<1>(c), dy = output_gradient<0>(c);
        const auto dx = input_gradient<0, float>(c), dw = input_gradient<1, float>(c), db = input_gradient<2, float>(c);
        const isize units = w.shape[0], inputs = w.shape[1];
        for (const auto& wanted : {dx, dw, db})
            if (wanted.data != nullptr) std::fill_n(wanted.data, wanted.shape.size(), 0);
        for (isize at = 0; at < dy.shape.size(); ++at) {
            const isize in_x = at / units * inputs, in_w = at % units * inputs;
            if (dx.data != nullptr)
                for (isize i = 0; i < inputs; ++i) dx.data[in_x + i] += dy.data[at] * w.data[in_w + i];
            else if (dw.data != nullptr)
                for (isize i = 0; i < inputs; ++i) dw.data[in_w + i] += dy.data[at] * x.data[in_x + i];
            else
                db.data[at % units] += dy.data[at];
        }
    }
};

/// The weight updates of a layer run on its backend. They are elementwise, so these are borrowed.
template <ig::elementwise_operation Op, ig::layout_tag Layout>
struct ig::trainable_op<Op, plain_loops, Layout> : ig::trainable_op<Op, ig::backend::cpu<>, Layout> {};

using backends = ig::resolver<ig::backend::cpu<>, ig::by_kind<ig::ops::dense, plain_loops>>;

struct two_layers {
    static constexpr void build(ig::graph& g) {
        const auto hidden = ig::relu(ig::dense(g.input("bits", {ig::batch, 2}), "hidden", {.units = 16}));
        g.output("logits", ig::dense(hidden, "head", {.units = 2}));
    }
};

int main() {
    const xt::xtensor<float, 2> bits{{0, 0}, {0, 1}, {1, 0}, {1, 1}};
    const xt::xtensor<int, 1> exclusive_or{0, 1, 1, 0};

    ig::trainer<two_layers, ig::cross_entropy, ig::adam, ig::options{.batch = 4}, backends> trainer(
        {.optimizer = {.learning_rate = 2e-2}});
    float loss = 0;
    for (int step = 0; step < 200; ++step) loss = trainer.train(bits, exclusive_or);
    std::cout << trainer.plan() << "loss on exclusive or: " << loss << '\n';

    const bool used = !ig::context<plain_loops, ig::layout::nhwc>::kernels(trainer.plan()).empty();
    return used && loss < 0.01 ? 0 : 1;
}
