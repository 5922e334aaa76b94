#include "jobs/diff.h"
#include "base/scoped.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/messages.h"
#include "cli/output.h"
#include "cli/terminal.h"

#include <glob.h>

enum {
	OPTION_BASE = 1,
	OPTION_FAIL_ABOVE,
	OPTION_MARKDOWN,
	OPTION_JSON,
	OPTION_LIMIT,
	OPTION_VERBOSE,
};

enum {
	USUAL_LIMIT = 12, /* with the lines around them, these fit a terminal of 24 */
	MOST_PERCENT = 100000,
};

static const struct cli_option diff_flags[] = {
	{ OPTION_BASE, 0, "base", "FILE",
	  "a run from before the change, or a quoted pattern for several; may be repeated" },
	{ OPTION_FAIL_ABOVE, 0, "fail-above", "PERCENT",
	  "exit with 6 if the total or a function grew significantly, and by more than this share "
	  "of the base's total" },
	{ OPTION_MARKDOWN, 0, "markdown", NULL, "write a table for a pull request" },
	{ OPTION_JSON, 0, "json", NULL, "write one JSON object" },
	{ OPTION_LIMIT, 0, "limit", "N",
	  "at most N functions; 0 is all (default: 12, but all in JSON)" },
	{ OPTION_VERBOSE, 'v', "verbose", NULL, "shorten no name in the table" },
	{ 0 },
};

struct job {
	const struct input_options *input;
	struct diff_options options;
	ARRAY(const char *) bases;
	struct arena text;
	bool has_regressed;
};

static void drop_job(struct job *job)
{
	free(job->bases.items);
	arena_free(&job->text);
}

static bool write_diff(void *context, struct buffer *text, struct error *err)
{
	struct job *job = context;
	return diff_write(job->input, &job->options, text, &job->has_regressed, err);
}

/* A pattern that matches nothing stays as it is, to be reported as a missing file. */
static bool add_bases(struct job *job, const char *word)
{
	glob_t found = { 0 };
	int failure = access(word, F_OK) ? glob(word, 0, NULL, &found) : GLOB_NOMATCH;
	bool ok = !failure || (failure != GLOB_NOSPACE && ARRAY_PUSH(&job->bases, word));
	for (size_t i = 0; ok && !failure && i < found.gl_pathc; i++) {
		const char *path = found.gl_pathv[i];
		ok = (path = arena_text(&job->text, path, strlen(path))) &&
		     ARRAY_PUSH(&job->bases, path);
	}
	globfree(&found);
	return ok;
}

static void check_bases(const struct cli_args *args, const struct cli_input *input,
			const struct job *job)
{
	size_t from_standard_input = 0;
	if (!job->bases.count)
		cli_usage_error(args, "diff needs the runs from before the change: --base FILE");
	for (size_t i = 0; i < job->bases.count; i++) {
		cli_check_base(args, input, job->bases.items[i], false);
		if (!strcmp(job->bases.items[i], "-") && from_standard_input++)
			cli_usage_error(args, "standard input can be read only once");
	}
}

static void choose_form(const struct cli_args *args, struct job *job, enum diff_form form)
{
	if (job->options.form != DIFF_TEXT && job->options.form != form)
		cli_usage_error(args,
				"--markdown and --json are different forms; give one of them");
	job->options.form = form;
}

static int run(struct cli_args *args)
{
	SCOPED(input) struct cli_input input = { 0 };
	SCOPED(job) struct job job = { &input.options };
	struct diff_options *options = &job.options;
	const char *percent = NULL;
	bool has_limit = false, is_verbose = false;
	for (int id; (id = cli_next_input_option(args, &input));) {
		is_verbose |= id == OPTION_VERBOSE;
		if (id == OPTION_BASE && !add_bases(&job, args->value)) {
			cli_say("out of memory");
			return STATUS_SYSTEM;
		}
		if (id == OPTION_BASE) {
			options->is_base_before_file = *args->rest && **args->rest != '-';
		} else if (id == OPTION_FAIL_ABOVE) {
			cli_take_once(args, &percent);
			options->gate = (struct diff_gate){ true, cli_percent(args, MOST_PERCENT) };
		} else if (id == OPTION_LIMIT) {
			options->limit = (size_t)cli_number(args, 0, UINT32_MAX);
			has_limit = true;
		} else if (id == OPTION_MARKDOWN || id == OPTION_JSON) {
			choose_form(args, &job, id == OPTION_JSON ? DIFF_JSON : DIFF_MARKDOWN);
		}
	}
	check_bases(args, &input, &job);
	options->bases = job.bases.items;
	options->base_count = job.bases.count;
	if (!has_limit && options->form != DIFF_JSON)
		options->limit = USUAL_LIMIT;
	options->style = cli_text_style(input.output);
	options->style.width = is_verbose ? 0 : options->style.width;
	int status = cli_run_paged(input.output, write_diff, &job);
	if (status || !job.has_regressed)
		return status;
	/* The output may be in a file, and a log should still tell why its step failed. */
	if (input.output || options->form != DIFF_TEXT)
		cli_say("a significant growth is above --fail-above %s", percent);
	return STATUS_REGRESSED;
}

const struct cli_command command_diff = {
	.name = "diff",
	.summary = "compare runs from before and after a change",
	.operands = "--base FILE [--base FILE...] [FILE...]",
	.description =
		"Shows how each function's self weight has changed, and whether by more than the "
		"noise. Each file is one run, and the noise comes from the spread between runs: "
		"record about five of each side, in turns. With one run a side it is only sampling "
		"error.\n"
		"Functions are matched by name, so the program may be rebuilt. The status is 5 if "
		"the runs can't be compared: their events differ, or too much is lost or unnamed.",
	.examples = "pconv diff --base 'old*.data' new*.data\n"
		    "pconv diff --base 'old*.data' new*.data --fail-above 3 --markdown -o diff.md",
	.options = { diff_flags, cli_source_options, cli_output_options, cli_sample_options,
		     cli_symbol_options, cli_salvage_options },
	.run = run,
};
