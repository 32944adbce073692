# Built at -O0, which is all that a test of values needs, and several to a translation unit, so that they share the
# parsing and the instantiations. That is why each file has a namespace of its own.
joined_sources = files(
  'base.cpp',
  'budget.cpp',
  'checkpoints.cpp',
  'control.cpp',
  'custom_loops.cpp',
  'data_files.cpp',
  'equivalence.cpp',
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
  'layer_mistakes.cpp',
  'lite.cpp',
  'lite_round_trip.cpp',
  'losses.cpp',
  'lowering.cpp',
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
  'pytorch_normalization.cpp',
  'pytorch_operations.cpp',
  'pytorch_sequences.cpp',
  'pytorch_training.cpp',
  'pytorch_workloads.cpp',
)
joined_sources += pytorch_sources

foreach name, model : {
  'sampler': '../fuzz/seeds/lite/sampler_float16.tflite',
  'onnx_sampler': '../fixtures/data/onnx_sampler.onnx',
}
  joined_sources += custom_target(
    input: model,
    output: name + '.hpp',
    command: [ingrain_program, 'import', '@INPUT@', '--name', name, '-o', '@OUTPUT@'],
  )
endforeach

# These define things at global scope.
separate_sources = files(
  '../support/allocations.cpp',
  '../support/fixture.cpp',
  '../support/small_cnn_variants.cpp',
  'extension.cpp',
  'known_values.cpp',
  'main.cpp',
)

# Always run, since it reads INGRAIN_SHARED from the environment of the build.
separate_sources += custom_target(
  output: 'onert_cases.cpp',
  command: [find_program('python3'), files('onert_cases.py'), '@OUTPUT@'],
  build_always_stale: true,
)

# Built at -O2 -march=native: tests of rounding, which optimisation can change.
kernel_sources = files(
  '../support/small_cnn_tuned.cpp',
  'simd_math.cpp',
)
