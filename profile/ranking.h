/*
 * ranking: where the weight of a summary's first event is, by function, module, thread, process or
 * line. Every table of such rows comes from here.
 *
 * Frames with one name are one function, inlined or not, as in a folded line. A wait is the own
 * weight of the code that asked for it: see waiters.h.
 */
#pragma once

#include "profile/frame_labels.h"

enum rank_by {
	RANK_BY_FUNCTION,
	RANK_BY_MODULE,
	RANK_BY_THREAD,	 /* by name alone, unless the summary keeps tids apart */
	RANK_BY_PROCESS, /* the summary keeps pids apart, but not tids */
	RANK_BY_LINE,	 /* it must have lines, and be `in_order` */
};

static inline const char *rank_subject(enum rank_by by)
{
	static const char *const subjects[] = { "function", "module", "thread", "process", "line" };
	return subjects[by];
}

struct ranked {
	const char *name; /* valid UTF-8 without control characters */
	uint64_t self;	  /* the weight of the samples that were in it */
	uint64_t total;	  /* and of those in what it called, each once */
	uint64_t self_samples;
	uint64_t waiting;   /* of `self`: the waits that it asked for */
	uint64_t preempted; /* of `waiting` */
	uint64_t unknown;   /* of `self`: neither waiting nor running */

	/* Of functions and lines. This text is the summary's, and may hold any bytes. */
	const char *module; /* NULL where there is none */
	bool is_in_several_modules;
	bool is_unnamed;
	bool is_marker; /* such as "[truncated]", or the name of a thread whose frames are all
			   hidden */
	bool is_thread; /* the latter */

	/* Of lines. Where the line is not known, a row stands for its function, and has no file. */
	const char *function; /* as `name` */
	const char *file;
	uint32_t line;

	/* Of threads and processes, whose `name` joins these as a folded line does. */
	const char *comm;
	int32_t pid, tid;
};

/* Zeroed is empty. It borrows text from the summary. */
struct ranking {
	ARRAY(struct ranked);	 /* the largest `self` first; none without samples */
	uint64_t without_caller; /* of callers: the weight in which the function is outermost */
	struct frame_labels labels;
	struct intern names;
};

/* Also for SCOPED(ranking). */
void drop_ranking(struct ranking *ranking);

/* In all of these, `ranking` starts zeroed; drop it also after a failure. */
MUST_CHECK bool ranking_make(struct ranking *ranking, const struct summary *summary,
			     enum rank_by by, struct error *err);

/* Quicker, as it looks at no callers. */
MUST_CHECK bool ranking_make_without_totals(struct ranking *ranking, const struct summary *summary,
					    enum rank_by by, struct error *err);

/*
 * By function, with names as folded lines spell them. `owners` gets, for each of the summary's
 * rows, the name of the function whose own weight that is.
 */
MUST_CHECK bool ranking_make_with_owners(struct ranking *ranking, const struct summary *summary,
					 const char **owners, struct error *err);

/*
 * The frame whose own weight a row is, as an index in the items of `labels`. For an event that
 * holds waits, the style of `names` must find waiters.
 */
uint32_t ranking_owner_of(const struct summary *summary, const struct frame_labels *names,
			  const struct location_labels *labels, const struct summary_row *row);

/* The row by module that a location counts for. `label` is that of one of its frames. */
const char *ranking_module_of(const struct summary *summary,
			      const struct summary_location *location, const char *label);

enum call_direction {
	CALLERS,
	CALLEES,
};

/*
 * The functions that call `function` directly, or that it calls. A row's `total` is the weight that
 * passes through that call, and `self` is the part of it that is the called function's own.
 */
MUST_CHECK bool ranking_make_of_calls(struct ranking *ranking, const struct summary *summary,
				      const char *function, enum call_direction direction,
				      struct error *err);

void ranking_sort_by_total(struct ranking *ranking);
