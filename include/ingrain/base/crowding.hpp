/// Whether other programs keep a team's threads off their cores, and how many threads to use if so. Threads meet
/// every few microseconds, so one that loses its core for a time slice holds up all the others that long.
#pragma once

#include <algorithm>
#include <chrono>

namespace ingrain::detail {

using instant = std::chrono::steady_clock::time_point;

/// Is told of the times that a waiting thread yielded its core and did not get it straight back.
class crowding_detector {
public:
    static constexpr std::chrono::microseconds shortest_loss{50};

    /// True once such losses have followed closely on each other for some time, which a daemon's do not.
    bool note_loss(instant from, instant until) {
        if (from - last_loss_ > 4 * (until - from)) *this = {};
        last_loss_ = until;
        lost_ += until - from;
        return ++losses_ >= 4 && lost_ >= std::chrono::milliseconds(4);
    }

private:
    instant last_loss_{};
    instant::duration lost_{};
    int losses_ = 0;
};

/// Halves the threads whenever they are crowded. After a rest it tries all again, less often the longer that fails.
class thread_backoff {
public:
    static constexpr std::chrono::milliseconds shortest_rest{50}, longest_rest{3200};

    explicit thread_backoff(int threads = 1) : most_(threads), threads_(threads) {}

    int threads() const { return threads_; }
    bool resting() const { return threads_ < most_; }

    void update(instant now, bool crowded) {
        if (crowded) {
            if (!resting())
                rest_ =
                    now - retry_ < longest_rest ? std::clamp(4 * rest_, shortest_rest, longest_rest) : shortest_rest;
            threads_ = std::max(threads_ / 2, 1);
            retry_ = now + rest_;
        } else if (resting() && now >= retry_) {
            threads_ = most_;
        }
    }

private:
    int most_;
    int threads_;
    std::chrono::milliseconds rest_{};
    instant retry_{};
};

} // namespace ingrain::detail
