/// The reference backend with all its kernels.
#pragma once

#include <ingrain/backend/reference/attention.hpp>
#include <ingrain/backend/reference/convolution.hpp>
#include <ingrain/backend/reference/dense.hpp>
#include <ingrain/backend/reference/elementwise.hpp>
#include <ingrain/backend/reference/head.hpp>
#include <ingrain/backend/reference/lookup.hpp>
#include <ingrain/backend/reference/matmul.hpp>
#include <ingrain/backend/reference/movement.hpp>
#include <ingrain/backend/reference/pool.hpp>
#include <ingrain/backend/reference/reduce.hpp>
#include <ingrain/backend/reference/resize.hpp>
#include <ingrain/backend/reference/rotary.hpp>
#include <ingrain/backend/reference/softmax.hpp>
#include <ingrain/backend/reference/sources.hpp>
#include <ingrain/backend/reference/stored.hpp>
