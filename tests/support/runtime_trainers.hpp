/// The run-time executor behind the compiled one's spelling, so that one test can run on either. A model, its loss and
/// its options become values at once, and no kernel is compiled in the test's file.
#pragma once

#include <ingrain/ingrain.hpp>
#include <ingrain/prebuilt.hpp>

// kernels.cpp and exact_kernels.cpp have these.
extern template struct ingrain::runtime::kernels<ingrain::backend::cpu<>>;
extern template struct ingrain::runtime::kernels<ingrain::backend::reference>;
extern template struct ingrain::runtime::kernels<ingrain::backend::reference, double>;
extern template class ingrain::detail::runtime_executor<double>;
extern template class ingrain::detail::plan_cache<double>;

namespace support {

namespace ig = ingrain;

/// The library's optimised kernels, unless the build does without the library.
#ifdef INGRAIN_TEST_LIBRARY
using runtime_cpu = ig::backend::prebuilt;
#else
using runtime_cpu = ig::backend::cpu<>;
#endif

using no_operations = ig::runtime::operations<>;

template <class Backend, class Operations = no_operations>
using runtime_backend =
    std::conditional_t<std::same_as<Backend, ig::backend::cpu<>> && std::same_as<Operations, no_operations>,
                       runtime_cpu, Backend>;

/// For tests of the run-time executor alone.
using cpu_trainer = ig::runtime::trainer<ig::runtime::any_optimizer, runtime_cpu>;
using cpu_predictor = ig::runtime::predictor<runtime_cpu>;
using runtime_settings = cpu_trainer::settings_type;

template <class Recipe, class Operations>
using trainer_for =
    ig::runtime::trainer<ig::runtime::any_optimizer, runtime_backend<typename Recipe::backend_type, Operations>,
                         typename Recipe::layout_type, typename Recipe::scalar, Operations>;
template <class Recipe>
using predictor_for = ig::runtime::predictor<runtime_backend<typename Recipe::backend_type>,
                                             typename Recipe::layout_type, typename Recipe::scalar>;

template <class Recipe, class Operations = no_operations>
class planned_trainer : public trainer_for<Recipe, Operations> {
    using base = trainer_for<Recipe, Operations>;
    using settings = ig::settings<typename Recipe::optimizer_type>;

public:
    using recipe = Recipe;

    explicit planned_trainer(const settings& chosen = {}) : base(try_create(chosen).value()) {}
    static ig::result<base> try_create(const settings& chosen = {}) {
        return base::try_create(Recipe::model_type::build,
                                {typename Recipe::loss_type{}, Recipe::options, chosen.optimizer,
                                 chosen.max_gradient_norm, chosen.seed, chosen.threads, chosen.buffers});
    }
};

template <class Recipe> class planned_predictor : public predictor_for<Recipe> {
    using base = predictor_for<Recipe>;

public:
    explicit planned_predictor(const ig::predictor_settings& chosen = {}) : base(try_create(chosen).value()) {}
    template <ig::weight_owner Owner>
    explicit planned_predictor(const Owner& owner) : base(Recipe::model_type::build, owner, with_recipe({})) {}
    static ig::result<base> try_create(const ig::predictor_settings& chosen = {}) {
        return base::try_create(Recipe::model_type::build, with_recipe(chosen));
    }

private:
    static ig::runtime::predictor_settings with_recipe(const ig::predictor_settings& chosen) {
        return {typename Recipe::loss_type{}, Recipe::options, chosen.seed, chosen.threads, chosen.buffers};
    }
};

/// Classes, since g++ 12 crashes on an alias that passes on dependent options.
namespace planned {

template <class Model, class Loss, class Optimizer, ig::options Options = ig::options{},
          class Backend = ig::backend::cpu<>, class Layout = ig::layout::nhwc>
struct trainer : planned_trainer<ig::detail::recipe<Model, Loss, Optimizer, Options, Backend, Layout>> {
    using trainer::planned_trainer::planned_trainer;
};

template <class Model, ig::options Options = ig::options{}, class Backend = ig::backend::cpu<>>
struct predictor
    : planned_predictor<ig::detail::recipe<Model, ig::own_losses, ig::sgd, Options, Backend, ig::layout::nhwc>> {
    using predictor::planned_predictor::planned_predictor;
};

template <class Recipe, int Batch> struct with_batch_of : Recipe {
    static constexpr ig::options options = ig::detail::with_batch(Recipe::options, Batch);
};
template <class Trainer, int Batch>
using predictor_of = planned_predictor<with_batch_of<typename Trainer::recipe, Batch>>;

} // namespace planned

/// For a test that always runs on both executors.
struct compiled {
    template <class Model, class Loss, class Optimizer, ig::options Options = ig::options{},
              class Backend = ig::backend::cpu<>>
    using trainer = ig::trainer<Model, Loss, Optimizer, Options, Backend>;
};
template <class Operations = no_operations> struct at_run_time {
    template <class Model, class Loss, class Optimizer, ig::options Options = ig::options{},
              class Backend = ig::backend::cpu<>>
    using trainer =
        planned_trainer<ig::detail::recipe<Model, Loss, Optimizer, Options, Backend, ig::layout::nhwc>, Operations>;
};

} // namespace support
