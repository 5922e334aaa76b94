#include "base/scoped.h"
#include "base/text.h"
#include "convert/amount.h"
#include "convert/report.h"
#include "format/event.h"
#include "profile/short_name.h"

#include <stdio.h>

enum {
	MOST_IN_OVERVIEW = 5,
	LEAST_NAME_COLUMNS = 48, /* that a tree's branches leave */
	MOST_BRANCHES = 200,
	WIDTH_FOR_STATES_AND_MODULE = 110,
};

struct page {
	const struct report *report;
	const struct summary_event *event;
	struct text_style style;
	struct buffer *out;
	struct buffer line;
	struct text_table table;
};

static void drop_page(struct page *page)
{
	page->out->failed |= page->line.failed;
	buffer_free(&page->line);
	drop_text_table(&page->table);
}

static void end_line(struct page *page, enum tint tint)
{
	text_append_wrapped(page->out, page->style, tint, buffer_text(&page->line));
	page->line.size = 0;
}

static const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

static void append_heading(struct page *page)
{
	const struct report *report = page->report;
	const struct summary_event *event = page->event;
	struct buffer *line = &page->line;
	size_t left_out = report->summary.recordings_left_out;
	if (left_out)
		buffer_printf(line, "%zu of %zu recordings: ", report->input_count - left_out,
			      report->input_count);
	else if (report->input_count > 1)
		buffer_printf(line, "%zu recordings: ", report->input_count);
	else
		buffer_printf(line, "%s: ",
			      text_base_name(report->input)[0] ? text_base_name(report->input)
							       : report->input);
	if (!event || !event->samples) {
		buffer_append_text(line, "no samples");
		end_line(page, TINT_BOLD);
		return;
	}
	buffer_printf(line, "%s %s%s in %s sample%s", weight_text(event, event->weight).text,
		      event->counts_nanoseconds ? "of " : "", event->name,
		      count_of(event->samples).text, plural(event->samples));
	if (event->weight != report->unshaped_weight)
		buffer_printf(line, ", which is %s of all",
			      share_of(event->weight, report->unshaped_weight).text);
	for (size_t i = 0; i < report->label_count; i++)
		buffer_printf(line, ", %s=%s", report->labels[i].key, report->labels[i].value);
	end_line(page, TINT_BOLD);
}

/* One line, with as many of the largest as fit. */
static void append_overview(struct page *page, const char *title, const struct ranking *ranking)
{
	size_t count = 0, shown = 0;
	while (count < ranking->count && ranking->items[count].self)
		count++;
	buffer_append_text(&page->line, title);
	for (; shown < MIN(count, MOST_IN_OVERVIEW); shown++) {
		size_t before = page->line.size;
		buffer_printf(&page->line, "%s %s %s", shown ? "," : "", ranking->items[shown].name,
			      share_of(ranking->items[shown].self, page->event->weight).text);
		size_t columns = text_columns(buffer_text(&page->line)) +
				 (shown + 1 < count ? strlen(", and 1,000 more") : 0);
		if (shown && page->style.width && columns > page->style.width) {
			page->line.size = before;
			break;
		}
	}
	if (shown < count)
		buffer_printf(&page->line, ", and %s more", count_of(count - shown).text);
	end_line(page, TINT_NONE);
}

static void add_share(struct page *page, uint64_t weight, bool stands_out)
{
	uint64_t whole = page->event->weight;
	text_table_add(&page->table,
		       stands_out || !weight ? tint_of_share(weight, whole) : TINT_NONE,
		       share_of(weight, whole).text);
}

static void add_weight(struct page *page, uint64_t weight)
{
	text_table_add(&page->table, weight ? TINT_NONE : TINT_FAINT,
		       weight_text(page->event, weight).text);
}

static void add_id(struct page *page, int32_t id)
{
	char text[16];
	snprintf(text, sizeof text, "%d", id);
	text_table_add(&page->table, TINT_NONE, text);
}

/* Tables. */

static const char *module_text(const struct ranked *row)
{
	return row->is_thread		    ? "(thread)"
	       : row->is_in_several_modules ? "several"
	       : row->module		    ? row->module
					    : "";
}

static void append_rest(struct page *page, size_t shown)
{
	const struct report *report = page->report;
	uint64_t rest = 0;
	for (size_t i = shown; i < report->rows.count; i++)
		rest += report->rows.items[i].self;
	if (shown == report->rows.count)
		return;
	buffer_printf(&page->line, "and %s more", count_of(report->rows.count - shown).text);
	if (report->options->view == REPORT_TABLE && !rest)
		buffer_append_text(&page->line, ", with no self weight");
	else if (report->options->view == REPORT_TABLE)
		buffer_printf(&page->line, ", with %s in all",
			      share_of(rest, page->event->weight).text);
	buffer_append_text(&page->line, " (--limit 0 shows them)");
	end_line(page, TINT_FAINT);
}

