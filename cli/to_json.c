#include "base/scoped.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/output.h"
#include "jobs/convert.h"

enum {
	OPTION_LINES = 1,
	OPTION_RECORDS,
};

static const struct cli_option options[] = {
	{ OPTION_LINES, 0, "lines", NULL, "one sample a line, for jq, DuckDB and Spark" },
	{ OPTION_RECORDS, 0, "records", NULL,
	  "every record with all its fields, one a line, in file order and without symbols" },
	{ 0 },
};

struct job {
	const struct input_options *input;
	bool lines, records;
};

static bool convert(void *context, struct output *out, struct error *err)
{
	const struct job *job = context;
	return job->records ? convert_to_records(job->input, out, err)
			    : convert_to_json(job->input, job->lines, out, err);
}

static int run(struct cli_args *args)
{
	SCOPED(input) struct cli_input input = { 0 };
	struct job job = { .input = &input.options };
	for (int id; (id = cli_next_input_option(args, &input));) {
		job.lines |= id == OPTION_LINES;
		job.records |= id == OPTION_RECORDS;
	}
	if (job.records && (filter_is_set(&input.options.filter) ||
			    shape_is_set(&input.options.shape) || input.options.label_count))
		cli_usage_error(args,
				"--records shows a recording as it is, so it takes no filters or "
				"labels; use --lines");
	return cli_run_job(input.output, CLI_TEXT, convert, &job);
}

const struct cli_command command_to_json = {
	.name = "to-json",
	.summary = "write samples, or all records, as JSON",
	.operands = "[FILE...]",
	.description =
		"Writes one document with the samples in time order: all that 'perf data convert "
		"--to-json' gives, and each sample's event and period, with unwound and inlined "
		"frames and their source lines.\n"
		"The files of one run of the recorder are one recording. The samples of other "
		"recordings follow one another.",
	.examples = "pconv to-json > app.json\n"
		    "pconv to-json --lines | jq -r '.callchain[0].symbol'\n"
		    "pconv to-json --records run.data",
	.options = { cli_source_options, cli_output_options, cli_salvage_options, options,
		     cli_sample_options, cli_symbol_options },
	.run = run,
};
