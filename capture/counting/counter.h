/*
 * counter: counts events for the calling thread, or for a target.
 *
 * There is one value for each event as written, summed over its threads, CPUs and PMUs; or one for
 * each event and CPU, or event and thread. Counters open stopped, and add up over every start and
 * stop since the last reset. One thread at a time may use them.
 */
#pragma once

#include "capture/counting/counter_value.h"
#include "capture/target.h"

struct counters;

/* Zeroed, it counts the calling thread alone. */
struct counter_options {
	const struct capture_system *system; /* NULL for the real one; outlives the counters */
	const struct notifier *notifier;     /* used while opening */
	const struct target *target;	     /* likewise */
	pid_t command;			     /* of a TARGET_COMMAND; 0 for the calling thread */
	bool start_at_exec; /* the first start takes effect at the command's exec */
	bool inherit;	    /* also count threads and children born later */
	bool per_cpu;
	bool per_thread; /* of a TARGET_TASKS; not with `per_cpu` */
	struct event_filters filters;
	bool keep_unsupported; /* as COUNTER_NOT_SUPPORTED, instead of failing */
	bool note_unsupported; /* says why, for the first that is kept */
	bool may_raise_descriptor_limit;
};

struct counter_thread {
	pid_t pid, tid; /* 0 for a value that is not one thread's */
	char comm[16];	/* when the counters opened */
};

/* Its texts last as long as the counters. */
struct counter_value {
	const char *name;
	size_t family;	    /* shared by the values of one event */
	const char *cgroup; /* or NULL */
	double scale;	    /* a count times this is in `unit` */
	const char *unit;   /* or NULL */
	int cpu;	    /* -1 for a sum */
	struct counter_thread thread;
	enum tool_event tool;
	struct counter_total total;
};

/* `events` is a list in perf's syntax. NULL on failure. */
struct counters *counters_open(const char *events, const struct counter_options *options,
			       struct error *err);

/*
 * Opens on `target` in place of `options.target`, and makes sure that threads which start meanwhile
 * are counted once. They are added to `target`. If they never let up, the counts have a caveat.
 */
struct counters *counters_attach(const char *events, struct counter_options options,
				 struct target *target, struct error *err);

/* The list for `stat`, built in `list`: `events` or the default ones, and cache events if wanted.
 */
const char *counters_choose_events(const char *events, bool with_caches, enum target_kind kind,
				   struct buffer *list);

/* Frees them and clears the pointer, so closing twice is safe. */
void counters_close(struct counters **handle);

/* For SCOPED(counters). */
static inline void drop_counters(struct counters **counters)
{
	counters_close(counters);
}

/* How many values a read gives. */
size_t counters_size(const struct counters *counters);

/* Starting what runs, or stopping what does not, is STATUS_USAGE. */
MUST_CHECK bool counters_start(struct counters *counters, struct error *err);
MUST_CHECK bool counters_stop(struct counters *counters, struct error *err);

/* These work whether or not the counters run. */
MUST_CHECK bool counters_reset(struct counters *counters, struct error *err);
MUST_CHECK bool counters_read(struct counters *counters, struct counter_value *values,
			      struct error *err);

/* Makes the last read the new zero, so that intervals leave no gap between them. */
void counters_reset_to_last_read(struct counters *counters);

/* Reading and stopping notice CPUs that are new. This notices one that leaves again before then. */
MUST_CHECK bool counters_watch_cpus(struct counters *counters, struct error *err);
