# Built at -O0, which is all that a test of values needs.
unit_sources = files(
  '../support/allocations.cpp',
  '../support/fixture.cpp',
  '../support/small_cnn_variants.cpp',
  'base.cpp',
  'budget.cpp',
  'checkpoints.cpp',
  'control.cpp',
  'data_files.cpp',
  'custom_loops.cpp',
  'equivalence.cpp',
  'extension.cpp',
  'fit.cpp',
  'frozen_image.cpp',
  'gradients.cpp',
  'history.cpp',
  'idx.cpp',
  'interface.cpp',
  'kernel_architectures.cpp',
  'kernel_axes.cpp',
  'kernel_convolution.cpp',
  'kernel_dense.cpp',
  'kernel_movement.cpp',
  'kernel_norms.cpp',
  'kernel_windows.cpp',
  'known_values.cpp',
  'layer_mistakes.cpp',
  'lite.cpp',
  'lite_round_trip.cpp',
  'losses.cpp',
  'lowering.cpp',
  'main.cpp',
  'memory.cpp',
  'onnx_files.cpp',
  'onnx_models.cpp',
  'optimizers.cpp',
  'permute.cpp',
  'random_graphs.cpp',
  'schedules.cpp',
  'team.cpp',
  'training_mode.cpp',
)

pytorch_sources = files(
  'pytorch_images.cpp',
  'pytorch_models.cpp',
  'pytorch_sequences.cpp',
  'pytorch_normalization.cpp',
  'pytorch_operations.cpp',
  'pytorch_training.cpp',
  'pytorch_workloads.cpp',
)
unit_sources += pytorch_sources

unit_sources += custom_target(
  input: '../fuzz/seeds/lite/sampler_float16.tflite',
  output: 'sampler.hpp',
  command: [ingrain_program, 'import', '@INPUT@', '--name', 'sampler', '-o', '@OUTPUT@'],
  input: '../fixtures/data/onnx_sampler.onnx',
  output: 'onnx_sampler.hpp',
  command: [ingrain_program, 'import', '@INPUT@', '--name', 'onnx_sampler', '-o', '@OUTPUT@'],
)

# Always run, since it reads INGRAIN_SHARED from the environment of the build.
unit_sources += custom_target(
  output: 'onert_cases.cpp',
  command: [find_program('python3'), files('onert_cases.py'), '@OUTPUT@'],
  build_always_stale: true,
)

# Built at -O2 -march=native: tests of rounding, which optimisation can change.
kernel_sources = files(
  '../support/small_cnn_tuned.cpp',
  'simd_math.cpp',
)
