# Built at -O0: the reference backend, the passes and the interface.
unit_sources = files(
  'main.cpp',
)

# Built at -O2 -march=native: the tuned kernels.
kernel_sources = files(
)
