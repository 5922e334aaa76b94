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
	bool holds_rounds;  /* and drops */
	bool awaits_seal;   /* the first records of a pipe, for a seal */
	uint64_t walked_to; /* the offset up to which the scanner may go; UNKNOWN_SIZE for any */
};

/* Once the verifier has been started. */
void checksum_walk_start(struct checksum_walk *walk, const struct recording *recording);

/*
 * For a window that has reached `walked_to`. Moves that on, unless no whole record comes next.
 * `dropped` says whether the window has moved past a round.
 */
MUST_CHECK bool checksum_walk_advance(struct checksum_walk *walk, struct window *window,
				      struct data_span span, struct damage *damage, bool *dropped,
				      struct error *err);

/* For a record that the scanner takes. A mark may show that a seal is missing or damaged. */
MUST_CHECK bool checksum_walk_see(struct checksum_walk *walk, const struct raw_record *raw,
				  struct error *err);

MUST_CHECK bool checksum_walk_finish(struct checksum_walk *walk, struct damage *damage,
				     struct error *err);
