/* frame_labels: what a flame graph calls the frames of each location. Equal labels have one number.
 */
#pragma once

#include "base/buffer.h"
#include "profile/summary.h"

enum frame_kind {
	FRAME_USER,
	FRAME_KERNEL,
	FRAME_JIT,
	FRAME_INLINED,
	FRAME_TRUNCATED, /* or "[no stack]", "[unknown state]" */
	FRAME_THREAD,
	FRAME_BLOCKED,
	FRAME_PREEMPTED,
};

struct label_style {
	bool folded;	    /* names are safe in a folded line, and labels don't differ by kind */
	bool joins_kinds;   /* only the latter */
	bool mark_kernel;   /* "_[k]" */
	bool mark_jit;	    /* "_[j]" */
	bool mark_inlined;  /* "_[i]" */
	bool addresses;	    /* in frames without a name */
	bool lines;	    /* ":file:line" */
	bool finds_waiters; /* sets each label's `only_waits` */
	bool java; /* "Ljava/Type;" loses its L, as stackcollapse-perf.pl has it for a JVM */
};

struct frame_label {
	const char *text; /* valid UTF-8 without control characters */
	uint32_t length;
	enum frame_kind kind;
	bool only_waits; /* on behalf of its caller: see frame_only_waits() */
};

/* Zeroed, apart from `style`, is empty. */
struct frame_labels {
	struct label_style style;
	ARRAY(struct frame_label);
	struct intern keys;
};

void frame_labels_free(struct frame_labels *labels);

/* The labels of each location of one summary, outermost first. */
struct location_labels {
	uint32_t *starts; /* in `items`, for each location and for the end */
	ARRAY(uint32_t);
};

void location_labels_free(struct location_labels *of_locations);

/* `of_locations` starts zeroed; free it also after a failure. */
MUST_CHECK bool frame_labels_add_locations(struct frame_labels *labels,
					   const struct summary *summary,
					   struct location_labels *of_locations, struct error *err);

/* Adds the label that `text` holds, as it is, and empties that. NO_INDEX when memory runs out. */
uint32_t frame_labels_add(struct frame_labels *labels, struct buffer *text, enum frame_kind kind);

/* Appends text as part of a frame in a folded line. */
void label_append_folded(struct buffer *out, const char *text);

/* The label in the zeroed style, for a frame that is in no summary. `frame` may be NULL. */
void label_append_plain(struct buffer *out, const struct source_frame *frame,
			enum location_kind kind, const char *module, uint64_t function_address);

/* Appends "[libz.so.1+0x5a10]". */
void label_append_unnamed(struct buffer *out, const char *module, uint64_t function_address);
