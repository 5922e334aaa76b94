/*
 * draft: a recording taken apart, so that any piece can change and the rest still fits it.
 * It borrows the bytes that it was read from, and aborts when memory runs out.
 */
#pragma once

#include "format/recording.h"

enum {
	DRAFT_MOST_EVENTS = 8,
	DRAFT_MOST_FEATURES = 48,
	DRAFT_MOST_RECORDS = 256,
};

struct draft_event {
	struct attr attr;
	struct words ids;
};

struct draft_feature {
	unsigned number;
	struct bytes section;
};

struct draft_record {
	struct record fields; /* `raw` has only the type and misc */
	size_t event;	      /* taken modulo their number */
	struct bytes stored;  /* unless empty, is written in place of the fields */
};

struct draft {
	bool big_endian, is_pipe, is_sealed;
	size_t event_count; /* at least 1 */
	size_t feature_count, record_count;
	struct draft_event events[DRAFT_MOST_EVENTS];
	struct draft_feature features[DRAFT_MOST_FEATURES];
	struct draft_record records[DRAFT_MOST_RECORDS]; /* last, so that a copy can end early */
};

static inline void draft_copy(struct draft *copy, const struct draft *draft)
{
	memcpy(copy, draft,
	       offsetof(struct draft, records) + draft->record_count * sizeof *draft->records);
}

/* Takes what it can from any bytes. Checksums are left out, since they are made anew. */
void draft_read(struct draft *draft, struct bytes input);

/* Replaces any section with the same number. */
void draft_set_feature(struct draft *draft, struct draft_feature feature);

/* Appends to `out`, whose byte order is the draft's. One that is too large is left out. */
void draft_write_record(const struct draft *draft, const struct draft_record *record,
			struct buffer *out);

/* Replaces the contents of `out`. */
void draft_write(const struct draft *draft, struct buffer *out);
