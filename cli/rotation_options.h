/* rotation_options: the flags of `record` that divide a run into files. */
#pragma once

#include "cli/command.h"
#include "jobs/record/rotation.h"

extern const struct cli_option cli_rotation_options[];

/* False if `id` is none of them. */
bool cli_take_rotation_option(const struct cli_args *args, int id, struct rotation *rotation);

/* After the last flag. Exits if they don't go together. */
void cli_check_rotation(const struct cli_args *args, const struct rotation *rotation,
			const char *output);
