#include "jobs/info.h"
#include "base/scoped.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/output.h"

enum {
	OPTION_JSON = 1,
	OPTION_VERBOSE,
};

static const struct cli_option options[] = {
	{ OPTION_JSON, 0, "json", NULL, "write one JSON object" },
	{ OPTION_VERBOSE, 'v', "verbose", NULL,
	  "add the counts of records and the header's features, and shorten nothing" },
	{ 0 },
};

struct job {
	const struct input_options *input;
	enum info_form form;
};

static bool describe(void *context, struct output *out, struct error *err)
{
	const struct job *job = context;
	return info_write(job->input, job->form, out, err);
}

static int run(struct cli_args *args)
{
	SCOPED(input) struct cli_input input = { 0 };
	struct job job = { &input.options, INFO_TEXT };
	for (int id; (id = cli_next_input_option(args, &input));)
		if (job.form != INFO_JSON)
			job.form = id == OPTION_JSON ? INFO_JSON : INFO_TEXT_IN_FULL;
	return cli_run_job(input.output, CLI_TEXT, describe, &job);
}

const struct cli_command command_info = {
	.name = "info",
	.summary = "show what a recording holds and how good it is",
	.operands = "[FILE...]",
	.description =
		"Shows a recording's start and end, events, processes and hottest functions. "
		"It ends with how much of the recording is lost, cut or unnamed, and what to do "
		"about that.\n"
		"Several files must be of one run of the recorder, and are shown as one.",
	.examples = "pconv info\n"
		    "pconv info --json run.data | jq .lost_samples",
	.options = { cli_source_options, cli_output_options, cli_salvage_options, options,
		     cli_sample_options, cli_symbol_options },
	.run = run,
};
