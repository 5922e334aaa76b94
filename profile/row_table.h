/* row_table: adds up rows that have the same event, thread, slice and stack. Zeroed is empty. */
#pragma once

#include "base/key_sort.h"
#include "profile/sink.h"
#include "profile/summary.h"

struct row_table {
	ARRAY(struct summary_row) rows;	   /* in order of arrival */
	ARRAY(struct sample_place) firsts; /* of each row's earliest sample, if places are given */

	struct map contexts;	    /* by event, thread and slice */
	ARRAY(struct map) by_stack; /* for each context */
};

void row_table_free(struct row_table *table);

/* Frees all but `rows` and `firsts`. Nothing can be added afterwards. */
void row_table_close(struct row_table *table);

/* Rows that are added together wait for memory together. `places` is always NULL, or never. */
MUST_CHECK bool row_table_add(struct row_table *table, const struct summary_row *rows,
			      const struct sample_place *places, size_t count, struct error *err);

/* Makes each slice of time 2^`doublings` times as long, and joins the rows that then agree. */
MUST_CHECK bool row_table_widen(struct row_table *table, unsigned doublings, struct error *err);

/* Their times and numbers, earliest first, for the caller to free. NULL when memory runs out. */
struct numbered_key *sample_places_order(const struct sample_place *places, size_t count);
