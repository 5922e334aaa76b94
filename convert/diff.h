/* diff: a comparison as a table for a terminal, as Markdown, and as JSON. */
#pragma once

#include "convert/label.h"
#include "convert/text_table.h"
#include "profile/comparison.h"

struct diff_gate {
	bool is_set;
	uint64_t share; /* of the base's total, in billionths of a percent */
};

/* All that is shown. It borrows everything. */
struct diff {
	const struct runs *runs;
	const struct comparison *comparison;
	struct diff_gate gate;
	size_t limit; /* of rows; 0 is all */
	const struct label *labels;
	size_t label_count;

	/* Signs that files were given wrongly. Each may be NULL. */
	const char *repeated_file;  /* on one side, where it counts once */
	const char *shared_file;    /* on both sides */
	const char *misplaced_file; /* on the new side, though it is named like the base */
	const char *mixed_module;   /* see runs_match_names() */
};

static inline size_t diff_row_count(const struct diff *diff)
{
	size_t count = diff->comparison->rows.count;
	return diff->limit ? MIN(diff->limit, count) : count;
}

static inline const struct summary_event *diff_event(const struct diff *diff)
{
	return diff->runs->items[0].summary.events.items;
}

static inline size_t diff_run_count(const struct diff *diff, enum side side)
{
	return diff->comparison->total.sides[side].runs;
}

static inline bool diff_has_only_sampling_error(const struct diff *diff)
{
	return diff_run_count(diff, SIDE_BASE) == 1 && diff_run_count(diff, SIDE_NEW) == 1;
}

static inline bool diff_change_fails(const struct diff *diff, const struct change *change)
{
	return diff->gate.is_set &&
	       change_fails(change, &diff->comparison->total, diff->gate.share);
}

static inline bool diff_fails(const struct diff *diff)
{
	bool fails = diff_change_fails(diff, &diff->comparison->total);
	for (size_t i = 0; i < diff->comparison->rows.count; i++)
		fails |= diff_change_fails(diff, diff->comparison->rows.items[i].change);
	return fails;
}

/* Running out of memory shows in `out`. */
void diff_append_text(const struct diff *diff, struct text_style style, struct buffer *out);
void diff_append_markdown(const struct diff *diff, struct buffer *out);
void diff_append_json(const struct diff *diff, struct buffer *out);
