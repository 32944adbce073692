/// Trains with the widest instruction set that this processor has. meson.build says how the three stay apart.
#include "variant.hpp"

#include <iostream>

extern "C" decltype(learn) learn_sse2, learn_avx2, learn_avx512;

int main() {
    // These also ask whether the operating system saves the wider registers.
    const bool avx512 = __builtin_cpu_supports("x86-64-v4"), avx2 = __builtin_cpu_supports("x86-64-v3");
    const auto widest = avx512 ? learn_avx512 : avx2 ? learn_avx2 : learn_sse2;

    outcome result{};
    widest(result);
    std::cout << result.lanes << " lanes: the loss fell from " << result.first_loss << " to " << result.last_loss
              << '\n';
    return result.last_loss < result.first_loss / 100 ? 0 : 1;
}
