package_folder = get_option('datadir') / 'cmake/ingrain'
package = {
  'VERSION': meson.project_version(),
  'MAJOR_VERSION': meson.project_version().split('.')[0],
  'PACKAGE_FOLDER': get_option('prefix') / package_folder,
  'INCLUDE_FOLDER': get_option('prefix') / get_option('includedir'),
}
foreach name : ['ingrainConfig.cmake', 'ingrainConfigVersion.cmake']
  configure_file(input: name + '.in', output: name, configuration: package, install_dir: package_folder)
endforeach
