#include "cli/input.h"

#include "base/text.h"
#include "cli/messages.h"
#include "cli/output.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

enum {
	OPTION_INPUT = OPTION_OUTPUT + 1,
	OPTION_MEMBER,
	OPTION_QUIET,
	OPTION_SALVAGE,
	OPTION_SYMFS,
	OPTION_KALLSYMS,
	OPTION_VMLINUX,
	OPTION_DEBUGINFOD,
	OPTION_JOBS,
	OPTION_SOURCE_PREFIX,
	OPTION_EVENT,
	OPTION_PIDS,
	OPTION_TIDS,
	OPTION_COMMS,
	OPTION_CPUS,
	OPTION_TIME,
	OPTION_SINCE,
	OPTION_UNTIL,
	OPTION_NO_INLINE,
	OPTION_SPLIT_UNNAMED,
	OPTION_LABEL,
	OPTION_FOCUS, /* these four are in the order of their roles */
	OPTION_IGNORE,
	OPTION_SHOW,
	OPTION_HIDE,
	OPTION_COLLAPSE_RECURSION,
	OPTION_SHORT_NAMES,
	OPTION_MIN_SHARE,
};

const struct cli_option cli_source_options[] = {
	{ OPTION_INPUT, 'i', "input", "FILE",
	  "read FILE (default: perf.data); - is standard input" },
	{ OPTION_MEMBER, 0, "member", "NAME", "the recording to read from an archive of several" },
	{ OPTION_QUIET, 'q', "quiet", NULL, "no notes, warnings or progress" },
	{ 0 },
};

const struct cli_option cli_salvage_options[] = {
	{ OPTION_SALVAGE, 0, "salvage", NULL, "use every whole record of a damaged recording" },
	{ 0 },
};

const struct cli_option cli_symbol_options[] = {
	{ OPTION_SYMFS, 0, "symfs", "DIR", "look for binaries and debug files under DIR" },
	{ OPTION_KALLSYMS, 0, "kallsyms", "FILE",
	  "a copy of the recorded kernel's /proc/kallsyms" },
	{ OPTION_VMLINUX, 0, "vmlinux", "FILE", "the recorded kernel's image" },
	{ OPTION_DEBUGINFOD, 0, "debuginfod", NULL, "fetch missing files from $DEBUGINFOD_URLS" },
	{ OPTION_JOBS, 'j', "jobs", "N", "use up to N threads (default: one for each CPU)" },
	{ 0 },
};

const struct cli_option cli_prefix_options[] = {
	{ OPTION_SOURCE_PREFIX, 0, "source-prefix", "OLD=NEW",
	  "source that was built under the folder OLD is now under NEW; may be repeated" },
	{ 0 },
};

const struct cli_option cli_sample_options[] = {
	{ OPTION_EVENT, 'e', "event", "NAME", "only this event" },
	{ OPTION_PIDS, 0, "pids", "LIST", "only these processes, such as 70,81-90" },
	{ OPTION_TIDS, 0, "tids", "LIST", "only these threads" },
	{ OPTION_COMMS, 0, "comms", "LIST", "only threads with these names" },
	{ OPTION_CPUS, 'C', "cpus", "LIST", "only these CPUs" },
	{ OPTION_TIME, 0, "time", "FROM,TO",
	  "only this range, in seconds on the recording's clock or, after a +, since its first "
	  "sample; either end may be left out" },
	{ OPTION_SINCE, 0, "since", "TIME",
	  "only from this time of day, such as '2026-12-24 03:10' or 03:10; local unless a zone "
	  "is given" },
	{ OPTION_UNTIL, 0, "until", "TIME", "only up to this one" },
	{ OPTION_NO_INLINE, 0, "no-inline", NULL, "leave out inlined frames and source lines" },
	{ OPTION_SPLIT_UNNAMED, 0, "split-unnamed", NULL,
	  "tell functions without a name apart by where they start: [libz.so.1+0x5a10]" },
	{ OPTION_FOCUS, 0, "focus", "PATTERN",
	  "only samples with a frame whose name has this extended regular expression in it" },
	{ OPTION_IGNORE, 0, "ignore", "PATTERN", "only samples without such a frame" },
	{ OPTION_SHOW, 0, "show", "PATTERN",
	  "only such frames; the weight of the others stays with their callers" },
	{ OPTION_HIDE, 0, "hide", "PATTERN", "all frames but those" },
	{ OPTION_COLLAPSE_RECURSION, 0, "collapse-recursion", NULL,
	  "make one frame of a function that calls itself" },
	{ OPTION_SHORT_NAMES, 0, "short-names", NULL, "leave out template and generic arguments" },
	{ OPTION_MIN_SHARE, 0, "min-share", "PERCENT",
	  "a frame with less than this share of the whole gives its weight to its caller" },
	{ OPTION_LABEL, 0, "label", "KEY=VALUE", "tag the output; may be repeated" },
	{ 0 },
};

static void need_memory(bool had)
{
	if (!had) {
		cli_say("out of memory");
		exit(STATUS_SYSTEM);
	}
}

