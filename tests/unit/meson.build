# Each list is compiled as one file at -O0, since parsing the headers would otherwise be most of the time. So every file
# has a namespace of its own.
pytorch_sources = files(
  'pytorch_images.cpp',
  'pytorch_models.cpp',
  'pytorch_normalization.cpp',
  'pytorch_operations.cpp',
  'pytorch_sequences.cpp',
  'pytorch_training.cpp',
  'pytorch_workloads.cpp',
)

# Always run, since it reads INGRAIN_SHARED from the environment of the build.
onert_cases = custom_target(
  output: 'onert_cases.cpp',
  command: [find_program('python3'), files('onert_cases.py'), '@OUTPUT@'],
  build_always_stale: true,
)

# The next three lists can run on either executor; see support/trainers.hpp.
arithmetic_sources = pytorch_sources + onert_cases + files(
  'control.cpp',
  'gradients.cpp',
  'known_values.cpp',
  'losses.cpp',
  'not_finite.cpp',
  'optimizers.cpp',
  'training_mode.cpp',
)
training_sources = files(
  'checkpoints.cpp',
  'counted_labels.cpp',
  'custom_loops.cpp',
  'fit.cpp',
  'frozen_image.cpp',
  'probabilities.cpp',
  'quantization.cpp',
)
kernel_sources = files(
  'fused_attention.cpp',
  'kernel_architectures.cpp',
  'kernel_attention.cpp',
  'kernel_axes.cpp',
  'kernel_convolution.cpp',
  'kernel_dense.cpp',
  'kernel_movement.cpp',
  'kernel_norms.cpp',
  'kernel_windows.cpp',
)

# These name their executors.
both_executor_sources = files(
  '../support/small_cnn_variants.cpp',
  'by_length.cpp',
  'cached_trainer.cpp',
  'equivalence.cpp',
  'executors.cpp',
  'extension.cpp',
  'interface.cpp',
  'memory.cpp',
  'runtime_interface.cpp',
  'runtime_sharing.cpp',
  'varying_shapes.cpp',
)

planner_sources = files(
  'base.cpp',
  'budget.cpp',
  'history.cpp',
  'layer_mistakes.cpp',
  'lowering.cpp',
  'schedules.cpp',
  'state_dicts.cpp',
)

model_file_sources = files(
  'adapters.cpp',
  'dynamic_axes.cpp',
  'heads.cpp',
  'imported_operators.cpp',
  'language_models.cpp',
  'library.cpp',
  'lite.cpp',
  'lite_round_trip.cpp',
  'mapped_models.cpp',
  'model_metadata.cpp',
  'onnx_files.cpp',
  'onnx_models.cpp',
  'places.cpp',
  'quantized_lite.cpp',
  'quantized_onnx.cpp',
  'quantized_weights.cpp',
  'table_models.cpp',
  'what_trains.cpp',
  'write_back.cpp',
  'written_files.cpp',
)
foreach name, model : {
  'sampler': '../fuzz/seeds/lite/sampler_float16.tflite',
  'inception': '../fuzz/seeds/lite/inception_int8.tflite',
  'onnx_sampler': '../fixtures/data/onnx_sampler.onnx',
  'torch_tagger': '../fuzz/seeds/onnx/torch_dynamo.onnx',
  'onnx_rounding': '../fixtures/data/onnx_rounding.onnx',
  'onnx_operators': '../fixtures/data/onnx_operators.onnx',
  'onnx_guarded': '../fixtures/data/onnx_guarded.onnx',
  'lite_operators': '../fixtures/data/lite_operators.tflite',
}
  model_file_sources += custom_target(
    input: model,
    output: name + '.hpp',
    command: [ingrain_program, 'import', '@INPUT@', '--name', name, '-o', '@OUTPUT@'],
  )
endforeach
model_file_sources += custom_target(
  input: '../fuzz/seeds/onnx/torch_dynamo.onnx',
  output: 'tagger_1.hpp',
  command: [ingrain_program, 'import', '@INPUT@', '--name', 'tagger_1', '--rules-version', '1', '-o', '@OUTPUT@'],
)
model_file_sources += custom_target(
  input: '../fuzz/seeds/onnx/torch_dynamo.onnx',
  output: 'tagger_lora.hpp',
  command: [ingrain_program, 'import', '@INPUT@', '--name', 'tagger_lora', '--lora-rank', '3', '-o', '@OUTPUT@'],
)

# The suite `sweeps`, which the sanitizers see too. The first list runs once for each instruction set.
vector_sources = kernel_sources + files('kernel_stored.cpp', 'random_training.cpp')
# Strides, threads and users' bytes.
edge_sources = files(
  'compiled_kernels.cpp',
  'csv_files.cpp',
  'data_files.cpp',
  'idx.cpp',
  'permute.cpp',
  'random_graphs.cpp',
  'team.cpp',
)

# Also in `sweeps`, as a program that needs no kernels.
text_sources = files(
  'jinja.cpp',
  'records.cpp',
  'table_encodings.cpp',
  'text_columns.cpp',
  'text_examples.cpp',
  'tokenizers.cpp',
)

# What every test program needs. main.cpp must be the first to include doctest.
runner_sources = files('main.cpp', '../support/allocations.cpp', '../support/fixture.cpp')

# Built at -O2 -march=native: tests of rounding, which optimisation can change.
optimised_sources = files(
  '../support/small_cnn_tuned.cpp',
  'simd_math.cpp',
)
