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
	uint64_t end;	   /* as stated, so maybe past the end of the file; UNKNOWN_SIZE if none is
			      stated */
	bool is_truncated; /* and that has been reported */
};

bool header_is_pipe(struct bytes head);

/* For a `head` that header_is_pipe(). This and the next start the verifier. */
struct data_span header_read_pipe(struct bytes head, struct recording *recording,
				  struct verifier *verifier);

/* Either layout. When salvaging a file that ends before its records, the span is empty. */
MUST_CHECK bool header_read(struct extent file, struct recording *recording,
			    struct verifier *verifier, struct damage *damage,
			    struct data_span *data, struct error *err);
