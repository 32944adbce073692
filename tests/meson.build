# Debian's doctest has no pkg-config file.
cpp.has_header('doctest/doctest.h', required: true)

if fs.exists('unit/meson.build')
subdir('unit')

unit_dep = declare_dependency(include_directories: '.', dependencies: [ingrain_dep, json_dep, zlib_dep])
unoptimised = static_library('unoptimised', unit_sources, dependencies: unit_dep, override_options: ['optimization=0'])
unit_tests = executable('unit_tests', kernel_sources, dependencies: unit_dep, link_whole: unoptimised)
test('unit', unit_tests, suite: 'doctest', timeout: 600, priority: 1)
endif

foreach name, program : self_checking_examples
  test(name, program, suite: 'examples', timeout: 120)
endforeach

# The programs that the docs quote.
foreach name : []
  program = executable(name, 'docs' / name + '.cpp', dependencies: ingrain_dep, override_options: ['optimization=0'])
  test(name, program, suite: 'docs', timeout: 120)
endforeach

subdir('integration')
