# Built at -O0, which is all that a test of values needs.
unit_sources = files(
  'fit.cpp',
  'idx.cpp',
  'kernel_architectures.cpp',
  'kernel_axes.cpp',
  'kernel_convolution.cpp',
  'kernel_dense.cpp',
  'kernel_windows.cpp',
  'main.cpp',
  'permute.cpp',
  'schedules.cpp',
)

# Built at -O2 -march=native: tests of rounding, which optimisation can change.
kernel_sources = files(
  'simd_math.cpp',
)
