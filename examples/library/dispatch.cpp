/// Picks the widest kernels that the processor can run.
#include <ingrain/prebuilt.hpp>

#include <cstdlib>

#ifdef WIDER_KERNELS
#include <cpuid.h>
#endif

using kernel_getter = void(const ingrain::runtime::any_optimizer&, ingrain::detail::kernel_set<float>&);
extern "C" kernel_getter ingrain_kernels_baseline, ingrain_kernels_avx2, ingrain_kernels_avx512;

namespace ingrain {
namespace {

struct instruction_set {
    std::string_view name;
    bool supported;
    kernel_getter* kernels;
};

instruction_set widest_allowed() {
#ifdef WIDER_KERNELS
    __builtin_cpu_init();
    unsigned unused = 0, features = 0; // Older releases of clang have no name for F16C.
    __get_cpuid(1, &unused, &unused, &features, &unused);
    const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && (features & bit_F16C) != 0;
    const bool avx512 = avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                        __builtin_cpu_supports("avx512cd") && __builtin_cpu_supports("avx512dq") &&
                        __builtin_cpu_supports("avx512vl");
    const instruction_set all[] = {{"sse2", true, &ingrain_kernels_baseline},
                                   {"avx2", avx2, &ingrain_kernels_avx2},
                                   {"avx512", avx512, &ingrain_kernels_avx512}};
#else
    const instruction_set all[] = {{"baseline", true, &ingrain_kernels_baseline}};
#endif
    const char* const limit = std::getenv("INGRAIN_VECTORS");
    instruction_set widest = all[0];
    for (const instruction_set& each : all) {
        if (each.supported) widest = each;
        if (limit != nullptr && each.name == limit) break;
    }
    return widest;
}

const instruction_set& in_use() {
    static const instruction_set chosen = widest_allowed();
    return chosen;
}

} // namespace

std::string_view prebuilt::vectors() { return in_use().name; }

detail::kernel_set<float> detail::prebuilt_kernels(const runtime::any_optimizer& chosen) {
    kernel_set<float> kernels;
    in_use().kernels(chosen, kernels);
    return kernels;
}

} // namespace ingrain
