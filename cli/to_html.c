#include "base/scoped.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/output.h"
#include "jobs/html.h"

enum {
	OPTION_TITLE = 1,
	OPTION_BASE,
	OPTION_NORMALIZE,
	OPTION_SOURCE,
};

static const struct cli_option html_options[] = {
	{ OPTION_TITLE, 0, "title", "TEXT", "the page's title (default: the files' names)" },
	{ OPTION_BASE, 0, "base", "FILE", "colour frames by how they changed since FILE" },
	{ OPTION_NORMALIZE, 0, "normalize", NULL, "scale the base to the same total" },
	{ OPTION_SOURCE, 0, "source", NULL,
	  "put the source around each sampled line into the page" },
	{ 0 },
};

struct html_job {
	const struct input_options *input;
	struct html_options options;
};

static bool write_page(void *context, struct output *out, struct error *err)
{
	const struct html_job *job = context;
	return convert_to_html(job->input, &job->options, out, err);
}

static int run(struct cli_args *args)
{
	SCOPED(input) struct cli_input input = { 0 };
	struct html_job job = { .input = &input.options };
	for (int id; (id = cli_next_input_option(args, &input));) {
		if (id == OPTION_TITLE)
			job.options.title = args->value;
		else if (id == OPTION_BASE)
			cli_take_once(args, &job.options.base);
		else if (id == OPTION_SOURCE)
			job.options.source = true;
		else
			job.options.normalize = true;
	}
	if (input.prefixes.count && !job.options.source)
		cli_usage_error(args, "--source-prefix needs --source");
	if (job.options.source && input.no_inline)
		cli_usage_error(args, "--source needs the lines that --no-inline leaves out");
	cli_check_base(args, &input, job.options.base, job.options.normalize);
	return cli_run_job(input.output, CLI_BINARY, write_page, &job);
}

const struct cli_command command_to_html = {
	.name = "to-html",
	.summary = "write an interactive flame graph",
	.operands = "[FILE...]",
	.description =
		"Writes one HTML file that works offline: a flame graph with zoom, search and an "
		"inverted view, a table of the hottest functions with their callers, callees and "
		"lines, and a choice of event, thread and range of time. Its address holds the "
		"view. Press ? in the page for its keys. Several recordings are merged.\n"
		"With --base, frames that grew are red and those that shrank are blue. Stacks "
		"that only the base has are drawn too.",
	.examples = "pconv to-html -o flame.html\n"
		    "pconv to-html --source -o flame.html\n"
		    "pconv to-html --base before.data --normalize after.data -o change.html",
	.options = { html_options, cli_prefix_options, cli_source_options, cli_output_options,
		     cli_sample_options, cli_symbol_options, cli_salvage_options },
	.run = run,
};
