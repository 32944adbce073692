/// Passes weights from a thread that learns to one that predicts.
#pragma once

#include <ingrain/base/triple_buffer.hpp>
#include <ingrain/train/model_front.hpp>

#include <memory>

namespace ingrain {

namespace detail {

struct mailbox_access {
    static const auto& learner(const auto& box) { return box.learner_; }
    static const std::shared_ptr<triple_buffer>& copies(const auto& box) { return box.copies_; }
};

} // namespace detail

/// Holds three copies of a trainer's trainable weights, for one predictor that is made from it. Neither thread ever
/// waits or allocates. Frozen weights are the trainer's own, so it must outlive the predictor and leave them alone.
template <weight_owner Trainer> class mailbox {
public:
    explicit mailbox(const Trainer& learner)
        : learner_(learner), copies_(std::make_shared<detail::triple_buffer>(trainable())) {}

    /// On the learner's thread: offers its present weights, in place of any that the predictor has not taken.
    void publish() { copies_->write(trainable()); }

private:
    friend detail::mailbox_access;

    std::span<const std::byte> trainable() const { return detail::region_of(learner_, region::trainable_weights); }

    const Trainer& learner_;
    std::shared_ptr<detail::triple_buffer> copies_;
};

} // namespace ingrain
