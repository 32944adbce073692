project(
  'ingrain',
  'cpp',
  version: '0.1.0',
  meson_version: '>=1.0.0',
  default_options: ['cpp_std=c++20', 'optimization=2', 'debug=false', 'warning_level=3'],
)

ingrain_dep = declare_dependency(
  include_directories: 'include',
  dependencies: [
    dependency('xtensor', include_type: 'system'),
    dependency('xsimd', include_type: 'system'),
    dependency('threads'),
  ],
)
meson.override_dependency('ingrain', ingrain_dep)

if meson.is_subproject()
  subdir_done()
endif

cpp = meson.get_compiler('cpp')
add_project_arguments('-Wconversion', '-Wshadow', language: 'cpp')
cpu_arguments = get_option('native') ? cpp.first_supported_argument('-march=native', '-mcpu=native') : []
add_project_arguments(cpu_arguments, language: 'cpp')

cli11_dep = dependency('CLI11', include_type: 'system')
csv_dep = cpp.find_library('csv', has_headers: 'csv.h') # libcsv has no pkg-config file.
flatbuffers_dep = dependency('flatbuffers', include_type: 'system').partial_dependency(includes: true, compile_args: true)
json_dep = dependency('nlohmann_json', include_type: 'system')
zlib_dep = dependency('zlib', include_type: 'system')

subdir('examples')
subdir('benchmarks')
if get_option('tests')
  subdir('tests')
endif
