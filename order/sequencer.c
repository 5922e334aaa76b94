#include "order/sequencer.h"

#include "base/threshold.h"

#include <stdlib.h>

/* How much may wait in memory. Without rounds all must wait, so there is no use in holding much. */
enum {
	BUDGET_WITHOUT_ROUNDS = THRESHOLD(4 << 20, 2 << 10),
	BUDGET_WITH_ROUNDS = THRESHOLD(64 << 20, 256 << 10),
	BUDGET_WITHOUT_TEMPORARY_FILE = 256 << 20,
	BUDGET_FOR_EACH_RUN = 32 << 10, /* so that the number of runs grows slower than the file */
};

/* A held batch keeps the history from forgetting, so few records may be sorted while one waits. */
enum {
	MOST_SORTED_WHILE_FILLING = THRESHOLD(256, 3),
	MOST_SORTED_WHILE_HELD = THRESHOLD(8192, 12),
};

void sequencer_init(struct sequencer *sequencer, struct sequence_taker taker,
		    struct batch_pool *pool, enum sequence_source source)
{
	*sequencer = (struct sequencer){ taker, source, .sorter.pool = pool };
}

void sequencer_free(struct sequencer *sequencer)
{
	for (size_t i = 0; i < sequencer->held.count; i++)
		batch_give_back(sequencer->sorter.pool, sequencer->held.items[i].batch);
	batch_give_back(sequencer->sorter.pool, sequencer->filling.batch);
	free(sequencer->held.items);
	sorter_free(&sequencer->sorter);
	spill_free(sequencer->spill);
}

static struct moment arrive(struct sequencer *sequencer, const struct raw_record *raw)
{
	sequencer->latest = MAX(sequencer->latest, raw->time);
	return (struct moment){ raw->time, ++sequencer->serial };
}

static bool deliver(struct sequencer *sequencer, struct timed_record record, struct error *err)
{
	if (record.moment.time <= sequencer->passed)
		record.moment = (struct moment){ sequencer->passed, ++sequencer->serial };
	sequencer->now = record.moment = moment_max(record.moment, sequencer->now);
	return sequencer->taker.take_record(sequencer->taker.context, &record, err);
}

static bool deliver_sorted(struct sequencer *sequencer, uint64_t time, struct error *err)
{
	if (!sorter_release(&sequencer->sorter, time, err))
		return false;
	for (;;) {
		const struct timed_record *in_memory = sorter_peek(&sequencer->sorter);
		const struct timed_record *spilled =
			sequencer->spill ? spill_peek(sequencer->spill) : NULL;
		if (spilled && (in_memory ? moment_before(spilled->moment, in_memory->moment)
					  : spilled->moment.time <= time)) {
			if (!deliver(sequencer, *spilled, err) ||
			    !spill_advance(sequencer->spill, err))
				return false;
		} else if (!in_memory) {
			return true;
		} else if (!deliver(sequencer, *sorter_pop(&sequencer->sorter), err)) {
			return false;
		}
	}
}

/* Batches of unordered samples. */

static bool close_filling(struct sequencer *sequencer, struct error *err)
{
	if (!sequencer->filling.batch)
		return true;
	if (!ARRAY_PUSH(&sequencer->held, sequencer->filling))
		return FAIL_MEMORY(err);
	sequencer->held_size += sequencer->filling.size;
	sequencer->filling.batch = NULL;
	return true;
}

static bool deliver_batches(struct sequencer *sequencer, struct error *err)
{
	size_t kept = 0;
	bool ok = true;
	for (size_t i = 0; i < sequencer->held.count; i++) {
		struct held_batch held = sequencer->held.items[i];
		if (ok && held.latest <= sequencer->passed) {
			sequencer->held_size -= held.size;
			ok = sequencer->taker.take_batch(sequencer->taker.context, held.batch, err);
		} else {
			sequencer->held.items[kept++] = held;
		}
	}
	sequencer->held.count = kept;
	return ok;
}

static struct batch *take_batch_for(struct sequencer *sequencer, const struct raw_record *sample,
				    struct block *block)
{
	return block_holds(block, sample->data)
		       ? batch_take_for_block(sequencer->sorter.pool, block)
		       : batch_take(sequencer->sorter.pool, sample);
}

/* Samples whose time has passed can't be sorted any more, and go to the taker as they are. */
static bool sort_batch(struct sequencer *sequencer, struct batch *batch, struct error *err)
{
	struct batch *due = NULL;
	bool ok = true;
	size_t position = 0;
	for (const struct timed_record *sample; ok && (sample = batch_next(batch, &position));) {
		if (sample->moment.time > sequencer->passed)
			ok = sorter_push(&sequencer->sorter, &sample->raw, sample->moment, err);
		else if (due || (due = take_batch_for(sequencer, &sample->raw, batch->borrowed)))
			batch_add(due, &sample->raw, sample->moment);
		else
			ok = FAIL_MEMORY(err);
	}
	batch_give_back(sequencer->sorter.pool, batch);
	if (ok && due)
		return sequencer->taker.take_batch(sequencer->taker.context, due, err);
	batch_give_back(sequencer->sorter.pool, due);
	return ok;
}

/* Only sorted records can be spilled, or be delivered in step with the others. */
static bool sort_batches(struct sequencer *sequencer, struct error *err)
{
	bool ok = close_filling(sequencer, err);
	while (ok && sequencer->held.count) {
		struct held_batch held = sequencer->held.items[--sequencer->held.count];
		sequencer->held_size -= held.size;
		ok = sort_batch(sequencer, held.batch, err);
	}
	return ok;
}

