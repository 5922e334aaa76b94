/* from_perf: what to use in place of the commands and flags of perf that pconv lacks. */
#pragma once

#include "cli/command.h"

/* Both give NULL for a word that is not known as perf's. */
const char *cli_instead_of_command(const char *name);

/* By letter if `name` is NULL. */
const char *cli_instead_of_flag(const struct cli_command *command, char letter, const char *name);
