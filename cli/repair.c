#include "jobs/repair.h"

#include "base/scoped.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/messages.h"
#include "cli/output.h"

#include <inttypes.h>

struct job {
	struct reader_options input;
	struct repair_summary summary;
};

static bool repair(void *context, struct output *out, struct error *err)
{
	struct job *job = context;
	return repair_recording(job->input, out, &job->summary, err);
}

static int run(struct cli_args *args)
{
	SCOPED(input) struct cli_input input = { 0 };
	cli_next_input_option(args, &input);
	if (!input.output)
		cli_usage_error(args, "name the file to write with -o, or - for standard output");
	struct job job = { .input = cli_single_input(args, &input) };
	int status = cli_run_job(input.output, CLI_RECORDING, repair, &job);
	if (!status)
		notify(&cli_notifier, NOTICE_NOTE,
		       "wrote %" PRIu64 " samples in %" PRIu64 " records to %s",
		       job.summary.samples, job.summary.records, input.output);
	return status;
}

const struct cli_command command_repair = {
	.name = "repair",
	.summary = "make a whole perf.data from the whole records of a damaged one",
	.operands = "[FILE] -o OUT",
	.description =
		"Keeps what --salvage would use, and writes it as one plain perf.data that perf "
		"opens. "
		"The input is left as it is, and a warning says what was dropped.\n"
		"It also turns what perf can't open into what it can: archives, directories, newer "
		"kinds of compression, and recordings by simpleperf and hiperf. Records of types "
		"that "
		"perf 6.1 does not know are left out, and counted.",
	.examples = "pconv repair killed.data -o whole.data\n"
		    "pconv repair perf.data.gz -o perf.data && perf report",
	.options = { cli_output_options, cli_source_options },
	.run = run,
};
