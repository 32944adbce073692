/// Starting and ending MPI, so that a rank that leaves early ends the job and does not hang it.
#pragma once

#include <cstdio>
#include <exception>
#include <vector>

// The C++ bindings, which left the standard in MPI 3, would need a library of their own.
#ifndef OMPI_SKIP_MPICXX
#define OMPI_SKIP_MPICXX 1
#endif
#include <mpi.h>

namespace ingrain {
namespace detail {

/// Each rank tells all when it leaves, on a communicator that nothing else uses.
class departures {
public:
    /// Null in a program that starts MPI itself.
    static inline departures* watched = nullptr;

    void start_watching() {
        int ranks = 0;
        MPI_Comm_dup(MPI_COMM_WORLD, &channel_);
        MPI_Comm_size(channel_, &ranks);
        notices_.resize(static_cast<std::size_t>(ranks));
        for (int rank = 0; MPI_Request & notice : notices_)
            MPI_Irecv(nullptr, 0, MPI_BYTE, rank++, 0, channel_, &notice);
        watched = this;
    }

    /// Returns once every rank has called it.
    void leave() {
        std::vector<MPI_Request> sent(notices_.size());
        for (int rank = 0; MPI_Request & notice : sent) MPI_Isend(nullptr, 0, MPI_BYTE, rank++, 0, channel_, &notice);
        for (auto* all : {&sent, &notices_})
            MPI_Waitall(static_cast<int>(all->size()), all->data(), MPI_STATUSES_IGNORE);
        MPI_Comm_free(&channel_);
    }

    /// Waits for an all-reduce. A rank that did its part before it left knew that all had begun theirs, so the rest
    /// takes moments. If it takes longer, that rank never came.
    void await(MPI_Request& request, MPI_Comm ranks) {
        constexpr double patience = 3; // seconds
        int absent = -1;
        for (double since = MPI_Wtime(); !has_ended(request);) {
            if (MPI_Wtime() - since < patience) continue;
            if (absent >= 0) {
                static_cast<void>(
                    std::fprintf(stderr, "ingrain: rank %d has ended while others wait for it\n", absent));
                MPI_Abort(MPI_COMM_WORLD, 1);
            }
            absent = departed_from(ranks);
            since = MPI_Wtime();
        }
    }

private:
    static bool has_ended(MPI_Request& request) {
        int ended = 0;
        MPI_Test(&request, &ended, MPI_STATUS_IGNORE);
        return ended != 0;
    }

    /// A member that has left, by its rank in the job, or -1.
    int departed_from(MPI_Comm ranks) {
        MPI_Group job{}, members{};
        MPI_Comm_group(channel_, &job);
        MPI_Comm_group(ranks, &members);
        int found = -1;
        for (int rank = 0; MPI_Request & notice : notices_) {
            int member = MPI_UNDEFINED;
            if (has_ended(notice)) MPI_Group_translate_ranks(job, 1, &rank, members, &member);
            if (member != MPI_UNDEFINED) found = rank;
            ++rank;
        }
        MPI_Group_free(&job);
        MPI_Group_free(&members);
        return found;
    }

    MPI_Comm channel_ = MPI_COMM_NULL;
    std::vector<MPI_Request> notices_; ///< By rank.
};

} // namespace detail

namespace mpi {

/// Starts MPI and ends it. Make one first in `main`, unless the program does that itself.
class session {
public:
    session() {
        int provided = 0;
        MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
        departures_.start_watching();
    }
    session(const session&) = delete;
    session& operator=(const session&) = delete;
    /// Leaving without MPI_Finalize ends the job with an error.
    ~session() {
        detail::departures::watched = nullptr;
        if (std::uncaught_exceptions() > 0) return;
        departures_.leave();
        MPI_Finalize();
    }

private:
    detail::departures departures_;
};

} // namespace mpi
} // namespace ingrain
