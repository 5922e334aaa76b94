/*
 * summary: the samples of one or more recordings, added up by stack and named.
 *
 * It owns all that it points to, so it outlives readers and modules. Text may hold any bytes.
 * The order of every array follows from the recordings alone.
 */
#pragma once

#include "base/intern.h"
#include "symbols/module.h"

enum location_kind {
	LOCATION_USER,
	LOCATION_KERNEL,
	LOCATION_JIT,
	LOCATION_TRUNCATED, /* stands for the missing callers of a cut stack */
};

struct summary_event {
	const char *name;
	bool counts_nanoseconds;
	uint64_t samples, weight;
};

/* `pid` and `tid` are -1 unless the summary was asked to keep them apart. */
struct summary_thread {
	const char *comm;
	int32_t pid, tid;
};

struct summary_module {
	const char *path, *name;
	struct build_id build_id;
};

/* One place in the code. */
struct summary_location {
	enum location_kind kind;
	bool is_caller;	  /* reached by a return address, which is `offset` + 1 */
	uint32_t module;  /* NO_INDEX where nothing was mapped */
	uint64_t offset;  /* in the module, or else the address; within the call for a caller */
	uint64_t address; /* as first seen in a chain */
	uint32_t first_frame, frame_count; /* in `frames`, innermost first; none without a name */
};

/*
 * A stack is its leaf's location under the stack of its callers, which has a lower index.
 * Callers are shared, but rows that differ in more than their stack may each have their own leaf.
 */
struct stack_node {
	uint32_t parent; /* NO_INDEX for the outermost */
	uint32_t location;
};

/* No two rows have the same first four fields. */
struct summary_row {
	uint32_t event, thread, stack;
	uint32_t slice; /* of time; 0 unless asked for */
	uint64_t samples, weight;
};

struct summary {
	ARRAY(struct summary_event) events; /* those with samples, in the recordings' order */
	ARRAY(struct summary_thread) threads;
	ARRAY(struct summary_module) modules;
	ARRAY(struct source_frame) frames;
	ARRAY(struct summary_location) locations;
	ARRAY(struct stack_node) stacks;
	ARRAY(struct summary_row) rows;

	/* Times count from each recording's first sample. */
	uint64_t slice_ns, duration_ns;
	uint64_t start_wall_ns; /* since the epoch; 0 when unknown */

	uint64_t lost_samples;
	struct intern text; /* equal strings above are equal pointers */
};

/* What to keep apart. Less makes a smaller summary. */
struct summary_detail {
	bool pids, tids;
	bool time;	/* cut the rows into at most SUMMARY_MOST_SLICES slices */
	bool addresses; /* those where nothing was mapped; else they are all 0 */
	bool one_event; /* only the first event with samples, unless the filter names one */
};

enum {
	SUMMARY_MOST_SLICES = 128,
};

void summary_free(struct summary *summary);
