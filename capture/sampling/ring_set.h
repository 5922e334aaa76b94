/*
 * ring_set: the open events of a session, and the rings on each CPU that they write to.
 *
 * An instance is one event of the plan, open on one CPU, for one thread or for all. The set owns
 * the instances' descriptors, and knows which events are enabled.
 */
#pragma once

#include "base/map.h"
#include "capture/sampling/event_plan.h"
#include "capture/sampling/ring.h"

struct instance {
	int fd;
	uint32_t spec;
	uint64_t id; /* the kernel's, as records hold it */
};

/* Where an instance was opened, and so where the records with its id come from. */
struct instance_origin {
	uint32_t spec;
	uint32_t thread;    /* an index into the target's threads */
	uint32_t cpu_index; /* into the set's `cpus` */
	bool is_late;	    /* opened after the start, so the stored events don't list its id */
};

struct shared_ring {
	struct ring ring;
	ARRAY(struct instance) writers; /* the first has the mapping */
	size_t hung_up_count;		/* of the first writers, whose threads have all ended */
	bool was_nearly_full;		/* when it last held anything */
	bool is_full;			/* in this pass */
	bool awaits_lost_record;	/* for a gap that is known already */
	uint64_t last_time;		/* of a side-band record */
};

struct cpu_rings {
	int cpu;
	struct shared_ring rings[RING_KINDS];
};

struct event_state;

struct ring_set {
	const struct capture_system *system;
	const struct event_plan *plan;
	struct event_state *states;   /* one for each event of the plan */
	ARRAY(struct cpu_rings) cpus; /* in the order opened */
	ARRAY(struct instance_origin) origins;
	struct map origin_by_id;
	bool has_late_instances;
};

/* Call ring_set_free() even on failure. */
MUST_CHECK bool ring_set_init(struct ring_set *set, const struct event_plan *plan,
			      const struct capture_system *system, struct error *err);
void ring_set_free(struct ring_set *set);

/* Finds or adds the CPU. NO_INDEX when memory runs out. */
uint32_t ring_set_index_of(struct ring_set *set, int cpu);

/* Takes over `fd`, even on failure. The first instance on a ring maps it, with `ring_size`. */
MUST_CHECK bool ring_set_add(struct ring_set *set, int fd, struct instance_origin origin,
			     size_t ring_size, struct error *err);

bool ring_set_has_instance(const struct ring_set *set, size_t cpu_index, size_t spec);

/* NULL for an id that no instance ever had. */
const struct instance_origin *ring_set_origin_of(const struct ring_set *set, uint64_t id);

/* Closes every instance and forgets it, for another attempt at opening. */
void ring_set_clear(struct ring_set *set);

/* Closes a CPU's instances, but goes on counting the records that they lost. */
MUST_CHECK bool ring_set_close_cpu(struct ring_set *set, size_t cpu_index, struct error *err);

bool ring_set_is_enabled(const struct ring_set *set, size_t spec);

/* Enables or disables every instance of an event. */
MUST_CHECK bool ring_set_enable(struct ring_set *set, size_t spec, bool enabled, struct error *err);

/* Enables or disables one new instance, to match the others of its event. */
MUST_CHECK bool ring_set_align(const struct ring_set *set, int fd, size_t spec, struct error *err);

/* Fixes where the next pass ends in each ring. */
void ring_set_snapshot(struct ring_set *set);

/*
 * How many records of an event found their ring full. Where the kernel does not count them (before
 * Linux 6.0) and a ring was nearly full, it sets `may_be_more`.
 */
MUST_CHECK bool ring_set_read_lost(const struct ring_set *set, size_t spec, uint64_t *lost,
				   bool *may_be_more, struct error *err);
