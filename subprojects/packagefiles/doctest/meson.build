project('doctest', 'cpp', version: '2.5.0')

meson.override_dependency(
  'doctest',
  declare_dependency(
    include_directories: include_directories('.', is_system: true),
    variables: {'includedir': meson.current_source_dir() / '.'},
  ),
)
