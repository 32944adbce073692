/// Passes weights from a thread that learns to one that predicts.
#pragma once

#include <ingrain/base/triple_buffer.hpp>
#include <ingrain/train/weight_front.hpp>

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

namespace detail {

/// A predictor's end of a mailbox.
class inbox {
public:
    template <weight_owner Owner> status open(const mailbox<Owner>& box) {
        if (mailbox_access::copies(box).use_count() > 1)
            return status(failure::invalid_argument, "this mailbox has a predictor already; give each its own");
        copies_ = mailbox_access::copies(box);
        return {};
    }

    /// False if there are no newer weights.
    bool refresh(memory& regions) {
        if (!copies_) return false;
        const bool newer = copies_->advance();
        regions.redirect(region::trainable_weights, copies_->reading());
        return newer;
    }

private:
    std::shared_ptr<triple_buffer> copies_;
};

/// These buffers, but for the weights, which are those of `owner`.
template <weight_owner Owner> buffers with_weights_in(const Owner& owner, buffers given) {
    given.frozen_image = trainer_access::executors(owner).regions().image();
    given.frozen_weights =
        given.frozen_image.empty() ? region_of(owner, region::frozen_weights) : std::span<std::byte>{};
    given.trainable_weights = region_of(owner, region::trainable_weights);
    return given;
}

} // namespace detail

} // namespace ingrain
