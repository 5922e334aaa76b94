/*
 * event_spec: the events that a user asked for, each ready to open.
 *
 * One written event may become several: a tracepoint glob gives one for each match, and on a hybrid
 * machine `cycles` gives one for each core PMU, named like cpu_core/cycles/. A group's members
 * follow their leader directly.
 *
 * Parsing fills in what to measure: type, config, modifiers, and a period if a term gave one. The
 * caller adds how (sample_type, read_format, inherit, disabled and so on) before opening.
 */
#pragma once

#include "capture/events/pmu.h"

/* Events that `stat` works out by itself; the kernel does not know them. */
enum tool_event {
	TOOL_NONE,
	TOOL_DURATION,
	TOOL_USER_TIME,
	TOOL_SYSTEM_TIME,
};

/* The position of an event that pconv adds by itself. */
#define NOT_WRITTEN SIZE_MAX

struct event_spec {
	char *name;		     /* as perf would show it */
	char *family_name;	     /* the same, less the PMU that expansion chose */
	struct perf_event_attr attr; /* size is 128, which every perf reads */
	size_t leader;	 /* index of its group's leader; its own if it leads or is alone */
	size_t family;	 /* shared by one event's copies on several PMUs */
	size_t position; /* of the written event that it came from, counted from 0 */

	char *pmu;	     /* or NULL, if the type alone says it */
	enum pmu_kind kind;  /* an uncore event must be opened with pid -1 */
	struct cpu_set cpus; /* where to open it, once placed; may be empty */

	double scale; /* a count times this is in `unit` */
	char *unit;   /* or NULL */
	enum tool_event tool;

	char *filter;	       /* of a tracepoint; or NULL */
	char *call_graph;      /* the call-graph= term, with ",SIZE" from stack-size=; or NULL */
	bool has_rate;	       /* a period= or freq= term set attr.sample_period and attr.freq */
	bool reads_group;      /* :S */
	bool weak_group;       /* :W */
	bool most_precise;     /* :P */
	bool modes_given;      /* :u, :k or :h, which rules out falling back to user mode */
	bool guest_given;      /* :G or :H */
	bool may_use_clock;    /* becomes cpu-clock where there is no PMU */
	bool is_default;       /* no event was named */
	bool may_trace_kernel; /* a tracepoint from tracefs, but none of syscalls:* */
	bool lost_kernel_mode; /* opening fell back to user mode */
	bool cannot_fire;      /* it opened without the only mode in which it happens */
	bool opened;	       /* the attr has opened once, and no longer changes */
};

/* Zeroed is empty. Adding events moves them. */
struct event_specs {
	struct event_spec *items;
	size_t count, capacity;
};

void event_specs_free(struct event_specs *specs);

/* For SCOPED(event_specs). */
static inline void drop_event_specs(struct event_specs *specs)
{
	event_specs_free(specs);
}

/* Adds the events of one -e list. Bad syntax and unknown names are STATUS_USAGE. */
MUST_CHECK bool event_specs_parse(struct event_specs *specs, const struct capture_system *system,
				  const char *list, struct error *err);

/* One --filter. It holds for the events that begin from `start` to before `end` in their list. */
struct event_filter {
	size_t start, end;
	const char *expression;
};

/* Zeroed is empty. */
struct event_filters {
	ARRAY(struct event_filter);
};

MUST_CHECK bool event_specs_parse_filtered(struct event_specs *specs,
					   const struct capture_system *system, const char *list,
					   struct event_filters filters, struct error *err);

/* Adds what to sample when no event is named: `cycles`, or else `cpu-clock`. */
MUST_CHECK bool event_specs_add_default(struct event_specs *specs,
					const struct capture_system *system, struct error *err);

/*
 * Sets each event's `cpus` to those of `wanted` that its PMU serves now; members get their
 * leader's. Call it again after CPUs come or go. Fails, named "no-cpu", if a whole family is left
 * with none; the sets are filled in even then.
 */
MUST_CHECK bool event_specs_place(struct event_specs *specs, const struct capture_system *system,
				  const struct cpu_set *wanted, struct error *err);

/* Appends a blank event that leads itself; NULL when memory runs out. */
struct event_spec *event_specs_add(struct event_specs *specs, uint32_t type, uint64_t config);

/* Appends a copy of an event of another list, as it is. */
struct event_spec *event_specs_add_copy(struct event_specs *specs, const struct event_spec *from);

/* Frees the events from index `count` on. */
void event_specs_truncate(struct event_specs *specs, size_t count);

/* How many events the group led by `leader` has, itself included. */
size_t event_specs_group_size(const struct event_specs *specs, size_t leader);

/* The folder that holds tracefs's `events`, with a NUL after it; for a file's tracing data. */
MUST_CHECK bool tracefs_find(const struct capture_system *system, struct buffer *path,
			     struct error *err);
