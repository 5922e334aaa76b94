#include "base/text.h"
#include "capture/runtime_setup.h"
#include "capture/sampling/ring.h"
#include "cli/commands.h"
#include "cli/interrupt_pipe.h"
#include "cli/messages.h"
#include "cli/quantities.h"
#include "cli/recorder_run.h"
#include "cli/rotation_options.h"
#include "cli/target_options.h"

#include <time.h>

enum {
	OPTION_FILE = 1,
	OPTION_FREQUENCY,
	OPTION_PERIOD,
	OPTION_CALL_GRAPH,
	OPTION_FRAME_POINTERS,
	OPTION_RING,
	OPTION_WAKEUP,
	OPTION_COMPRESS,
	OPTION_NO_NAMES,
	OPTION_CONTROL,
	OPTION_CLOCK,
	OPTION_ADDRESSES,
	OPTION_WITH_PERIOD,
	OPTION_RAW,
	OPTION_WEIGHT,
	OPTION_SAMPLE_CPU,
	OPTION_SWITCHES,
	OPTION_USER,
	OPTION_KERNEL,
	OPTION_USER_CHAINS,
	OPTION_KERNEL_CHAINS,
	OPTION_RUNTIMES,
	OPTION_WALL,
	OPTION_OFF_CPU,
	OPTION_QUIET,
	OPTION_ALWAYS_SO,
};

enum {
	HIGHEST_ZSTD_LEVEL = 22,
	LARGEST_SIZE = 1 << 30,
};

static const struct cli_option options[] = {
	{ OPTION_FILE, 'o', "output", "FILE",
	  "write to FILE, not perf.data; - streams to standard output" },
	{ OPTION_FREQUENCY, 'F', "freq", "HZ", "samples a second, or max (default: 999)" },
	{ OPTION_PERIOD, 'c', "count", "N", "sample every Nth event instead" },
	{ OPTION_CALL_GRAPH, 0, "call-graph", "MODE",
	  "how to get stacks: auto[,SIZE] (the default), fp, dwarf[,SIZE], lbr or none" },
	{ OPTION_FRAME_POINTERS, 'g', "frame-pointers", NULL,
	  "--call-graph fp, unless that flag is given too" },
	{ OPTION_USER_CHAINS, 0, "user-callchains", NULL,
	  "leave the kernel's frames out of stacks" },
	{ OPTION_KERNEL_CHAINS, 0, "kernel-callchains", NULL, "leave user frames out of stacks" },
	{ OPTION_WALL, 0, "wall", NULL, "also record where and for how long threads wait" },
	{ OPTION_OFF_CPU, 0, "off-cpu", NULL, "the same as --wall" },
	{ OPTION_RUNTIMES, 0, "runtimes", NULL,
	  "have the command's Python, Node.js, Java, .NET or Erlang name its code" },
	{ OPTION_RING, 'm', "mmap-pages", "SIZE",
	  "each CPU's ring, in pages, or in bytes with B, K, M or G" },
	{ OPTION_WAKEUP, 0, "wakeup", "SIZE",
	  "read a ring once it holds this many bytes (default: a quarter or half of it)" },
	{ OPTION_COMPRESS, 'z', "compression-level", "[LEVEL]",
	  "compress with zstd, at a level from 1 (the default) to 22" },
	{ OPTION_NO_NAMES, 0, "no-names", NULL,
	  "don't store the names of sampled code; converting then needs the binaries" },
	{ OPTION_CONTROL, 0, "control", "CHANNEL",
	  "take enable, disable, evlist, ping, snapshot and stop from fd:N[,ACK] or "
	  "fifo:PATH[,ACK]" },
	{ OPTION_CLOCK, 'k', "clockid", "CLOCK",
	  "monotonic (the default), monotonic_raw, realtime, boottime or tai" },
	{ OPTION_ADDRESSES, 'd', "data", NULL, "add the address of the data to each sample" },
	{ OPTION_WITH_PERIOD, 'P', "period", NULL, "add the period, also when it is fixed" },
	{ OPTION_RAW, 'R', "raw-samples", NULL, "add the event's raw data" },
	{ OPTION_WEIGHT, 'W', "weight", NULL, "add the cost that the hardware gives" },
	{ OPTION_SAMPLE_CPU, 0, "sample-cpu", NULL, "add the CPU" },
	{ OPTION_SWITCHES, 0, "switch-events", NULL, "record each context switch" },
	{ OPTION_USER, 0, "all-user", NULL, "sample user mode only" },
	{ OPTION_KERNEL, 0, "all-kernel", NULL, "sample kernel mode only" },
	{ OPTION_QUIET, 'q', "quiet", NULL, "print nothing but errors" },
	{ 0 },
};

