/*
 * commands: every way to run a command on a recording, for the fuzzers and for the tests of failed
 * allocations. A command of cli/commands.h that is missing here fails the build.
 */
#pragma once

#include "base/output.h"
#include "jobs/input.h"

struct command_form {
	const char *name; /* as on a command line; NULL ends a list */
	bool (*run)(const struct input_options *input, struct output *out, struct error *err);
	bool reads_twice; /* so not from a pipe */
};

/* Counts through the forms of all commands. NULL past the last. */
const struct command_form *command_form_at(size_t index);

/* Aborts if there is none. */
const struct command_form *command_form_named(const char *name);
