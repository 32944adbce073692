/// What ingrain asks of the compiler.
#pragma once

#if __cplusplus < 202002L
#error "ingrain needs C++20: compile with -std=c++20 (in Meson, set cpp_std=c++20 in your own project)"
#endif

#include <cstddef>
#include <cstdlib>

// A standard library for a target without an operating system says that it has no threads.
#if (defined(__GLIBCXX__) && !defined(_GLIBCXX_HAS_GTHREADS)) || defined(_LIBCPP_HAS_NO_THREADS) ||                    \
    (defined(_LIBCPP_HAS_THREADS) && !_LIBCPP_HAS_THREADS)
#define INGRAIN_HAS_THREADS 0
#else
#define INGRAIN_HAS_THREADS 1
#endif

// Under -std=c++20 newlib hides these two, which xsimd and progress.hpp name. Training calls neither.
#if defined(__NEWLIB__) && defined(__STRICT_ANSI__)
#include <cstdio>
extern "C" int posix_memalign(void**, std::size_t, std::size_t);
extern "C" int(fileno)(std::FILE*);
#endif

/// An INGRAIN_INLINE function, or lambda, becomes part of the INGRAIN_NOINLINE function above it. So a kernel's entry
/// point, and whatever is called through a pointer, must be one of those.
#ifndef __OPTIMIZE__ // Forced inlining would only buy huge stack frames and long compiles.
#define INGRAIN_INLINE_LAMBDA
#define INGRAIN_NOINLINE __attribute__((noinline))
#elif defined(__clang__)
#define INGRAIN_INLINE_LAMBDA __attribute__((always_inline))
#define INGRAIN_NOINLINE __attribute__((noinline))
#else // Under always_inline, g++ would optimise a kernel anew in each of the twenty functions above its inner loop.
#define INGRAIN_INLINE_LAMBDA
#define INGRAIN_NOINLINE __attribute__((noinline, flatten))
#endif
#define INGRAIN_INLINE INGRAIN_INLINE_LAMBDA inline
#define INGRAIN_COLD __attribute__((noinline, cold))

/// Unrolls a loop of constant extent completely, so that the arrays it indexes live in registers.
/// g++ 12 ignores both of these on a loop whose condition calls a function.
#define INGRAIN_UNROLL _Pragma("GCC unroll 32")
/// Keeps a loop with a large body rolled.
#define INGRAIN_ROLLED _Pragma("GCC unroll 1")
