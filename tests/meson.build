if not criterion.found()
  subdir_done()
endif

test_environment = {'PCONV': pconv.full_path(), 'PCONV_SOURCE': meson.project_source_root()}
support = static_library('support', 'support/record_cases.c', 'support/spelled.c',
                         dependencies: [core, criterion])

foreach layer, sources : {
  'base': ['base/containers.c', 'base/text.c'],
  'format': ['format/order.c', 'format/record.c', 'format/recording.c', 'format/sample.c'],
  'writer': ['writer/writer.c'],
  'reader': ['reader/checksums.c', 'reader/packs.c', 'reader/prefixes.c', 'reader/reading.c'],
  'symbols': ['symbols/jit_ranges.c', 'symbols/symbol_table_test.c'],
  'unwind': ['unwind/expression.c'],
  'profile': ['profile/mapping_tree.c'],
  'convert': ['convert/records_json.c'],
  'capture': [
    'capture/control.c', 'capture/counter.c', 'capture/counter_value.c', 'capture/cpu_set.c',
    'capture/event_open.c', 'capture/event_syntax.c', 'capture/fake_kernel.c', 'capture/ring.c',
  ],
}
  program = executable('test-' + layer, sources, link_with: support,
                       dependencies: [core, criterion])
  test(layer, program, env: test_environment, depends: pconv, timeout: 600)
endforeach

# These are linked in ways of their own.
foreach folder : ['api', 'record', 'library']
  subdir(folder)
endforeach
