/// Times the permute between layouts against memcpy, on tensors of about 100 MB.
#include <ingrain/backend/builtin/permute.hpp>

#include <CLI/CLI.hpp>
#include <nlohmann/json.hpp>

#include <chrono>
#include <cstring>
#include <iostream>
#include <memory>

namespace {

namespace ig = ingrain;
using std::chrono::steady_clock;

constexpr ig::isize most_floats = 25 << 20;

struct alignas(ig::memory_alignment) buffers {
    float source[most_floats];
    float target[most_floats];
};

struct settings {
    int rounds = 5;
    bool json = false;
};

/// Gigabytes of the tensor a second, in the best round.
template <std::invocable Move> double speed(ig::isize floats, int rounds, const Move& move) {
    double least = std::numeric_limits<double>::infinity();
    for (int round = 0; round < rounds; ++round) {
        const auto start = steady_clock::now();
        move();
        __asm__ volatile("" : : : "memory"); // Or the compiler could drop all rounds but one.
        least = std::min(least, std::chrono::duration<double, std::nano>(steady_clock::now() - start).count());
    }
    return static_cast<double>(floats) * sizeof(float) / least;
}

template <int Side, int Channels> void measure(buffers& memory, const settings& chosen) {
    using permute = ig::permute<ig::backend::builtin<>, ig::layout::nhwc, ig::layout::nchw>;
    constexpr int samples = most_floats / (ig::isize{Side} * Side * Channels);
    static constexpr ig::shape extents{samples, Side, Side, Channels};
    constexpr ig::isize floats = extents.size();
    const double copy =
        speed(floats, chosen.rounds, [&] { std::memcpy(memory.target, memory.source, floats * sizeof(float)); });
    const double there =
        speed(floats, chosen.rounds, [&] { permute::forward<extents>(memory.source, memory.target, samples); });
    const double back =
        speed(floats, chosen.rounds, [&] { permute::backward<extents>(memory.source, memory.target, samples); });
    if (chosen.json)
        std::cout << nlohmann::ordered_json{{"shape", describe(extents).c_str()},
                                            {"memcpy", copy},
                                            {"to_nchw", there},
                                            {"to_nhwc", back}}
                  << '\n';
    else
        std::cout << describe(extents).c_str() << ": memcpy " << copy << " GB/s; to NCHW " << there / copy
                  << " of that, to NHWC " << back / copy << '\n';
}

} // namespace

int main(int argc, char** argv) {
    settings chosen;
    CLI::App app("Prints the speed of memcpy and of permutes between NHWC and NCHW, on one thread.");
    app.add_option("--rounds", chosen.rounds, "Times to move each tensor")
        ->check(CLI::Range(1, 1000))
        ->capture_default_str();
    app.add_flag("--json", chosen.json, "Print a line of JSON for each shape, with speeds in GB/s");
    CLI11_PARSE(app, argc, argv);

    const auto memory = std::make_unique<buffers>();
    std::cout.precision(3);
    measure<224, 3>(*memory, chosen);
    measure<112, 19>(*memory, chosen);
    measure<56, 64>(*memory, chosen);
    measure<7, 512>(*memory, chosen);
}
