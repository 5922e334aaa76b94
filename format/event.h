/* event: the events of a recording, and which of them a record belongs to. */
#pragma once

#include "base/array.h"
#include "base/map.h"
#include "format/attr.h"

struct event {
	struct attr attr;
	uint32_t index; /* in its list */
	char *name;	/* never NULL: derived from the attr until the recording gives one */
	bool name_is_derived;
	ARRAY(uint64_t) ids;

	/* Planned once from the attr. Positions count bytes from a record's start. */
	uint16_t time_position; /* of a sample's time, or 0 */
	uint16_t trailer_size;	/* of the fields that end every other kernel record */
};

/* Zeroed is empty. Events never move, and are never removed. */
struct event_list {
	ARRAY(struct event *) all;
	struct map by_id;
	bool big_endian;
};

void event_list_free(struct event_list *events);

/* NULL on failure, also past the limits on events and ids. */
struct event *event_list_add(struct event_list *events, const struct attr *attr, struct words ids,
			     struct error *err);

/* NULL for an id that no event lists. */
const struct event *event_list_find(const struct event_list *events, uint64_t id);

MUST_CHECK bool event_set_name(struct event *event, const char *name, struct error *err);
