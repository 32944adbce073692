/// The backend of permutes and control flow. It owns no tensors and no weights.
#pragma once

#include <ingrain/backend/contract.hpp>
#include <ingrain/base/simd.hpp>

namespace ingrain::backend {

template <architecture Arch = arch::native> struct builtin {
    static constexpr std::string_view name = "builtin";
    using architecture_type = Arch;
};

} // namespace ingrain::backend
