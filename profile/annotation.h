/*
 * annotation: the weight of one function by source line, for a summary's first event.
 *
 * Its own lines weigh what they do in a ranking by line. Code that was inlined into it has lines of
 * its own, with only the weight that it has there. The summary must have lines and be `in_order`.
 */
#pragma once

#include "profile/ranking.h"

/* As in a ranking. */
struct own_and_total {
	uint64_t self, total;
};

struct annotated_line {
	uint32_t part;
	uint32_t line; /* 0 in a part without a file */
	struct own_and_total weight;
};

/* The lines that one function has in one file; or what it has in one module without a line. */
struct annotated_part {
	const char *function; /* valid UTF-8 without control characters */
	const char *file;     /* NULL for the latter. It may hold any bytes */
	uint32_t module;      /* the first that it was seen in, or NO_INDEX */
	enum location_kind kind;
	bool is_inlined; /* into the annotated function; else it is that one's own */
	uint32_t
		call_line; /* the line of that function which it is inlined at; 0 unless just one */
	struct own_and_total weight;
	const struct annotated_line *lines; /* in order */
	size_t line_count;
};

/* Zeroed is empty. It borrows the summary and the function. */
struct annotation {
	const struct summary *summary;
	const struct ranked *function;
	uint64_t inlined_self;		    /* the own weight of what was inlined into it */
	ARRAY(struct annotated_part) parts; /* its own first, and then the heaviest */
	ARRAY(struct annotated_line) lines;

	struct frame_labels labels;
	struct location_labels frames;
	uint32_t label;	 /* the function's */
	uint32_t *first; /* for each location: its outermost frame of the function, or its end */
};

/* Also for SCOPED(annotation). */
void drop_annotation(struct annotation *annotation);

/* `function` is from a ranking of `summary` by function. Drop it also after a failure. */
MUST_CHECK bool annotation_make(struct annotation *annotation, const struct summary *summary,
				const struct ranked *function, struct error *err);

/*
 * Weighs the function's code in any other division. `keys` stands beside the items of `frames`, and
 * only those from each location's `first` on are used. Gives `count` weights, to be freed; or NULL
 * when memory runs out.
 */
struct own_and_total *annotation_weigh(const struct annotation *annotation, const uint32_t *keys,
				       size_t count);
