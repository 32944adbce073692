# Built at -O0, which is all that a test of values needs, and a file at a time, since g++ takes longer over several
# that are joined. The linter does join them, so each has a namespace of its own.
pytorch_sources = files(
  'pytorch_images.cpp',
  'pytorch_models.cpp',
  'pytorch_normalization.cpp',
  'pytorch_operations.cpp',
  'pytorch_sequences.cpp',
  'pytorch_training.cpp',
  'pytorch_workloads.cpp',
)
unit_sources = pytorch_sources + files(
  '../support/small_cnn_variants.cpp',
  'base.cpp',
  'budget.cpp',
  'checkpoints.cpp',
  'control.cpp',
  'custom_loops.cpp',
  'equivalence.cpp',
  'extension.cpp',
  'fit.cpp',
  'gradients.cpp',
  'history.cpp',
  'interface.cpp',
  'known_values.cpp',
  'lite.cpp',
  'losses.cpp',
  'lowering.cpp',
  'memory.cpp',
  'onnx_files.cpp',
  'optimizers.cpp',
  'schedules.cpp',
  'training_mode.cpp',
)

# Always run, since it reads INGRAIN_SHARED from the environment of the build.
unit_sources += custom_target(
  output: 'onert_cases.cpp',
  command: [find_program('python3'), files('onert_cases.py'), '@OUTPUT@'],
  build_always_stale: true,
)

# Quick, and about strides, threads or users' bytes, so both programs have them and the sanitizers see them too.
common_sources = files(
  '../support/allocations.cpp',
  '../support/fixture.cpp',
  'data_files.cpp',
  'idx.cpp',
  'main.cpp',
  'permute.cpp',
  'team.cpp',
)

# These go through many shapes, graphs or operators, and take the longest to compile.
sweep_sources = files(
  'frozen_image.cpp',
  'kernel_architectures.cpp',
  'kernel_axes.cpp',
  'kernel_convolution.cpp',
  'kernel_dense.cpp',
  'kernel_movement.cpp',
  'kernel_norms.cpp',
  'kernel_windows.cpp',
  'layer_mistakes.cpp',
  'lite_round_trip.cpp',
  'onnx_models.cpp',
  'random_graphs.cpp',
)

foreach name, model : {
  'sampler': '../fuzz/seeds/lite/sampler_float16.tflite',
  'onnx_sampler': '../fixtures/data/onnx_sampler.onnx',
}
  sweep_sources += custom_target(
    input: model,
    output: name + '.hpp',
    command: [ingrain_program, 'import', '@INPUT@', '--name', name, '-o', '@OUTPUT@'],
  )
endforeach

# Built at -O2 -march=native: tests of rounding, which optimisation can change.
optimised_sources = files(
  '../support/small_cnn_tuned.cpp',
  'simd_math.cpp',
)
