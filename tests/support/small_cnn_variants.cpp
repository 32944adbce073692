/// The trainers that are compared to within rounding, and so need no optimisation.
#include "support/small_cnn_model.hpp"

namespace support::small_cnn {
namespace {

using cpu = ig::backend::cpu<>;
using ig::backend::reference;
using ig::layout::nchw;
using ig::layout::nhwc;

constexpr ig::options plain{.batch = max_batch};
constexpr ig::options fed_nchw{.batch = max_batch, .input_layout = nchw{}};

} // namespace

std::unique_ptr<trainer> cpu_nchw_fed_nchw() { return std::make_unique<adapter<trainer, fed_nchw, cpu, nchw>>(); }
std::unique_ptr<trainer> reference_nhwc_fed_nchw() {
    return std::make_unique<adapter<trainer, fed_nchw, reference, nhwc>>();
}
std::unique_ptr<trainer> reference_nchw() { return std::make_unique<adapter<trainer, plain, reference, nchw>>(); }

std::unique_ptr<trainer> mixed_and_written_in_nchw() {
    using mix =
        ig::resolver<cpu, ig::by_kind<ig::ops::max_pool2d, reference, nchw>, ig::by_kind<ig::ops::relu6, cpu, nchw>,
                     ig::by_name<"stem", reference, nchw>, ig::by_name<"head", reference>>;
    return std::make_unique<adapter<trainer, plain, mix, nhwc, model<ig::layout_id::nchw>>>();
}

std::unique_ptr<trainer> batch_of_three() { return std::make_unique<adapter<trainer, ig::options{.batch = 3}>>(); }

std::unique_ptr<trainer> frozen_stem_and_depthwise(const settings& chosen) {
    return std::make_unique<
        adapter<trainer, ig::options{.batch = max_batch, .frozen = "stem, depth*", .max_threads = max_threads}>>(
        chosen);
}

} // namespace support::small_cnn
