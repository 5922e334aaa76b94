/* output: the -o flag, and running a job whose output appears whole or not at all. */
#pragma once

#include "base/output.h"
#include "cli/command.h"

enum {
	OPTION_OUTPUT = CLI_SHARED_IDS,
};

extern const struct cli_option cli_output_options[];

typedef bool cli_job(void *context, struct output *out, struct error *err);

enum cli_content {
	CLI_TEXT,
	CLI_BINARY,    /* refuses a terminal */
	CLI_RECORDING, /* that too, and is private: it holds stacks and the kernel's addresses */
};

/*
 * Opens `path` (NULL for standard output), runs the job, commits, and reports a failure.
 * Returns the exit status.
 */
int cli_run_job(const char *path, enum cli_content content, cli_job *job, void *context);

/* To standard output. Returns the exit status. */
int cli_print_and_free(struct buffer *text);
