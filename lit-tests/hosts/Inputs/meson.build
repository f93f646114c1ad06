project('app', 'c', default_options: ['werror=true'])
executable('app', 'app.c', 'extra.S')