static const struct cli_option accepted_options[] = {
	{ OPTION_ALWAYS_SO, 'T', "timestamp", NULL, "no effect: samples always have their time" },
	{ OPTION_ALWAYS_SO + 1, 'N', "no-buildid-cache", NULL,
	  "no effect: no binary is copied; see 'pconv pack'" },
	{ OPTION_ALWAYS_SO + 2, 'B', "no-buildid", NULL,
	  "no effect: build ids cost no time, and are always recorded" },
	{ OPTION_ALWAYS_SO + 3, 0, "buildid-mmap", NULL,
	  "no effect: mappings always have their build ids" },
	{ 0 },
};

struct invocation {
	struct record_options record;
	bool has_call_graph, wants_frame_pointers, wants_runtimes, is_quiet;
};

/* A bare number counts in `unit`. */
static size_t parse_size(const struct cli_args *args, size_t unit)
{
	uint64_t size;
	if (!cli_read_size(args->value, unit, &size) || size > LARGEST_SIZE)
		cli_usage_error(args, "--%s takes a size such as 128 or 4M, up to 1G, not '%s'",
				args->option->name, args->value);
	return (size_t)size;
}

static clockid_t parse_clock(const struct cli_args *args)
{
	static const struct {
		const char *name;
		clockid_t id;
	} clocks[] = {
		{ "monotonic", CLOCK_MONOTONIC },
		{ "mono", CLOCK_MONOTONIC },
		{ "monotonic_raw", CLOCK_MONOTONIC_RAW },
		{ "raw", CLOCK_MONOTONIC_RAW },
		{ "realtime", CLOCK_REALTIME },
		{ "real", CLOCK_REALTIME },
		{ "boottime", CLOCK_BOOTTIME },
		{ "boot", CLOCK_BOOTTIME },
		{ "tai", CLOCK_TAI },
	};
	const char *name = args->value;
	if (!strncasecmp(name, "CLOCK_", strlen("CLOCK_")))
		name += strlen("CLOCK_");
	uint64_t number;
	bool is_number = text_to_u64(name, 10, &number);
	for (size_t i = 0; i < COUNT_OF(clocks); i++)
		if (is_number ? number == (uint64_t)clocks[i].id
			      : !strcasecmp(name, clocks[i].name))
			return clocks[i].id;
	cli_usage_error(args, "unknown clock '%s'; choose %s", args->value, args->option->help);
}

static void take_sampling_option(const struct cli_args *args, int id, struct sampling *sampling)
{
	switch (id) {
	case OPTION_FREQUENCY:
		sampling->frequency = !strcmp(args->value, "max") ? HIGHEST_FREQUENCY
								  : cli_number(args, 1, INT32_MAX);
		break;
	case OPTION_PERIOD:
		sampling->period = cli_number(args, 1, INT64_MAX);
		break;
	case OPTION_CLOCK:
		sampling->clock = parse_clock(args);
		sampling->has_clock = true;
		break;
	case OPTION_ADDRESSES:
		sampling->fields |= SAMPLE_ADDR | SAMPLE_DATA_SRC;
		break;
	case OPTION_WITH_PERIOD:
		sampling->fields |= SAMPLE_PERIOD;
		break;
	case OPTION_RAW:
		sampling->fields |= SAMPLE_RAW | SAMPLE_CPU;
		break;
	case OPTION_WEIGHT:
		sampling->fields |= SAMPLE_WEIGHT;
		break;
	case OPTION_SAMPLE_CPU:
		sampling->fields |= SAMPLE_CPU;
		break;
	default:
		sampling->wall |= id == OPTION_WALL || id == OPTION_OFF_CPU;
		sampling->switch_events |= id == OPTION_SWITCHES || sampling->wall;
		sampling->user_only |= id == OPTION_USER;
		sampling->kernel_only |= id == OPTION_KERNEL;
		sampling->user_chains_only |= id == OPTION_USER_CHAINS;
		sampling->kernel_chains_only |= id == OPTION_KERNEL_CHAINS;
	}
}

static void take_option(const struct cli_args *args, int id, struct invocation *invocation)
{
	struct record_options *record = &invocation->record;
	struct error err;
	switch (id) {
	case OPTION_FILE:
		record->output = args->value;
		break;
	case OPTION_CALL_GRAPH:
		if (!call_graph_parse(&record->session.sampling.call_graph, args->value, &err))
			cli_usage_error(args, "%s", err.message);
		invocation->has_call_graph = true;
		break;
	case OPTION_FRAME_POINTERS:
		invocation->wants_frame_pointers = true;
		break;
	case OPTION_RUNTIMES:
		invocation->wants_runtimes = true;
		break;
	case OPTION_RING:
		record->session.ring_size = parse_size(args, ring_page_size());
		break;
	case OPTION_WAKEUP:
		record->session.wakeup_bytes = (uint32_t)parse_size(args, 1);
		break;
	case OPTION_COMPRESS:
		record->zstd_level = args->value ? (int)cli_number(args, 0, HIGHEST_ZSTD_LEVEL) : 1;
		break;
	case OPTION_NO_NAMES:
		record->leaves_out_names = true;
		break;
	case OPTION_CONTROL:
		record->control = args->value;
		break;
	case OPTION_QUIET:
		invocation->is_quiet = true;
		cli_set_quiet();
		break;
	default:
		take_sampling_option(args, id, &record->session.sampling);
	}
}

