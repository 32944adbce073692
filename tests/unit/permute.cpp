/// The laws of permute, across the edges of its tiles.
#include <ingrain/backend/builtin/permute.hpp>

#include <doctest/doctest.h>

#include <numeric>
#include <vector>

namespace permute_test {

namespace ig = ingrain;
using builtin = ig::backend::builtin<>;
using ig::layout::nchw;
using ig::layout::nhwc;

constexpr int samples = 3;
constexpr int guard = 20;

/// Runs a permute as `threads` threads would, into a target with guard elements behind it.
template <class Element> std::vector<Element> run(std::size_t size, int threads, auto permute) {
    std::vector<Element> target(size + guard, Element(-1));
    for (int index = 0; index < threads; ++index) permute(target.data(), ig::worker{index, threads});
    CHECK(std::count(target.end() - guard, target.end(), Element(-1)) == guard);
    target.resize(size);
    return target;
}

template <int Pixels, int Channels, class Element = float> void check_laws() {
    CAPTURE(Pixels);
    CAPTURE(Channels);
    static constexpr ig::shape last{samples + 1, Pixels, 1, Channels};
    constexpr std::size_t size = std::size_t{samples} * Pixels * Channels;
    std::vector<Element> source(size), expected(size);
    std::iota(source.begin(), source.end(), Element(0));
    for (std::size_t at = 0; at < size; ++at)
        expected[(at / Channels / Pixels * Channels + at % Channels) * Pixels + at / Channels % Pixels] = source[at];

    using there = ig::permute<builtin, nhwc, nchw>;
    for (const int threads : {1, 4}) {
        CHECK(expected == run<Element>(size, threads, [&](Element* to, ig::worker self) {
                  there::forward<last>(source.data(), to, samples, self);
              }));
        CHECK(source == run<Element>(size, threads, [&](Element* to, ig::worker self) {
                  there::backward<last>(expected.data(), to, samples, self);
              }));
        CHECK(source == run<Element>(size, threads, [&](Element* to, ig::worker self) {
                  ig::permute<builtin, nhwc, nhwc>::forward<last>(source.data(), to, samples, self);
              }));
    }
}

template <int Pixels, int... Channels> void check_channels() { (check_laws<Pixels, Channels>(), ...); }

TEST_CASE("permute moves each element to its place, and backward is its inverse") {
    check_channels<35, 1, 2, 3, 4, 8, 9, 16, 17>();
    check_channels<16, 3, 15, 16, 33>();
    check_channels<3, 2, 35>();
    check_laws<1, 5>();
    check_laws<19, 3, double>();
    check_laws<5, 18, std::int32_t>();
}

} // namespace permute_test
