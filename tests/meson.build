# Debian's doctest has no pkg-config file.
doctest_dep = cpp.has_header('doctest/doctest.h') ? declare_dependency() : dependency('doctest', include_type: 'system')

python = find_program('python3')
checkout = meson.project_source_root()
# `meson test` builds everything if the chosen tests depend on no target, so scripts depend on this one.
nothing = custom_target('nothing', output: 'nothing', command: ['true'], capture: true)

subdir('unit')

unit_dep = declare_dependency(
  include_directories: '.',
  compile_args: '-DINGRAIN_FIXTURES="@0@"'.format(meson.current_source_dir() / 'fixtures/data'),
  dependencies: [workloads_dep, flatbuffers_dep, csv_dep, doctest_dep, json_dep, zlib_dep],
)
unoptimised = {'dependencies': unit_dep, 'override_options': ['optimization=0']}
joined = ['unity=on', 'unity_size=32']

# Under the sanitizers the tests do without the library, whose kernels they would have to compile three times.
on_library = get_option('b_sanitize') == 'none'
runtime_dep = declare_dependency(
  compile_args: ['-DINGRAIN_TEST_RUNTIME'] + (on_library ? ['-DINGRAIN_TEST_LIBRARY'] : []),
  dependencies: unit_dep,
)
at_run_time = {'dependencies': runtime_dep, 'override_options': joined + 'optimization=0'}

# The linker keeps the first copy of an inline function, so those that are optimised come first.
runner = static_library('runner', runner_sources, dependencies: unit_dep, override_options: joined + 'optimization=0')
test_support = (on_library ? [executor_library] : []) + [
  static_library(
    'exact_kernels',
    'support/exact_kernels.cpp',
    dependencies: runtime_dep,
    override_options: ['optimization=' + (on_library ? '1' : '0')],
  ),
  static_library('kernels', 'support/kernels.cpp', dependencies: runtime_dep, override_options: ['optimization=0']),
  runner,
]

parts = {}
foreach name, sources : {
  'arithmetic': arithmetic_sources,
  'training': training_sources,
  'executors': both_executor_sources,
  'planner': planner_sources,
  'model_files': model_file_sources,
  'vectors': vector_sources,
  'edges': edge_sources,
}
  parts += {name: static_library(name, sources, kwargs: at_run_time)}
endforeach

unit_tests = executable(
  'unit_tests',
  optimised_sources,
  dependencies: [runtime_dep, text_dep, whole_library_dep],
  link_whole: test_support + [parts['arithmetic'], parts['training'], parts['executors'], parts['planner'], parts['model_files']],
)
test('unit', unit_tests, suite: 'unit', timeout: 600, priority: 1)

edges = executable('edges', dependencies: runtime_dep, link_whole: test_support + parts['edges'])
test('edges', edges, suite: 'sweeps', timeout: 600, priority: 1)

text_tests = executable(
  'text_tests',
  ['unit/main.cpp', text_sources],
  dependencies: [unit_dep, text_dep],
  override_options: joined + 'optimization=0',
)
test('text', text_tests, suite: 'sweeps', timeout: 300)

photo_tests = executable(
  'photo_tests',
  ['unit/main.cpp', 'unit/photos.cpp'],
  dependencies: [unit_dep, photos_dep],
  override_options: joined + 'optimization=0',
)
test('photos', photo_tests, suite: ['sweeps', 'further'], timeout: 300)

# peers/photo_pixels.py compares it with torchvision.
executable('decode_photos', 'peers/decode_photos.cpp', dependencies: [ingrain_dep, photos_dep], build_by_default: false)

# peers/tokenizer_ids.py compares it with transformers.
executable('tokenize', 'peers/tokenize.cpp', dependencies: [ingrain_dep, text_dep], build_by_default: false)

# On a processor that lacks an instruction set, its test repeats the widest that it has.
sweeps = executable('sweeps', dependencies: runtime_dep, link_whole: test_support + parts['vectors'])
foreach vectors : on_library and wider_kernels.length() > 0 ? ['sse2', 'avx2', 'avx512'] : ['native']
  environment = {'INGRAIN_VECTORS': vectors} + (on_library ? {} : {'INGRAIN_SEEDS': '20'})
  # Unoptimised, the reference would take minutes for the large products.
  skipped = on_library ? [] : ['--test-case-exclude=large products match*']
  test('sweeps on ' + vectors, sweeps, args: skipped, env: environment, suite: 'sweeps', timeout: 600, priority: 1)
endforeach

# The same cases on the compiled executor, where each has kernels of its own. `.ci/run --full` runs it.
executable(
  'on_compiled',
  [arithmetic_sources, training_sources, kernel_sources],
  link_whole: runner,
  kwargs: unoptimised,
  build_by_default: false,
)

# The suite holds cpu to PyTorch and to the reference backend. When they disagree, this says which is wrong.
executable(
  'pytorch_on_reference',
  pytorch_sources,
  cpp_args: '-DINGRAIN_TEST_REFERENCE',
  link_whole: test_support,
  kwargs: at_run_time,
  build_by_default: false,
)

# slow/random_models.sh compiles this for other seeds.
executable(
  'random_model',
  'slow/random_model.cpp',
  dependencies: runtime_dep,
  link_whole: test_support,
  override_options: ['optimization=0'],
  build_by_default: false,
)

foreach name, program : self_checking_examples
  test(name, program, suite: ['examples', 'further'], timeout: 120)
endforeach

if is_variable('c_example')
  tuned = meson.current_build_dir() / 'fine_tuned.tflite'
  test('fine_tune', c_example, args: [files('fuzz/seeds/lite/sampler_float16.tflite'), tuned], suite: 'examples')
endif

# The programs that the docs quote.
foreach name : ['getting_started', 'guide']
  program = executable(name, 'docs' / name + '.cpp', dependencies: native_dep, override_options: ['optimization=0'])
  test(name, program, suite: ['docs', 'further'], timeout: 120)
endforeach
data_docs = executable('data_docs', 'docs/data.cpp', kwargs: unoptimised)
test('data', data_docs, suite: ['docs', 'further'], timeout: 120)
test(
  'runtime',
  find_program('env'),
  args: cpp.cmd_array() + ['-std=c++20', '-fsyntax-only', '-I' + checkout / 'include', files('docs/runtime.cpp')],
  depends: nothing,
  suite: ['docs', 'further'],
  timeout: 300,
)
test('quotes', python, args: [files('docs/quotes.py'), checkout], depends: nothing, suite: ['docs', 'integration'])

# .ci/packaging runs it under mpirun.
if mpi_dep.found()
  executable(
    'two_ranks',
    'mpi/two_ranks.cpp',
    dependencies: [unit_dep, mpi_dep, text_dep],
    override_options: ['optimization=0'],
    build_by_default: false,
  )
endif

subdir('integration')
