# The optional library. It runs on any processor of its family, whatever the option `native` says.
instruction_sets = {'baseline': []}
if host_machine.cpu_family() == 'x86_64'
  avx2 = ['-mavx2', '-mfma']
  instruction_sets += {
    'avx2': avx2,
    'avx512': avx2 + ['-mavx512f', '-mavx512bw', '-mavx512cd', '-mavx512dq', '-mavx512vl'],
  }
endif

kernel_objects = {}
foreach name, flags : instruction_sets
  kernel_objects += {name: static_library(
    'kernels_' + name,
    'kernels.cpp',
    cpp_args: flags + ['-DKERNELS=ingrain_kernels_' + name] + cpp.get_supported_arguments('-fno-gnu-unique'),
    dependencies: ingrain_dep,
    gnu_symbol_visibility: 'hidden',
    override_options: ['b_lto=false', 'unity=off'],
  ).extract_objects('kernels.cpp')}
endforeach

# A linker keeps one copy of each inline function, and might pick one with instructions that the processor lacks. So all
# that is compiled for wider vectors becomes local to its object.
wider_kernels = []
foreach name, object : kernel_objects
  if name != 'baseline'
    keep = '--keep-global-symbol=ingrain_kernels_' + name
    wider_kernels += custom_target(
      input: object,
      output: 'kernels_' + name + '.o',
      command: [find_program('objcopy'), '--remove-section=.group', keep, '@INPUT@', '@OUTPUT@'],
    )
  endif
endforeach

executor_library = static_library(
  'executor',
  'dispatch.cpp',
  'planner.cpp',
  wider_kernels,
  objects: kernel_objects['baseline'],
  dependencies: ingrain_dep,
)
executor_dep = declare_dependency(link_with: executor_library, dependencies: ingrain_dep)
