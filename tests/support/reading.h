/* reading: feeds bytes to the reader, and notes what it made of them. */
#pragma once

#include "base/array.h"
#include "reader/reader.h"

struct seen_sample {
	uint64_t end;  /* the offset after it, or after the start of its wrapper */
	uint64_t hash; /* of its bytes */
};

struct reading {
	enum status status;
	ARRAY(struct seen_sample) samples;
	ARRAY(uint64_t) boundaries; /* where records start */
	bool is_pipe, is_compressed;
};

/* Decodes every record, as a converter would. */
struct reading read_bytes(struct bytes bytes, bool salvage);

/* For SCOPED(reading). */
void drop_reading(struct reading *reading);

/* A file of the source tree. */
struct buffer load_source_file(const char *name);

/* Of a file with these bytes, whose descriptor the caller closes. */
const char *path_of_bytes(struct bytes bytes, int *fd, char path[static 32]);
