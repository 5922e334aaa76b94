core_sources += files(
  'batch.c',
  'sequencer.c',
  'sorter.c',
  'spill.c',
)