static bool release(struct sequencer *sequencer, uint64_t time, struct error *err)
{
	if (!deliver_sorted(sequencer, time, err))
		return false;
	sequencer->passed = MAX(sequencer->passed, time);
	return deliver_batches(sequencer, err);
}

bool sequencer_flush(struct sequencer *sequencer, struct error *err)
{
	return close_filling(sequencer, err) && release(sequencer, sequencer->latest, err);
}

static bool end_round(struct sequencer *sequencer, struct error *err)
{
	uint64_t promised = sequencer->latest_at_last_round;
	sequencer->latest_at_last_round = sequencer->latest;
	sequencer->has_rounds = true;
	return release(sequencer, promised, err);
}

static bool is_spilling(const struct sequencer *sequencer)
{
	return sequencer->spill && spill_run_count(sequencer->spill);
}

static bool keep_to_budget(struct sequencer *sequencer, struct error *err)
{
	size_t budget = sequencer->cannot_spill ? BUDGET_WITHOUT_TEMPORARY_FILE
			: sequencer->has_rounds ? BUDGET_WITH_ROUNDS
						: BUDGET_WITHOUT_ROUNDS;
	if (sequencer->spill)
		budget += BUDGET_FOR_EACH_RUN * spill_run_count(sequencer->spill);
	if (LIKELY(sequencer->sorter.size + sequencer->held_size <= budget))
		return true;
	if (!sequencer->spill && !(sequencer->spill = spill_new(err))) {
		bool is_first_attempt = !sequencer->cannot_spill;
		sequencer->cannot_spill = true;
		return is_first_attempt;
	}
	return sort_batches(sequencer, err) &&
	       spill_take(sequencer->spill, &sequencer->sorter, err);
}

static bool add_to_sorter(struct sequencer *sequencer, const struct raw_record *raw,
			  struct error *err)
{
	struct moment moment = arrive(sequencer, raw);
	if (!raw->time && !sorter_count(&sequencer->sorter) && !is_spilling(sequencer))
		return deliver(sequencer, (struct timed_record){ *raw, moment }, err);
	return sorter_push(&sequencer->sorter, raw, moment, err) &&
	       (++sequencer->sorted_since_filling < MOST_SORTED_WHILE_FILLING ||
		close_filling(sequencer, err)) &&
	       (sorter_count(&sequencer->sorter) < MOST_SORTED_WHILE_HELD ||
		sort_batches(sequencer, err)) &&
	       keep_to_budget(sequencer, err);
}

bool sequencer_add(struct sequencer *sequencer, const struct raw_record *raw, struct error *err)
{
	if (raw->event &&
	    (raw->type == RECORD_SAMPLE || raw->event->attr.flags & ATTR_SAMPLE_ID_ALL))
		return add_to_sorter(sequencer, raw, err);

	/* Side-band without times has only its place in the file to go by. */
	bool is_in_file_order = sequencer->source != SEQUENCE_PARTS;
	if (raw->event && is_in_file_order && !sequencer_flush(sequencer, err))
		return false;
	if (!deliver(sequencer, (struct timed_record){ *raw }, err))
		return false;
	return raw->type != RECORD_FINISHED_ROUND || !is_in_file_order || end_round(sequencer, err);
}

static bool start_filling(struct sequencer *sequencer, const struct raw_record *sample,
			  struct block *block, struct error *err)
{
	if (!close_filling(sequencer, err) || !keep_to_budget(sequencer, err))
		return false;
	struct batch *batch = take_batch_for(sequencer, sample, block);
	if (!batch)
		return FAIL_MEMORY(err);
	bool is_first = batch->borrowed && batch->borrowed->borrowers == 1;
	sequencer->filling =
		(struct held_batch){ batch, .earliest = UINT64_MAX,
				     .size = batch->capacity +
					     (is_first ? batch->borrowed->capacity : 0) };
	sequencer->sorted_since_filling = 0;
	return true;
}

bool sequencer_add_unordered(struct sequencer *sequencer, const struct raw_record *sample,
			     struct block *block, struct error *err)
{
	struct held_batch *filling = &sequencer->filling;
	if (UNLIKELY(sample->time <= sequencer->passed))
		return add_to_sorter(sequencer, sample, err);
	if (UNLIKELY(!batch_has_room(filling->batch, sample))) {
		if (sorter_count(&sequencer->sorter) >= MOST_SORTED_WHILE_HELD ||
		    is_spilling(sequencer))
			return add_to_sorter(sequencer, sample, err);
		if (!start_filling(sequencer, sample, block, err))
			return false;
	}
	filling->earliest = MIN(filling->earliest, sample->time);
	filling->latest = MAX(filling->latest, sample->time);
	batch_add(filling->batch, sample, arrive(sequencer, sample));
	return true;
}

bool sequencer_catch_up(struct sequencer *sequencer, const struct raw_record *sample,
			struct moment *moment, struct error *err)
{
	if (!deliver_sorted(sequencer, sample->time, err))
		return false;
	*moment = arrive(sequencer, sample);
	moment->time = MAX(moment->time, sequencer->passed);
	return true;
}

struct moment sequencer_horizon(const struct sequencer *sequencer)
{
	struct moment horizon = sequencer->now;
	if (sequencer->source == SEQUENCE_LIVE)
		horizon = moment_min(horizon, (struct moment){ sequencer->passed });
	if (sequencer->filling.batch)
		horizon = moment_min(horizon, (struct moment){ sequencer->filling.earliest });
	for (size_t i = 0; i < sequencer->held.count; i++)
		horizon = moment_min(horizon, (struct moment){ sequencer->held.items[i].earliest });
	return horizon;
}
