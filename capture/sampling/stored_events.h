/*
 * stored_events: a session's events as a recording lists them. Only the samplers are listed: the
 * first one takes the side-band flags and the ids of the dummy events.
 */
#pragma once

#include "capture/sampling/ring_set.h"
#include "format/record.h"

/* Fills an empty list, once the events are open. An event's first id is never a dummy's. */
MUST_CHECK bool stored_events_make(struct event_list *events, const struct ring_set *rings,
				   struct error *err);
