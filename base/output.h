/*
 * output: buffered output that appears whole or not at all.
 *
 * A regular file is written under no name, or a temporary one, and takes its place on commit.
 * Standard output, devices, FIFOs and a file that is appended to are written to as they are.
 * Append to `buffer` and call output_drain() now and then. The first failure sticks.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct output {
	struct buffer buffer;
	int fd;
	bool owns_fd;
	unsigned mode; /* to create the file with */
	int os_error;
	bool is_pipe;
	uint64_t written;
	const char *name; /* for messages */
	char *target;	  /* the path that commit replaces, or NULL */
	char *temporary;  /* a path to remove if the process dies, or NULL */
};

enum output_access {
	OUTPUT_AS_USUAL, /* by the umask, or as the file that it replaces */
	OUTPUT_PRIVATE,	 /* for its owner alone */
	OUTPUT_APPENDED, /* after what the file holds, which is created if need be */
};

/* NULL and "-" are standard output. `path` is borrowed. Call output_close() even on failure. */
MUST_CHECK bool output_open(struct output *out, const char *path, enum output_access access,
			    struct error *err);

/* Writes the buffer if enough has gathered. */
MUST_CHECK bool output_drain(struct output *out, struct error *err);

/* Writes the buffer, then `data`, without copying it. */
MUST_CHECK bool output_write(struct output *out, const void *data, size_t size, struct error *err);

/* Appends `data` and drains, in the way that is quickest for this output. */
MUST_CHECK bool output_append(struct output *out, struct bytes data, struct error *err);

/*
 * For text that other threads put into buffers of their own. The first call readies an empty one,
 * and gives the size that it is best filled to. The second writes it and leaves it empty.
 */
size_t output_prepare_piece(const struct output *out, struct buffer *piece);
MUST_CHECK bool output_write_piece(struct output *out, struct buffer *piece, struct error *err);

/* Writes the rest and puts the file in place. */
MUST_CHECK bool output_commit(struct output *out, struct error *err);

/* Frees everything, and discards a file that was not committed. */
void output_close(struct output *out);
