if not criterion.found()
  subdir_done()
endif
# Criterion can't start under ThreadSanitizer, so this replaces the dependency.
if get_option('b_sanitize').contains('thread')
  subdir('support/plain_runner')
endif

test_environment = {'PCONV': pconv.full_path(), 'PCONV_SOURCE': meson.project_source_root()}
support = static_library('support', 'support/record_cases.c', 'support/spelled.c',
                         dependencies: [core, criterion])

foreach layer, sources : {
  'base': [
    'base/byte_sort.c', 'base/containers.c', 'base/text.c', 'base/wide.c', 'base/work_queue.c',
  ],
  'format': ['format/record.c', 'format/recording.c', 'format/sample.c'],
  'order': ['order/sequencer.c', 'order/sorter.c', 'order/spill.c'],
  'writer': ['writer/writer.c'],
  'reader': [
    'reader/checksums.c', 'reader/packs.c', 'reader/prefixes.c', 'reader/window.c',
    'support/reading.c',
  ],
  'symbols': [
    'symbols/elf/elf_module.c', 'symbols/elf/stable_file.c',
    'symbols/jit/jit_ranges.c', 'symbols/jit/live.c',
    'symbols/kernel/kallsyms.c', 'symbols/symbol_table.c',
    'symbols/threads.c',
  ],
  'unwind': ['unwind/expression.c', 'unwind/x86_instruction.c'],
  'profile': [
    'profile/change.c', 'profile/history.c', 'profile/mapping_tree.c', 'profile/resolver.c',
    'profile/short_name.c', 'profile/stable_name.c', 'profile/summary.c', 'support/side_band.c',
  ],
  'convert': ['convert/line_order.c', 'convert/records_json.c'],
  'capture': [
    'capture/control.c', 'capture/cpu_set.c', 'capture/counting/counter.c',
    'capture/counting/counter_value.c', 'capture/events/event_open.c',
    'capture/events/event_syntax.c', 'capture/sampling/event_plan.c', 'capture/sampling/ring.c',
    'support/fake_kernel.c',
  ],
}
  program = executable('test-' + layer, sources, link_with: support,
                       dependencies: [core, criterion])
  test(layer, program, env: test_environment, depends: pconv, timeout: 600)
endforeach

# These are linked in ways of their own.
foreach folder : ['jobs', 'jobs/record', 'lib']
  subdir(folder)
endforeach
