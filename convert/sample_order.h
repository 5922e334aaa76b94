/*
 * sample_order: keeps rendered samples in time order across files that overlap a little.
 *
 * Each sample is one line of JSON that starts with its timestamp, with its separator.
 */
#pragma once

#include "base/buffer.h"
#include "base/bytes.h"

/* Zeroed holds nothing. */
struct sample_order {
	bool ends_with_separator; /* as lines do; in a document a comma and a newline come first */
	uint64_t hold_from;	  /* the earliest time in the files to come, or UINT64_MAX */
	struct buffer waiting;	  /* from the files before */
	size_t taken;		  /* bytes of that */
	struct buffer held;	  /* for the next file */
	struct buffer ready;
};

void sample_order_free(struct sample_order *order);

/* Takes a file's next samples. What it gives is valid until the next call. */
MUST_CHECK bool sample_order_add(struct sample_order *order, struct bytes samples,
				 struct bytes *ready);

/* Likewise, at the end of a file. */
MUST_CHECK bool sample_order_end_file(struct sample_order *order, struct bytes *ready);
