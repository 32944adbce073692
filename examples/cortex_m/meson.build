# meson setup --cross-file cross/cortex-m4.ini build/cortex-m4 examples/cortex_m && meson test -C build/cortex-m4 -v
project('cortex_m', 'cpp', default_options: ['cpp_std=c++20', 'optimization=2', 'debug=false', 'warning_level=3'])

ingrain_headers = include_directories('../../include')
# Training magnifies differences in rounding, so both programs fuse a multiply and an add just where kernels ask.
arguments = ['-Wconversion', '-Wshadow', '-ffp-contract=off']
script = files('mps2.ld')

foreach name, own : {'last_block': arguments, 'whole_model': arguments + '-DWHOLE_MODEL'}
  firmware = executable(
    name + '.elf',
    ['fine_tune.cpp', 'mps2.cpp', 'reset.S'],
    include_directories: ingrain_headers,
    cpp_args: own,
    link_args: ['-nostartfiles', '-T', meson.current_source_dir() / 'mps2.ld', '-Wl,--print-memory-usage'],
    link_depends: script,
    override_options: ['cpp_eh=none', 'cpp_rtti=false'],
  )

  on_host = executable(
    name + '_on_host',
    ['fine_tune.cpp', 'host.cpp'],
    include_directories: ingrain_headers,
    cpp_args: own + meson.get_compiler('cpp', native: true).get_supported_arguments('-mfma'),
    native: true,
    override_options: ['cpp_std=c++20', 'optimization=0'],
  )

  test(
    name,
    find_program('python3'),
    args: [files('../../tests/devices/check_firmware.py'), firmware, on_host],
    timeout: 300,
  )
endforeach
