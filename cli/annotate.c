#include "jobs/annotate.h"
#include "base/scoped.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/output.h"
#include "cli/terminal.h"

enum {
	OPTION_ASM = 1,
	OPTION_CONTEXT,
	OPTION_ALL,
	OPTION_JSON,
};

static const struct cli_option annotate_options[] = {
	{ OPTION_ASM, 0, "asm", NULL, "show instructions, through llvm-objdump or objdump" },
	{ OPTION_CONTEXT, 0, "context", "N",
	  "show N lines or instructions on each side of a hot one" },
	{ OPTION_ALL, 0, "all", NULL, "leave out no cold part" },
	{ OPTION_JSON, 0, "json", NULL, "write one JSON object, with every line that has weight" },
	{ 0 },
};

struct job {
	const struct input_options *input;
	struct annotate_options options;
};

static bool write_text(void *context, struct buffer *text, struct error *err)
{
	const struct job *job = context;
	return annotate(job->input, &job->options, text, err);
}

static int run(struct cli_args *args)
{
	SCOPED(input) struct cli_input input = { .leading_operands = 1 };
	struct job job = { &input.options };
	struct annotate_options *options = &job.options;
	for (int id; (id = cli_next_input_option(args, &input));) {
		options->shows_instructions |= id == OPTION_ASM;
		options->as_json |= id == OPTION_JSON;
		options->layout.shows_all |= id == OPTION_ALL;
		options->layout.has_context |= id == OPTION_CONTEXT;
		if (id == OPTION_CONTEXT)
			options->layout.context = (uint32_t)cli_number(args, 0, 1000000);
	}
	if (!args->operand_count || !args->operands[0][0])
		cli_usage_error(args, "name a function; 'pconv report' lists the hottest");
	options->function = args->operands[0];
	options->layout.style = cli_text_style(input.output);
	return cli_run_paged(input.output, write_text, &job);
}

const struct cli_command command_annotate = {
	.name = "annotate",
	.summary = "show a function's source or instructions with their weights",
	.operands = "FUNCTION [FILE...]",
	.description =
		"Shows the hot parts of one function's source. A line's self weight was spent on "
		"that line, and its total also in what the line calls. Code that was inlined "
		"follows at its own lines, and counts in the total of the line that calls it.\n"
		"FUNCTION is a whole name, a short one or a unique part of one. Lines need debug "
		"information, which a recording keeps. Instructions need the recorded binary.",
	.examples = "pconv annotate parse_line\n"
		    "pconv annotate --asm '[libz.so.1+0x5a10]' run.data\n"
		    "pconv annotate --source-prefix /build/app=$HOME/app Parser::next",
	.options = { annotate_options, cli_prefix_options, cli_source_options, cli_output_options,
		     cli_sample_options, cli_symbol_options, cli_salvage_options },
	.run = run,
};
