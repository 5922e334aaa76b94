/*
 * deferred: holds samples whose user frames the kernel sends later, when the thread returns to user
 * space, and joins the two. A sample whose frames never come is given up with a cut chain.
 */
#pragma once

#include "format/record.h"

struct deferred_sink {
	/* `comm` is the one given with the sample; `sample->sample.callchain` is the joined chain.
	 */
	bool (*take)(void *context, const struct record *sample, const char *comm,
		     struct error *err);
	void *context;
};

struct waiting_sample;

struct waiting_list {
	struct waiting_sample *first, *last;
};

/* Zeroed, apart from `sink`, is empty. */
struct deferred {
	struct deferred_sink sink;
	ARRAY(struct waiting_list) threads;
	struct map by_tid;
	size_t size; /* of all that waits, in bytes */
	ARRAY(uint64_t) joined;
};

void deferred_free(struct deferred *deferred);

/* The marker and its cookie end the chain. */
static inline bool deferred_is_needed(const struct sample *sample)
{
	struct words chain = sample->callchain;
	return chain.count >= 2 && words_at(chain, chain.count - 2) == CHAIN_USER_DEFERRED;
}

MUST_CHECK bool deferred_hold(struct deferred *deferred, const struct record *sample,
			      const char *comm, struct error *err);

/* Ends the wait of a thread's samples. `frames` is NULL if none will come. */
MUST_CHECK bool deferred_release(struct deferred *deferred, int32_t tid,
				 const struct rec_callchain_deferred *frames, struct error *err);

MUST_CHECK bool deferred_release_all(struct deferred *deferred, struct error *err);
