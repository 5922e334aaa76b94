core_sources += files(
  'arch.c',
  'expression.c',
  'join.c',
  'unwind.c',
)
