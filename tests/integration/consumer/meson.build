project('consumer', 'cpp', default_options: ['cpp_std=c++20', 'debug=false'])

# No fallback is named, so this finds the subproject only through its override.
subproject('ingrain')
executable('consumer', 'main.cpp', dependencies: dependency('ingrain'))
