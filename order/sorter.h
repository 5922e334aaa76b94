/*
 * order: puts records from several rings into time order, keeping arrival order on ties.
 *
 * A round's end lags by one: it releases only what is no later than the latest time seen at the
 * end of the round before. A record without a time goes before all that still waits.
 */
#pragma once

#include "order/batch.h"

struct order;

struct order *order_new(struct error *err);
void order_free(struct order *order); /* accepts NULL */

/* Copies the record. */
MUST_CHECK bool order_push(struct order *order, const struct raw_record *raw, struct error *err);

/* Saves that copy: give a batch, then push records that lie in it, until the next is given. */
void order_adopt(struct order *order, struct batch *batch);
MUST_CHECK bool order_push_adopted(struct order *order, const struct raw_record *raw,
				   struct error *err);

/* Takes the list of batches that are no longer in use. */
struct batch *order_take_spares(struct order *order);

MUST_CHECK bool order_end_round(struct order *order, struct error *err);

/* Releases everything. More may be pushed afterwards. */
MUST_CHECK bool order_flush(struct order *order, struct error *err);

/* The next released record, valid until the next call on `order`; NULL when there is none yet. */
const struct raw_record *order_pop(struct order *order);

/* What order_pop() would give, left in place. */
const struct raw_record *order_peek(const struct order *order);

/* The time up to which the last end of a round released records. */
uint64_t order_limit(const struct order *order);

/* Bytes held. */
size_t order_size(const struct order *order);

/* A time of all ones stands for none. */
static inline uint64_t order_time(const struct raw_record *raw)
{
	return raw->time == UINT64_MAX ? 0 : raw->time;
}
