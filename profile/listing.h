/* listing: the instructions of an annotated function, with their weights. */
#pragma once

#include "profile/annotation.h"
#include "profile/code_files.h"

/* Its text may hold any bytes. */
struct listed_instruction {
	uint64_t address; /* in the ELF file */
	const char *text;
	const char *target;	     /* the function that it calls or leaves for, or NULL */
	struct source_frame source;  /* the innermost; zeroed when unknown */
	bool is_own;		     /* else it is of the function that this one is inlined into */
	struct own_and_total weight; /* what was inlined counts as self here */
};

/* One stretch of code: the function, its cold part, a clone, or one that it is inlined into. */
struct listed_block {
	uint32_t module;
	struct code_range range;
	bool is_host;	  /* the last of those */
	const char *name; /* of that host, or NULL */
	uint64_t total;	  /* the sum over its instructions */
	size_t first, count;
};

/* Zeroed is empty. It borrows text from the summary and the code files. */
struct listing {
	ARRAY(struct listed_block) blocks; /* those with samples, the heaviest first */
	ARRAY(struct listed_instruction) instructions;
	struct own_and_total unlisted; /* in code that can't be shown */
	struct arena texts;
};

/* Also for SCOPED(listing). */
void drop_listing(struct listing *listing);

/*
 * Warns of each module whose instructions can't be shown, and fails with STATUS_UNSUPPORTED if
 * that leaves none. Drop `listing` also after a failure.
 */
MUST_CHECK bool listing_make(struct listing *listing, const struct annotation *annotation,
			     const struct code_files *files, const struct notifier *notifier,
			     struct error *err);

/* Whether `frame` is of the annotated function, whose name may have been shortened. */
bool listing_is_of_function(const struct annotation *annotation, const struct source_frame *frame,
			    struct buffer *scratch);
