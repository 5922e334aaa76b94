#include "base/scoped.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/output.h"
#include "jobs/firefox.h"

static bool write_timeline(void *context, struct output *out, struct error *err)
{
	const struct cli_input *input = context;
	bool is_gzipped = input->output && text_ends_with(input->output, ".gz");
	return convert_to_firefox(&input->options, is_gzipped, out, err);
}

static int run(struct cli_args *args)
{
	SCOPED(input) struct cli_input input = { 0 };
	cli_next_input_option(args, &input);
	return cli_run_job(input.output, CLI_BINARY, write_timeline, &input);
}

const struct cli_command command_to_firefox = {
	.name = "to-firefox",
	.summary = "write a timeline for the Firefox Profiler",
	.operands = "[FILE...]",
	.description =
		"Writes one recording, or the files of one run of the recorder, as JSON for "
		"profiler.firefox.com, gzipped if the output's name ends in .gz. Each thread has a "
		"track. Frames are named, so the viewer needs no symbol server.\n"
		"The samples are those of the first event that has any. Waits are also intervals, "
		"and tracepoints, forks and execs are markers.",
	.examples = "pconv to-firefox -o profile.json.gz\n"
		    "pconv to-firefox --comms postgres --time +10,+12 run.data -o part.json",
	.options = { cli_source_options, cli_output_options, cli_sample_options, cli_symbol_options,
		     cli_salvage_options },
	.run = run,
};
