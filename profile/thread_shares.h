/* thread_shares: how long each thread of a summary ran and waited, and where it waited most. */
#pragma once

#include "profile/summary.h"

struct thread_share {
	int32_t pid, tid;
	const char *comm; /* the one that it had for longest */
	uint64_t running, blocked, preempted, unknown;
	uint64_t samples;
	const char *waits_in; /* the function that asked for most of its blocked time, or NULL */
};

static inline uint64_t thread_share_total(const struct thread_share *share)
{
	return share->running + share->blocked + share->preempted + share->unknown;
}

/* Zeroed is empty. It borrows text from the summary and the owners. */
struct thread_shares {
	ARRAY(struct thread_share); /* the one that ran longest first */
};

/* Of the summary's first event. It keeps tids apart. See ranking_make_with_owners(). */
MUST_CHECK bool thread_shares_find(const struct summary *summary, const char *const *owners,
				   struct thread_shares *shares);
