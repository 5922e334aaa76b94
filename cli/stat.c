#include "cli/commands.h"
#include "cli/interrupt_pipe.h"
#include "cli/messages.h"
#include "cli/target_options.h"
#include "jobs/count.h"

enum {
	OPTION_REPEAT = 1,
	OPTION_INTERVAL,
	OPTION_PER_CPU,
	OPTION_PER_THREAD,
	OPTION_DETAILED,
	OPTION_NO_SCALE,
	OPTION_JSON,
	OPTION_SEPARATOR,
	OPTION_FILE,
	OPTION_APPEND,
};

struct destination {
	const char *path; /* NULL for standard error */
	enum output_access access;
};

static const struct cli_option options[] = {
	{ OPTION_REPEAT, 'r', "repeat", "N",
	  "run the command N times; show means and their errors" },
	{ OPTION_INTERVAL, 'I', "interval-print", "MS",
	  "print the counts of every MS milliseconds" },
	{ OPTION_PER_CPU, 'A', "no-aggr", NULL, "print a line for each CPU" },
	{ OPTION_PER_THREAD, 0, "per-thread", NULL,
	  "with -p, -t, -u or -a, print a line for each running thread" },
	{ OPTION_DETAILED, 'd', "detailed", NULL, "count cache loads and misses too" },
	{ OPTION_NO_SCALE, 0, "no-scale", NULL, "don't scale multiplexed counts up" },
	{ OPTION_JSON, 'j', "json", NULL, "print a JSON object for each count, one a line" },
	{ OPTION_SEPARATOR, 'x', "field-separator", "SEP", "print CSV, with SEP between fields" },
	{ OPTION_FILE, 'o', "output", "FILE", "write to FILE, or - for standard output" },
	{ OPTION_APPEND, 0, "append", NULL, "add to the file of -o, and keep what it holds" },
	{ 0 },
};

static void take_option(const struct cli_args *args, int id, struct count_job *job,
			struct destination *destination)
{
	switch (id) {
	case OPTION_REPEAT:
		job->runs = (unsigned)cli_number(args, 1, 1000000);
		break;
	case OPTION_INTERVAL:
		job->interval_ns = cli_number(args, 1, INT32_MAX) * 1000000;
		break;
	case OPTION_PER_CPU:
		job->per_cpu = true;
		break;
	case OPTION_PER_THREAD:
		job->style.per_thread = true;
		break;
	case OPTION_APPEND:
		destination->access = OUTPUT_APPENDED;
		break;
	case OPTION_DETAILED:
		job->detailed = true;
		break;
	case OPTION_NO_SCALE:
		job->style.unscaled = true;
		break;
	case OPTION_JSON:
		job->style.json = true;
		break;
	case OPTION_SEPARATOR:
		job->style.separator = strcmp(args->value, "\\t") ? args->value : "\t";
		break;
	default:
		destination->path = args->value;
	}
}

static void check_per_thread(const struct cli_args *args, const struct count_job *job)
{
	const struct target_request *target = &job->target;
	if (job->per_cpu || target->cgroups)
		cli_usage_error(args, "--per-thread can't be combined with -A or -G");
	if (!target->pids && !target->tids && !target->user && !target->all_cpus)
		cli_usage_error(args,
				"--per-thread needs threads that already run: choose them with "
				"-p, -t, -u or -a");
	if (job->runs > 1 && target->all_cpus)
		cli_usage_error(args,
				"--per-thread with -a can't be repeated, as the threads change");
}

static void check_usage(const struct cli_args *args, const struct count_job *job)
{
	if (job->style.per_thread)
		check_per_thread(args, job);
	if (job->runs > 1 && !job->target.command)
		cli_usage_error(args, "--repeat needs a command to run");
	if (job->runs > 1 && job->interval_ns)
		cli_usage_error(args, "--repeat can't be combined with --interval-print");
	if (job->style.json && job->style.separator)
		cli_usage_error(args, "choose either --json or --field-separator");
	if (job->style.separator && !*job->style.separator)
		cli_usage_error(args, "the field separator is empty");
	if (job->target.start_paused)
		cli_usage_error(args, "--delay -1 is for record, which can be resumed");
}

/* What the terminal sends reaches the command by itself. */
static int take_stop(int stop_fd)
{
	struct interrupt interrupt = cli_take_interrupt(stop_fd);
	return interrupt.is_from_terminal ? 0 : interrupt.number;
}

/* Notes would get between the lines that a program is to parse. */
static void pass_warnings(void *context, const struct notice *notice)
{
	if (notice->level == NOTICE_WARNING)
		cli_notifier.notice(context, notice);
}

static int count(struct count_job job, struct destination destination)
{
	static const struct notifier only_warnings = { .notice = pass_warnings };
	const char *path = destination.path;
	bool shares_stderr = !path && (job.style.json || job.style.separator);
	struct child_origin origin;
	child_origin_save(&origin);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	job.system = &real_system;
	job.notifier = shares_stderr ? &only_warnings : &cli_notifier;
	job.origin = &origin;
	job.take_stop = take_stop;

	struct error err;
	struct output out = { .fd = STDERR_FILENO, .name = "standard error" };
	bool ready = cli_pipe_interrupts(&job.stop_fd, &err) &&
		     (!path || output_open(&out, path, destination.access, &err));
	bool ok = ready && count_events(&job, &out, &err) && output_commit(&out, &err);
	output_close(&out);
	if (ok)
		return job.command_status;
	cli_fail(&err);
	return job.command_never_ran ? job.command_status : EXIT_RUNNER_FAILED;
}

static int run(struct cli_args *args)
{
	SCOPED(cli_target) struct cli_target target = { 0 };
	struct count_job job = { .runs = 1 };
	struct destination destination = { NULL, OUTPUT_AS_USUAL };
	for (int id; (id = cli_next_target_option(args, &target));)
		take_option(args, id, &job, &destination);
	job.events = target.events;
	job.target = target.request;
	job.target.by_thread = job.style.per_thread;
	check_usage(args, &job);
	return count(job, destination);
}

const struct cli_command command_stat = {
	.name = "stat",
	.summary = "count events",
	.operands = "[-- COMMAND [ARGUMENT...]]",
	.description =
		"Counts events while a command runs, or in running processes, CPUs or cgroups "
		"until Ctrl-C, and prints the counts on standard error. With -p, -t, -u, -a or -G, "
		"a command only sets the duration.\n"
		"A count that is not exact says so: multiplexed (scaled up from part of the time), "
		"unknown (part of it may be missing), not counted, invalid or not supported.\n"
		"The exit status is the command's; 125 if counting failed, and 126 or 127 if the "
		"command could not run.",
	.examples = "pconv stat -- ls /\n"
		    "pconv stat -r 10 -e task-clock,page-faults -- ls /\n"
		    "pconv stat --json -I 100 -e task-clock -- sleep 0.3",
	.options = { cli_target_options, options },
	.runs_program = true,
	.run = run,
};
