core_sources += files(
  'arch.c',
  'expression.c',
  'unwind.c',
)
