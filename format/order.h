/*
 * order: puts records from several rings into time order, keeping arrival order on ties.
 *
 * A round's end lags by one: it releases only what is no later than the latest time seen at the
 * end of the round before. A record without a time is released at once.
 */
#pragma once

#include "format/record.h"

struct order;

struct order *order_new(struct error *err);
void order_free(struct order *order); /* accepts NULL */

/* Copies the record. */
MUST_CHECK bool order_push(struct order *order, const struct raw_record *raw, struct error *err);

MUST_CHECK bool order_end_round(struct order *order, struct error *err);

/* Releases everything. More may be pushed afterwards. */
MUST_CHECK bool order_flush(struct order *order, struct error *err);

/* The next released record, valid until the next call on `order`; NULL when there is none yet. */
const struct raw_record *order_pop(struct order *order);

/* Bytes held. */
size_t order_size(const struct order *order);
