#include "order/sorter.h"

#include <stdlib.h>

struct entry {
	uint64_t time;
	const struct raw_record *raw;
	struct batch *batch;
};

struct order {
	/* Those before `popped` are gone, and those before `released` may go. */
	ARRAY(struct entry) entries;
	size_t popped, released;
	ARRAY(struct entry) scratch;

	uint64_t latest, latest_at_last_round, limit;

	struct batch *current;	   /* takes pushes */
	struct batch *last_popped; /* kept until the next pop */
	struct batch *spares;
	size_t size;
};

struct order *order_new(struct error *err)
{
	struct order *order = calloc(1, sizeof *order);
	if (!order)
		error_set_no_memory(err);
	return order;
}

static void release_batch(struct order *order, struct batch *batch)
{
	if (batch && !--batch->references) {
		order->size -= batch->capacity;
		batch->next = order->spares;
		order->spares = batch;
	}
}

void order_free(struct order *order)
{
	if (!order)
		return;
	for (size_t i = order->popped; i < order->entries.count; i++)
		release_batch(order, order->entries.items[i].batch);
	release_batch(order, order->current);
	release_batch(order, order->last_popped);
	batch_free(order->spares);
	free(order->entries.items);
	free(order->scratch.items);
	free(order);
}

void order_adopt(struct order *order, struct batch *batch)
{
	release_batch(order, order->current);
	order->current = batch;
	batch->references = 1;
	order->size += batch->capacity;
}

struct batch *order_take_spares(struct order *order)
{
	struct batch *spares = order->spares;
	order->spares = NULL;
	return spares;
}

bool order_push_adopted(struct order *order, const struct raw_record *raw, struct error *err)
{
	if (order->popped == order->entries.count)
		order->entries.count = order->popped = order->released = 0;
	uint64_t time = order_time(raw);
	bool nothing_waits = order->released == order->entries.count;
	if (!ARRAY_PUSH(&order->entries, (struct entry){ time, raw, order->current }))
		return FAIL_MEMORY(err);
	order->current->references++;
	order->released += !time && nothing_waits;
	order->latest = MAX(order->latest, time);
	return true;
}

bool order_push(struct order *order, const struct raw_record *raw, struct error *err)
{
	if (!batch_has_room(order->current, raw)) {
		struct batch *batch = batch_for(raw, &order->spares);
		if (!batch)
			return FAIL_MEMORY(err);
		order_adopt(order, batch);
	}
	return order_push_adopted(order, batch_add(order->current, raw), err);
}

static size_t run_end(const struct entry *entries, size_t start, size_t count)
{
	size_t end = start + (start < count);
	while (end < count && entries[end - 1].time <= entries[end].time)
		end++;
	return end;
}

/* Merges each two neighbouring runs into one. Returns how many runs that leaves, at most. */
static size_t merge_pairs(const struct entry *from, struct entry *to, size_t count)
{
	size_t runs = 0;
	for (size_t left = 0; left < count; runs++) {
		size_t middle = run_end(from, left, count), right = middle;
		size_t end = run_end(from, middle, count);
		while (left < middle && right < end) {
			bool take_right = from[right].time < from[left].time;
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

/* Each ring's stretch is nearly always sorted already, so there are few runs to merge. */
static bool sort_waiting(struct order *order)
{
	struct entry *waiting = order->entries.items + order->released;
	size_t count = order->entries.count - order->released;
	if (run_end(waiting, 0, count) == count)
		return true;
	if (!ARRAY_RESERVE(&order->scratch, count))
		return false;
	while (merge_pairs(waiting, order->scratch.items, count) > 1)
		if (merge_pairs(order->scratch.items, waiting, count) == 1)
			return true;
	memcpy(waiting, order->scratch.items, count * sizeof *waiting);
	return true;
}

static bool release_up_to(struct order *order, uint64_t limit, struct error *err)
{
	struct entry *entries = order->entries.items;
	if (order->released == order->entries.count)
		return true;
	if (order->popped) {
		order->entries.count -= order->popped;
		order->released -= order->popped;
		memmove(entries, entries + order->popped, order->entries.count * sizeof *entries);
		order->popped = 0;
	}
	if (!sort_waiting(order))
		return FAIL_MEMORY(err);
	while (order->released < order->entries.count && entries[order->released].time <= limit)
		order->released++;
	return true;
}

bool order_end_round(struct order *order, struct error *err)
{
	order->limit = order->latest_at_last_round;
	order->latest_at_last_round = order->latest;
	return release_up_to(order, order->limit, err);
}

bool order_flush(struct order *order, struct error *err)
{
	return release_up_to(order, UINT64_MAX, err);
}

const struct raw_record *order_peek(const struct order *order)
{
	return order->popped < order->released ? order->entries.items[order->popped].raw : NULL;
}

const struct raw_record *order_pop(struct order *order)
{
	release_batch(order, order->last_popped);
	order->last_popped = NULL;
	if (order->popped == order->released)
		return NULL;
	const struct entry *entry = &order->entries.items[order->popped++];
	order->last_popped = entry->batch;
	return entry->raw;
}

uint64_t order_limit(const struct order *order)
{
	return order->limit;
}

size_t order_size(const struct order *order)
{
	return order->size;
}
