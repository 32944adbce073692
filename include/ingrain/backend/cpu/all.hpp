/// The cpu backend with all its kernels.
#pragma once

#include <ingrain/backend/cpu/convolution.hpp>
#include <ingrain/backend/cpu/elementwise.hpp>
#include <ingrain/backend/cpu/movement.hpp>
#include <ingrain/backend/cpu/pool.hpp>
#include <ingrain/backend/cpu/reduce.hpp>
#include <ingrain/backend/cpu/softmax.hpp>
