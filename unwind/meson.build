core_sources += files(
  'arch.c',
  'expression.c',
  'go_switch.c',
  'join.c',
  'ruleless.c',
  'trace_arm64.c',
  'trace_x86.c',
  'trace_x86_calls.c',
  'trace_x86_entry.c',
  'trace_x86_path.c',
  'unwind.c',
  'x86_instruction.c',
)
