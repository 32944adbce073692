/// Checks every gradient of a model against central differences, in double on the reference backend.
#pragma once

#include "support/cases.hpp"
#include "support/trainers.hpp"

namespace support {

template <int Batch, ig::reduction Reduction = ig::reduction::mean>
inline constexpr ig::options exact_options{.batch = Batch,
                                           .reduction = Reduction,
                                           .updates = ig::updates::deferred,
                                           .keep_outputs = true,
                                           .precision = ig::precision::float64};

/// A trainer in double, whose gradients and outputs can be read after accumulate().
template <class Model, class Loss, int Batch, class Layout = ig::layout::nhwc,
          ig::reduction Reduction = ig::reduction::mean>
using exact_trainer = trainer<Model, Loss, ig::sgd, exact_options<Batch, Reduction>, ig::backend::reference, Layout>;

/// The slope of `loss()` along each element of one parameter, which is left as it was.
template <class Trainer> numbers central_differences(Trainer& trainer, std::string_view parameter, auto loss) {
    // Rounding costs about 1e-16 * loss / step, and truncation about step^2.
    constexpr double step = 1e-5;
    numbers values = flat(trainer.parameter(parameter)), slopes;
    for (double& value : values) {
        const double middle = value;
        const auto loss_at = [&](double moved) {
            value = moved;
            trainer.set_parameter(parameter, values);
            return loss();
        };
        const double above = loss_at(middle + step);
        slopes.push_back((above - loss_at(middle - step)) / (2 * step));
        value = middle;
    }
    trainer.set_parameter(parameter, values);
    return slopes;
}

/// Takes an exact_trainer that has accumulated nothing, then its inputs and targets. A weight whose gradient is zero
/// throughout fails, since it shows nothing. The model runs twice for each element of each weight, so keep it small.
template <class Trainer> void check_gradients_of(Trainer& trainer, const auto&... data) {
    // The training plan gives the loss too: the evaluating plan may compute another function.
    const auto loss = [&] { return trainer.accumulate(data...); };
    loss();
    std::vector<std::pair<std::string_view, numbers>> derived;
    for (const ig::parameter_info& each : trainer.parameters())
        if (each.kind == ig::parameter_kind::weight && !each.frozen)
            derived.emplace_back(each.name, flat(trainer.gradient(each.name)));
    REQUIRE_FALSE(derived.empty());
    for (const auto& [name, gradient] : derived)
        check_close(name, gradient, central_differences(trainer, name, loss), 1e-6);
}

/// Takes a model made of `cases`, and gives it a batch that is one sample short of the largest.
template <class Model, class Layout = ig::layout::nhwc, int Samples = 2> void check_gradients() {
    exact_trainer<Model, ig::own_losses, Samples + 1, Layout> trainer({.seed = 7});
    check_gradients_of(trainer, cases::input(Samples));
}

} // namespace support
