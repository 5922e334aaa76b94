/* spill: sorted runs of records in a temporary file, read back as one sorted sequence. */
#pragma once

#include "order/sorter.h"

struct spill;

struct spill *spill_new(struct error *err);
void spill_free(struct spill *spill); /* accepts NULL */

/* Moves all that `sorter` holds into a run. */
MUST_CHECK bool spill_take(struct spill *spill, struct sorter *sorter, struct error *err);

/* The earliest record, or NULL. It is valid until the next call. */
const struct timed_record *spill_peek(const struct spill *spill);
MUST_CHECK bool spill_advance(struct spill *spill, struct error *err);

/* Runs with records left. Each takes a small buffer. */
size_t spill_run_count(const struct spill *spill);
