# Built at -O0, which is all that a test of values needs, and a file at a time, since g++ takes longer over several
# that are joined. The linter does join them, so each has a namespace of its own.
pytorch_layer_sources = files(
  'pytorch_images.cpp',
  'pytorch_models.cpp',
  'pytorch_normalization.cpp',
  'pytorch_operations.cpp',
  'pytorch_training.cpp',
)
pytorch_model_sources = files('pytorch_sequences.cpp', 'pytorch_workloads.cpp')

unit_sources = pytorch_layer_sources + files(
  '../support/small_cnn_variants.cpp',
  'base.cpp',
  'dynamic_axes.cpp',
  'equivalence.cpp',
  'fit.cpp',
  'gradients.cpp',
  'history.cpp',
  'interface.cpp',
  'known_values.cpp',
  'lite.cpp',
  'lowering.cpp',
  'mapped_models.cpp',
  'memory.cpp',
  'onnx_files.cpp',
  'places.cpp',
  'schedules.cpp',
  'write_back.cpp',
  'state_dicts.cpp',
  'what_trains.cpp',
)

# Always run, since it reads INGRAIN_SHARED from the environment of the build.
unit_sources += custom_target(
  output: 'onert_cases.cpp',
  command: [find_program('python3'), files('onert_cases.py'), '@OUTPUT@'],
  build_always_stale: true,
)

# Quick, and about strides, threads or users' bytes, so the sanitizers see them too.
common_sources = files('csv_files.cpp', 'data_files.cpp', 'idx.cpp', 'permute.cpp', 'team.cpp')

# What every test program needs. Where they are joined, main.cpp must be the first to include doctest.
runner_sources = files('main.cpp', '../support/allocations.cpp', '../support/fixture.cpp')

# These go through many shapes or graphs.
sweep_sources = files(
  'kernel_architectures.cpp',
  'kernel_axes.cpp',
  'kernel_convolution.cpp',
  'kernel_dense.cpp',
  'kernel_movement.cpp',
  'kernel_norms.cpp',
  'kernel_windows.cpp',
  'random_graphs.cpp',
)

# What would take tests/run past ten minutes.
further_sources = pytorch_model_sources + files(
  'budget.cpp',
  'checkpoints.cpp',
  'control.cpp',
  'counted_labels.cpp',
  'custom_loops.cpp',
  'extension.cpp',
  'frozen_image.cpp',
  'imported_operators.cpp',
  'layer_mistakes.cpp',
  'lite_round_trip.cpp',
  'losses.cpp',
  'not_finite.cpp',
  'onnx_models.cpp',
  'optimizers.cpp',
  'probabilities.cpp',
  'training_mode.cpp',
  'written_files.cpp',
)
foreach name, model : {
  'sampler': '../fuzz/seeds/lite/sampler_float16.tflite',
  'onnx_sampler': '../fixtures/data/onnx_sampler.onnx',
  'torch_tagger': '../fuzz/seeds/onnx/torch_dynamo.onnx',
  'onnx_rounding': '../fixtures/data/onnx_rounding.onnx',
  'onnx_operators': '../fixtures/data/onnx_operators.onnx',
  'onnx_guarded': '../fixtures/data/onnx_guarded.onnx',
  'lite_operators': '../fixtures/data/lite_operators.tflite',
}
  further_sources += custom_target(
    input: model,
    output: name + '.hpp',
    command: [ingrain_program, 'import', '@INPUT@', '--name', name, '-o', '@OUTPUT@'],
  )
endforeach
further_sources += custom_target(
  input: '../fuzz/seeds/onnx/torch_dynamo.onnx',
  output: 'tagger_1.hpp',
  command: [ingrain_program, 'import', '@INPUT@', '--name', 'tagger_1', '--rules-version', '1', '-o', '@OUTPUT@'],
)

# Built at -O2 -march=native: tests of rounding, which optimisation can change.
optimised_sources = files(
  '../support/small_cnn_tuned.cpp',
  'simd_math.cpp',
)
