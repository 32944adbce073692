project('xtl', 'cpp', version: '0.8.2')

meson.override_dependency(
  'xtl',
  declare_dependency(
    include_directories: include_directories('include', is_system: true),
    variables: {'includedir': meson.current_source_dir() / 'include'},
  ),
)
