/*
 * source: gets from a path to the bytes of a recording, through folders, compression and archives.
 * The result is a file, or else a stream in the pipe layout, which is read as it arrives.
 */
#pragma once

#include "reader/damage.h"
#include "reader/layers.h"
#include "reader/members.h"

/* A data.N of a directory recording. */
struct part {
	uint32_t number;
	uint32_t member; /* NO_INDEX for one on disk */
	uint64_t size;
};

struct source {
	struct buffer name;  /* for messages */
	struct window *live; /* the stream, or NULL */
	struct extent file;  /* unless there is a stream */
	ARRAY(struct part) parts;
	struct file_source pack; /* its `open` is NULL unless the input is a pack */
	struct extent_producer input;

	int fd;
	bool is_on_disk; /* and `name` is its path */
	struct window window;
	struct budget budget;
	struct layers layers;
	struct spool spool;
	struct members members;
	uint32_t chosen; /* among the members, or NO_INDEX */
};

/* `source` starts zeroed and must not move. Close it also after a failure. */
MUST_CHECK bool source_open(struct source *source, struct damage *damage, struct error *err);
void source_close(struct source *source);

/* Lists the data.N beside the recording, in order. */
MUST_CHECK bool source_find_parts(struct source *source, struct damage *damage, struct error *err);

/* The descriptor in `extent` is the caller's. `name` is for messages. */
MUST_CHECK bool source_open_part(const struct source *source, size_t index, struct extent *extent,
				 struct buffer *name, struct error *err);