static char *copy_value(const struct cli_args *args, struct cli_input *input)
{
	char *copy = arena_text(&input->text, args->value, strlen(args->value));
	need_memory(copy);
	return copy;
}

/* These are opened only if a sample needs them, when a typing error would pass for missing names.
 */
static const char *existing_path(const struct cli_args *args)
{
	if (access(args->value, F_OK)) {
		cli_say("%s, given with --%s: %s", args->value, args->option->name,
			strerror(errno));
		exit(STATUS_SYSTEM);
	}
	return args->value;
}

static void parse_ids(const struct cli_args *args, struct cli_input *input, id_ranges *ranges)
{
	for (char *rest = copy_value(args, input), *last; (last = strsep(&rest, ","));) {
		const char *first = strsep(&last, "-");
		uint64_t from, to;
		if (!text_to_u64(first, 10, &from) || !text_to_u64(last ? last : first, 10, &to) ||
		    from > to || to > INT32_MAX)
			cli_usage_error(args,
					"--%s takes numbers and ranges such as 0,2-3, not '%s'",
					args->option->name, args->value);
		need_memory(ARRAY_PUSH(ranges, (struct id_range){ (int64_t)from, (int64_t)to }));
	}
}

static bool parse_bound(const char *text, struct time_bound *bound)
{
	*bound = (struct time_bound){ .given = text[0], .relative = text[0] == '+' };
	return !bound->given || text_to_billionths(text + bound->relative,
						   strlen(text + bound->relative), &bound->ns);
}

static void parse_time(const struct cli_args *args, struct cli_input *input)
{
	struct sample_filter *filter = &input->options.filter;
	char *to = copy_value(args, input), *from = strsep(&to, ",");
	if (!to || !parse_bound(from, &filter->from) || !parse_bound(to, &filter->to))
		cli_usage_error(args, "--time takes seconds such as 812.5,815 or +0.5,+2, not '%s'",
				args->value);
	if (filter->to.given && filter->from.relative == filter->to.relative &&
	    filter->from.ns > filter->to.ns)
		cli_usage_error(args, "the range '%s' ends before it starts", args->value);
}

static void parse_time_of_day(const struct cli_args *args, struct typed_time *time)
{
	struct error err;
	cli_take_once(args, &time->text);
	if (!typed_time_parse(args->value, time, &err))
		cli_usage_error(args, "--%s: %s%s%s", args->option->name, err.message,
				err.hint[0] ? "\n" : "", err.hint);
}

/* The shell makes two words of a date and a time without quotes. */
static void check_days(const struct cli_args *args, const struct cli_input *input)
{
	const struct day_range *days = &input->options.filter.days;
	struct error err;
	for (size_t i = 0; day_range_is_set(days) && i < args->operand_count; i++) {
		const char *word = args->operands[i];
		if (typed_time_parse(word, &(struct typed_time){ 0 }, &err) && strchr(word, ':') &&
		    access(word, F_OK))
			cli_usage_error(
				args,
				"'%s' is no file: put a date and its time in one pair of quotes",
				word);
	}
	if (!day_range_check(*days, &err))
		exit(cli_fail(&err));
}

static void parse_label(const struct cli_args *args, struct cli_input *input)
{
	char *value = copy_value(args, input), *key = strsep(&value, "=");
	if (!value || !key[0])
		cli_usage_error(args, "--label takes KEY=VALUE, not '%s'", args->value);
	for (size_t i = 0; i < input->labels.count; i++)
		if (!strcmp(input->labels.items[i].key, key))
			cli_usage_error(args, "the label '%s' is given twice", key);
	need_memory(ARRAY_PUSH(&input->labels, (struct label){ key, value }));
}

static void parse_prefix(const struct cli_args *args, struct cli_input *input)
{
	char *to = copy_value(args, input), *from = strsep(&to, "=");
	if (!to || !from[0] || !to[0])
		cli_usage_error(args, "--source-prefix takes two folders as OLD=NEW, not '%s'",
				args->value);
	need_memory(ARRAY_PUSH(&input->prefixes, (struct source_prefix){ from, to }));
}

static void parse_pattern(const struct cli_args *args, struct cli_input *input)
{
	struct error err;
	if (!args->value[0])
		cli_usage_error(args, "--%s takes a pattern, and this one is empty",
				args->option->name);
	if (!shape_add_pattern(&input->options.shape,
			       (enum pattern_role)(args->option->id - OPTION_FOCUS), args->value,
			       &err))
		exit(cli_fail(&err));
}

