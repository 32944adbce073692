project(
  'ingrain',
  'cpp',
  version: '0.1.0',
  meson_version: '>=1.0.0',
  default_options: ['cpp_std=c++20', 'optimization=2', 'debug=false', 'warning_level=3', 'pkgconfig.relocatable=true'],
)

ingrain_dep = declare_dependency(
  include_directories: 'include',
  dependencies: [
    dependency('xtensor', version: '>=0.24', include_type: 'system'),
    dependency('xsimd', version: '>=8.1', include_type: 'system'),
    host_machine.system() == 'none' ? [] : dependency('threads'),  # A bare-metal compiler refuses -pthread.
  ],
)
meson.override_dependency('ingrain', ingrain_dep)

cpp = meson.get_compiler('cpp')
declares_programs = get_option('programs') and not meson.is_subproject()
if declares_programs
  add_project_arguments('-Wconversion', '-Wshadow', language: 'cpp')
endif
if declares_programs or get_option('library')
  flatbuffers_dep = dependency('flatbuffers', include_type: 'system').partial_dependency(includes: true, compile_args: true)
  json_dep = dependency('nlohmann_json', include_type: 'system')
  subdir('examples/library')
endif

if meson.is_subproject()
  subdir_done()
endif

install_subdir('include/ingrain', install_dir: get_option('includedir'))
import('pkgconfig').generate(
  name: 'ingrain',
  description: 'Trains neural networks inside a C++20 program',
  requires: ['xtensor >= 0.24', 'xtl', 'xsimd >= 8.1'],
  extra_cflags: '-pthread',
  libraries: '-pthread',
  install_dir: get_option('datadir') / 'pkgconfig',
)
subdir('cmake')

if not get_option('programs')
  assert(not get_option('tests'), 'The tests run the programs, so they need -Dprograms=true')
  subdir_done()
endif

cpu_arguments = get_option('native') ? cpp.first_supported_argument('-march=native', '-mcpu=native') : []
native_dep = declare_dependency(compile_args: cpu_arguments, dependencies: ingrain_dep)

cli11_dep = dependency('CLI11', include_type: 'system')
csv_dep = cpp.find_library('csv', has_headers: 'csv.h') # libcsv has no pkg-config file.
mpi_dep = dependency('mpi', language: 'cpp', required: get_option('mpi'), include_type: 'system')
photos_dep = declare_dependency(
  dependencies: [json_dep, dependency('libjpeg', include_type: 'system'), dependency('spng', version: '>=0.7', include_type: 'system'), dependency('libexif', include_type: 'system')],
)
text_dep = declare_dependency(
  dependencies: [json_dep, dependency('libpcre2-8', version: '>=10.40', include_type: 'system'), dependency('libutf8proc', include_type: 'system')],
)
zlib_dep = dependency('zlib', include_type: 'system')

subdir('examples')
subdir('benchmarks')
if get_option('tests')
  subdir('tests')
endif
