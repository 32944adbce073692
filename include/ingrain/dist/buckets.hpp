/// Sums gradients over ranks, a bucket at a time, while the backward pass goes on.
#pragma once

#include <ingrain/base/flush_to_zero.hpp>
#include <ingrain/dist/communicator.hpp>
#include <ingrain/exec/executor.hpp>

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
template <compiled_plan Plan>
inline constexpr auto kept_gradients = [] {
    constexpr const auto& tables = Plan::tables;
    small_list<bucket, tables.parameters.size()> all;
    for (int step = 0; step < tables.nodes.size(); ++step)
        for (const operand& use : tables.nodes[step].operands)
            if (const tensor_record& record = tables.tensors[tables.tensors[use.tensor].base];
                tables.nodes[step].stage == stage::backward && writes(use.access) &&
                record.storage == storage::optimizer_state)
                all.add({record.offset, tables.bytes_of(record), step});
    return all;
}();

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

template <compiled_plan Plan> class gradient_exchange {
    using scalar = typename Plan::scalar;
    static_assert(Plan::tables.slot_bytes / isize{sizeof(scalar)} <= INT_MAX, "MPI cannot count this many gradients");

public:
    gradient_exchange(mpi::communicator ranks, std::size_t bucket_bytes)
        : ranks_(ranks),
          buckets_(fill_buckets({kept_gradients<Plan>.begin(), kept_gradients<Plan>.end()}, bucket_bytes)),
          requests_(buckets_.size(), MPI_REQUEST_NULL) {
        for (const bucket& each : buckets_) ends_bucket_[static_cast<std::size_t>(each.last_step)] = true;
    }

    std::span<const bucket> buckets() const { return buckets_; }

    /// Every thread runs this in place of the plan's backward stage. Only the first calls MPI.
    INGRAIN_NOINLINE void run_backward(const frame_of<Plan>& shared) {
        const watched_frame own{shared, this};
        function_sequence<watched_steps>::template run<stage::backward>(own);
    }

    /// Sends the buckets that have not gone yet, and waits until all hold their sums.
    void finish(std::byte* optimizer_state) {
        const flush_to_zero guard; // as in the backward pass, or two ranks could round one sum differently
        send_up_to(INT_MAX, optimizer_state);
        MPI_Waitall(static_cast<int>(std::exchange(sent_, 0)), requests_.data(), MPI_STATUSES_IGNORE);
    }

private:
    struct watched_frame : frame_of<Plan> {
        gradient_exchange* exchange;
    };

    struct watched_steps : subgraph_steps<Plan, 0> {
        template <int Step> struct function {
            INGRAIN_INLINE static void run(const watched_frame& f) {
                step<Plan, Step>::run(f);
                f.exchange->after(Step, f.worker, f.regions[static_cast<std::size_t>(region::optimizer_state)]);
            }
        };
    };

    INGRAIN_NOINLINE void after(int step, worker me, std::byte* optimizer_state) {
        if (ends_bucket_[static_cast<std::size_t>(step)]) me.sync();
        if (me.index != 0) return;
        send_up_to(step, optimizer_state);
        // MPI moves data only while it is being called.
        int done = 0;
        if (sent_ > 0) MPI_Testall(static_cast<int>(sent_), requests_.data(), &done, MPI_STATUSES_IGNORE);
    }

    void send_up_to(int step, std::byte* optimizer_state) {
        for (; sent_ < buckets_.size() && buckets_[sent_].last_step <= step; ++sent_)
            MPI_Iallreduce(MPI_IN_PLACE, optimizer_state + buckets_[sent_].offset,
                           static_cast<int>(buckets_[sent_].bytes / isize{sizeof(scalar)}),
                           std::same_as<scalar, float> ? MPI_FLOAT : MPI_DOUBLE, MPI_SUM, ranks_.handle(),
                           &requests_[sent_]);
    }

    mpi::communicator ranks_;
    std::vector<bucket> buckets_;
    std::vector<MPI_Request> requests_;
    std::array<bool, static_cast<std::size_t>(Plan::tables.nodes.size())> ends_bucket_{};
    std::size_t sent_ = 0;
};

} // namespace ingrain::detail
