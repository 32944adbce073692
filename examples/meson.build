executable(
  'fashion_mnist',
  'fashion_mnist.cpp',
  'fashion_mnist_setup.cpp',
  dependencies: [native_dep, cli11_dep, zlib_dep],
)

executable('char_transformer', 'char_transformer.cpp', dependencies: [native_dep, cli11_dep])

if add_languages('c', native: false, required: false)
  c_example = executable('fine_tune', 'fine_tune.c', dependencies: whole_library_dep)
endif

chat_example = executable(
  'chat_tuning',
  'chat_tuning.cpp',
  dependencies: [executor_dep, text_dep],
  override_options: get_option('tests') ? ['optimization=0'] : [],
)

executable('new_head', 'new_head.cpp', dependencies: ingrain_library_dep)

# `ingrain build` compiles trainers from these, so it is told where they are, both here and once they are installed.
program_data = get_option('datadir') / 'ingrain'
install_subdir('cli/trainer', install_dir: program_data)
install_data('cli/import_flags.hpp', install_dir: program_data)

library_folders = []
foreach library : [dependency('xtensor'), dependency('xtl', required: false), dependency('xsimd'), cli11_dep, json_dep]
  if library.found()
    library_folders += library.get_variable('includedir', default_value: '')
  endif
endforeach
configuration = configuration_data()
configuration.set_quoted('INGRAIN_VERSION', meson.project_version())
configuration.set_quoted('INGRAIN_CHECKOUT', meson.project_source_root())
configuration.set_quoted('INGRAIN_BIN_FOLDER', get_option('prefix') / get_option('bindir'))
configuration.set_quoted('INGRAIN_INCLUDE_FOLDER', get_option('prefix') / get_option('includedir'))
configuration.set_quoted('INGRAIN_DATA_FOLDER', get_option('prefix') / program_data)
configuration.set_quoted('INGRAIN_LIBRARY_FOLDERS', ':'.join(library_folders))

ingrain_program = executable(
  'ingrain',
  configure_file(output: 'configuration.hpp', configuration: configuration),
  'cli/build.cpp',
  'cli/evaluate.cpp',
  'cli/generate.cpp',
  'cli/import.cpp',
  'cli/inspect.cpp',
  'cli/language/flags.cpp',
  'cli/language/train.cpp',
  'cli/main.cpp',
  'cli/named/flags.cpp',
  'cli/named/given_data.cpp',
  'cli/named/photos.cpp',
  'cli/named/texts.cpp',
  'cli/named/train.cpp',
  'cli/predict.cpp',
  'cli/prebuilt_engine.cpp',
  'cli/process.cpp',
  'cli/tokenize.cpp',
  'cli/toolchain.cpp',
  'cli/train.cpp',
  'cli/trainer/data.cpp',
  'cli/trainer/dynamic_axes.cpp',
  'cli/trainer/flags.cpp',
  'cli/trainer/formats.cpp',
  'cli/trainer/job.cpp',
  'cli/trainer/resume.cpp',
  'cli/trainer/safeguards.cpp',
  'cli/trainer/step_limit.cpp',
  'cli/trainer/training.cpp',
  dependencies: [ingrain_library_dep, cli11_dep, csv_dep, photos_dep, text_dep, zlib_dep],
  # These files share large headers, so they compile several times faster as one. The kernels are not in them.
  override_options: ['unity=on', 'unity_size=64', 'optimization=' + (get_option('tests') ? '0' : '1')],
  install: true,
  # So that all that is installed has been built.
  link_depends: get_option('tests') ? [] : [whole_library.get_shared_lib(), whole_library.get_static_lib()],
)
meson.override_find_program('ingrain', ingrain_program)

# These take no arguments and exit with 0 once they have learnt, so they are tests too.
self_checking_examples = {}
foreach name : ['actor_critic', 'custom_backend', 'custom_operation']
  self_checking_examples += {name: executable(name, name + '.cpp', dependencies: native_dep)}
endforeach

if mpi_dep.found()
  executable('data_parallel', 'data_parallel.cpp', dependencies: [native_dep, json_dep, mpi_dep, zlib_dep])
endif
