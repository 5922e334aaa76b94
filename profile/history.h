/*
 * history: what each thread was called, and what it had mapped, at any moment.
 *
 * One thread builds it from the side-band records. What it has published never changes, so other
 * threads can look things up meanwhile, without a lock.
 */
#pragma once

#include "profile/address_space.h"
#include "profile/versioned_map.h"

struct history;

/* Borrows `modules`. */
struct history *history_new(struct module_set *modules, struct error *err);
void history_free(struct history *history); /* accepts NULL */

/* Whether records of this type say what a thread is called or has mapped. */
bool history_is_named_by(uint32_t record_type);

/* Moments must not decrease. Records that don't concern the history are ignored. */
MUST_CHECK bool history_apply(struct history *history, const struct record *record,
			      struct moment moment, struct error *err);

/* A sample in user mode shows that the process's exec has returned, if it was in one. */
MUST_CHECK bool history_end_exec(struct history *history, int32_t pid, struct moment moment,
				 struct error *err);

struct thread_state {
	const char *comm;		   /* NULL if unknown. Equal names have equal pointers. */
	struct address_space user, kernel; /* valid until the history forgets */
	struct span holds;		   /* as far as the records applied so far tell */
};

/* Any thread may call it, for a moment up to which all records have been applied. */
struct thread_state history_look_up(const struct history *history, int32_t pid, int32_t tid,
				    struct moment at);

typedef void mapping_visitor(void *context, const struct mapping *mapping, int32_t pid);

/* Visits all that the running processes have mapped, as of the last record. */
void history_visit_mappings(const struct history *history, mapping_visitor *visit, void *context);

/* Frees what only moments before `horizon` need. No lookup may run meanwhile. */
void history_forget(struct history *history, struct moment horizon);

/* For a recorder, which can ask the system. */
struct gone_threads {
	bool (*is_gone)(void *context, int32_t tid);
	void (*forget)(void *context, int32_t pid, int32_t tid);
	void *context;
	bool doubts_all; /* ask also about threads without an EXIT, which may have been lost */
};

/*
 * Forgets the threads that are gone now and were at the last call too, and the processes that are
 * left without one. All their records must have been applied in between. Names may move, and no
 * lookup may run meanwhile.
 */
MUST_CHECK bool history_forget_gone(struct history *history, const struct gone_threads *gone,
				    struct error *err);

/* Calls module_hold() on all that a lookup can still lead to. */
void history_hold_modules(struct history *history);
