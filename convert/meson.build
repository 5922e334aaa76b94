core_sources += files(
  'check_report.c',
  'count_report.c',
  'diagnosis.c',
  'features_json.c',
  'folded.c',
  'gzip.c',
  'html.c',
  'info_json.c',
  'info_text.c',
  'label.c',
  'line_order.c',
  'pprof.c',
  'protobuf.c',
  'records_json.c',
  'records_json_bodies.c',
  'records_json_sample.c',
  'samples_json.c',
  'thread_tree.c',
  'tracepoint.c',
  'tracepoint_format.c',
)

subdir('html')
