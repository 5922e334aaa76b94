/* compressor: packs records into COMPRESSED records, which form one zstd stream as perf's do. */
#pragma once

#include "format/recording.h"

enum {
	/* This much always fits one COMPRESSED record, even if it does not shrink. */
	COMPRESSOR_CHUNK = 64000,
};

struct compressor;

struct compressor *compressor_new(int level, struct error *err);
void compressor_free(struct compressor *compressor); /* accepts NULL */

/* Appends records that decode to exactly `records`: one, unless that is more than a chunk. */
MUST_CHECK bool compressor_pack(struct compressor *compressor, struct bytes records,
				struct buffer *out, struct error *err);

/* For the COMPRESSED feature. Accepts NULL, for no compression. */
struct compression compressor_describe(const struct compressor *compressor);
