/// Measures the most float multiply-adds that this CPU does in a second, which no direct kernel can exceed.
#include <ingrain/base/simd.hpp>

#include <CLI/CLI.hpp>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <chrono>
#include <future>
#include <iostream>
#include <vector>

namespace {

namespace simd = ingrain::simd;
using namespace std::chrono_literals;
using std::chrono::steady_clock;
using floats = simd::floats<ingrain::arch::native>;

/// Independent chains: enough to hide the latency on every FMA unit, and few enough to stay in registers.
#if defined(__aarch64__) || defined(__AVX512F__)
constexpr int chains = 24;
#else
constexpr int chains = 12;
#endif

/// Returns how many floating-point operations it did.
double multiply_add_until(steady_clock::time_point deadline) {
    constexpr int rounds = 20'000;
    double operations = 0;
    while (steady_clock::now() < deadline) {
        const floats half = simd::settled(simd::splat<floats>(0.5));
        floats sums[chains];
        INGRAIN_UNROLL
        for (int at = 0; at < chains; ++at) sums[at] = simd::splat<floats>(at);
        for (int round = 0; round < rounds; ++round) {
            INGRAIN_UNROLL
            for (floats& sum : sums) sum = simd::fma(sum, half, half);
        }
        floats total = half;
        INGRAIN_UNROLL
        for (const floats& sum : sums) total += sum;
        __asm__ volatile("" : : "m"(total)); // Or the compiler would drop the chains.
        operations += 2.0 * simd::lanes<floats> * chains * rounds;
    }
    return operations;
}

/// Over one short window, from before the first thread starts until the last has finished.
double gflops_of(int threads) {
    const auto start = steady_clock::now();
    std::vector<std::future<double>> others;
    for (int at = 1; at < threads; ++at)
        others.push_back(std::async(std::launch::async, multiply_add_until, start + 50ms));
    double operations = multiply_add_until(start + 50ms);
    for (auto& other : others) operations += other.get();
    return operations / std::chrono::duration<double, std::nano>(steady_clock::now() - start).count();
}

} // namespace

int main(int argc, char** argv) {
    int threads = 1;
    double seconds = 1;
    bool json = false;

    CLI::App app("Prints the CPU's float32 FMA ceiling, the best of many short windows.");
    app.add_option("--threads", threads, "Threads to add up")->check(CLI::Range(1, 1024))->capture_default_str();
    app.add_option("--seconds", seconds, "Least time to measure")->check(CLI::Range(0.0, 1e5))->capture_default_str();
    app.add_flag("--json", json, "Print one line of JSON");
    CLI11_PARSE(app, argc, argv);

    const auto end = steady_clock::now() + std::chrono::duration<double>(seconds);
    double best = gflops_of(threads);
    while (steady_clock::now() < end) best = std::max(best, gflops_of(threads));

    if (json)
        std::cout << nlohmann::ordered_json{{"threads", threads}, {"lanes", simd::lanes<floats>}, {"gflops", best}}
                  << '\n';
    else
        std::cout << best << " GFLOP/s, with " << threads << " x " << simd::lanes<floats> << " lanes\n";
}
