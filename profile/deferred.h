/*
 * deferred: holds samples whose user frames the kernel sends later, when the thread returns to user
 * space, and joins the two. A sample whose frames never come is given up with a cut chain,
 * and so is one whose frames fill the kernel's buffer.
 */
#pragma once

#include "format/record.h"

struct deferred_sink {
	/* `sample->sample.callchain` is the joined chain. `attachment` is 8-aligned. */
	bool (*take)(void *context, const struct record *sample, struct bytes attachment,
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

/* The same before decoding, for a sample whose chain has its count at `position`. */
static inline bool deferred_is_needed_by_raw(const struct raw_record *sample, size_t position,
					     bool big_endian)
{
	if (position + 8 > sample->size)
		return false;
	uint64_t count = load_u64(sample->data + position, big_endian);
	return count >= 2 && count < (sample->size - position) / 8 &&
	       load_u64(sample->data + position + 8 * (count - 1), big_endian) ==
		       CHAIN_USER_DEFERRED;
}

/* Copies the sample, and an attachment of the caller's that comes back with it. */
MUST_CHECK bool deferred_hold(struct deferred *deferred, const struct record *sample,
			      struct bytes attachment, struct error *err);

/* Ends the wait of a thread's samples. `frames` is NULL if none will come. */
MUST_CHECK bool deferred_release(struct deferred *deferred, int32_t tid,
				 const struct rec_callchain_deferred *frames, struct error *err);

MUST_CHECK bool deferred_release_all(struct deferred *deferred, struct error *err);
