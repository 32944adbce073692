bash = find_program('bash')
env = find_program('env')
timeout = 300

mixed_layout = static_library(
  'mixed_layout',
  'mixed_layout.cpp',
  dependencies: native_dep,
  cpp_args: ['-ffunction-sections', '-fno-jump-tables'],
  override_options: ['optimization=2', 'b_sanitize=none'],
)
test('mixed_layout_plan', executable('mixed_layout_plan', link_whole: mixed_layout), suite: 'further')
test('call_graph', python, args: [files('call_graph_test.py'), mixed_layout], suite: 'further', timeout: timeout)

no_exceptions = executable(
  'no_exceptions',
  'no_exceptions.cpp',
  dependencies: native_dep,
  override_options: ['optimization=0', 'cpp_eh=none', 'cpp_rtti=false'],
)
test('no_exceptions', no_exceptions, suite: 'further')

compare = [files('compare_test.py'), checkout / 'benchmarks/compare']
test('compare', python, args: compare, depends: nothing, suite: 'integration', timeout: timeout)

foreach name : ['program', 'data_files', 'dynamic_axes', 'gguf', 'named_data', 'outputs', 'tokenize']
  test(name, python, args: [files(name + '_test.py'), ingrain_program], suite: 'integration', timeout: timeout)
endforeach
test('language', python, args: [files('language_test.py'), ingrain_program], suite: 'integration', timeout: timeout)
test('chat_tuning', python, args: [files('language_test.py'), ingrain_program, chat_example], suite: ['examples', 'further'], timeout: timeout)
# It compiles a trainer.
test('standalone', python, args: [files('standalone_test.py'), ingrain_program], suite: 'further', timeout: 600, priority: 2)

run_state = executable(
  'run_state',
  'run_state.cpp',
  dependencies: [executor_dep, doctest_dep, json_dep],
  override_options: ['optimization=0'],
)
test('run_state', run_state, suite: 'further')

foreach name : ['copied_headers', 'subproject']
  test(name, bash, args: [files(name + '.sh'), checkout], depends: nothing, suite: 'further', timeout: timeout)
endforeach

wrong_models = [
  'duplicate_name',
  'everything_frozen',
  'fit_on_arrays',
  'fit_without_targets',
  'impossible_budget',
  'missing_flatten',
  'missing_input',
  'missing_target',
  'misspelt_frozen',
  'no_kernel',
  'not_constexpr',
  'shape_mismatch',
  'weights_on_builtin',
  'window_too_large',
]
flags = ['-std=c++20', '-I' + checkout / 'include'] + cpu_arguments
syntax_only = flags + '-fsyntax-only'
foreach compiler : ['g++', 'clang++-19']
  installed = find_program(compiler, required: false).found()
  checks = {'large_model': [compiler, syntax_only, files('large_model.cpp')]}
  if compiler == 'g++'  # Its sanitizer makes comparisons of addresses non-constant.
    checks += {'sanitized_model': [compiler, syntax_only, '-fsanitize=undefined', files('consumer/main.cpp')]}
  endif
  # Parsing is most of the cost of a wrong model. Given `-include NAME`, both compilers look for NAME.gch.
  parsed = nothing
  if installed
    parsed = custom_target(
      input: 'wrong_models/train.hpp',
      output: compiler + '.gch',
      depfile: compiler + '.d',
      command: [compiler, flags, '-w', '-MD', '-MF', '@DEPFILE@', '-x', 'c++-header', '@INPUT@', '-o', '@OUTPUT@'],
    )
  endif
  foreach name : wrong_models
    sources = files('one_error.py', 'wrong_models' / name + '.cpp')
    checks += {name: ['python3', sources, compiler, syntax_only, '-include', meson.current_build_dir() / compiler]}
  endforeach
  foreach name, command : checks
    test(
      name + ' on ' + compiler,
      env,
      args: installed ? command : ['bash', '-c', 'exit 77'],
      depends: parsed,
      suite: 'further',
      timeout: timeout,
    )
  endforeach
endforeach
