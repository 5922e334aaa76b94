/*
 * summary_index: adds to a summary, and finds what it holds already.
 * The calls that give an index give NO_INDEX on failure.
 */
#pragma once

#include "base/children.h"
#include "profile/summary.h"

enum {
	SUMMARY_MOST_ITEMS = 1 << 27, /* of stack nodes, and of rows */
	SUMMARY_QUEUED_ROWS = 64,
};

/* Counts on their way to a row. A `row.stack` of NO_INDEX is made from `leaf` if the row is new. */
struct row_addition {
	struct summary_row row;
	struct stack_node leaf;
};

/* Zeroed, apart from `summary`, is the index of an empty summary. */
struct summary_index {
	struct summary *summary;
	struct intern events, threads, modules, locations; /* numbered as in the summary */
	struct children stacks;
	struct map contexts;	/* the event, thread and slice of a row */
	ARRAY(struct map) rows; /* for each context, by leaf */
	struct row_addition queue[SUMMARY_QUEUED_ROWS];
	size_t queued;
};

void summary_index_free(struct summary_index *index);

uint32_t summary_add_event(struct summary_index *index, const char *name, bool counts_nanoseconds,
			   struct error *err);
uint32_t summary_add_thread(struct summary_index *index, struct summary_thread thread,
			    struct error *err);
uint32_t summary_add_module(struct summary_index *index, struct summary_module module,
			    struct error *err);
uint32_t summary_add_stack(struct summary_index *index, uint32_t parent, uint32_t location,
			   struct error *err);

/* Appends a copy of the frame, with copies of its text. */
MUST_CHECK bool summary_add_frame(struct summary *summary, struct source_frame frame,
				  struct error *err);

/* Adds the counts to the row with the same key, and to its event. Gives the row's stack. */
uint32_t summary_add_row(struct summary_index *index, const struct row_addition *addition,
			 struct error *err);

/* The same, but the row has them only after a flush. Rows that go together wait for memory once. */
MUST_CHECK bool summary_queue_row(struct summary_index *index, const struct row_addition *addition,
				  struct error *err);
MUST_CHECK bool summary_flush_rows(struct summary_index *index, struct error *err);

/* Frees what only adding stacks and rows needs. */
void summary_index_forget_rows(struct summary_index *index);

/* Doubles the length of a slice until it is at least `slice_ns`. */
MUST_CHECK bool summary_widen_slices(struct summary_index *index, uint64_t slice_ns,
				     struct error *err);

/*
 * Renames the events of `summary` to those of `model` that measure the same, as perf's
 * "cpu-clock:ppp" and another recorder's "cpu-clock" do.
 */
MUST_CHECK bool summary_align_events(struct summary *summary, const struct summary *model,
				     struct error *err);

/* The index of an event, or NO_INDEX. */
uint32_t summary_find_event(const struct summary *summary, const char *name);

/* Events are matched by name, and locations by module, offset and names. */
MUST_CHECK bool summary_merge(struct summary_index *index, const struct summary *other,
			      struct error *err);

/*
 * Keeps the events at the given indexes, in that order, and drops the rows of the others.
 * An index of the summary is of no use afterwards.
 */
MUST_CHECK bool summary_select_events(struct summary *summary, const uint32_t *events, size_t count,
				      struct error *err);
