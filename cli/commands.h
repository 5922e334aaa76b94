/* commands: every subcommand, in the order that help lists them. */
#pragma once

#include "cli/command.h"

#define CLI_COMMANDS(X) \
	X(record)       \
	X(stat)         \
	X(list)         \
	X(report)       \
	X(annotate)     \
	X(diff)         \
	X(to_folded)    \
	X(to_json)      \
	X(to_pprof)     \
	X(to_html)      \
	X(to_firefox)   \
	X(info)         \
	X(check)        \
	X(repair)       \
	X(pack)

#define X(stem) extern const struct cli_command command_##stem;
CLI_COMMANDS(X)
#undef X

/* NULL-terminated. */
extern const struct cli_command *const cli_commands[];
