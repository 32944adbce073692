/// The passes, and the executor that runs their plans.
#include <ingrain/prebuilt.hpp>

template class ingrain::detail::runtime_executor<float>;
template class ingrain::detail::plan_cache<float>;
