/// Data-parallel training on MPI, with the core. Needs an MPI library.
#pragma once

#include <ingrain/dist/fit.hpp>
#include <ingrain/runtime.hpp>
