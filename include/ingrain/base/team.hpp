/// The threads of one set of executors.
#pragma once

#include <ingrain/base/status.hpp>
#include <ingrain/base/worker.hpp>

#include <memory>
#include <system_error>
#include <vector>

namespace ingrain::detail {

#if INGRAIN_HAS_THREADS

/// The calling thread and size() - 1 helpers, which wait at the barrier between tasks.
class team {
public:
    static int cores() { return static_cast<int>(std::thread::hardware_concurrency()); }

    int size() const { return crew_ ? crew_->size : 1; }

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

    /// Runs Task(context, worker) on every thread and returns when all have finished. This thread calls it directly.
    template <auto Task, std::destructible Context> INGRAIN_INLINE void run(Context& context) {
        worker leader;
        if (crew_) {
            crew_->task = [](void* erased, worker helper) { Task(*static_cast<Context*>(erased), helper); };
            crew_->context = &context;
            leader = {0, crew_->size, &crew_->meeting};
        }
        leader.sync();
        Task(context, leader);
        leader.sync();
    }

private:
    struct crew {
        barrier meeting;
        int size = 1;
        void (*task)(void*, worker) = nullptr;
        void* context = nullptr;
        std::mutex hiring; ///< Held until `size` is final.
        std::vector<std::thread> helpers;

        crew() = default;
        crew(const crew&) = delete;
        crew& operator=(const crew&) = delete;
        ~crew() {
            task = nullptr;
            meeting.wait(size);
            for (std::thread& helper : helpers) helper.join();
        }

        void hire(int threads) {
            const std::scoped_lock lock(hiring);
            for (; size < threads; ++size) helpers.emplace_back([this, index = size] { serve(index); });
        }
        void serve(int index) {
            const worker self = [&] {
                const std::scoped_lock lock(hiring);
                return worker{index, size, &meeting};
            }();
            for (self.sync(); task != nullptr; self.sync()) {
                task(context, self);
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