static void take_option(const struct cli_args *args, struct cli_input *input)
{
	struct input_options *options = &input->options;
	switch (args->option->id) {
	case OPTION_OUTPUT:
		input->output = args->value;
		break;
	case OPTION_INPUT:
		need_memory(ARRAY_PUSH(&input->paths, args->value));
		break;
	case OPTION_MEMBER:
		cli_take_once(args, &options->member);
		break;
	case OPTION_QUIET:
		cli_set_quiet();
		break;
	case OPTION_SALVAGE:
		options->salvage = true;
		break;
	case OPTION_SYMFS:
		options->symbols.symfs = args->value;
		break;
	case OPTION_KALLSYMS:
		options->symbols.kallsyms = existing_path(args);
		break;
	case OPTION_VMLINUX:
		options->symbols.vmlinux = existing_path(args);
		break;
	case OPTION_DEBUGINFOD:
		options->symbols.debuginfod = true;
		break;
	case OPTION_JOBS:
		options->jobs = (unsigned)cli_number(args, 1, 4096);
		break;
	case OPTION_SOURCE_PREFIX:
		parse_prefix(args, input);
		break;
	case OPTION_EVENT:
		cli_take_once(args, &options->filter.event);
		break;
	case OPTION_PIDS:
		parse_ids(args, input, &options->filter.pids);
		break;
	case OPTION_TIDS:
		parse_ids(args, input, &options->filter.tids);
		break;
	case OPTION_CPUS:
		parse_ids(args, input, &options->filter.cpus);
		break;
	case OPTION_COMMS:
		for (char *rest = copy_value(args, input), *name; (name = strsep(&rest, ","));)
			need_memory(ARRAY_PUSH(&options->filter.comms, name));
		break;
	case OPTION_TIME:
		parse_time(args, input);
		break;
	case OPTION_SINCE:
		parse_time_of_day(args, &options->filter.days.since);
		break;
	case OPTION_UNTIL:
		parse_time_of_day(args, &options->filter.days.until);
		break;
	case OPTION_NO_INLINE:
		input->no_inline = true;
		break;
	case OPTION_SPLIT_UNNAMED:
		options->symbols.split_unnamed = true;
		break;
	case OPTION_FOCUS:
	case OPTION_IGNORE:
	case OPTION_SHOW:
	case OPTION_HIDE:
		parse_pattern(args, input);
		break;
	case OPTION_COLLAPSE_RECURSION:
		options->shape.collapses_recursion = true;
		break;
	case OPTION_SHORT_NAMES:
		options->shape.shortens_names = true;
		break;
	case OPTION_MIN_SHARE:
		options->shape.least_share = cli_percent(args, 100);
		input->has_least_share = true;
		break;
	default:
		parse_label(args, input);
	}
}

/* `extra` is one more input, or NULL. */
static void check_paths(const struct cli_args *args, const struct cli_input *input,
			const char *extra)
{
	size_t from_standard_input = 0;
	for (size_t i = 0; i < input->paths.count + (extra != NULL); i++) {
		const char *path = i < input->paths.count ? input->paths.items[i] : extra;
		bool is_standard = !strcmp(path, "-");
		from_standard_input += is_standard;
		if (input->output && strcmp(input->output, "-") != 0 &&
		    file_is_same(is_standard ? "/dev/stdin" : path, input->output))
			cli_usage_error(args, "%s is an input: writing there would destroy it",
					input->output);
	}
	if (from_standard_input > 1)
		cli_usage_error(args, "standard input can be read only once");
}

static void complete_options(const struct cli_args *args, struct cli_input *input)
{
	for (size_t i = input->leading_operands; i < args->operand_count; i++)
		need_memory(ARRAY_PUSH(&input->paths, args->operands[i]));
	if (!input->paths.count)
		need_memory(ARRAY_PUSH(&input->paths, "perf.data"));
	check_paths(args, input, NULL);
	check_days(args, input);

	struct input_options *options = &input->options;
	options->paths = input->paths.items;
	options->path_count = input->paths.count;
	options->labels = input->labels.items;
	options->label_count = input->labels.count;
	options->sources = (struct source_search){ input->prefixes.items, input->prefixes.count,
						   options->symbols.symfs };
	options->symbols.inlines = !input->no_inline;
	options->notifier = options->symbols.notifier = &cli_notifier;
}

int cli_next_input_option(struct cli_args *args, struct cli_input *input)
{
	int id;
	while ((id = cli_next_option(args)) >= CLI_SHARED_IDS)
		take_option(args, input);
	if (!id)
		complete_options(args, input);
	return id;
}

struct reader_options cli_single_input(const struct cli_args *args, const struct cli_input *input)
{
	if (input->options.path_count > 1)
		cli_usage_error(args, "%s reads one recording at a time", args->command->name);
	return input_reader_options(&input->options, 0);
}

void cli_check_base(const struct cli_args *args, const struct cli_input *input, const char *base,
		    bool normalize)
{
	if (base)
		check_paths(args, input, base);
	else if (normalize)
		cli_usage_error(args, "--normalize needs --base");
}

void drop_input(struct cli_input *input)
{
	struct sample_filter *filter = &input->options.filter;
	free(filter->pids.items);
	free(filter->tids.items);
	free(filter->cpus.items);
	free(filter->comms.items);
	shape_options_free(&input->options.shape);
	free(input->paths.items);
	free(input->labels.items);
	free(input->prefixes.items);
	arena_free(&input->text);
}
