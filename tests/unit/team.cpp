/// Threads: who runs a task, how they share work and meet, and the floating-point mode that they run it in.
#include "support/scratch_folder.hpp"

#include <ingrain/base/flush_to_zero.hpp>
#include <ingrain/base/team.hpp>

#include <doctest/doctest.h>

#include <algorithm>
#include <limits>
#include <set>

namespace team_test {

namespace ig = ingrain;

/// In each round every thread takes its neighbour's number and adds 1, which goes wrong if one runs ahead.
struct relay {
    static constexpr int rounds = 50;
    std::vector<int> held;
    std::vector<std::thread::id> runners;
    int threads = 0;

    explicit relay(int most) : held(static_cast<std::size_t>(most)), runners(held.size()) {}

    /// Runs it once, and checks those who took part.
    void race(ig::detail::team& team) {
        std::ranges::fill(held, 0);
        team.run<&relay::run>(*this);
        REQUIRE(std::ranges::count(held, rounds) == threads);
        CHECK(runners[0] == std::this_thread::get_id());
        CHECK(std::ssize(std::set(runners.begin(), runners.begin() + threads)) == threads);
    }

    static void run(relay& self, ig::worker me) {
        const auto own = static_cast<std::size_t>(me.index);
        self.runners[own] = std::this_thread::get_id();
        if (me.index == 0) self.threads = me.count;
        for (int round = 0; round < rounds; ++round) {
            const int taken = self.held[(own + 1) % static_cast<std::size_t>(me.count)];
            me.sync();
            self.held[own] = taken + 1;
            me.sync();
        }
    }
};

TEST_CASE("a team runs a task once on each thread, the caller first among them, and they meet at barriers") {
    for (const int threads : {1, 2, 5}) {
        CAPTURE(threads);
        ig::detail::team started;
        REQUIRE(started.start(threads).ok());
        ig::detail::team team = std::move(started);
        REQUIRE(team.size() == threads);

        relay runners(threads);
        runners.race(team);
        CHECK(runners.threads == threads);
        runners.race(team);
    }
}

using std::chrono::microseconds, std::chrono::milliseconds;

TEST_CASE("cores count as crowded after losses that follow each other closely, and not after scattered ones") {
    const auto crowded = [](microseconds loss, microseconds gap) {
        ig::detail::crowding_detector detector;
        ig::detail::instant now{std::chrono::hours(1)};
        for (int each = 0; each < 100; ++each, now += loss + gap)
            if (detector.note_loss(now, now + loss)) return true;
        return false;
    };
    CHECK(crowded(milliseconds(3), microseconds(100)));
    CHECK(crowded(microseconds(100), microseconds(100)));
    CHECK_FALSE(crowded(milliseconds(3), milliseconds(100)));
    CHECK_FALSE(crowded(microseconds(100), milliseconds(1)));
}

TEST_CASE("crowded threads halve, and all try again after a rest that grows while that fails") {
    ig::detail::thread_backoff backoff(6);
    ig::detail::instant now{std::chrono::hours(1)};
    const auto after = [&](int wait, bool crowded) {
        backoff.update(now += milliseconds(wait), crowded);
        return backoff.threads();
    };
    for (const int rest : {50, 200, 800, 3200, 3200}) {
        CAPTURE(rest);
        for (const int left : {3, 1, 1}) CHECK(after(10, true) == left);
        CHECK(after(rest - 1, false) == 1);
        CHECK(after(1, false) == 6);
    }
    CHECK(after(60'000, true) == 3);
    CHECK(after(50, false) == 6);
}

#ifdef __linux__
/// Keeps this thread, and those that it starts, on the core that it is on.
class one_core {
public:
    one_core() {
        cpu_set_t only{};
        CPU_SET(static_cast<std::size_t>(sched_getcpu()), &only);
        REQUIRE(sched_getaffinity(0, sizeof before_, &before_) == 0);
        REQUIRE(sched_setaffinity(0, sizeof only, &only) == 0);
    }
    one_core(const one_core&) = delete;
    one_core& operator=(const one_core&) = delete;
    ~one_core() { sched_setaffinity(0, sizeof before_, &before_); }

private:
    cpu_set_t before_{};
};

TEST_CASE("beside a busy thread, helpers sit out and come back, and every task is done whole") {
    const one_core narrowed;
    CHECK(ig::detail::team::cores() == 1);
    ig::detail::team team;
    REQUIRE(team.start(3).ok());
    relay runners(3);
    const auto comes_to = [&](int threads) {
        for (int tries = 0; tries < 1000 && runners.threads != threads; ++tries) {
            if (runners.threads == 1) std::this_thread::sleep_for(milliseconds(20));
            runners.race(team);
        }
        return runners.threads == threads;
    };
    {
        const std::jthread busy([](const std::stop_token& stop) {
            while (!stop.stop_requested()) continue;
        });
        CHECK(comes_to(1));
    }
    CHECK(comes_to(3));
}
#endif

TEST_CASE("the lowest quota of a cgroup and those above it limits the cores") {
    const support::scratch_folder mount;
    for (const char* group : {"pod/job/step", "cpu/old"}) std::filesystem::create_directories(mount / group);
    const auto cores = [&](const char* membership) { return ig::detail::cgroup_cores(membership, mount / "."); };
    mount.holding("max 100000\n", "pod/job/step/cpu.max");
    mount.holding("-1\n", "cpu/cpu.cfs_quota_us");
    mount.holding("100000\n", "cpu/cpu.cfs_period_us");
    CHECK(cores("0::/pod/job/step\n3:cpu:/\nno colons\n") == std::numeric_limits<int>::max());

    mount.holding("800000 100000\n", "pod/job/cpu.max");
    mount.holding("250000 100000\n", "pod/cpu.max");
    CHECK(cores("0::/pod/job/step\n") == 3);

    mount.holding("50000\n", "cpu/old/cpu.cfs_quota_us");
    mount.holding("100000\n", "cpu/old/cpu.cfs_period_us");
    CHECK(cores("5:cpuset:/old\n0::/pod\n") == 3);
    CHECK(cores("5:cpuset:/old\n4:cpu,cpuacct:/old\n0::/pod\n") == 1);

    // In a container, its own group is at the mount, whatever the host calls it.
    mount.holding("200000 100000\n", "cpu.max");
    CHECK(cores("0::/seen/from/the/host\n") == 2);
}

TEST_CASE("workers' shares cover the jobs once, in order and evenly") {
    for (const ig::isize jobs : {0, 1, 3, 8, 101})
        for (const int threads : {1, 2, 3, 8}) {
            ig::isize next = 0;
            for (int index = 0; index < threads; ++index) {
                const ig::interval part = ig::worker{index, threads}.share(jobs);
                CHECK(part.begin == next);
                CHECK(std::abs(part.size() * threads - jobs) < threads);
                next = part.end;
            }
            CHECK(next == jobs);
        }
}

#if defined(__SSE2__) || defined(__aarch64__)
TEST_CASE("denormals are flushed to zero inside the guard's scope and not after it") {
    const volatile float smallest = std::numeric_limits<float>::min();
    volatile float inside = 1;
    {
        const ig::detail::flush_to_zero guard;
        inside = smallest / 2;
    }
    const volatile float after = smallest / 2;
    CHECK(float{inside} == 0);
    CHECK(float{after} > 0);
}
#endif

} // namespace team_test