/* Which columns a table has, beside the weight and the name. */
struct columns {
	enum rank_by by;
	bool has_total, has_total_weight;
	bool has_states, has_preempted;
	bool has_module;
};

static struct columns choose_columns(const struct page *page, size_t shown)
{
	const struct report *report = page->report;
	struct columns columns = { report->options->by };
	columns.has_total = columns.by != RANK_BY_THREAD && columns.by != RANK_BY_PROCESS;
	columns.has_total_weight = columns.has_total && report->options->sorts_by_total;
	columns.has_states = page->event->holds_waits && !page->event->has_unmarked_waits &&
			     !strcmp(page->event->name, WALL_EVENT_NAME);
	for (size_t i = 0; i < shown; i++)
		columns.has_preempted |= columns.has_states && report->rows.items[i].preempted;
	bool is_crowded = columns.has_states && page->style.width &&
			  page->style.width < WIDTH_FOR_STATES_AND_MODULE;
	columns.has_module = columns.by == RANK_BY_FUNCTION && !is_crowded;
	return columns;
}

static void add_columns(struct page *page, struct columns columns)
{
	struct text_table *table = &page->table;
	text_table_add_column(table, "self", COLUMN_NUMBER);
	text_table_add_column(table, "", COLUMN_NUMBER);
	if (columns.has_total)
		text_table_add_column(table, "total", COLUMN_NUMBER);
	if (columns.has_total_weight)
		text_table_add_column(table, "", COLUMN_NUMBER);
	if (columns.has_states) {
		text_table_add_column(table, "running", COLUMN_NUMBER);
		text_table_add_column(table, "blocked", COLUMN_NUMBER);
	}
	if (columns.has_preempted)
		text_table_add_column(table, "preempted", COLUMN_NUMBER);
	if (columns.has_module)
		text_table_add_column(table, "module", COLUMN_TEXT);
	if (!columns.has_total)
		text_table_add_column(table, "pid", COLUMN_NUMBER);
	if (columns.by == RANK_BY_THREAD)
		text_table_add_column(table, "tid", COLUMN_NUMBER);
	if (columns.by != RANK_BY_FUNCTION)
		text_table_add_column(table, rank_subject(columns.by), COLUMN_WHOLE);
	if (columns.by == RANK_BY_FUNCTION || columns.by == RANK_BY_LINE)
		text_table_add_column(table, "function", COLUMN_NAME);
}

static void add_cells(struct page *page, struct columns columns, const struct ranked *row)
{
	struct text_table *table = &page->table;
	add_share(page, row->self, true);
	add_weight(page, row->self);
	if (columns.has_total)
		add_share(page, row->total, columns.has_total_weight);
	if (columns.has_total_weight)
		add_weight(page, row->total);
	if (columns.has_states) {
		add_weight(page, row->self - row->waiting - row->unknown);
		add_weight(page, row->waiting - row->preempted);
	}
	if (columns.has_preempted)
		add_weight(page, row->preempted);
	if (columns.has_module)
		text_table_add(table, TINT_FAINT, module_text(row));
	if (!columns.has_total)
		add_id(page, row->pid);
	if (columns.by == RANK_BY_THREAD)
		add_id(page, row->tid);
	if (columns.by == RANK_BY_LINE)
		text_table_add(table, row->file ? TINT_NONE : TINT_FAINT,
			       row->file	? row->name
			       : row->is_marker ? module_text(row)
						: "no line");
	text_table_add(table, TINT_NONE,
		       row->function ? row->function
		       : row->comm   ? row->comm
				     : row->name);
}

static void append_table(struct page *page, size_t shown)
{
	struct columns columns = choose_columns(page, shown);
	add_columns(page, columns);
	for (size_t i = 0; i < shown; i++)
		add_cells(page, columns, &page->report->rows.items[i]);
	text_table_write(&page->table, page->style, page->out);
	append_rest(page, shown);
}

static void append_calls(struct page *page, size_t shown)
{
	const struct report *report = page->report;
	const struct ranked *function = report->function;
	const struct summary_event *event = page->event;
	bool of_callers = report->options->view == REPORT_CALLERS;
	name_append_fitted(&page->line, function->name,
			   page->style.width ? page->style.width : SIZE_MAX);
	text_append_tinted(page->out, page->style, TINT_BOLD, buffer_text(&page->line));
	buffer_append_text(page->out, "\n");
	page->line.size = 0;
	buffer_printf(&page->line, "total %s (%s), self %s (%s)",
		      share_of(function->total, event->weight).text,
		      weight_text(event, function->total).text,
		      share_of(function->self, event->weight).text,
		      weight_text(event, function->self).text);
	end_line(page, TINT_NONE);
	buffer_append_text(page->out, "\n");
	if (!shown) {
		buffer_append_text(page->out,
				   of_callers ? "No sample has a caller of it.\n"
					      : "No sample has a function that it calls.\n");
		return;
	}

	struct text_table *table = &page->table;
	text_table_add_column(table, "of it", COLUMN_NUMBER);
	text_table_add_column(table, "", COLUMN_NUMBER);
	text_table_add_column(table, "of all", COLUMN_NUMBER);
	text_table_add_column(table, "module", COLUMN_TEXT);
	text_table_add_column(table, of_callers ? "caller" : "callee", COLUMN_NAME);
	for (size_t i = 0; i < shown; i++) {
		const struct ranked *row = &report->rows.items[i];
		text_table_add(table, tint_of_share(row->total, function->total),
			       share_of(row->total, function->total).text);
		add_weight(page, row->total);
		add_share(page, row->total, false);
		text_table_add(table, TINT_FAINT, module_text(row));
		text_table_add(table, TINT_NONE, row->name);
	}
	text_table_write(table, page->style, page->out);
	append_rest(page, shown);
	if (report->rows.without_caller) {
		buffer_printf(&page->line, "In %s of it, the stack has no caller above it.",
			      share_of(report->rows.without_caller, function->total).text);
		end_line(page, TINT_NONE);
	}
}

