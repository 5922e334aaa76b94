#include "base/scoped.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/output.h"
#include "jobs/pprof.h"

enum {
	OPTION_PLAIN_TYPES = 1,
};

static const struct cli_option options[] = {
	{ OPTION_PLAIN_TYPES, 0, "plain-types", NULL,
	  "name sample types as Parca and Pyroscope need: cpu, cycles_u" },
	{ 0 },
};

struct pprof_job {
	const struct input_options *input;
	bool plain_types;
};

static bool write_profile(void *context, struct output *out, struct error *err)
{
	const struct pprof_job *job = context;
	return convert_to_pprof(job->input, job->plain_types, out, err);
}

static int run(struct cli_args *args)
{
	SCOPED(input) struct cli_input input = { 0 };
	struct pprof_job job = { &input.options };
	while (cli_next_input_option(args, &input))
		job.plain_types = true;
	return cli_run_job(input.output, CLI_BINARY, write_profile, &job);
}

const struct cli_command command_to_pprof = {
	.name = "to-pprof",
	.summary = "write a profile for pprof",
	.operands = "[FILE...]",
	.description =
		"Writes a gzipped profile in pprof's format, with function names, source lines, "
		"inlined frames, mappings and build ids, so that it can be read without the "
		"binaries. Several recordings are merged.\n"
		"Each event that has samples is a sample type, and the first is the default. "
		"Samples are labelled with comm, pid and tid, and with each --label.",
	.examples = "pconv to-pprof -o profile.pb.gz\n"
		    "pconv to-pprof --label host=web1 monday.data tuesday.data -o web1.pb.gz",
	.options = { cli_source_options, cli_output_options, options, cli_sample_options,
		     cli_symbol_options, cli_salvage_options },
	.run = run,
};
