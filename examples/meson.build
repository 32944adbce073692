fs = import('fs')
if fs.exists('fashion_mnist.cpp')
executable('fashion_mnist', 'fashion_mnist.cpp', dependencies: [ingrain_dep, cli11_dep, zlib_dep])
endif

# These take no arguments and exit with 0 once they have learnt, so they are tests too.
self_checking_examples = {}
foreach name : ['custom_backend', 'custom_operation']
  if fs.exists(name + '.cpp')
  self_checking_examples += {name: executable(name, name + '.cpp', dependencies: ingrain_dep)}
  endif
endforeach