/* The tree. An only callee stands straight under its caller, so that deep stacks fit. */

struct branching {
	ARRAY(uint32_t) levels; /* for each depth: how many forks lie above its callees */
	ARRAY(bool) goes_on;	/* for each level: whether another branch follows */
};

static bool draw_branches(struct page *page, struct branching *branching,
			  const struct hot_call *call)
{
	size_t depth = branching->levels.count = MIN(call->depth, branching->levels.count);
	uint32_t level = depth ? branching->levels.items[depth - 1] : 0;
	branching->goes_on.count = level;
	if (!ARRAY_PUSH(&branching->levels, level + !call->is_only) ||
	    !ARRAY_PUSH(&branching->goes_on, !call->is_last))
		return false;
	/* Past this many forks a number stands for the branches. */
	size_t width = page->style.width;
	size_t most = !width			       ? MOST_BRANCHES
		      : width > LEAST_NAME_COLUMNS + 8 ? (width - LEAST_NAME_COLUMNS) / 2
						       : 4;
	for (size_t i = 0; i < (level > most ? most - 2 : level); i++)
		buffer_append_text(&page->line,
				   branching->goes_on.items[i] ? "\xe2\x94\x82 " : "  ");
	if (level > most)
		buffer_printf(&page->line, "%u ", level);
	if (!call->is_only)
		buffer_append_text(&page->line, call->is_last ? "\xe2\x94\x94 " : "\xe2\x94\x9c ");
	return true;
}

static void append_tree(struct page *page)
{
	const struct hot_tree *tree = &page->report->tree;
	struct text_table *table = &page->table;
	text_table_add_column(table, "total", COLUMN_NUMBER);
	text_table_add_column(table, "", COLUMN_NUMBER);
	text_table_add_column(table, "self", COLUMN_NUMBER);
	text_table_add_column(table, "function", COLUMN_NAME);
	struct branching branching = { 0 };
	size_t shown = report_shown(page->report, tree->count);
	for (size_t i = 0; i < shown && !page->line.failed; i++) {
		const struct hot_call *call = &tree->items[i];
		add_share(page, call->total, true);
		add_weight(page, call->total);
		text_table_add(table, tint_of_share(call->self, page->event->weight),
			       call->self ? share_of(call->self, page->event->weight).text : "");
		page->line.failed |= !draw_branches(page, &branching, call);
		text_table_add_after(table, buffer_text(&page->line), TINT_NONE, call->name);
		page->line.size = 0;
	}
	free(branching.levels.items);
	free(branching.goes_on.items);
	text_table_write(table, page->style, page->out);
	if (shown < tree->count)
		buffer_printf(&page->line, "and %s more (--limit 0 shows them)",
			      count_of(tree->count - shown).text);
	else if (!page->report->options->has_whole_tree)
		buffer_printf(&page->line,
			      "Calls under 0.%d%% are left out (--min-share sets that).",
			      TREE_LEAST_PER_MILLE);
	if (page->line.size)
		end_line(page, TINT_FAINT);
}

void report_append_text(const struct report *report, struct buffer *out)
{
	const struct report_options *options = report->options;
	const struct summary *summary = &report->summary;
	SCOPED(page)
	struct page page = { report, summary->events.count ? summary->events.items : NULL,
			     options->style, out };
	append_heading(&page);
	if (!page.event || !page.event->samples)
		return;
	if (options->has_overview) {
		append_overview(&page, "Modules:", &report->modules);
		append_overview(&page, "Threads:", &report->threads);
	}
	buffer_append_text(out, "\n");
	size_t shown = report_shown(report, report->rows.count);
	if (options->view == REPORT_TREE)
		append_tree(&page);
	else if (options->view == REPORT_TABLE)
		append_table(&page, shown);
	else
		append_calls(&page, shown);
	if (options->has_overview) {
		buffer_append_text(&page.line,
				   "Next: --tree, --callers FUNCTION, or pconv annotate FUNCTION");
		end_line(&page, TINT_FAINT);
	}
}
