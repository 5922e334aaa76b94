/*
 * checksum_walk: runs ahead of the scanner through a recording that has checksums, and verifies
 * them. When salvaging it holds a whole round in the window, so that a changed one can be dropped
 * if nothing shows where the change is.
 */
#pragma once

#include "format/checksum.h"
#include "reader/header.h"

struct checksum_walk {
	struct verifier *verifier;
	bool big_endian;
	bool holds_rounds;  /* in the window, so that a changed one can be dropped */
	bool awaits_seal;   /* it is still among a pipe's first records */
	uint64_t walked_to; /* the offset up to which the scanner may go; UNKNOWN_SIZE for any */
};

/* Call it after the verifier has been started. */
void checksum_walk_start(struct checksum_walk *walk, const struct recording *recording);

/*
 * Call it when the window has reached `walked_to`. Moves `walked_to` on, unless no whole record
 * comes next. `dropped` says whether a changed round was skipped in the window.
 */
MUST_CHECK bool checksum_walk_advance(struct checksum_walk *walk, struct window *window,
				      struct data_span span, struct damage *damage, bool *dropped,
				      struct error *err);

/*
 * Call it for each record of a tool that the scanner takes. A mark in a recording that seemed to
 * have no checksums shows that its seal is missing or damaged.
 */
MUST_CHECK bool checksum_walk_see(struct checksum_walk *walk, const struct raw_record *raw,
				  struct error *err);

MUST_CHECK bool checksum_walk_finish(struct checksum_walk *walk, struct damage *damage,
				     struct error *err);
