/* folded_lines: the lines of a summary as codes, in order. Threads each make and sort a share. */
#pragma once

#include "convert/line_order.h"

struct thread_root {
	uint32_t label;
	bool is_java;
};

/* A summary with its labels. */
struct line_source {
	const struct summary *summary;
	struct thread_root *roots;		/* of each thread */
	struct location_labels of_locations[2]; /* as other threads name them, and as a JVM's do */
	bool counts_samples;			/* in place of their weights */
};

struct line {
	struct bytes code;
	uint64_t weight;
};

/* Some of the lines of one source. Equal ones may repeat, within a share and in others. */
struct line_share {
	struct line *lines;
	size_t count;
	struct arena codes;
};

/* Makes share `index` of `share_count`. False when memory runs out; free it then too. */
MUST_CHECK bool line_share_make(struct line_share *share, const struct line_source *source,
				const struct line_order *order, unsigned index,
				unsigned share_count);
void line_share_free(struct line_share *share);
