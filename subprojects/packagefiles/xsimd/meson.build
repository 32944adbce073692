project('xsimd', 'cpp', version: '14.2.0')

meson.override_dependency(
  'xsimd',
  declare_dependency(
    include_directories: include_directories('include', is_system: true),
    variables: {'includedir': meson.current_source_dir() / 'include'},
  ),
)
