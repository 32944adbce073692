/// The cpu kernels for one instruction set. The build compiles this once for each, naming the function in KERNELS.
#include <ingrain/backend/all.hpp>
#include <ingrain/exec/runtime/kernel_set.hpp>

using namespace ingrain;

extern "C" void KERNELS(const runtime::any_optimizer& chosen, detail::kernel_set<float>& kernels) {
    kernels = {&runtime::kernels<backend::cpu<>>::all(), detail::kernels_for<backend::cpu<>, float>(chosen)};
}
