/// The trainers that need no optimisation here: the library has their kernels, or they are compared to within rounding.
#include "support/small_cnn_model.hpp"

namespace support::small_cnn {
namespace {

using cpu = ig::backend::cpu<>;
using ig::backend::reference;
using ig::layout::nchw;
using ig::layout::nhwc;

constexpr ig::options usual{.batch = max_batch};
constexpr ig::options fed_nchw{.batch = max_batch, .input_layout = nchw{}};

template <ig::options Options, class Backend = cpu, class Layout = nhwc, class Model = model<>>
std::unique_ptr<trainer> make(const settings& chosen = {}) {
    using inner = support::trainer<Model, ig::cross_entropy, ig::sgd_momentum, Options, Backend, Layout>;
    return std::make_unique<adapter<trainer, inner>>(chosen);
}

} // namespace

executor on_runtime() { return schedules_on<at_run_time<>>(); }

std::unique_ptr<trainer> plain() { return make<eagerly>(); }
std::unique_ptr<trainer> cpu_nchw_fed_nchw() { return make<fed_nchw, cpu, nchw>(); }
std::unique_ptr<trainer> reference_nhwc_fed_nchw() { return make<fed_nchw, reference>(); }
std::unique_ptr<trainer> reference_nchw() { return make<usual, reference, nchw>(); }
std::unique_ptr<trainer> mixed_and_written_in_nchw() {
    return make<usual, mixed_backends, nhwc, model<ig::layout_id::nchw>>();
}
std::unique_ptr<trainer> batch_of_three() { return make<ig::options{.batch = 3}>(); }

std::unique_ptr<trainer> frozen_stem_and_depthwise(const settings& chosen) {
    return make<ig::options{.batch = max_batch, .frozen = "stem, depth*", .max_threads = max_threads}>(chosen);
}

} // namespace support::small_cnn
