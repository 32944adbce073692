/// The threads of one set of executors.
#pragma once

#include <ingrain/base/status.hpp>
#include <ingrain/base/worker.hpp>

#if INGRAIN_HAS_THREADS
#include <ingrain/base/cores.hpp>
#endif

#include <memory>
#include <system_error>
#include <vector>

namespace ingrain::detail {

#if INGRAIN_HAS_THREADS

/// The calling thread and size() - 1 helpers, which wait at the barrier between tasks. On crowded cores
/// some or all helpers sit out, which changes no result.
class team {
public:
    static int cores() { return usable_cores(); }

    int size() const { return crew_ ? static_cast<int>(crew_->helpers.size()) + 1 : 1; }

    /// A team of one starts nothing and allocates nothing.
    status start(int threads) {
        if (threads <= 1) return {};
        crew_ = std::make_unique<crew>();
#ifdef __cpp_exceptions
        try {
            crew_->hire(threads);
        } catch (const std::system_error& refusal) {
            crew_.reset();
            return status(failure::out_of_resources, "cannot start ", threads, " threads: ", refusal.what());
        }
#else
        crew_->hire(threads);
#endif
        return {};
    }

    /// Runs Task(context, worker) on every thread that takes part, and returns when all have finished. This thread
    /// calls it directly.
    template <auto Task, std::destructible Context> INGRAIN_INLINE void run(Context& context) {
        worker leader;
        if (crew_) {
            crew_->adapt();
            crew_->task = [](void* erased, worker helper) { Task(*static_cast<Context*>(erased), helper); };
            crew_->context = &context;
            leader = {0, crew_->active, &crew_->meeting};
        }
        leader.sync();
        Task(context, leader);
        leader.sync();
    }

private:
    struct crew {
        barrier meeting;
        void (*task)(void*, worker) = nullptr; ///< Null sends the helpers back to the bench.
        void* context = nullptr;
        thread_backoff backoff;

        std::mutex bench; ///< Guards the next two, which only the leader changes.
        int active = 1;   ///< The leader included.
        bool closing = false;
        std::condition_variable called;
        std::vector<std::thread> helpers;

        crew() = default;
        crew(const crew&) = delete;
        crew& operator=(const crew&) = delete;
        ~crew() {
            stand_down();
            announce([this] { closing = true; });
            for (std::thread& helper : helpers) helper.join();
        }

        void hire(int threads) {
            for (int index = 1; index < threads; ++index) helpers.emplace_back([this, index] { serve(index); });
            backoff = thread_backoff(threads);
            announce([&] { active = threads; });
        }

        void adapt() {
            const bool crowded = meeting.crowded();
            if (!crowded && !backoff.resting()) return;
            backoff.update(instant::clock::now(), crowded);
            if (backoff.threads() == active) return;
            stand_down();
            meeting.forget_crowding();
            announce([this] { active = backoff.threads(); });
        }

        void stand_down() {
            const worker leader{0, active, &meeting};
            task = nullptr;
            leader.sync();
            announce([this] { active = 1; });
            leader.sync();
        }

        template <std::invocable Change> void announce(const Change& change) {
            const std::scoped_lock lock(bench);
            change();
            called.notify_all();
        }

        void serve(int index) {
            for (;;) {
                std::unique_lock lock(bench);
                called.wait(lock, [&] { return closing || index < active; });
                if (closing) return;
                const worker self{index, active, &meeting};
                lock.unlock();
                for (self.sync(); task != nullptr; self.sync()) {
                    task(context, self);
                    self.sync();
                }
                self.sync();
            }
        }
    };

    std::unique_ptr<crew> crew_;
};

#else

/// The calling thread alone.
class team {
public:
    static int cores() { return 1; }
    static int size() { return 1; }

    static status start(int threads) {
        if (threads <= 1) return {};
        return status(failure::out_of_resources, "cannot start ", threads, " threads: this target has none");
    }

    template <auto Task, std::destructible Context> INGRAIN_INLINE static void run(Context& context) {
        Task(context, worker{});
    }
};

#endif

} // namespace ingrain::detail
