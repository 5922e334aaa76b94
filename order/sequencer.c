#include "order/sequencer.h"

/* How much may wait in memory. Without rounds all must wait, so there is no use in holding much. */
enum {
	BUDGET_WITHOUT_ROUNDS = 4 << 20,
	BUDGET_WITH_ROUNDS = 64 << 20,
	BUDGET_WITHOUT_TEMPORARY_FILE = 256 << 20,
	BUDGET_FOR_EACH_RUN = 32 << 10, /* so that the number of runs grows slower than the file */
};

enum {
	PREFETCH_AHEAD = 2048,
	CACHE_LINE = 64,
};

void sequencer_free(struct sequencer *sequencer)
{
	order_free(sequencer->order);
	spill_free(sequencer->spill);
}

static bool deliver_up_to(struct sequencer *sequencer, uint64_t limit, struct error *err)
{
	for (;;) {
		const struct raw_record *spilled =
			sequencer->spill ? spill_peek(sequencer->spill) : NULL;
		const struct raw_record *held = order_peek(sequencer->order);
		if (spilled && order_time(spilled) <= (held ? order_time(held) : limit)) {
			if (!sequencer->deliver(sequencer->context, spilled, err) ||
			    !spill_advance(sequencer->spill, err))
				return false;
		} else if (!held) {
			return true;
		} else if (!sequencer->deliver(sequencer->context, order_pop(sequencer->order),
					       err)) {
			return false;
		}
	}
}

bool sequencer_flush(struct sequencer *sequencer, struct error *err)
{
	return !sequencer->order ||
	       (order_flush(sequencer->order, err) && deliver_up_to(sequencer, UINT64_MAX, err));
}

static bool add_record(struct sequencer *sequencer, const struct raw_record *raw, struct error *err)
{
	struct order *order = sequencer->order;
	if (LIKELY(raw->time) || (raw->event && (raw->type == RECORD_SAMPLE ||
						 raw->event->attr.flags & ATTR_SAMPLE_ID_ALL)))
		return order_push_adopted(order, raw, err);

	/* Side-band without times has only its place in the file to go by. */
	if (raw->event && !sequencer->ignore_rounds && !sequencer_flush(sequencer, err))
		return false;
	if (!sequencer->deliver(sequencer->context, raw, err))
		return false;
	if (raw->type != RECORD_FINISHED_ROUND || sequencer->ignore_rounds)
		return true;
	sequencer->seen_round = true;
	return order_end_round(order, err) && deliver_up_to(sequencer, order_limit(order), err);
}

static bool keep_to_budget(struct sequencer *sequencer, struct error *err)
{
	size_t budget = sequencer->cannot_spill ? BUDGET_WITHOUT_TEMPORARY_FILE
			: sequencer->seen_round ? BUDGET_WITH_ROUNDS
						: BUDGET_WITHOUT_ROUNDS;
	if (sequencer->spill)
		budget += BUDGET_FOR_EACH_RUN * spill_run_count(sequencer->spill);
	if (order_size(sequencer->order) <= budget)
		return true;
	if (!sequencer->spill && !(sequencer->spill = spill_new(err))) {
		bool first_attempt = !sequencer->cannot_spill;
		sequencer->cannot_spill = true;
		return first_attempt;
	}
	return spill_take(sequencer->spill, sequencer->order, err);
}

bool sequencer_add(struct sequencer *sequencer, struct batch *batch, struct error *err)
{
	if (!sequencer->order && !(sequencer->order = order_new(err))) {
		batch_free(batch);
		return false;
	}
	order_adopt(sequencer->order, batch);
	for (size_t position = 0, fetched = 0; position < batch->used;) {
		/* Another core wrote the batch, and each record must be read to find the next. */
		for (; fetched < MIN(position + PREFETCH_AHEAD, batch->used); fetched += CACHE_LINE)
			__builtin_prefetch((const char *)batch->memory + fetched);
		const struct raw_record *raw = batch_entry_at(batch, position);
		position += batch_entry_size(raw);
		if (!add_record(sequencer, raw, err))
			return false;
	}
	return deliver_up_to(sequencer, 0, err) && keep_to_budget(sequencer, err);
}
