# The optional library. It runs on any processor of its family, whatever the option `native` says, and is optimised
# whatever the build type of a project that holds it.
instruction_sets = {'baseline': []}
objcopy = find_program('objcopy', required: false)
if host_machine.cpu_family() == 'x86_64' and host_machine.system() not in ['darwin', 'windows'] and objcopy.found()
  avx2 = ['-mavx2', '-mfma', '-mf16c']
  instruction_sets += {
    'avx2': avx2,
    'avx512': avx2 + ['-mavx512f', '-mavx512bw', '-mavx512cd', '-mavx512dq', '-mavx512vl'],
  }
endif
optimised = ['cpp_std=c++20', 'unity=off'] + (meson.is_subproject() ? ['optimization=2'] : [])
# For what does no arithmetic. The tests' models are small, so there compiling is all that takes time.
outer = optimised + ['optimization=' + (get_option('tests') ? '0' : '1')]

kernel_objects = {}
foreach name, flags : instruction_sets
  kernel_objects += {name: static_library(
    'kernels_' + name,
    'kernels.cpp',
    cpp_args: flags + ['-DKERNELS=ingrain_kernels_' + name] + cpp.get_supported_arguments('-fno-gnu-unique'),
    dependencies: ingrain_dep,
    gnu_symbol_visibility: 'hidden',
    override_options: optimised + ['b_lto=false'],
    pic: true,
  ).extract_objects('kernels.cpp')}
endforeach

# A linker keeps one copy of each inline function, and might pick one with instructions that the processor lacks. So all
# that is compiled for wider vectors becomes local to its object.
wider_kernels = []
foreach name, object : kernel_objects
  if name != 'baseline'
    keep = '--keep-global-symbol=ingrain_kernels_' + name
    wider_kernels += custom_target(
      input: object,
      output: 'kernels_' + name + '.o',
      command: [objcopy, '--remove-section=.group', keep, '@INPUT@', '@OUTPUT@'],
    )
  endif
endforeach

executor_sources = files('dispatch.cpp', 'planner.cpp')
executor_library = static_library(
  'executor',
  executor_sources,
  wider_kernels,
  objects: kernel_objects['baseline'],
  cpp_args: wider_kernels.length() > 0 ? '-DWIDER_KERNELS' : [],
  dependencies: ingrain_dep,
  override_options: optimised,
  pic: true,
)
executor_dep = declare_dependency(link_with: executor_library, dependencies: ingrain_dep)

importer_library = static_library(
  'importers',
  'importers.cpp',
  dependencies: [ingrain_dep, flatbuffers_dep, json_dep],
  override_options: outer,
  pic: true,
)
ingrain_library_dep = declare_dependency(link_with: importer_library, dependencies: [executor_dep, json_dep])

# All of that in one file, with the C API.
whole_library = both_libraries(
  'ingrain-runtime',
  'c_api.cpp',
  wider_kernels,
  objects: [
    kernel_objects['baseline'],
    executor_library.extract_objects(executor_sources),
    importer_library.extract_objects('importers.cpp'),
  ],
  dependencies: [ingrain_dep, json_dep],
  override_options: outer,
  pic: true,
  version: meson.project_version(),
  install: not meson.is_subproject(),
)
whole_library_dep = declare_dependency(link_with: whole_library.get_static_lib(), dependencies: [ingrain_dep, json_dep])
meson.override_dependency('ingrain-library', whole_library_dep)
if not meson.is_subproject()
  import('pkgconfig').generate(
    name: 'ingrain-library',
    description: 'The run-time executor and the importers of ingrain, compiled, with a C API',
    libraries: ['-L${libdir}', '-lingrain-runtime'],
    libraries_private: ['-lstdc++', '-lm'],
    requires: 'ingrain',
  )
endif
