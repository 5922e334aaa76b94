if not criterion.found()
  subdir_done()
endif

test_environment = {'PCONV': pconv.full_path(), 'PCONV_SOURCE': meson.project_source_root()}
support = run_command(list_sources, 'support', check: true).stdout().split()

foreach layer : [
  'base', 'format', 'writer', 'reader', 'symbols', 'unwind', 'profile', 'convert', 'capture', 'api',
  'record',
]
  sources = run_command(list_sources, layer, check: true).stdout().split()
  if import('fs').exists(layer / 'meson.build')
    subdir(layer)
  elif sources.length() > 0
    test(layer, executable('test-' + layer, sources, support, dependencies: [core, criterion]),
         env: test_environment, depends: pconv, timeout: 600)
  endif
endforeach

subdir('library')
