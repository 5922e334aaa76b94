/*
 * session: sampling events, open on a target, and the records that they give.
 *
 * Each CPU has two rings. One takes samples, on the chosen CPUs. The other takes side-band (mmap,
 * comm, fork, exit), on all CPUs and also while paused, so that a flood of samples can't push out
 * what names them, and lost samples are counted apart. Side-band belongs to the first event.
 *
 * Records come in passes over all rings. They are not in time order, but all side-band that
 * precedes a sample comes before it. One thread at a time may use a session.
 */
#pragma once

#include "capture/sampling/session_options.h"
#include "format/record.h"

struct session;

/*
 * Sampling starts with session_enable(), or else at the exec of a command that is not delayed.
 * What already runs is described by the first records.
 */
struct session *session_open(const struct session_options *options, struct error *err);
void session_close(struct session *session); /* accepts NULL */

/* The attrs as they opened, with names and ids. They never change. */
const struct event_list *session_events(const struct session *session);

/* The same events, with their groups, followed by any that only carry side-band. */
const struct event_specs *session_specs(const struct session *session);

const struct target *session_target(const struct session *session);
size_t session_ring_size(const struct session *session);
bool session_rings_were_shrunk(const struct session *session); /* to fit in locked memory */

/* Enables the events that the command's exec won't. Call it before releasing the command. */
MUST_CHECK bool session_start(struct session *session, struct error *err);

/* These also apply to CPUs that come online later. `event` is a name, or NULL for all. */
MUST_CHECK bool session_enable(struct session *session, const char *event, struct error *err);
MUST_CHECK bool session_disable(struct session *session, const char *event, struct error *err);

/*
 * With `wall`, and where the user may, the last of the session's events samples each switch for its
 * stack. It has rings of its own, whose losses are not counted. NULL if there is none.
 */
const struct event *session_switch_event(const struct session *session);
bool session_samples_switches(const struct session *session); /* just now */
MUST_CHECK bool session_sample_switches(struct session *session, bool is_wanted, struct error *err);

/* Whether side-band has been lost since the last call, and from what time. */
bool session_take_gap(struct session *session, uint64_t *from);

/* Frees what is kept for a thread whose last record has been given. */
void session_forget_thread(struct session *session, int32_t tid);

/* Ends sampling and side-band. The next pass is the last, and ends with the totals of loss. */
MUST_CHECK bool session_stop(struct session *session, struct error *err);

struct session_descriptor {
	int fd;
	int cpu; /* -1 for the one that wakes for side-band, which comes last */
};

/*
 * What an event loop polls for reading: one descriptor for each chosen CPU, and one for side-band.
 * A pass can change them, as threads end and CPUs return. Make a pass after any wakeup, and a few
 * times a second without one, which is when CPUs that came online are noticed.
 */
size_t session_descriptors(const struct session *session, const struct session_descriptor **list);

/* The next record, valid until the next call. NULL ends a pass; the call after it starts one. */
MUST_CHECK bool session_next(struct session *session, const struct raw_record **raw,
			     struct error *err);

typedef bool session_sink(void *context, const struct raw_record *raw, struct error *err);

/* Makes one pass. */
MUST_CHECK bool session_drain(struct session *session, session_sink *sink, void *context,
			      struct error *err);

struct session_loss {
	uint64_t samples;
	uint64_t side_band; /* records */
	uint64_t throttles; /* times that the kernel held sampling back; no count covers those */
	bool may_be_more;   /* a ring was full at the end, and this kernel does not say more */
};

/* What has been lost so far, each record counted once. */
MUST_CHECK bool session_count_loss(struct session *session, struct session_loss *loss,
				   struct error *err);
