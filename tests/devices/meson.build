# The kernel tests for one of the machine files in cross/. They need only headers, so no library for the target.
project('devices', 'cpp', default_options: ['cpp_std=c++20', 'optimization=1', 'debug=false', 'warning_level=3', 'werror=true'])

sources = files('kernels.cpp')
if get_option('every_kernel')
  foreach name : ['axes', 'convolution', 'dense', 'movement', 'norms', 'windows']
    sources += files('../unit/kernel_@0@.cpp'.format(name))
  endforeach
  sources += files('../unit/permute.cpp', '../unit/simd_math.cpp', '../unit/team.cpp')
endif

kernels = executable(
  'kernels',
  sources,
  cpp_args: ['-Wconversion', '-Wshadow', '-DINGRAIN_EXPECTED_LANES=@0@'.format(meson.get_external_property('lanes'))],
  include_directories: ['../../include', '..'],
  dependencies: dependency('threads'),
  link_whole: static_library('doctest', '../unit/main.cpp', override_options: ['optimization=0']),
)
test('kernels', kernels, timeout: 1800)
