# All but main(), so that the generator of the manual pages can link them too.
command_sources = files(
  'annotate.c',
  'check.c',
  'command.c',
  'commands.c',
  'from_perf.c',
  'help.c',
  'info.c',
  'input.c',
  'interrupt_pipe.c',
  'list.c',
  'messages.c',
  'output.c',
  'pack.c',
  'record.c',
  'repair.c',
  'report.c',
  'stat.c',
  'target_options.c',
  'terminal.c',
  'to_firefox.c',
  'to_folded.c',
  'to_html.c',
  'to_json.c',
  'to_pprof.c',
)

cli_main = files('main.c')
