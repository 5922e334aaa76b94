#include "cli/commands.h"

#define X(stem) &command_##stem,
const struct cli_command *const cli_commands[] = { CLI_COMMANDS(X) NULL };
