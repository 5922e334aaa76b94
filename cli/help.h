/* help: the text of --help, from the command tables. */
#pragma once

#include "base/buffer.h"
#include "cli/command.h"

/* Both return an exit status. */
int cli_print_overview(void);
int cli_print_command_help(const struct cli_command *command);

/* Appends "-o, --output FILE". */
void cli_append_option_syntax(struct buffer *out, const struct cli_option *option);
