#include "cli/command.h"

#include "base/text.h"
#include "cli/from_perf.h"
#include "cli/help.h"
#include "cli/messages.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void cli_usage_error(const struct cli_args *args, const char *format, ...)
{
	char text[1024];
	va_list list;
	va_start(list, format);
	vsnprintf(text, sizeof text, format, list);
	va_end(list);
	cli_say("%s\nsee 'pconv %s --help'", text, args->command->name);
	exit(args->command->runs_program ? EXIT_RUNNER_FAILED : STATUS_USAGE);
}

/* By letter if `name` is NULL. Each long name goes to `suggestion`, if there is one. */
static const struct cli_option *find_option(const struct cli_command *command, char letter,
					    const char *name, struct suggestion *suggestion)
{
	for (const struct cli_option *const *table = command->options; *table; table++) {
		for (const struct cli_option *option = *table; option->name; option++) {
			if (name ? !strcmp(option->name, name) : option->letter == letter)
				return option;
			if (suggestion)
				suggestion_offer(suggestion, option->name);
		}
	}
	return NULL;
}

static _Noreturn void show_help(const struct cli_args *args)
{
	exit(cli_print_command_help(args->command));
}

static int take_value(struct cli_args *args, const char *attached)
{
	const struct cli_option *option = args->option;
	args->value = attached;
	if (!attached && option->value && option->value[0] != '[') {
		if (!*args->rest)
			cli_usage_error(args, "--%s needs a value: %s", option->name,
					option->value);
		args->value = *args->rest++;
	}
	return option->id;
}

static int parse_long(struct cli_args *args, const char *word)
{
	const char *equals = strchr(word, '=');
	char name[128];
	snprintf(name, sizeof name, "%.*s", (int)strcspn(word, "="), word);
	if (!strcmp(name, "help"))
		show_help(args);

	struct suggestion suggestion = { .typed = name };
	suggestion_offer(&suggestion, "help");
	args->option = find_option(args->command, 0, name, &suggestion);
	const char *instead = args->option ? NULL : cli_instead_of_flag(args->command, 0, name);
	if (instead)
		cli_usage_error(args, "unknown flag --%s, which is perf's\n%s", name, instead);
	if (!args->option && suggestion.best)
		cli_usage_error(args, "unknown flag --%s; did you mean --%s?", name,
				suggestion.best);
	if (!args->option)
		cli_usage_error(args, "unknown flag --%s", name);
	if (equals && !args->option->value &&
	    (instead = cli_instead_of_flag(args->command, 0, name)))
		cli_usage_error(args, "--%s takes no value\n%s", name, instead);
	if (equals && !args->option->value)
		cli_usage_error(args, "--%s takes no value", name);
	return take_value(args, equals ? equals + 1 : NULL);
}

static int parse_letter(struct cli_args *args)
{
	char letter = *args->bundle++;
	args->option = find_option(args->command, letter, NULL, NULL);
	if (!args->option && letter == 'h')
		show_help(args);
	const char *instead =
		args->option ? NULL : cli_instead_of_flag(args->command, letter, NULL);
	if (instead)
		cli_usage_error(args, "unknown flag -%c, which is perf's\n%s", letter, instead);
	if (!args->option)
		cli_usage_error(args, "unknown flag -%c", letter);

	const char *attached = NULL;
	if (args->option->value && *args->bundle) {
		attached = args->bundle;
		args->bundle = NULL;
	}
	return take_value(args, attached);
}

int cli_next_option(struct cli_args *args)
{
	if (args->bundle && *args->bundle)
		return parse_letter(args);

	/* Operands are gathered at the front of the argument vector, over words already parsed. */
	bool flags_ended = false;
	while (*args->rest) {
		char *word = *args->rest++;
		if (flags_ended || word[0] != '-' || !word[1]) {
			args->operands[args->operand_count++] = word;
			flags_ended |= args->command->runs_program;
		} else if (!strcmp(word, "--")) {
			flags_ended = true;
		} else if (word[1] == '-') {
			return parse_long(args, word + 2);
		} else if (word[2] && find_option(args->command, 0, word + 1, NULL)) {
			cli_usage_error(args, "unknown flag %s; did you mean -%s?", word, word);
		} else {
			args->bundle = word + 1;
			return parse_letter(args);
		}
	}
	args->operands[args->operand_count] = NULL;
	return 0;
}

uint64_t cli_number(const struct cli_args *args, uint64_t least, uint64_t most)
{
	uint64_t number;
	if (!text_to_u64(args->value, 10, &number) || number < least || number > most)
		cli_usage_error(args,
				"--%s takes a number from %" PRIu64 " to %" PRIu64 ", not '%s'",
				args->option->name, least, most, args->value);
	return number;
}

uint64_t cli_percent(const struct cli_args *args, unsigned most)
{
	uint64_t billionths;
	size_t length = strlen(args->value) - text_ends_with(args->value, "%");
	if (!text_to_billionths(args->value, length, &billionths) ||
	    billionths > most * UINT64_C(1000000000))
		cli_usage_error(args, "--%s takes a percentage from 0 to %u, such as 0.5, not '%s'",
				args->option->name, most, args->value);
	return billionths;
}

void cli_take_once(const struct cli_args *args, const char **value)
{
	if (*value && strcmp(*value, args->value) != 0)
		cli_usage_error(args, "--%s takes one %s, not both '%s' and '%s'",
				args->option->name, args->option->value, *value, args->value);
	*value = args->value;
}
