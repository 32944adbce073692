# Each is the name of a header in workloads/ and of the struct in it.
workload_names = ['autoencoder', 'cnn', 'dscnn', 'mlp', 'mlp_tiny', 'mobilenetv2', 'resnet18', 'resnet8', 'transformer']

# Lets a test include <cnn.hpp>.
workloads_dep = declare_dependency(include_directories: 'workloads', dependencies: native_dep)

# With this folder on the include path, the script `compare` would stand in for the standard header.
off_the_path = {'implicit_include_directories': false}

profile_arguments = get_option('profile') ? ['-DPROFILE_STEPS'] : []

registered = []
foreach name : workload_names
  registered += static_library(
    name,
    'register_workload.cpp',
    cpp_args: ['-DWORKLOAD=' + name, '-DWORKLOAD_HEADER=<@0@.hpp>'.format(name)] + profile_arguments,
    dependencies: workloads_dep,
    kwargs: off_the_path,
  )
endforeach

executable(
  'step',
  'runtime_workloads.cpp',
  'smollm2.cpp',
  'step.cpp',
  link_whole: registered,
  dependencies: [workloads_dep, executor_dep, cli11_dep, json_dep],
  kwargs: off_the_path,
)
executable('shapes', 'shapes.cpp', dependencies: [workloads_dep, ingrain_library_dep, cli11_dep], kwargs: off_the_path)
foreach name : ['ceiling', 'permute']
  executable(name, name + '.cpp', dependencies: [native_dep, cli11_dep, json_dep], kwargs: off_the_path)
endforeach
if mpi_dep.found()
  executable('scaling', 'scaling.cpp', dependencies: [native_dep, cli11_dep, mpi_dep], kwargs: off_the_path)
endif
