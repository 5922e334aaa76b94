/* gzip: compresses into an output. The bytes depend on the input alone: there is no timestamp. */
#pragma once

#include "base/output.h"

#include <zlib.h>

/* Zeroed is closed. It must not move while open. */
struct gzip {
	z_stream zlib;
	struct output *out; /* NULL while closed */
};

/* Call gzip_close() even on failure. */
MUST_CHECK bool gzip_open(struct gzip *gzip, struct output *out, struct error *err);

/* Compresses and empties `pending`. */
MUST_CHECK bool gzip_write(struct gzip *gzip, struct buffer *pending, struct error *err);

MUST_CHECK bool gzip_finish(struct gzip *gzip, struct error *err);
void gzip_close(struct gzip *gzip);
