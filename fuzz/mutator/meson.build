mutator_sources = files('changes.c', 'draft_read.c', 'draft_write.c', 'fields.c', 'mutator.c',
                        'values.c')

# AFL++ loads it into itself, so it has to come from a build without instrumentation.
if not has_afl and get_option('b_sanitize') == 'none'
  shared_library('mutator', mutator_sources, objects: core_library.extract_objects(format_sources),
                 include_directories: includes, dependencies: libraries, build_by_default: false)
endif

test('mutator',
     executable('test-mutator', 'test.c', mutator_sources, link_with: harness_library,
                dependencies: core),
     args: files('../seeds/file/processes', '../seeds/file/stacks', '../seeds/pipe/big-endian',
                 '../../corpus/recordings/pconv-fp.data', '../../corpus/recordings/pconv-pipe.data',
                 '../../corpus/recordings/perf-cxx.data'),
     timeout: 600)
