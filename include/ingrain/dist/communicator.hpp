/// The processes of an MPI job, and the few things that they do together.
#pragma once

#include <ingrain/base/status.hpp>
#include <ingrain/dist/session.hpp>

#include <algorithm>
#include <array>
#include <span>

namespace ingrain::mpi {

/// Refers to an MPI communicator, whose error handler decides what a failure of MPI itself does: by default it ends the
/// job. Every rank makes the same calls in the same order, but for those that only ask.
class communicator {
public:
    communicator(MPI_Comm handle = MPI_COMM_WORLD) : handle_(handle) {}

    MPI_Comm handle() const { return handle_; }
    int rank() const { return ask(MPI_Comm_rank); }
    int size() const { return ask(MPI_Comm_size); }
    bool is_root() const { return rank() == 0; }

    /// This rank's run of the items. Where they do not divide evenly, the first ranks get one more.
    template <std::copyable Item> std::span<const Item> share_of(std::span<const Item> items) const {
        const auto own = static_cast<std::size_t>(rank()), ranks = static_cast<std::size_t>(size());
        const std::size_t each = items.size() / ranks, over = items.size() % ranks;
        return items.subspan(own * each + std::min(own, over), each + (own < over ? 1 : 0));
    }

    /// The failure of the first rank that has one, or success. If there is none, `sums` become their sums over ranks.
    status agree(const status& own, std::span<double> sums = {}) const {
        // A few numbers travel with the count of failures, which saves a step one round trip.
        std::array<double, 32> message{own ? 0.0 : 1.0};
        const std::size_t along = std::min(sums.size(), message.size() - 1);
        std::copy_n(sums.begin(), along, message.begin() + 1);
        add_up(std::span(message).first(along + 1));
        if (message[0] > 0) return first_failure(own);
        std::copy_n(message.begin() + 1, along, sums.begin());
        add_up(sums.subspan(along));
        return {};
    }

    /// Whether every rank passed the same numbers.
    template <std::integral... Number> bool all_same(Number... numbers) const {
        const std::array own{static_cast<std::uint64_t>(numbers)...};
        auto roots = own;
        broadcast(std::as_writable_bytes(std::span(roots)));
        double differing = roots == own ? 0 : 1;
        add_up({&differing, 1});
        return differing == 0;
    }

    void add_up(std::span<double> values) const {
        if (values.empty()) return;
        MPI_Request request{};
        MPI_Iallreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()), MPI_DOUBLE, MPI_SUM, handle_,
                       &request);
        if (detail::departures::watched != nullptr)
            detail::departures::watched->await(request, handle_);
        else
            MPI_Wait(&request, MPI_STATUS_IGNORE);
    }

    void broadcast(std::span<std::byte> bytes, int from = 0) const {
        double present = 1;
        add_up({&present, 1});                              // which notices a rank that has left
        constexpr std::size_t most = std::size_t{1} << 30U; // MPI counts in int.
        for (std::size_t at = 0; at < bytes.size(); at += most)
            MPI_Bcast(&bytes[at], static_cast<int>(std::min(most, bytes.size() - at)), MPI_BYTE, from, handle_);
    }

    template <std::copyable Value>
        requires std::is_trivially_copyable_v<Value>
    Value value_of(int rank, Value own) const {
        broadcast(std::as_writable_bytes(std::span(&own, 1)), rank);
        return own;
    }

private:
    int ask(int (*question)(MPI_Comm, int*)) const {
        int answer = 0;
        question(handle_, &answer);
        return answer;
    }

    INGRAIN_COLD status first_failure(const status& own) const {
        int first = own ? size() : rank();
        MPI_Allreduce(MPI_IN_PLACE, &first, 1, MPI_INT, MPI_MIN, handle_);
        const status theirs = value_of(first, own);
        return status(theirs.kind(), "rank ", first, ": ", theirs.message());
    }

    MPI_Comm handle_;
};

} // namespace ingrain::mpi
