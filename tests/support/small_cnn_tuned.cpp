/// The trainers whose bits are compared. They are built with optimisation, where a compiler may contract arithmetic
/// differently in each kernel that an update is fused into.
#include "support/small_cnn_model.hpp"

namespace support::small_cnn {
namespace {

struct eager_adapter : adapter<predicting_trainer, ig::options{.batch = max_batch, .max_threads = max_threads}> {
    using adapter::adapter;
    void predict_into(const batch& data, std::span<float> logits) override {
        inner().predict_into(data.images, logits);
    }
};

struct deferred_adapter : adapter<accumulating_trainer, ig::options{.batch = max_batch,
                                                                    .updates = ig::updates::deferred,
                                                                    .max_threads = max_threads,
                                                                    .kernels = ig::kernel_calls::shared}> {
    using adapter::adapter;
    float accumulate(const batch& data) override { return inner().accumulate(data.images, data.labels); }
    void update() override { inner().update(); }
};

} // namespace

std::unique_ptr<predicting_trainer> eager(const settings& chosen) { return std::make_unique<eager_adapter>(chosen); }
std::unique_ptr<accumulating_trainer> deferred(const settings& chosen) {
    return std::make_unique<deferred_adapter>(chosen);
}

} // namespace support::small_cnn
