/* layout: encodes what surrounds the records, in the file layout and in the pipe layout. */
#pragma once

#include "format/recording.h"

struct section {
	uint64_t offset, size;
};

/* What a file's header points to. A failure sticks in the buffers. */
struct file_layout {
	struct buffer head; /* all that precedes the data */
	struct buffer tail; /* all that follows it */
	bool sealed;
	size_t event_count, id_count; /* how many the head describes */
	struct section head_attrs;
	uint32_t head_attr_size;
};

/* Makes the head of an unfinished file. */
void file_layout_start(struct file_layout *layout, const struct recording *recording, bool sealed);

/*
 * Makes the tail for data that ends at `data_end`, and brings the head up to date. `names` is a
 * log of stored names, or empty.
 */
void file_layout_finish(struct file_layout *layout, const struct recording *recording,
			const struct compression *compression, struct bytes names,
			uint64_t data_end);

void file_layout_free(struct file_layout *layout);

/* Appends the header, and the events and features as records. */
MUST_CHECK bool pipe_layout_start(const struct recording *recording,
				  const struct compression *compression, struct buffer *out,
				  struct error *err);
