/* event: the events of a recording, and which of them a record belongs to. */
#pragma once

#include "base/array.h"
#include "base/map.h"
#include "format/attr.h"

/* A simple sample has only fields of one word, and perhaps a call chain after them. */
#define SAMPLE_SIMPLE_FIELDS                                                                  \
	(SAMPLE_IDENTIFIER | SAMPLE_IP | SAMPLE_TID | SAMPLE_TIME | SAMPLE_ADDR | SAMPLE_ID | \
	 SAMPLE_STREAM_ID | SAMPLE_CPU | SAMPLE_PERIOD | SAMPLE_CALLCHAIN)

#define WALL_EVENT_NAME "wall"
#define WAITS_EVENT_NAME "offcpu-time"
#define UNSAMPLED_EVENT_NAME "unsampled-time"

/* What an event's samples say of a thread's time. */
enum event_role {
	ROLE_NONE,
	ROLE_NAMED_WALL, /* nothing, but --event wall means this one */
	ROLE_SWITCHES,	 /* each is taken as a thread leaves its CPU */
	ROLE_CLOCK,	 /* from here on, their weight is nanoseconds */
	ROLE_WAITS,
	ROLE_UNSAMPLED, /* the rest of a thread's time, in a recording made with --wall */
	ROLES,
};

struct event {
	struct attr attr;
	uint32_t index; /* in its list */
	char *name;	/* never NULL: derived from the attr until the recording gives one */
	bool name_is_derived;
	enum event_role role;
	ARRAY(uint64_t) ids;

	/* Planned once from the attr. Positions count bytes from a record's start. */
	uint16_t pid_position;	 /* of a sample's pid, or 0 */
	uint16_t time_position;	 /* of a sample's time, or 0 */
	uint16_t chain_position; /* of a sample's call chain, or 0 where that varies */
	uint16_t trailer_size;	 /* of the fields that end every other kernel record */
	uint16_t id_position;	 /* of a sample's id, or 0 */
	uint16_t simple_size;	 /* of a sample's body with an empty chain, if it is simple; or 0 */
	uint16_t trailer_id_position, trailer_time_position; /* back from a record's end, or 0 */

	ARRAY(char *) former_names; /* kept, since another thread may still be showing one */
};

/*
 * Namesakes are events whose names, present or former, are the same from the first slash on, such
 * as cpu_core/cycles/ and cpu_atom/cycles/.
 */
struct namesake {
	const struct event *event;
	uint32_t next; /* or NO_INDEX */
};

/* Zeroed is empty. Events never move, and are never removed. */
struct event_list {
	ARRAY(struct event *) all;
	struct map by_id;
	ARRAY(struct namesake) namesakes;
	struct map first_namesake;		  /* by the hash of the name from its slash on */
	const struct event *first_of_role[ROLES]; /* or NULL */
	bool big_endian;

	/* Bit N is set if some event has its id 8 * N bytes from the start, or from the end. */
	uint32_t id_positions, trailer_id_positions;
	size_t id_count;
	size_t sampling_count;		   /* of the events that are not dummies */
	const struct event *last_sampling; /* or NULL */
};

void event_list_free(struct event_list *events);

/* NULL on failure, also past the limits on events and ids. */
struct event *event_list_add(struct event_list *events, const struct attr *attr, struct words ids,
			     struct error *err);

/* An id that two events list stays with the first. */
MUST_CHECK bool event_list_add_id(struct event_list *events, struct event *event, uint64_t id,
				  struct error *err);

/* NULL for an id that no event lists. */
static inline const struct event *event_list_find(const struct event_list *events, uint64_t id)
{
	uint32_t index = map_get(&events->by_id, id);
	return index == NO_INDEX ? NULL : events->all.items[index];
}

/*
 * Starts a chain in `namesakes` with every event whose name is some PMU followed by `terms`, such
 * as "/cycles/u", and perhaps others. NO_INDEX if it is empty.
 */
uint32_t event_list_namesakes(const struct event_list *events, const char *terms);

/* Copies `name`; an empty one changes nothing. */
MUST_CHECK bool event_set_name(struct event_list *events, struct event *event, const char *name,
			       struct error *err);
