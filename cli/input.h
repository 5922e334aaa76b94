/* input: the flags that the reading commands share. */
#pragma once

#include "cli/command.h"
#include "jobs/input.h"

extern const struct cli_option cli_source_options[];  /* -i, --member, -q */
extern const struct cli_option cli_salvage_options[]; /* --salvage */
extern const struct cli_option cli_symbol_options[];  /* where names come from, and --jobs */
extern const struct cli_option cli_sample_options[];  /* filters, which frames, and --label */
extern const struct cli_option cli_prefix_options[];  /* --source-prefix */

/* Zeroed to start with. */
struct cli_input {
	struct input_options options;
	const char *output;	 /* from cli_output_options; NULL for standard output */
	size_t leading_operands; /* set by a command whose first operands are no files */
	bool no_inline, has_least_share;
	ARRAY(const char *) paths;
	ARRAY(struct label) labels;
	ARRAY(struct source_prefix) prefixes;
	struct arena text;
};

/*
 * Takes the shared flags itself, and returns the id of the command's next own one. After the last
 * it takes the operands as files, completes `options`, and returns 0.
 */
int cli_next_input_option(struct cli_args *args, struct cli_input *input);

/* For a command that reads just one recording. Exits if more were named. */
struct reader_options cli_single_input(const struct cli_args *args, const struct cli_input *input);

/* For the commands with --base and --normalize. Exits on wrong usage. `base` may be NULL. */
void cli_check_base(const struct cli_args *args, const struct cli_input *input, const char *base,
		    bool normalize);

/* For SCOPED(input). */
void drop_input(struct cli_input *input);
