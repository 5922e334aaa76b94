#include "jobs/report.h"
#include "base/scoped.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/output.h"
#include "cli/terminal.h"

enum {
	OPTION_BY = 1,
	OPTION_SORT,
	OPTION_LIMIT,
	OPTION_TREE,
	OPTION_CALLERS,
	OPTION_CALLEES,
	OPTION_JSON,
	OPTION_VERBOSE,
};

enum {
	USUAL_LIMIT = 15, /* with the lines around them, these fit a terminal of 24 */
};

static const struct cli_option report_options[] = {
	{ OPTION_BY, 0, "by", "function|module|thread|process|line",
	  "what a row stands for (default: function)" },
	{ OPTION_SORT, 0, "sort", "self|total",
	  "by a row's own weight (the default), or with that of all that it calls" },
	{ OPTION_LIMIT, 0, "limit", "N",
	  "at most N rows; 0 is all (default: 15, but all of a tree or of JSON)" },
	{ OPTION_TREE, 0, "tree", NULL,
	  "the call tree, without what is under 0.5%, or under --min-share if that is given" },
	{ OPTION_CALLERS, 0, "callers", "FUNCTION", "the functions that call FUNCTION" },
	{ OPTION_CALLEES, 0, "callees", "FUNCTION", "the functions that FUNCTION calls" },
	{ OPTION_JSON, 0, "json", NULL, "write one JSON object" },
	{ OPTION_VERBOSE, 'v', "verbose", NULL, "shorten no name" },
	{ 0 },
};

struct job {
	const struct input_options *input;
	struct report_options options;
	const char *view_flag; /* the one that chose the view */
};

static bool write_report(void *context, struct buffer *text, struct error *err)
{
	const struct job *job = context;
	return report_write(job->input, &job->options, text, err);
}

/* Exits with what to give instead, if the value is one of the keys of perf's --sort, or of --by. */
static void refuse_perfs_key(const struct cli_args *args)
{
	static const char *const keys[][2] = {
		{ "sym", "function" },	{ "function", "function" }, { "dso", "module" },
		{ "module", "module" }, { "comm", "thread" },	    { "tid", "thread" },
		{ "thread", "thread" }, { "pid", "process" },	    { "process", "process" },
		{ "srcline", "line" },	{ "line", "line" },
	};
	for (size_t i = 0; i < COUNT_OF(keys); i++)
		if (text_starts_with(args->value, keys[i][0]))
			cli_usage_error(args, "--%s does not take '%s'; did you mean --by %s?",
					args->option->name, args->value, keys[i][1]);
}

static enum rank_by parse_by(const struct cli_args *args)
{
	for (size_t i = 0; i <= RANK_BY_LINE; i++)
		if (!strcmp(args->value, rank_subject((enum rank_by)i)))
			return (enum rank_by)i;
	refuse_perfs_key(args);
	cli_usage_error(args, "--by takes function, module, thread, process or line, not '%s'",
			args->value);
}

static bool parse_sort(const struct cli_args *args)
{
	if (!strcmp(args->value, "self") || !strcmp(args->value, "total"))
		return args->value[0] == 't';
	refuse_perfs_key(args);
	cli_usage_error(args, "--sort takes self or total, not '%s'", args->value);
}

static void choose_view(const struct cli_args *args, struct job *job, enum report_view view)
{
	if (job->view_flag && job->view_flag != args->option->name)
		cli_usage_error(args, "--%s and --%s are different views; give one of them",
				job->view_flag, args->option->name);
	job->view_flag = args->option->name;
	job->options.view = view;
}

static int run(struct cli_args *args)
{
	SCOPED(input) struct cli_input input = { 0 };
	struct job job = { &input.options };
	struct report_options *options = &job.options;
	const char *by = NULL, *sort = NULL;
	bool has_limit = false, is_verbose = false;
	for (int id; (id = cli_next_input_option(args, &input));) {
		options->as_json |= id == OPTION_JSON;
		is_verbose |= id == OPTION_VERBOSE;
		if (id == OPTION_BY) {
			cli_take_once(args, &by);
			if ((options->by = parse_by(args)) != RANK_BY_FUNCTION)
				choose_view(args, &job, REPORT_TABLE);
		} else if (id == OPTION_SORT) {
			cli_take_once(args, &sort);
			options->sorts_by_total = parse_sort(args);
		} else if (id == OPTION_LIMIT) {
			options->limit = (size_t)cli_number(args, 0, UINT32_MAX);
			has_limit = true;
		} else if (id == OPTION_TREE) {
			choose_view(args, &job, REPORT_TREE);
		} else if (id == OPTION_CALLERS || id == OPTION_CALLEES) {
			choose_view(args, &job,
				    id == OPTION_CALLERS ? REPORT_CALLERS : REPORT_CALLEES);
			cli_take_once(args, &options->function);
		}
	}
	if (options->view == REPORT_TREE && sort && !options->sorts_by_total)
		cli_usage_error(args,
				"a tree is sorted by total weight, so --sort self can't apply");
	options->sorts_by_total |= !sort && options->function;
	if (!has_limit && !options->as_json && options->view != REPORT_TREE)
		options->limit = USUAL_LIMIT;
	options->has_overview = !job.view_flag && !options->as_json;
	options->has_whole_tree = input.has_least_share;
	options->style = cli_text_style(input.output);
	options->style.width = is_verbose ? 0 : options->style.width;
	return cli_run_paged(input.output, write_report, &job);
}

const struct cli_command command_report = {
	.name = "report",
	.summary = "show where the time goes",
	.operands = "[FILE...]",
	.description =
		"Shows the functions with the most weight. A row's self weight is that of the "
		"samples that were in it, and its total adds all that it called. In a table, a "
		"wait counts for "
		"the code that asked for it. Several recordings are merged.\n"
		"FUNCTION is a whole name, one without template arguments or scopes, or any part "
		"that only one name has.\n"
		"On a terminal the report is coloured, unless NO_COLOR is set, and goes through "
		"$PAGER if it is long.",
	.examples = "pconv report\n"
		    "pconv report --tree --focus parse_request\n"
		    "pconv report --callers malloc\n"
		    "pconv report --show '^py::'",
	.options = { report_options, cli_source_options, cli_output_options, cli_sample_options,
		     cli_symbol_options, cli_salvage_options },
	.run = run,
};
