/* report: what `report` shows, as text for a person or as JSON. */
#pragma once

#include "convert/label.h"
#include "convert/text_table.h"
#include "profile/hot_tree.h"
#include "profile/ranking.h"

enum report_view {
	REPORT_TABLE,
	REPORT_TREE,
	REPORT_CALLERS,
	REPORT_CALLEES,
};

/* Zeroed is the table of all functions by their own weight. */
struct report_options {
	enum report_view view;
	enum rank_by by;      /* of a table */
	const char *function; /* whose callers or callees, as typed */
	bool sorts_by_total;
	size_t limit;	     /* of rows; 0 for all */
	bool has_overview;   /* the text also has the main modules and threads */
	bool has_whole_tree; /* also what is under TREE_LEAST_PER_MILLE */
	bool as_json;
	struct text_style style;
};

/* Zeroed to start with. */
struct report {
	const struct report_options *options;
	const char *input; /* the name of the first */
	size_t input_count;
	const struct label *labels;
	size_t label_count;

	struct summary summary;
	uint64_t unshaped_weight;
	struct ranking rows; /* of every view but the tree */
	struct hot_tree tree;
	struct ranking functions;
	const struct ranked *function; /* the one of those that was asked for */
	struct ranking modules, threads;
};

enum {
	TREE_LEAST_PER_MILLE = 5,
};

static inline size_t report_shown(const struct report *report, size_t count)
{
	return report->options->limit ? MIN(report->options->limit, count) : count;
}

void report_append_text(const struct report *report, struct buffer *out);
void report_append_json(const struct report *report, struct buffer *out);
