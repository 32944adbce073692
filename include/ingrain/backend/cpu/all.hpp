/// The cpu backend with all its kernels.
#pragma once

#include <ingrain/backend/cpu/attention.hpp>
#include <ingrain/backend/cpu/convolution.hpp>
#include <ingrain/backend/cpu/elementwise.hpp>
#include <ingrain/backend/cpu/folded_norm.hpp>
#include <ingrain/backend/cpu/head.hpp>
#include <ingrain/backend/cpu/lookup.hpp>
#include <ingrain/backend/cpu/matmul.hpp>
#include <ingrain/backend/cpu/movement.hpp>
#include <ingrain/backend/cpu/pool.hpp>
#include <ingrain/backend/cpu/reduce.hpp>
#include <ingrain/backend/cpu/resize.hpp>
#include <ingrain/backend/cpu/rotary.hpp>
#include <ingrain/backend/cpu/softmax.hpp>
#include <ingrain/backend/cpu/sources.hpp>
#include <ingrain/backend/cpu/stored.hpp>
#include <ingrain/backend/cpu/strided.hpp>
