/* session_state: the inside of a session, shared by the files that make it up. */
#pragma once

#include "capture/events/event_open.h"
#include "capture/sampling/ring.h"
#include "capture/sampling/session.h"
#include "format/loss.h"

#include <poll.h>

/* One event, open on one CPU for one thread or for all. */
struct stream {
	int fd;
	uint32_t spec;
	uint64_t id;
};

/* A ring, and the streams that write to it. The first owns it. */
struct channel {
	struct ring ring;
	ARRAY(struct stream) streams;
	size_t watched; /* the stream that is polled; those before it have hung up */
	bool was_full;	/* at the start of the last pass */
};

enum channel_kind {
	CHANNEL_SIDE_BAND,
	CHANNEL_SAMPLES,
	CHANNEL_KINDS,
};

struct cpu_slot {
	int cpu;
	struct channel channels[CHANNEL_KINDS];
	uint64_t enabled_ns; /* of its side-band, when last looked at */
	bool is_dead;	     /* it went offline, which ends events that are bound to no task */
	bool given_up;	     /* it could not be opened again, and the user knows */
};

/* Where the records with one id come from. */
struct origin {
	uint32_t spec;
	uint32_t thread; /* its index in the target */
	uint32_t slot;
	bool is_late; /* opened after the events were described, so they don't list its id */
};

struct spec_state {
	bool enabled;
	bool on_exec;
	uint64_t lost_when_closed; /* by streams that are gone */
};

struct session {
	struct session_options options;
	const struct capture_system *system;
	char own_tid[16];
	struct target target;

	struct event_specs specs;
	size_t sampler_count; /* then comes the side-band's event, then that of context switches */
	struct spec_state *states;
	struct event_opener opener;
	size_t ring_sizes[CHANNEL_KINDS];
	size_t wanted_ring_size; /* for samples */

	ARRAY(struct cpu_slot) slots; /* in the order opened */
	ARRAY(struct origin) origins;
	struct map origin_by_id;
	struct event_list events;
	bool has_late_streams, is_stopped, totals_given;

	/* A thread that started while the session attached may have an event twice. */
	bool may_repeat;
	struct map chosen_thread; /* by tid, slot and spec: whose copy of the event counts */

	int side_band_poll; /* an epoll descriptor */
	ARRAY(struct session_descriptor) descriptors;
	ARRAY(struct pollfd) polled;
	uint64_t next_cpu_check_ns;
	bool cpus_changed;

	/* The pass. */
	bool in_pass, pass_is_last;
	size_t position;       /* counts channels: the side-band of each slot, then the samples */
	struct buffer made_up; /* records that no ring gave */
	size_t made_up_position;
	struct buffer joined, patched;
	struct raw_record current;

	struct loss loss;
};

static inline size_t side_band_spec(const struct session *session)
{
	return session->sampler_count;
}

static inline enum channel_kind channel_kind_of(const struct session *session, size_t spec)
{
	return spec < session->sampler_count ? CHANNEL_SAMPLES : CHANNEL_SIDE_BAND;
}

/* The event that a spec's records are shown under. */
static inline const struct event *event_of(const struct session *session, size_t spec)
{
	return session->events.all.items[spec < session->sampler_count ? spec : 0];
}

/* session_streams.c */

/* Opens everything, with rings as large as the limits allow. */
MUST_CHECK bool streams_open_all(struct session *session, struct error *err);

/* Opens what a CPU lacks, as paused as the rest, and sets `added` if there was any. */
MUST_CHECK bool streams_open_late(struct session *session, size_t slot, bool *added,
				  struct error *err);

/* NO_INDEX when memory runs out. */
uint32_t streams_slot_of(struct session *session, int cpu);

void streams_close_slot(struct session *session, struct cpu_slot *slot);

/* Makes the kernel's state that of `states`, for one event. */
MUST_CHECK bool streams_apply_state(struct session *session, size_t spec, struct error *err);

struct stream_counts {
	bool is_known;
	uint64_t enabled_ns, lost;
};

MUST_CHECK bool stream_read(const struct session *session, const struct stream *stream,
			    struct stream_counts *counts, struct error *err);

/* session_watch.c */

/* Lists the descriptors to poll, and has `side_band_poll` watch its share of them. */
MUST_CHECK bool watch_refresh(struct session *session, struct error *err);

/* Before a pass: notices threads that ended and CPUs that came or went. */
MUST_CHECK bool watch_look(struct session *session, struct error *err);

/* After it, when the rings of dead CPUs are empty: opens what is missing. */
MUST_CHECK bool watch_repair(struct session *session, struct error *err);

/* session.c */

/* Adds records that describe the running tasks of the target. */
MUST_CHECK bool session_describe_tasks(struct session *session, uint64_t time, struct error *err);
