/* gzip: compresses into an output. The bytes depend on the input alone: there is no timestamp. */
#pragma once

#include "base/output.h"

#include <zlib.h>

enum {
	GZIP_ZERO_UNIT = 256,
	GZIP_MOST_ZERO_UNITS = 256,
};

/* Zeroed is closed. It must not move while open. */
struct gzip {
	z_stream zlib;
	struct output *out; /* NULL while closed */
	uint32_t crc, size; /* of the input; the size wraps */
	/* Runs of 1, 2, 3... units of zeros, each compressed when it is first needed. */
	struct zero_run {
		struct buffer deflated;
		uint32_t crc;
	} zero_runs[GZIP_MOST_ZERO_UNITS];
};

/* Call gzip_close() even on failure. */
MUST_CHECK bool gzip_open(struct gzip *gzip, struct output *out, struct error *err);

/* Compresses and empties `pending`. */
MUST_CHECK bool gzip_write(struct gzip *gzip, struct buffer *pending, struct error *err);

/* As buffer_append_zeros(), but a long run is written at once, after `pending`, at little cost. */
MUST_CHECK bool gzip_append_zeros(struct gzip *gzip, struct buffer *pending, size_t count,
				  struct error *err);

MUST_CHECK bool gzip_finish(struct gzip *gzip, struct error *err);
void gzip_close(struct gzip *gzip);
