/// The reference backend in double, compiled once for all tests. The sweeps spend most of their time in it, so it is
/// built with some optimisation.
#include "support/user_operations.hpp"

template struct ig::runtime::kernels<ig::backend::reference, double>;
template struct ig::runtime::kernels<user::on_reference, double, user::operations>;
