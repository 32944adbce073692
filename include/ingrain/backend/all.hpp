/// The library's backends with all their kernels.
#pragma once

#include <ingrain/backend/builtin/control.hpp>
#include <ingrain/backend/builtin/permute.hpp>
#include <ingrain/backend/cpu/all.hpp>
#include <ingrain/backend/reference/all.hpp>
