project('xtensor', 'cpp', version: '0.27.1')

meson.override_dependency(
  'xtensor',
  declare_dependency(
    include_directories: include_directories('include', is_system: true),
    dependencies: dependency('xtl', version: '>=0.8', include_type: 'system'),
    variables: {'includedir': meson.current_source_dir() / 'include'},
  ),
)
