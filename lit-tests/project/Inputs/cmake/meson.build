project('app', 'cpp')
executable('app', 'k.cpp', 'main.cpp')
