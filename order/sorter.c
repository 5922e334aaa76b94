#include "order/sorter.h"

#include <stdlib.h>

static void drop_batch(struct sorter *sorter, struct batch *batch)
{
	if (batch && !--batch->references) {
		sorter->size -= batch->capacity;
		batch_give_back(sorter->pool, batch);
	}
}

void sorter_free(struct sorter *sorter)
{
	for (size_t i = sorter->popped; i < sorter->entries.count; i++)
		drop_batch(sorter, sorter->entries.items[i].batch);
	drop_batch(sorter, sorter->filling);
	drop_batch(sorter, sorter->last_popped);
	free(sorter->entries.items);
	free(sorter->scratch.items);
}

/* Only once half are gone, so that each entry moves about once. */
static void remove_popped(struct sorter *sorter)
{
	if (!sorter->popped || sorter->popped < sorter_count(sorter))
		return;
	struct sorter_entry *entries = sorter->entries.items;
	sorter->entries.count -= sorter->popped;
	sorter->released -= sorter->popped;
	memmove(entries, entries + sorter->popped, sorter->entries.count * sizeof *entries);
	sorter->popped = 0;
}

bool sorter_push(struct sorter *sorter, const struct raw_record *raw, struct moment moment,
		 struct error *err)
{
	if (!batch_has_room(sorter->filling, raw)) {
		drop_batch(sorter, sorter->filling);
		if (!(sorter->filling = batch_take(sorter->pool, raw)))
			return FAIL_MEMORY(err);
		sorter->filling->references = 1;
		sorter->size += sorter->filling->capacity;
	}
	remove_popped(sorter);
	struct sorter_entry entry = { moment, batch_add(sorter->filling, raw, moment),
				      sorter->filling };
	if (!ARRAY_PUSH(&sorter->entries, entry))
		return FAIL_MEMORY(err);
	sorter->filling->references++;
	sorter->is_unsorted = true;
	return true;
}

static size_t run_end(const struct sorter_entry *entries, size_t start, size_t count)
{
	size_t end = start + (start < count);
	while (end < count && !moment_before(entries[end].moment, entries[end - 1].moment))
		end++;
	return end;
}

/* Merges each two neighbouring runs into one. Returns how many runs that leaves, at most. */
static size_t merge_pairs(const struct sorter_entry *from, struct sorter_entry *to, size_t count)
{
	size_t runs = 0;
	for (size_t left = 0; left < count; runs++) {
		size_t middle = run_end(from, left, count), right = middle;
		size_t end = run_end(from, middle, count);
		while (left < middle && right < end) {
			bool take_right = moment_before(from[right].moment, from[left].moment);
			*to++ = from[take_right ? right : left];
			right += take_right;
			left += !take_right;
		}
		to = mempcpy(to, from + left, (middle - left) * sizeof *to);
		to = mempcpy(to, from + right, (end - right) * sizeof *to);
		left = end;
	}
	return runs;
}

/* Each ring's records are nearly always sorted already, so there are few runs to merge. */
static bool sort_waiting(struct sorter *sorter)
{
	struct sorter_entry *waiting = sorter->entries.items + sorter->released;
	size_t count = sorter->entries.count - sorter->released;
	if (run_end(waiting, 0, count) == count)
		return true;
	if (!ARRAY_RESERVE(&sorter->scratch, count))
		return false;
	while (merge_pairs(waiting, sorter->scratch.items, count) > 1)
		if (merge_pairs(sorter->scratch.items, waiting, count) == 1)
			return true;
	memcpy(waiting, sorter->scratch.items, count * sizeof *waiting);
	return true;
}

bool sorter_release(struct sorter *sorter, uint64_t time, struct error *err)
{
	if (sorter->is_unsorted && !sort_waiting(sorter))
		return FAIL_MEMORY(err);
	sorter->is_unsorted = false;
	while (sorter->released < sorter->entries.count &&
	       sorter->entries.items[sorter->released].moment.time <= time)
		sorter->released++;
	return true;
}

const struct timed_record *sorter_pop(struct sorter *sorter)
{
	drop_batch(sorter, sorter->last_popped);
	sorter->last_popped = NULL;
	if (sorter->popped == sorter->released)
		return NULL;
	const struct sorter_entry *entry = &sorter->entries.items[sorter->popped++];
	sorter->last_popped = entry->batch;
	return entry->record;
}
