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
with_reader = unoptimised + {'dependencies': [unit_dep, model_reader_dep]}
runner = static_library('runner', runner_sources, kwargs: unoptimised)
common = static_library('common', common_sources, kwargs: unoptimised)
unit = static_library('unit', unit_sources, kwargs: with_reader)
unit_tests = executable('unit_tests', optimised_sources, dependencies: unit_dep, link_whole: [runner, common, unit])
test('unit', unit_tests, suite: 'unit', timeout: 600, priority: 1)
further = executable('further', further_sources, link_whole: runner, kwargs: with_reader)
test('further', further, suite: 'further', timeout: 600, priority: 1)
sweeps = executable('sweeps', sweep_sources, link_whole: [runner, common], kwargs: unoptimised)
test('sweeps', sweeps, suite: 'sweeps', timeout: 600, priority: 1)

# The suite holds cpu to PyTorch and to the reference backend. When they disagree, this says which is wrong.
executable(
  'pytorch_on_reference',
  ['support/fixture.cpp', 'unit/main.cpp', pytorch_layer_sources, pytorch_model_sources],
  cpp_args: '-DINGRAIN_TEST_REFERENCE',
  kwargs: unoptimised,
  build_by_default: false,
)

# slow/random_models.sh compiles this for other seeds.
executable(
  'random_model',
  ['slow/random_model.cpp', 'unit/main.cpp'],
  kwargs: unoptimised,
  build_by_default: false,
)

foreach name, program : self_checking_examples
  test(name, program, suite: 'examples', timeout: 120)
endforeach

# The programs that the docs quote.
foreach name : ['getting_started', 'guide']
  program = executable(name, 'docs' / name + '.cpp', dependencies: native_dep, override_options: ['optimization=0'])
  test(name, program, suite: 'docs', timeout: 120)
endforeach
data_docs = executable('data_docs', 'docs/data.cpp', kwargs: unoptimised)
test('data', data_docs, suite: 'docs', timeout: 120)
test('quotes', python, args: [files('docs/quotes.py'), checkout], depends: nothing, suite: ['docs', 'integration'])

# .ci/packaging runs it under mpirun.
if mpi_dep.found()
  executable(
    'two_ranks',
    'mpi/two_ranks.cpp',
    dependencies: [unit_dep, mpi_dep],
    override_options: ['optimization=0'],
    build_by_default: false,
  )
endif

subdir('integration')
