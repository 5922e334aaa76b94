# Each NAME_harness.c gives replay-NAME, a test of its seeds and regressions, and under AFL++'s
# compiler also fuzz-NAME.
fs = import('fs')
has_afl = cc.get_define('__AFL_COMPILER') != ''

harness_library = static_library(
  'harness', 'commands.c', 'harness.c', 'jit_check.c', 'pipeline.c', 'totals.c',
  c_args: '-DCORPUS_SYMFS="@0@"'.format(meson.project_source_root() / 'corpus/symfs'),
  dependencies: core,
)

subdir('mutator')

# The folders of seeds that each starts from.
harnesses = {
  'archive': ['archive'], 'command': ['file', 'pipe'], 'elf': ['elf'], 'file': ['file'],
  'dwp': ['dwp'], 'go_table': ['go_table'], 'jit_rules': ['jit_rules'],
  'jit_map': ['jit_map'], 'jitdump': ['jitdump'], 'kallsyms': ['kallsyms'], 'pipe': ['pipe'],
  'names': ['names'], 'reader': ['file', 'pipe'], 'unwind': ['unwind'],
  'zip_member': ['zip_member'],
}

foreach name, seeds : harnesses
  source = name + '_harness.c'
  link_args = name == 'reader' ? ['-Wl,--wrap=source_open,--wrap=file_read_at'] : []
  inputs = []
  foreach folder : seeds
    inputs += meson.current_source_dir() / 'seeds' / folder
  endforeach
  if fs.is_dir('regressions' / name)
    inputs += meson.current_source_dir() / 'regressions' / name
  endif
  replay = executable('replay-' + name, source, 'replay.c', link_with: harness_library,
                      dependencies: core, link_args: link_args)
  test('fuzz-' + name, replay, args: inputs, timeout: 600)
  if has_afl
    executable('fuzz-' + name, source, 'server.c', link_with: harness_library,
               dependencies: core, link_args: link_args)
  endif
endforeach
