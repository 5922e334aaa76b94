/*
 * source_file: finds a source file that debug information names, and reads it as lines of text.
 *
 * A file that can't be used is no failure: its `state` says why. Calls fail only when the system
 * does.
 */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "base/error.h"
#include "format/record.h"

enum {
	SOURCE_MOST_MEGABYTES = 16,
};

/* `from` stands for whole components at the start of a path; "." for that of any relative one. */
struct source_prefix {
	const char *from, *to;
};

/*
 * A path that prefixes fit is sought only where they lead, the longest first. Any other is sought
 * under `symfs`, and then as it is.
 */
struct source_search {
	const struct source_prefix *prefixes;
	size_t prefix_count;
	const char *symfs; /* or NULL */
};

/* The latest time at which some code can have been built. */
struct build_time {
	uint64_t ns;	   /* since the epoch; 0 when unknown */
	bool is_of_binary; /* else it is the recording's */
};

/* `binary` and `id` are as recorded. `recorded_ns` is the time of the recording, or 0. */
MUST_CHECK bool source_build_time(const struct source_search *search, const char *binary,
				  const struct build_id *id, uint64_t recorded_ns,
				  struct build_time *time, struct error *err);

enum source_state {
	SOURCE_MISSING,
	SOURCE_NOT_REGULAR,
	SOURCE_UNREADABLE,
	SOURCE_TOO_LARGE,
	SOURCE_TOO_SHORT, /* for a sampled line. From here on, the file was read */
	SOURCE_NEWER_THAN_BINARY,
	SOURCE_NEWER_THAN_RECORDING,
	SOURCE_READ, /* nothing shows that it has changed */
};

/* Zeroed is missing. */
struct source_file {
	enum source_state state;
	char *path;		/* where it is, or should be. It may hold any bytes */
	struct buffer text;	/* the lines, each ended by a NUL */
	ARRAY(uint32_t) starts; /* of each line in `text` */
};

/* Also for SCOPED(source_file). */
void drop_source_file(struct source_file *file);

/* `last_line` is the highest that was sampled. `file` starts zeroed; drop it also on failure. */
MUST_CHECK bool source_file_read(struct source_file *file, const struct source_search *search,
				 const char *path, struct build_time built, uint32_t last_line,
				 struct error *err);

static inline bool source_file_was_read(const struct source_file *file)
{
	return file->state >= SOURCE_TOO_SHORT;
}

/*
 * Lines count from 1; NULL if there is no such line. It is valid UTF-8 without control characters
 * or blanks at its end, and its tabs have become spaces.
 */
const char *source_file_line(const struct source_file *file, uint32_t line);

/* What to say after the file's name, such as "is missing". NULL for SOURCE_READ. */
const char *source_state_text(enum source_state state);

/* A stable word for programs, such as "missing". */
const char *source_state_word(enum source_state state);

/* Appends `path` without "." and doubled slashes, and without each ".." and what it undoes. */
void source_path_append_tidy(struct buffer *out, const char *path);
