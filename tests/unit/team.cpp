/// Threads: who runs a task, how they share work and meet, and the floating-point mode that they run it in.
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

    static void run(relay& self, ig::worker me) {
        const auto own = static_cast<std::size_t>(me.index);
        self.runners[own] = std::this_thread::get_id();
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

        const auto size = static_cast<std::size_t>(threads);
        relay race{std::vector<int>(size), std::vector<std::thread::id>(size)};
        for (const int task : {1, 2, 3}) {
            team.run<&relay::run>(race);
            CHECK(race.held == std::vector<int>(size, task * relay::rounds));
        }
        CHECK(race.runners[0] == std::this_thread::get_id());
        CHECK(std::set(race.runners.begin(), race.runners.end()).size() == size);
    }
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
