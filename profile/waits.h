/*
 * waits: which samples of a recording are waits, or parts of the event "wall", and what they say.
 *
 * perf's --off-cpu and pconv's --wall write waits as samples. Other recordings have only context
 * switches, from which derived_waits.h makes them.
 */
#pragma once

#include "format/recording.h"
#include "profile/census.h"
#include "profile/filter.h"
#include "profile/time_kind.h"

/* They stand in a chain for the frames of those names. No machine can map these addresses. */
#define CHAIN_BLOCKED UINT64_C(0x626c6f636b656421)
#define CHAIN_PREEMPTED UINT64_C(0x707265656d707421)
#define CHAIN_UNKNOWN_STATE UINT64_C(0x756e6b6e6f776e21)
#define CHAIN_NO_STACK UINT64_C(0x6e6f737461636b21)

/* Events that no recording lists. Their indexes lie just below 0. */
extern const struct event wall_event, derived_waits_event;

enum {
	UNLISTED_EVENTS = 2,
	WAIT_MARK_WORDS = 3, /* that wait_mark_chain() may add */
};

/* Numbers all events from 0, the unlisted ones first. */
static inline uint32_t event_slot(const struct event *event)
{
	return event->index + UNLISTED_EVENTS;
}

const struct event *event_in_slot(const struct event_list *events, uint32_t slot);

/* What --event asks for. */
enum wait_request {
	REQUEST_NOTHING,
	REQUEST_WALL,
	REQUEST_WAITS,
	REQUEST_OTHER,
};

enum wait_request wait_request_of(const char *event);

/* Whether the clock's samples, the waits and the unsampled time count as the event "wall". */
static inline bool waits_join_wall(const struct event_list *events, enum wait_request request)
{
	if (request == REQUEST_NOTHING)
		return events->first_of_role[ROLE_UNSAMPLED];
	return request == REQUEST_WALL && events->first_of_role[ROLE_CLOCK] &&
	       !events->first_of_role[ROLE_NAMED_WALL];
}

static inline bool event_is_part_of_wall(const struct event_list *events, const struct event *event)
{
	return event->role == ROLE_WAITS || event->role == ROLE_UNSAMPLED ||
	       event == events->first_of_role[ROLE_CLOCK];
}

/* Whether waits are asked for, and have to be made from context switches. */
static inline bool waits_are_derived(const struct event_list *events, enum wait_request request)
{
	return !events->first_of_role[ROLE_WAITS] &&
	       (request == REQUEST_WAITS ||
		(request == REQUEST_WALL && waits_join_wall(events, request)));
}

/* The event that holds the waits that were asked for. NULL if none were. */
static inline const struct event *waits_asked_for(const struct event_list *events,
						  enum wait_request request)
{
	return request == REQUEST_WAITS					     ? &derived_waits_event
	       : request == REQUEST_WALL && waits_join_wall(events, request) ? &wall_event
									     : NULL;
}

/* simpleperf's first --trace-offcpu has samples of switches, but no records of them. */
bool waits_end_at_samples(const struct recording *recording);

/* Once the recording has been read. */
bool waits_can_be_derived(const struct recording *recording, const struct census *census);

/* Likewise. Fails, with advice, if the recording has no such event and none can be made. */
MUST_CHECK bool waits_check_event(const struct recording *recording, const struct census *census,
				  const char *wanted, struct error *err);

/* For a sample of ROLE_WAITS or ROLE_UNSAMPLED. Moves what perf keeps in raw data to its fields. */
MUST_CHECK bool wait_decode(struct record *sample, bool big_endian, enum time_kind *kind,
			    struct error *err);

/* Cuts a span down to its part in the filter's range of time. That may be nothing. */
void wait_clip(const struct sample_filter *filter, uint64_t first_time, struct record *sample,
	       uint64_t *length);

/* Gives a span's chain its marker frames. It may already lie at the start of `room`. */
struct words wait_mark_chain(const struct record *sample, enum time_kind kind, struct words chain,
			     uint64_t *room);
