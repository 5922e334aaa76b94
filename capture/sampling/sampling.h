/* sampling: how often to sample and what each sample holds, turned into the events' attrs. */
#pragma once

#include "capture/events/event_spec.h"

enum call_graph_mode {
	CALL_GRAPH_NONE,
	CALL_GRAPH_FP,
	CALL_GRAPH_DWARF, /* registers and a copy of the user stack */
	CALL_GRAPH_AUTO,  /* both of those, for unwinding while recording */
	CALL_GRAPH_LBR,
};

struct call_graph {
	enum call_graph_mode mode;
	uint32_t stack_size; /* bytes to copy; 0 for the mode's default */
};

enum {
	DEFAULT_FREQUENCY = 999, /* not 1000, which would keep step with timers */
	DEFAULT_DWARF_STACK_SIZE = 8 << 10,
	DEFAULT_AUTO_STACK_SIZE = 32 << 10,
	MAX_STACK_SIZE = 65528,
};

#define HIGHEST_FREQUENCY UINT64_MAX

/* Zero is the default for each. */
struct sampling {
	uint64_t frequency; /* in Hz, or HIGHEST_FREQUENCY */
	uint64_t period;    /* wins over the frequency */
	struct call_graph call_graph;
	uint64_t fields; /* bits of sample_type, beyond the address, thread and time */
	bool user_only, kernel_only;
	bool user_chains_only, kernel_chains_only; /* which frames a stack keeps */
	bool switch_events;
	bool wall; /* adds a clock, and a sample at each switch if allowed; needs `switch_events` */
	bool has_clock; /* else CLOCK_MONOTONIC */
	clockid_t clock;
};

/* "auto[,SIZE]", "fp", "dwarf[,SIZE]", "lbr" or "none". */
MUST_CHECK bool call_graph_parse(struct call_graph *call_graph, const char *text,
				 struct error *err);

/* Sets the rate, fields and clock of each event. `identified` puts an id in every record. */
MUST_CHECK bool sampling_configure(const struct sampling *sampling, struct event_specs *specs,
				   bool identified, const struct capture_system *system,
				   struct error *err);

/* Gives an event that takes no samples the clock and the record trailer of `sampler`. */
void sampling_configure_dummy(struct perf_event_attr *attr, const struct perf_event_attr *sampler);

/*
 * The size in bytes at which a ring does not overflow when its reader is a little late. One that
 * `stays_on` may be a second late, as it is there for the times when the machine is in trouble.
 */
size_t sampling_wanted_ring_size(const struct event_specs *specs, size_t ring_count, bool stays_on);

/* Whether every event samples by frequency, and a ring holds an eighth of a second of them. */
bool sampling_ring_is_ample(const struct event_specs *specs, size_t ring_size);

/*
 * Shortens the default copy of the stack until a ring holds enough samples. Fails if one that was
 * asked for does not fit at all.
 */
MUST_CHECK bool sampling_fit_stack(const struct sampling *sampling, struct event_spec *spec,
				   size_t ring_size, struct error *err);
