/*
 * command: a subcommand and its flags, as tables. Parsing, --help, suggestions, the manual pages
 * and the shell completions all come from these.
 */
#pragma once

#include "base/macros.h"

struct cli_option {
	int id;		   /* above 0, and unique within the command */
	char letter;	   /* or 0 */
	const char *name;  /* without the dashes; NULL ends a table */
	const char *value; /* such as "FILE"; in brackets if optional; NULL for a switch */
	const char *help;
};

/* The ids of shared tables start here. */
enum {
	CLI_SHARED_IDS = 1000,
};

struct cli_args;

struct cli_command {
	const char *name;
	const char *summary;	 /* one line, lower case */
	const char *operands;	 /* such as "[FILE...]" */
	const char *description; /* paragraphs, unwrapped, with a newline between them */
	const char *examples;	 /* command lines, with a newline between them */
	const struct cli_option *options[8]; /* tables, up to the first NULL */
	bool runs_program; /* flags end at the first operand; wrong usage exits with 125 */
	int (*run)(struct cli_args *args);
};

struct cli_args {
	const struct cli_command *command;
	char **rest;			 /* what is yet to be parsed */
	const char *bundle;		 /* letters left in a word such as -ag */
	const struct cli_option *option; /* the one just parsed */
	const char *value;		 /* its value, or NULL */
	char **operands;		 /* NULL-terminated, once the flags have ended */
	size_t operand_count;
};

/* The id of the next flag, or 0 after the last. Exits on --help and on wrong usage. */
int cli_next_option(struct cli_args *args);

/* The current flag's value as a number in [least, most]; exits if it is not. */
uint64_t cli_number(const struct cli_args *args, uint64_t least, uint64_t most);

/* The same for "0.5" or "0.5%", in billionths of a percent. */
uint64_t cli_percent(const struct cli_args *args, unsigned most);

/* Says what is wrong and where the help is, and exits. */
_Noreturn void cli_usage_error(const struct cli_args *args, const char *format, ...)
	PRINTF_LIKE(2, 3);

/* Stores the latest option's value, where a second one would silently undo the first. */
void cli_take_once(const struct cli_args *args, const char **value);
