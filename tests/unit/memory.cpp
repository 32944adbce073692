/// The four regions of memory: in the caller's buffers, under freezing, and with nothing allocated beside them.
#include "support/aligned_bytes.hpp"
#include "support/allocations.hpp"
#include "support/small_cnn.hpp"

#include <string>

namespace memory_test {

namespace ig = ingrain;
namespace cnn = support::small_cnn;
using support::aligned_bytes;
using support::same_bits;

/// Buffers of exactly the sizes that trainers like this one need.
struct regions {
    aligned_bytes frozen, trainable, state, workspace;

    explicit regions(const cnn::trainer& like)
        : frozen(like.bytes(ig::region::frozen_weights)), trainable(like.bytes(ig::region::trainable_weights)),
          state(like.bytes(ig::region::optimizer_state)), workspace(like.bytes(ig::region::workspace)) {}

    ig::buffers buffers() const { return {frozen.span(), trainable.span(), state.span(), workspace.span()}; }
};

TEST_CASE("a step, a prediction and an update allocate nothing") {
    const cnn::executor executor = cnn::each_executor();
    const cnn::batch full = cnn::samples(0, cnn::max_batch), part = cnn::samples(0, 3);
    std::vector<float> logits(part.labels.size() * cnn::classes);
    for (const int threads : {1, 3}) {
        const long at_start = support::allocations();
        const auto eager = executor.eager({.threads = threads});
        const auto deferred = executor.deferred({.threads = threads});
        const long before = support::allocations();
        REQUIRE(before > at_start);
        eager->train(full);
        eager->train(part);
        eager->predict_into(part, logits);
        deferred->accumulate(full);
        deferred->update();
        CHECK(support::allocations() == before);
    }
}

TEST_CASE("a trainer in the caller's buffers allocates nothing, stays inside them and ignores what they held") {
    const cnn::executor executor = cnn::each_executor();
    const auto on_heap = executor.eager();
    regions lent(*on_heap);
    const long before = support::allocations();
    const auto borrowing = executor.eager({.buffers = lent.buffers()});
    // The one is the adapter itself. The run-time executor keeps its plans on the heap.
    if (executor.make_eager == cnn::on_compiled().make_eager) CHECK(support::allocations() - before == 1);

    for (const int count : {cnn::max_batch, 3, cnn::max_batch}) {
        lent.workspace.poison();
        CHECK(borrowing->train(cnn::samples(count, count)) == on_heap->train(cnn::samples(count, count)));
    }
    CHECK(same_bits(borrowing->weights(), on_heap->weights()));
    for (const aligned_bytes* each : {&lent.frozen, &lent.trainable, &lent.state, &lent.workspace})
        CHECK(each->guard_intact());
}

TEST_CASE("a buffer that is short, misaligned or shared is refused") {
    const cnn::executor executor = cnn::each_executor();
    const std::size_t needed = executor.eager()->bytes(ig::region::workspace);
    const aligned_bytes room(needed + 1);
    const std::string too_short =
        "buffer workspace has " + std::to_string(needed - 1) + " bytes; the model needs " + std::to_string(needed);
    CHECK_THROWS_WITH_AS(executor.eager({.buffers = {.workspace = room.span().first(needed - 1)}}), too_short.c_str(),
                         ig::error);
    CHECK_THROWS_WITH_AS(executor.eager({.buffers = {.workspace = room.span().subspan(1)}}),
                         "buffer workspace must start on a multiple of 64 bytes", ig::error);
    CHECK_THROWS_WITH_AS(executor.eager({.buffers = {.optimizer_state = room.span(), .workspace = room.span()}}),
                         "buffers optimizer_state and workspace overlap", ig::error);
}

TEST_CASE("frozen layers stay byte-identical") {
    const regions lent(*cnn::frozen_stem_and_depthwise());
    const auto trainer = cnn::frozen_stem_and_depthwise({.buffers = lent.buffers()});
    const auto frozen = lent.frozen.copy(), trainable = lent.trainable.copy();
    REQUIRE_FALSE(frozen.empty());
    trainer->losses(2);
    CHECK(lent.frozen.copy() == frozen);
    CHECK(lent.trainable.copy() != trainable);
    for (const std::string_view name : {"stem.weight", "stem.bias", "depthwise.weight"})
        CHECK(same_bits(trainer->parameter(name), cnn::plain()->parameter(name)));
}

TEST_CASE("freezing changes no other layer's gradient, above or below") {
    const auto partly = cnn::frozen_stem_and_depthwise();
    const auto wholly = cnn::plain();
    partly->train(cnn::samples(0, 2));
    wholly->train(cnn::samples(0, 2));
    for (const std::string_view name : {"block.weight", "head.weight"}) {
        REQUIRE(support::relative_error(wholly->parameter(name), cnn::plain()->parameter(name)) > 1e-3);
        support::check_close(name, partly->parameter(name), wholly->parameter(name), 1e-6);
    }
}

TEST_CASE("frozen weights have their own region and no optimizer state") {
    const auto partly = cnn::frozen_stem_and_depthwise();
    const auto wholly = cnn::plain();
    const std::size_t frozen = partly->bytes(ig::region::frozen_weights);
    CHECK(wholly->bytes(ig::region::frozen_weights) == 0);
    CHECK(frozen >= (16 * 3 * 9 + 16 + 16 * 9) * sizeof(float));
    CHECK(partly->bytes(ig::region::trainable_weights) == wholly->bytes(ig::region::trainable_weights) - frozen);
    CHECK(partly->bytes(ig::region::optimizer_state) == wholly->bytes(ig::region::optimizer_state) - frozen);
}

} // namespace memory_test
