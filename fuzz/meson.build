# Each NAME_harness.c gives replay-NAME, a test of its seeds and regressions, and under AFL++'s
# compiler also fuzz-NAME.
fs = import('fs')
has_afl = cc.get_define('__AFL_COMPILER') != ''

harness_sources = []
shared_sources = []
foreach source : run_command(list_sources, '.', check: true).stdout().split()
  if source.endswith('_harness.c')
    harness_sources += source
  elif fs.name(source) != 'replay.c'
    shared_sources += source
  endif
endforeach
harness_library = static_library('harness', shared_sources, dependencies: core)

foreach source : harness_sources
  name = fs.name(source).split('_harness.c')[0]
  inputs = []
  foreach folder : ['seeds' / name, 'regressions' / name]
    if fs.is_dir(folder)
      inputs += meson.current_source_dir() / folder
    endif
  endforeach
  replay = executable('replay-' + name, source, 'replay.c', link_with: harness_library,
                      dependencies: core)
  test('fuzz-' + name, replay, args: inputs, timeout: 600)
  if has_afl
    executable('fuzz-' + name, source, link_with: harness_library, dependencies: core,
               link_args: '-fsanitize=fuzzer')
  endif
endforeach
