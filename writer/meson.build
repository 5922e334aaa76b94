core_sources += files(
  'compressor.c',
  'features.c',
  'layout.c',
  'pack.c',
  'stub_tracing.c',
  'write_behind.c',
  'writer.c',
)