static void parse_options(struct cli_args *args, struct cli_target *target,
			  struct invocation *invocation)
{
	for (int id; (id = cli_next_target_option(args, target));)
		if (!cli_take_rotation_option(args, id, &invocation->record.rotation))
			take_option(args, id, invocation);
	cli_check_rotation(args, &invocation->record.rotation, invocation->record.output);

	struct session_options *session = &invocation->record.session;
	if (session->sampling.frequency && session->sampling.period)
		cli_usage_error(args, "-F and -c both set the rate; choose one");
	if (session->sampling.user_only && session->sampling.kernel_only)
		cli_usage_error(args, "--all-user and --all-kernel leave nothing to sample");
	if (invocation->wants_runtimes && !target->request.command)
		cli_usage_error(
			args,
			"--runtimes needs a command to start; it can't change a process that runs");
	if (!invocation->has_call_graph)
		session->sampling.call_graph.mode = invocation->wants_frame_pointers
							    ? CALL_GRAPH_FP
							    : record_default_call_graph();
	session->target = target->request;
	session->events = &target->events;
	session->event_count = target->events != NULL;
}

/* Parsing moves the words about, so the file's command line is copied first. NULL if no memory. */
static char **copy_command_line(char *const *arguments)
{
	size_t count = 0;
	while (arguments[count])
		count++;
	char **words = calloc(count + 3, sizeof *words);
	if (words) {
		words[0] = "pconv";
		words[1] = "record";
		memcpy(words + 2, arguments, count * sizeof *words);
	}
	return words;
}

static bool set_up_runtimes(struct runtime_setup *setup, struct child_origin *origin,
			    struct error *err)
{
	if (!runtime_setup_make(setup, environ, err))
		return false;
	origin->environment = setup->environment.items;
	notify(&cli_notifier, NOTICE_NOTE, "the command and its children run with:%s",
	       buffer_text(&setup->account));
	return true;
}

static int run(struct cli_args *args)
{
	struct child_origin origin;
	child_origin_save(&origin);
	char **command_line = copy_command_line(args->rest);
	struct invocation invocation = { .record = {
						 .session.notifier = &cli_notifier,
						 .session.may_raise_limits = true,
						 .origin = &origin,
						 .output = "perf.data",
						 .command_line = command_line,
					 } };
	SCOPED(cli_target) struct cli_target target = { 0 };
	parse_options(args, &target, &invocation);

	/* A write that fails must be an error to report, after the file is completed. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	struct error err;
	int status = EXIT_RUNNER_FAILED;
	SCOPED(runtime_setup) struct runtime_setup runtimes = { 0 };
	if ((command_line || FAIL_MEMORY(&err)) &&
	    (!invocation.wants_runtimes || set_up_runtimes(&runtimes, &origin, &err)) &&
	    (!rotation_has_stretches(&invocation.record.rotation) ||
	     cli_pipe_requests(&invocation.record.request_fd, &err)) &&
	    cli_pipe_interrupts(&invocation.record.stop_fd, &err))
		status = cli_run_recorder(&invocation.record, invocation.is_quiet);
	else
		cli_fail(&err);
	free(command_line);
	return status;
}

const struct cli_command command_record = {
	.name = "record",
	.summary = "sample a program or the machine into a perf.data",
	.operands = "[-- COMMAND [ARGUMENT...]]",
	.description =
		"Samples a command with all its threads and children, running processes, or whole "
		"CPUs. The file opens in perf too. An earlier file of that name is kept, as "
		"FILE.old or FILE-TIMESTAMP.old.\n"
		"By default stacks are unwound while recording, so programs without frame pointers "
		"get whole stacks in a small file. The event is cycles, or cpu-clock where there "
		"is no cycle counter. The names of the sampled code are stored too, so the file "
		"can be converted after a rebuild or on another machine.\n"
		"To leave it running, --switch-output divides the run into files FILE.TIMESTAMP, "
		"and "
		"--keep holds only the last moments, in memory. With either, SIGUSR2 asks for a "
		"file.\n"
		"Recording ends with the command or the processes, after --duration, or on Ctrl-C. "
		"The exit status is the command's; 125 if recording failed; 126 or 127 if the "
		"command could not run.",
	.examples = "pconv record -- ./app --its-flag\n"
		    "pconv record -p 1234 --duration 10\n"
		    "pconv record --wall -- ./server\n"
		    "pconv record -e page-faults -c 1 -g -- ./app\n"
		    "pconv record -a -F 99 -z --switch-output=1m --switch-max-files 60\n"
		    "pconv record --keep 30s -- ./server\n"
		    "pconv record -o - -- ./app | pconv to-folded -",
	.options = { options, cli_rotation_options, cli_target_options, accepted_options },
	.runs_program = true,
	.run = run,
};
