#include "base/scoped.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/output.h"
#include "jobs/convert.h"

enum {
	OPTION_WEIGHT = 1,
	OPTION_PID,
	OPTION_TID,
	OPTION_KERNEL,
	OPTION_JIT,
	OPTION_ALL,
	OPTION_ADDRS,
	OPTION_EVENT_FILTER,
	OPTION_INLINE,
	OPTION_CONTEXT,
	OPTION_SRCLINE,
	OPTION_BASE,
	OPTION_NORMALIZE,
};

static const struct cli_option options[] = {
	{ OPTION_WEIGHT, 0, "weight", "period|samples",
	  "sum the periods (the default), or count the samples" },
	{ OPTION_BASE, 0, "base", "FILE",
	  "compare with FILE: each line gets its weight there, then its weight here" },
	{ OPTION_NORMALIZE, 0, "normalize", NULL, "scale the base's weights to the same total" },
	{ OPTION_PID, 0, "pid", NULL, "start each stack with comm-PID" },
	{ OPTION_TID, 0, "tid", NULL, "start each stack with comm-PID/TID" },
	{ OPTION_KERNEL, 0, "kernel", NULL, "mark kernel frames with _[k]" },
	{ OPTION_JIT, 0, "jit", NULL, "mark JIT frames with _[j]" },
	{ OPTION_ALL, 0, "all", NULL, "both --kernel and --jit" },
	{ OPTION_INLINE, 0, "inline", NULL, "mark inlined frames with _[i]" },
	{ OPTION_SRCLINE, 0, "srcline", NULL, "add :file:line to frames" },
	{ OPTION_CONTEXT, 0, "context", NULL, "the same as --srcline" },
	{ OPTION_ADDRS, 0, "addrs", NULL, "show the address in frames that have no name" },
	{ OPTION_EVENT_FILTER, 0, "event-filter", "NAME", "the same as --event" },
	{ 0 },
};

struct job {
	const struct input_options *input;
	struct folded_options folded;
	const char *base;
};

static bool convert(void *context, struct output *out, struct error *err)
{
	const struct job *job = context;
	return convert_to_folded(job->input, job->folded, job->base, out, err);
}

/* In perf script, these two flags choose samples. */
static void refuse_ids_as_file(const struct cli_args *args)
{
	const char *next = *args->rest, *flag = args->option->name;
	if (next && next[0] != '-' && next[0] && !next[strspn(next, "0123456789,-")] &&
	    access(next, F_OK))
		cli_usage_error(
			args,
			"--%s takes no value, and there is no file '%s'; did you mean --%ss %s?",
			flag, next, flag, next);
}

static int run(struct cli_args *args)
{
	SCOPED(input) struct cli_input input = { 0 };
	struct job job = { .input = &input.options };
	struct label_style *style = &job.folded.style;
	for (int id; (id = cli_next_input_option(args, &input));) {
		job.folded.pids |= id == OPTION_PID;
		job.folded.tids |= id == OPTION_TID;
		job.folded.normalize |= id == OPTION_NORMALIZE;
		style->mark_kernel |= id == OPTION_KERNEL || id == OPTION_ALL;
		style->mark_jit |= id == OPTION_JIT || id == OPTION_ALL;
		style->mark_inlined |= id == OPTION_INLINE;
		style->addresses |= id == OPTION_ADDRS;
		style->lines |= id == OPTION_SRCLINE || id == OPTION_CONTEXT;
		if (id == OPTION_PID || id == OPTION_TID) {
			refuse_ids_as_file(args);
		} else if (id == OPTION_EVENT_FILTER) {
			cli_take_once(args, &input.options.filter.event);
		} else if (id == OPTION_BASE) {
			cli_take_once(args, &job.base);
		} else if (id == OPTION_WEIGHT) {
			job.folded.count_samples = !strcmp(args->value, "samples");
			if (!job.folded.count_samples && strcmp(args->value, "period") != 0)
				cli_usage_error(args, "--weight takes period or samples, not '%s'",
						args->value);
		}
	}
	cli_check_base(args, &input, job.base, job.folded.normalize);
	return cli_run_job(input.output, CLI_TEXT, convert, &job);
}

const struct cli_command command_to_folded = {
	.name = "to-folded",
	.summary = "write folded stacks, for flamegraph.pl and its kin",
	.operands = "[FILE...]",
	.description =
		"Writes a line for each distinct stack: comm;root;...;leaf WEIGHT. It takes the "
		"place of 'perf script | stackcollapse-perf.pl', and accepts that script's "
		"flags.\n"
		"The event is the first that has samples. Several recordings are merged.",
	.examples = "pconv to-folded --short-names --min-share 0.01 | flamegraph.pl > app.svg\n"
		    "pconv to-folded --comms worker --time +1,+2 run.data\n"
		    "pconv to-folded --base before.data --normalize after.data",
	.options = { cli_source_options, cli_output_options, cli_salvage_options, options,
		     cli_sample_options, cli_symbol_options },
	.run = run,
};
