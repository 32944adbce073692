fs = import('fs') # tests/meson.build uses it.

executable(
  'fashion_mnist',
  'fashion_mnist.cpp',
  'fashion_mnist_setup.cpp',
  dependencies: [ingrain_dep, cli11_dep, zlib_dep],
)

executable('char_transformer', 'char_transformer.cpp', dependencies: [ingrain_dep, cli11_dep])

# The importer takes long to compile, so the program and the tests share it.
model_reader_dep = declare_dependency(
  include_directories: 'cli',
  dependencies: ingrain_dep,
  link_with: static_library('model_reader', 'cli/reading.cpp', dependencies: [ingrain_dep, flatbuffers_dep, json_dep]),
)

ingrain_program = executable(
  'ingrain',
  'cli/import.cpp',
  'cli/inspect.cpp',
  'cli/main.cpp',
  cpp_args: '-DINGRAIN_VERSION="@0@"'.format(meson.project_version()),
  dependencies: [model_reader_dep, cli11_dep],
  install: true,
)
meson.override_find_program('ingrain', ingrain_program)

# These take no arguments and exit with 0 once they have learnt, so they are tests too.
self_checking_examples = {}
foreach name : ['actor_critic', 'custom_backend', 'custom_operation']
  self_checking_examples += {name: executable(name, name + '.cpp', dependencies: ingrain_dep)}
endforeach
