# meson setup build/dispatch examples/dispatch && meson test -C build/dispatch -v
project('dispatch', 'cpp', default_options: ['cpp_std=c++20', 'optimization=2', 'debug=false', 'warning_level=3'])

cpp = meson.get_compiler('cpp')
add_project_arguments('-Wconversion', '-Wshadow', language: 'cpp')
libraries = [dependency('xtensor', include_type: 'system'), dependency('xsimd', include_type: 'system'), dependency('threads')]

# Of an inline function that several objects hold, the standard library's included, the linker keeps one copy, which
# may be the one with AVX-512 in it. So each variant is linked by itself, and all its symbols but one are made local.
variants = []
foreach name, level : {'sse2': 'x86-64', 'avx2': 'x86-64-v3', 'avx512': 'x86-64-v4'}
  compiled = static_library(
    name,
    'variant.cpp',
    cpp_args: ['-march=' + level, cpp.get_supported_arguments('-fno-gnu-unique')],
    include_directories: '../../include',
    dependencies: libraries,
  )
  linked = custom_target(
    input: compiled,
    output: name + '_linked.o',
    command: ['ld', '--relocatable', '--force-group-allocation', '--whole-archive', '@INPUT@', '-o', '@OUTPUT@'],
  )
  variants += custom_target(
    input: linked,
    output: name + '.o',
    command: ['objcopy', '--redefine-sym=learn=learn_' + name, '--keep-global-symbol=learn_' + name, '@INPUT@', '@OUTPUT@'],
  )
endforeach

dispatch = executable('dispatch', 'main.cpp', variants, dependencies: dependency('threads'))
test('dispatch', dispatch)
