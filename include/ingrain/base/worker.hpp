/// One thread's part in a step. Every thread runs the same code, takes its share of each kernel's jobs and meets the
/// others at barriers.
#pragma once

#include <ingrain/base/sizes.hpp>

#if INGRAIN_HAS_THREADS
#include <ingrain/base/crowding.hpp>

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>
#endif

namespace ingrain {
namespace detail {

#if INGRAIN_HAS_THREADS

/// Spins, since kernels end within microseconds of each other; then yields, in case the awaited thread needs this
/// core; then sleeps, so that an idle trainer costs nothing. On crowded cores a yield gives a whole time slice away,
/// so there it sleeps at once.
class barrier {
public:
    INGRAIN_NOINLINE void wait(int threads) {
        const unsigned round = round_.load();
        if (arrived_.fetch_add(1) + 1 == threads) return release();
        for (int tries = 0; tries < spins + yields; ++tries) {
            if (round_.load() != round) return;
            if (tries < spins)
                relax();
            else if (crowded())
                break;
            else
                yield();
        }
        std::unique_lock lock(mutex_);
        ++sleepers_;
        awake_.wait(lock, [&] { return round_.load() != round; });
        --sleepers_;
    }

    bool crowded() const { return crowded_.load(std::memory_order_relaxed); }
    void forget_crowding() {
        const std::scoped_lock lock(mutex_);
        detector_ = {};
        crowded_ = false;
    }

private:
    static constexpr int spins = 200;
    static constexpr int yields = 1000;

    void release() {
        arrived_.store(0);
        ++round_;
        if (sleepers_.load() == 0) return;
        const std::scoped_lock lock(mutex_);
        awake_.notify_all();
    }
    void yield() {
        const instant before = instant::clock::now();
        std::this_thread::yield();
        const instant after = instant::clock::now();
        if (after - before < crowding_detector::shortest_loss) return;
        const std::scoped_lock lock(mutex_);
        if (detector_.note_loss(before, after)) crowded_ = true;
    }
    static void relax() {
#if defined(__x86_64__) || defined(__i386__)
        __builtin_ia32_pause();
#elif defined(__aarch64__) || (defined(__arm__) && __ARM_ARCH >= 7)
        __asm__ volatile("yield");
#endif
    }

    alignas(memory_alignment) std::atomic<int> arrived_{0};
    alignas(memory_alignment) std::atomic<unsigned> round_{0};
    std::atomic<int> sleepers_{0};
    std::atomic<bool> crowded_{false};
    crowding_detector detector_;
    std::mutex mutex_;
    std::condition_variable awake_;
};

#else

struct barrier {
    static void wait(int /*threads*/) {}
};

#endif

} // namespace detail

struct worker {
    int index = 0;
    int count = 1;
    detail::barrier* meeting = nullptr;

    /// This thread's part of [0, jobs).
    INGRAIN_INLINE constexpr interval share(isize jobs) const {
        return count == 1 ? interval{0, jobs} : detail::piece_of(jobs, index, count);
    }

    /// Returns once every thread has called it, with their writes visible.
    INGRAIN_INLINE void sync() const {
        if (count > 1) meeting->wait(count);
    }
};

} // namespace ingrain
