# Each NAME_harness.c gives replay-NAME, a test of its seeds and regressions, and under AFL++'s
# compiler also fuzz-NAME.
fs = import('fs')
has_afl = cc.get_define('__AFL_COMPILER') != ''

harness_library = static_library('harness', 'harness.c', 'jit_check.c', 'pipeline.c',
                                 dependencies: core)

foreach name : ['archive', 'file', 'jit_map', 'jitdump', 'kallsyms', 'pipe', 'unwind']
  source = name + '_harness.c'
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
