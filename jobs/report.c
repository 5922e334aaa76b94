#include "jobs/report.h"

#include "base/scoped.h"
#include "base/wide.h"
#include "jobs/summarize.h"
#include "profile/function_choice.h"

static void drop_report(struct report *report)
{
	drop_ranking(&report->rows);
	drop_hot_tree(&report->tree);
	drop_ranking(&report->functions);
	drop_ranking(&report->modules);
	drop_ranking(&report->threads);
	summary_free(&report->summary);
}

static bool read_input(struct report *report, struct input_options input, struct error *err)
{
	const struct report_options *options = report->options;
	struct summary *summary = &report->summary;
	input.symbols.split_unnamed = true;
	input.symbols.lines = options->by == RANK_BY_LINE;
	struct summary_detail detail = {
		.pids = options->by == RANK_BY_PROCESS,
		.tids = options->by == RANK_BY_THREAD,
		.in_order = options->by == RANK_BY_LINE,
		.one_event = true,
	};
	if (!summarize(&input, detail, summary, err))
		return false;
	report->unshaped_weight = summary->events.count ? summary->events.items[0].weight : 0;
	return summarize_shape(&input, &summary, 1, err);
}

static void warn_unless_lines(const struct ranking *lines, const struct notifier *notifier)
{
	for (size_t i = 0; i < lines->count; i++)
		if (lines->items[i].file)
			return;
	if (lines->count)
		notify(notifier, NOTICE_WARNING, "no sample has a source line\n%s",
		       HAVE_LIBDW ? "build the program with -g, and record it again"
				  : "this pconv was built without libdw, which reads them");
}

static bool analyse(struct report *report, const struct notifier *notifier, struct error *err)
{
	const struct report_options *options = report->options;
	const struct summary *summary = &report->summary;
	if (options->view == REPORT_TREE) {
		/* Rounded up, so that exactly that share is the least. */
		uint64_t whole = summary->events.count ? summary->events.items[0].weight : 0;
		uint64_t least = whole - scale_u64(whole, 1000 - TREE_LEAST_PER_MILLE, 1000);
		return hot_tree_make(&report->tree, summary, options->has_whole_tree ? 0 : least,
				     err);
	}
	if (options->view != REPORT_TABLE)
		return ranking_make(&report->functions, summary, RANK_BY_FUNCTION, err) &&
		       (report->function =
				function_choose(&report->functions, options->function, err)) &&
		       ranking_make_of_calls(&report->rows, summary, report->function->name,
					     options->view == REPORT_CALLERS ? CALLERS : CALLEES,
					     err);
	if (!ranking_make(&report->rows, summary, options->by, err))
		return false;
	if (options->by == RANK_BY_LINE)
		warn_unless_lines(&report->rows, notifier);
	return !options->has_overview ||
	       (ranking_make_without_totals(&report->modules, summary, RANK_BY_MODULE, err) &&
		ranking_make(&report->threads, summary, RANK_BY_THREAD, err));
}

bool report_write(const struct input_options *input, const struct report_options *options,
		  struct buffer *out, struct error *err)
{
	SCOPED(report)
	struct report report = { options, input_name(input, 0), input->path_count, input->labels,
				 input->label_count };
	if (!read_input(&report, *input, err) || !analyse(&report, input->notifier, err))
		return false;
	if (options->sorts_by_total)
		ranking_sort_by_total(&report.rows);
	(options->as_json ? report_append_json : report_append_text)(&report, out);
	return !out->failed || FAIL_MEMORY(err);
}
