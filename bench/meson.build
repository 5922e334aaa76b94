executable('floor', 'floor.c', dependencies: dependency('libzstd'))
executable('stopwatch', 'stopwatch.c')
