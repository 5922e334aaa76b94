#include "cli/rotation_options.h"

#include "cli/messages.h"
#include "cli/quantities.h"

#include <string.h>

enum {
	OPTION_SWITCH = 2 * CLI_SHARED_IDS,
	OPTION_MOST_FILES,
	OPTION_STAMP,
	OPTION_MAX_SIZE,
	OPTION_KEEP,
	OPTION_OVERWRITE,
	OPTION_ON_FILE,
};

enum {
	SHORTEST_TIME_NS = 10 * 1000 * 1000, /* a file's name tells no shorter one */
	MOST_FILES = 1000 * 1000,
	OVERWRITE_SECONDS = 30,
};

const struct cli_option cli_rotation_options[] = {
	{ OPTION_SWITCH, 0, "switch-output", "[WHEN]",
	  "start a new file after a time (1m) or a size (100M), and on SIGUSR2 (signal)" },
	{ OPTION_MOST_FILES, 0, "switch-max-files", "N",
	  "delete all but the newest N of pconv's files FILE.TIMESTAMP" },
	{ OPTION_STAMP, 0, "timestamp-filename", NULL, "name even a single file FILE.TIMESTAMP" },
	{ OPTION_MAX_SIZE, 0, "max-size", "SIZE",
	  "stop when a file has this size; with --keep, hold no more (default: 256M)" },
	{ OPTION_KEEP, 0, "keep", "TIME",
	  "hold only the last TIME, in memory, and write it on SIGUSR2 and at the end" },
	{ OPTION_OVERWRITE, 0, "overwrite", NULL, "--keep 30s, unless that flag is given too" },
	{ OPTION_ON_FILE, 0, "on-file", "COMMAND",
	  "have the shell run COMMAND for each finished file, with its path as $1" },
	{ 0 },
};

static void take_switch(const struct cli_args *args, struct rotation *rotation)
{
	rotation->switches = true;
	if (!args->value || !strcmp(args->value, "signal"))
		return;
	/* A small m is minutes, as in perf. */
	if (cli_read_time(args->value, NULL, &rotation->every_ns)
		    ? rotation->every_ns < SHORTEST_TIME_NS
		    : !cli_read_size(args->value, 0, &rotation->every_size))
		cli_usage_error(
			args,
			"--switch-output takes a time of at least 10ms such as 30s or 5m, a "
			"size such as 100M, or signal, not '%s'",
			args->value);
}

bool cli_take_rotation_option(const struct cli_args *args, int id, struct rotation *rotation)
{
	switch (id) {
	case OPTION_SWITCH:
		take_switch(args, rotation);
		return true;
	case OPTION_MOST_FILES:
		rotation->most_files = cli_number(args, 1, MOST_FILES);
		return true;
	case OPTION_STAMP:
		return rotation->stamps_name = true;
	case OPTION_MAX_SIZE:
		if (!cli_read_size(args->value, 0, &rotation->max_size))
			cli_usage_error(
				args,
				"--max-size takes a size with B, K, M or G, such as 500M, not '%s'",
				args->value);
		return true;
	case OPTION_KEEP:
		if (!cli_read_time(args->value, "s", &rotation->keep_ns) ||
		    rotation->keep_ns < SHORTEST_TIME_NS)
			cli_usage_error(
				args,
				"--keep takes a time of at least 10ms, such as 30s or 5m, not '%s'",
				args->value);
		return true;
	case OPTION_OVERWRITE:
		if (!rotation->keep_ns)
			rotation->keep_ns = OVERWRITE_SECONDS * UINT64_C(1000000000);
		return true;
	case OPTION_ON_FILE:
		cli_take_once(args, &rotation->on_file);
		if (!args->value[0])
			cli_usage_error(args, "--on-file needs a command");
		return true;
	default:
		return false;
	}
}

/* The value is optional, so a separate word is taken for the command to record. */
static void check_for_stray_value(const struct cli_args *args, const struct rotation *rotation)
{
	const char *word = args->operand_count ? args->operands[0] : "";
	uint64_t amount;
	if (rotation->switches && (cli_read_time(word, NULL, &amount) ||
				   cli_read_size(word, 0, &amount) || !strcmp(word, "signal")))
		cli_usage_error(args, "'%s' would be run as the command; write --switch-output=%s",
				word, word);
}

static void check_use_of_path(const char *command)
{
	static const char *const uses[] = { "$1", "${1", "$@", "${@", "$*" };
	for (size_t i = 0; i < COUNT_OF(uses); i++)
		if (strstr(command, uses[i]))
			return;
	notify(&cli_notifier, NOTICE_WARNING,
	       "the --on-file command is not given the file's path\n"
	       "if it needs that, add it in single quotes, as in --on-file './upload \"$1\"'");
}

void cli_check_rotation(const struct cli_args *args, const struct rotation *rotation,
			const char *output)
{
	check_for_stray_value(args, rotation);
	if (rotation->keep_ns && (rotation->every_ns || rotation->every_size))
		cli_usage_error(args,
				"--keep writes only on request, and --switch-output with a time "
				"or a size writes everything; choose one");
	if (rotation->most_files && !rotation_stamps_names(rotation))
		cli_usage_error(args, "--switch-max-files needs --switch-output, --keep or "
				      "--timestamp-filename");
	if (!strcmp(output, "-") && (rotation_stamps_names(rotation) || rotation->on_file))
		cli_usage_error(args, "-o - is one stream, so it does not go with --switch-output, "
				      "--keep, --timestamp-filename or --on-file");
	if (rotation->on_file)
		check_use_of_path(rotation->on_file);
}
