/* header: all of a perf.data that is not records: its header, attrs and feature sections. */
#pragma once

#include "format/checksum.h"
#include "reader/damage.h"
#include "reader/extent.h"

enum {
	PIPE_HEADER_SIZE = 16,
};

/* Where the records are. */
struct data_span {
	uint64_t start;
	uint64_t end;	   /* as the header states it, even past the file; or UNKNOWN_SIZE */
	bool is_truncated; /* the file ends too early, and that is reported already */
};

bool header_is_pipe(struct bytes head);

/* For a `head` of which header_is_pipe() is true. Starts the verifier. */
struct data_span header_read_pipe(struct bytes head, struct recording *recording,
				  struct verifier *verifier);

/*
 * Reads a file of either layout, and starts the verifier. When salvaging a file that ends before
 * its records, the span is empty.
 */
MUST_CHECK bool header_read(struct extent file, struct recording *recording,
			    struct verifier *verifier, struct damage *damage,
			    struct data_span *data, struct error *err);
