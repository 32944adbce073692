/// The run-time kernels in float that the library does not have, compiled once for all tests. The choices of backends
/// share nearly all their code, so they share a file.
#include "support/runtime_trainers.hpp"
#include "support/small_cnn_model.hpp"
#include "support/user_operations.hpp"

template struct ig::runtime::kernels<ig::backend::cpu<>>;
template struct ig::runtime::kernels<ig::backend::reference>;
template struct ig::runtime::kernels<support::small_cnn::mixed_backends>;
template struct ig::runtime::kernels<user::beside_cpu, float, user::operations>;
template struct ig::runtime::kernels<ig::backend::cpu<>, float, user::operations>;
template struct ig::runtime::kernels<ig::backend::reference, float, user::operations>;

template class ig::detail::runtime_executor<double>;
template class ig::detail::plan_cache<double>;
#ifndef INGRAIN_TEST_LIBRARY
template class ig::detail::runtime_executor<float>;
template class ig::detail::plan_cache<float>;
#endif
