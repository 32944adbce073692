/// Sums gradients over ranks, a bucket at a time, while the backward pass goes on.
#pragma once

#include <ingrain/base/flush_to_zero.hpp>
#include <ingrain/base/worker.hpp>
#include <ingrain/dist/communicator.hpp>
#include <ingrain/exec/manifest.hpp>

#include <climits>
#include <vector>

namespace ingrain::detail {

/// Gradients that lie side by side in the optimizer's region.
struct bucket {
    isize offset = 0;
    isize bytes = 0;
    int last_step = 0; ///< After which they are all complete.
};

/// A bucket for each gradient that a deferred plan keeps.
inline std::vector<bucket> kept_gradients(std::span<const placed_parameter> parameters, isize scalar_bytes) {
    std::vector<bucket> all;
    for (const placed_parameter& each : parameters)
        if (each.gradient_step >= 0)
            all.push_back({each.gradient_offset, round_up(each.stored_size * scalar_bytes, memory_alignment),
                           each.gradient_step});
    return all;
}

/// Joins neighbours, from the last layer down, until each bucket has `least` bytes. They come in order of completion.
inline std::vector<bucket> fill_buckets(std::vector<bucket> gradients, std::size_t least) {
    std::ranges::sort(gradients, std::greater{}, &bucket::offset);
    std::vector<bucket> all;
    for (const bucket& each : gradients) {
        if (all.empty() || std::cmp_greater_equal(all.back().bytes, least))
            all.push_back(each);
        else
            all.back() = {each.offset, all.back().bytes + each.bytes, std::max(all.back().last_step, each.last_step)};
    }
    std::ranges::sort(all, {}, [](const bucket& each) { return std::pair(each.last_step, each.offset); });
    return all;
}

template <std::floating_point Scalar> class gradient_exchange {
public:
    gradient_exchange(mpi::communicator ranks, std::span<const placed_parameter> parameters, std::size_t bucket_bytes)
        : ranks_(ranks), buckets_(fill_buckets(kept_gradients(parameters, sizeof(Scalar)), bucket_bytes)),
          requests_(buckets_.size(), MPI_REQUEST_NULL) {}

    std::span<const bucket> buckets() const { return buckets_; }

    /// Every thread calls this after each step of the backward stage. Only the first calls MPI.
    INGRAIN_NOINLINE void after(int step, worker me, std::byte* optimizer_state) {
        if (std::ranges::binary_search(buckets_, step, {}, &bucket::last_step)) me.sync();
        if (me.index != 0) return;
        send_up_to(step, optimizer_state);
        // MPI moves data only while it is being called.
        int done = 0;
        if (sent_ > 0) MPI_Testall(static_cast<int>(sent_), requests_.data(), &done, MPI_STATUSES_IGNORE);
    }

    /// Sends the buckets that have not gone yet, and waits until all hold their sums.
    void finish(std::byte* optimizer_state) {
        const flush_to_zero guard; // as in the backward pass, or two ranks could round one sum differently
        send_up_to(INT_MAX, optimizer_state);
        MPI_Waitall(static_cast<int>(std::exchange(sent_, 0)), requests_.data(), MPI_STATUSES_IGNORE);
    }

private:
    void send_up_to(int step, std::byte* optimizer_state) {
        for (; sent_ < buckets_.size() && buckets_[sent_].last_step <= step; ++sent_)
            MPI_Iallreduce(MPI_IN_PLACE, optimizer_state + buckets_[sent_].offset,
                           static_cast<int>(buckets_[sent_].bytes / isize{sizeof(Scalar)}),
                           std::same_as<Scalar, float> ? MPI_FLOAT : MPI_DOUBLE, MPI_SUM, ranks_.handle(),
                           &requests_[sent_]);
    }

    mpi::communicator ranks_;
    std::vector<bucket> buckets_;
    std::vector<MPI_Request> requests_;
    std::size_t sent_ = 0;
};

} // namespace ingrain::detail
