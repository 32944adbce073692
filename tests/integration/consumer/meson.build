project('consumer', 'cpp', default_options: ['cpp_std=c++20', 'debug=false'])

executable('consumer', 'main.cpp', dependencies: dependency('ingrain'))
