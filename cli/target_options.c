#include "cli/target_options.h"

#include "cli/messages.h"
#include "cli/quantities.h"

#include <stdlib.h>

enum {
	OPTION_EVENT = CLI_SHARED_IDS + 100,
	OPTION_FILTER,
	OPTION_PID,
	OPTION_CHILDREN,
	OPTION_TID,
	OPTION_UID,
	OPTION_ALL_CPUS,
	OPTION_CPU,
	OPTION_CGROUP,
	OPTION_NO_INHERIT,
	OPTION_DELAY,
	OPTION_DURATION,
};

const struct cli_option cli_target_options[] = {
	{ OPTION_EVENT, 'e', "event", "LIST", "events in perf's syntax; see 'pconv list'" },
	{ OPTION_FILTER, 0, "filter", "EXPRESSION",
	  "for the tracepoints of the -e before it: only hits that match, such as 'fd == 1'" },
	{ OPTION_PID, 'p', "pid", "LIST",
	  "running processes, with all their threads; commas or white space between them" },
	{ OPTION_CHILDREN, 0, "children", NULL,
	  "with -p, also their descendants that already run" },
	{ OPTION_TID, 't', "tid", "LIST", "running threads" },
	{ OPTION_UID, 'u', "uid", "USER", "the running processes of a user, by name or number" },
	{ OPTION_ALL_CPUS, 'a', "all-cpus", NULL, "everything that runs on this machine" },
	{ OPTION_CPU, 'C', "cpu", "LIST",
	  "only on these CPUs, such as 0,2-3; alone or with -a, everything that runs there" },
	{ OPTION_CGROUP, 'G', "cgroup", "LIST",
	  "everything in a cgroup; name one for all events, or one for each" },
	{ OPTION_NO_INHERIT, 'i', "no-inherit", NULL, "don't follow new threads and children" },
	{ OPTION_DELAY, 'D', "delay", "TIME",
	  "start after TIME: milliseconds, or a number with ms, s, m or h; -1 starts paused" },
	{ OPTION_DURATION, 0, "duration", "TIME",
	  "stop after TIME: seconds, or a number with ms, s, m or h" },
	{ 0 },
};

static _Noreturn void run_out_of_memory(void)
{
	cli_say("out of memory");
	exit(EXIT_RUNNER_FAILED);
}

static const char *join(struct buffer *list, const char *more, bool is_first)
{
	buffer_printf(list, "%s%s", is_first ? "" : ",", more);
	const char *text = buffer_text(list);
	if (list->failed)
		run_out_of_memory();
	return text;
}

static bool is_number(const char *word)
{
	return word && word[0] && !word[strspn(word, "0123456789")];
}

/* White space between two ids becomes a comma, and any other is dropped. */
static void append_ids(struct buffer *ids, const char *text)
{
	bool follows_id = false, follows_space = false;
	for (; *text; text++) {
		bool is_space = strchr(" \t\n\r", *text);
		if (!is_space && *text != ',' && follows_id && follows_space)
			buffer_append_text(ids, ",");
		if (!is_space) {
			buffer_append(ids, text, 1);
			follows_id = *text != ',';
		}
		follows_space = is_space;
	}
}

/* Takes what pgrep prints, which without quotes is a word for each id. */
static const char *join_ids(struct buffer *list, struct cli_args *args, bool is_first)
{
	SCOPED(buffer) struct buffer ids = { 0 };
	append_ids(&ids, args->value);
	while (is_number(*args->rest))
		buffer_printf(&ids, ",%s", *args->rest++);
	const char *text = buffer_text(&ids);
	list->failed |= ids.failed;
	return join(list, text, is_first);
}

/* A bare number counts in `default_unit`. */
static uint64_t parse_time(const struct cli_args *args, const char *default_unit, uint64_t least_ns)
{
	uint64_t ns;
	if (cli_read_time(args->value, default_unit, &ns) && ns >= least_ns)
		return ns;
	cli_usage_error(args, "--%s takes a time such as 10, 2.5s, 500ms or 5m, not '%s'",
			args->option->name, args->value);
}

static void take_filter(const struct cli_args *args, struct cli_target *target)
{
	if (!target->events)
		cli_usage_error(args, "--filter must follow the -e whose tracepoints it filters");
	if (!args->value[strspn(args->value, " \t\n")])
		cli_usage_error(args, "the filter is empty");
	struct event_filter filter = { target->last_events_at, target->event_list.size,
				       args->value };
	if (!ARRAY_PUSH(&target->request.filters, filter))
		run_out_of_memory();
}

static bool take_option(struct cli_args *args, int id, struct cli_target *target)
{
	struct target_request *request = &target->request;
	switch (id) {
	case OPTION_EVENT:
		target->last_events_at = target->event_list.size;
		target->events = join(&target->event_list, args->value, !target->events);
		return true;
	case OPTION_FILTER:
		take_filter(args, target);
		return true;
	case OPTION_UID:
		cli_take_once(args, &request->user);
		return true;
	case OPTION_PID:
		request->pids = join_ids(&target->pid_list, args, !request->pids);
		return true;
	case OPTION_CHILDREN:
		request->children = CHILDREN_FOLLOWED;
		return true;
	case OPTION_TID:
		request->tids = join_ids(&target->tid_list, args, !request->tids);
		return true;
	case OPTION_CGROUP:
		request->cgroups = join(&target->cgroup_list, args->value, !request->cgroups);
		return true;
	case OPTION_CPU:
		request->cpus = join(&target->cpu_list, args->value, !request->cpus);
		return true;
	case OPTION_ALL_CPUS:
		return request->all_cpus = true;
	case OPTION_NO_INHERIT:
		return request->no_inherit = true;
	case OPTION_DELAY:
		request->start_paused = !strcmp(args->value, "-1");
		request->delay_ns = request->start_paused ? 0 : parse_time(args, "ms", 0);
		return true;
	case OPTION_DURATION:
		request->duration_ns = parse_time(args, "s", 1);
		return true;
	default:
		return false;
	}
}

int cli_next_target_option(struct cli_args *args, struct cli_target *target)
{
	for (int id; (id = cli_next_option(args));)
		if (!take_option(args, id, target))
			return id;

	struct target_request *request = &target->request;
	request->command = args->operand_count ? args->operands : NULL;
	if (request->children == CHILDREN_FOLLOWED && !request->pids)
		cli_usage_error(args,
				"--children needs -p; a command's children are followed anyway");
	if (request->children == CHILDREN_IGNORED && request->pids && !request->no_inherit)
		request->children = CHILDREN_WARNED_OF;
	if (!request->command && !request->pids && !request->tids && !request->user &&
	    !request->all_cpus && !request->cpus && !request->cgroups)
		cli_usage_error(args,
				"name a command to run, or choose with -p, -t, -u, -a, -C or -G");
	return 0;
}

void drop_cli_target(struct cli_target *target)
{
	free(target->request.filters.items);
	buffer_free(&target->event_list);
	buffer_free(&target->pid_list);
	buffer_free(&target->tid_list);
	buffer_free(&target->cpu_list);
	buffer_free(&target->cgroup_list);
}
