/*
 * flight: the flight recorder's memory. It holds the latest records as a row of stretches, each of
 * which stands alone, so that the oldest can be dropped whole.
 */
#pragma once

#include "jobs/record/out_file.h"

struct name_book;

struct stretch {
	uint32_t number;
	uint64_t start, end;	/* on the samples' clock; neighbours overlap by up to a pass */
	struct name_book *book; /* or NULL */
	struct buffer names;	/* the book's log, once that is done */
	struct buffer records;
	ARRAY(struct repetition) repetitions;
};

/* Oldest first. Zeroed is empty. */
struct stretches {
	ARRAY(struct stretch);
};

/* These leave the books alone. */
void stretches_free(struct stretches *stretches);
void stretches_drop_oldest(struct stretches *stretches);

/* Adds records that say nothing new to one who has read from the stretch numbered `said_in` on. */
MUST_CHECK bool stretch_repeat(struct stretch *stretch, struct bytes records, uint32_t said_in);

/* Writes their records without what was sampled before `from`. It waits for the file. */
MUST_CHECK bool stretches_write(const struct stretches *stretches, uint64_t from,
				struct out_file *file, struct error *err);

MUST_CHECK bool stretches_join_names(const struct stretches *stretches, struct buffer *names,
				     struct error *err);
