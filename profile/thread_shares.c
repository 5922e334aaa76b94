#include "profile/thread_shares.h"

#include "profile/waiters.h"

#include <stdlib.h>

/* Finds the part with the most weight in each thread. */
struct contest {
	struct intern parts;
	ARRAY(uint64_t) weights;
	uint64_t *best; /* for each thread */
};

static void contest_free(struct contest *contest)
{
	intern_free(&contest->parts);
	free(contest->weights.items);
	free(contest->best);
}

static bool contest_add(struct contest *contest, uint32_t thread, uint64_t part, uint64_t weight,
			bool *leads)
{
	uint64_t key[] = { thread, part };
	uint32_t index = intern_add(&contest->parts, key, sizeof key);
	if (index == NO_INDEX ||
	    (index == contest->weights.count && !ARRAY_PUSH(&contest->weights, 0)))
		return false;
	uint64_t total = contest->weights.items[index] += weight;
	*leads = total > contest->best[thread];
	contest->best[thread] = MAX(contest->best[thread], total);
	return true;
}

struct sharing {
	struct thread_shares *shares;
	struct map by_id;
	struct contest names, waiters;
};

static uint32_t find_share(struct sharing *sharing, const struct summary_thread *thread)
{
	uint64_t key = pair_key(thread->pid, thread->tid);
	uint32_t index = map_get(&sharing->by_id, key);
	if (index != NO_INDEX)
		return index;
	index = (uint32_t)sharing->shares->count;
	struct thread_share share = { thread->pid, thread->tid, thread->comm };
	return ARRAY_PUSH(sharing->shares, share) && map_put(&sharing->by_id, key, index)
		       ? index
		       : NO_INDEX;
}

static bool add_row(struct sharing *sharing, const struct summary *summary,
		    const struct summary_row *row, const char *owner)
{
	const struct summary_thread *thread = &summary->threads.items[row->thread];
	uint32_t index = find_share(sharing, thread);
	bool leads;
	if (index == NO_INDEX ||
	    !contest_add(&sharing->names, index, row->thread, row->weight, &leads))
		return false;
	struct thread_share *share = &sharing->shares->items[index];
	share->comm = leads ? thread->comm : share->comm;
	share->samples += row->samples;
	enum row_state state = row_state(summary, row);
	*(state == ROW_BLOCKED	   ? &share->blocked
	  : state == ROW_PREEMPTED ? &share->preempted
	  : state == ROW_UNKNOWN   ? &share->unknown
				   : &share->running) += row->weight;
	if (state != ROW_BLOCKED)
		return true;
	if (!contest_add(&sharing->waiters, index, (uintptr_t)owner, row->weight, &leads))
		return false;
	share->waits_in = leads ? owner : share->waits_in;
	return true;
}

static int busiest_first(const void *left, const void *right)
{
	const struct thread_share *a = left, *b = right;
	if (a->running != b->running)
		return a->running > b->running ? -1 : 1;
	return pair_key(a->pid, a->tid) < pair_key(b->pid, b->tid) ? -1 : 1;
}

bool thread_shares_find(const struct summary *summary, const char *const *owners,
			struct thread_shares *shares)
{
	struct sharing sharing = { shares };
	sharing.names.best = calloc(summary->threads.count + 1, sizeof(uint64_t));
	sharing.waiters.best = calloc(summary->threads.count + 1, sizeof(uint64_t));
	bool ok = sharing.names.best && sharing.waiters.best;
	for (size_t i = 0; ok && i < summary->rows.count; i++)
		ok = summary->rows.items[i].event ||
		     add_row(&sharing, summary, &summary->rows.items[i], owners[i]);
	if (ok && shares->count)
		qsort(shares->items, shares->count, sizeof *shares->items, busiest_first);
	map_free(&sharing.by_id);
	contest_free(&sharing.names);
	contest_free(&sharing.waiters);
	return ok;
}
