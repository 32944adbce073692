fs = import('fs') # tests/meson.build uses it.

executable(
  'fashion_mnist',
  'fashion_mnist.cpp',
  'fashion_mnist_setup.cpp',
  dependencies: [ingrain_dep, cli11_dep, zlib_dep],
)

executable('char_transformer', 'char_transformer.cpp', dependencies: [ingrain_dep, cli11_dep])

# These take no arguments and exit with 0 once they have learnt, so they are tests too.
self_checking_examples = {}
foreach name : ['actor_critic', 'custom_backend', 'custom_operation']
  self_checking_examples += {name: executable(name, name + '.cpp', dependencies: ingrain_dep)}
endforeach
