/* jit_file: a perf map or a jitdump, which may appear late, grow or be written anew. */
#pragma once

#include "symbols/jit/jit_code.h"
#include "symbols/jit/jit_place.h"

/* The caller sets the first five members, and zeroes the rest. */
struct jit_file {
	const char *path;
	const char *packed_name;
	int32_t pid;
	bool is_dump;
	uint64_t first_use; /* the event time before which no code was generated, or 0 */

	struct jit_place place;
	struct jit_code code;
	bool was_sought, was_found, was_packed_stale;
	bool is_timed; /* a dump whose times are on the recording's clock */
	int open_error;
	uint64_t size, consumed;
	uint64_t modified_ns, inode;
	size_t tail_size; /* the last of what was consumed */
	uint64_t tail_hash;
};

/* Reads what is new. A file that is absent is no failure, and keeps what was read before. */
MUST_CHECK bool jit_file_read(struct jit_file *file, const struct module_set *set,
			      struct error *err);

enum jit_map_kind {
	JIT_MAP_UNSEEN,
	JIT_MAP_PLAIN,
	JIT_MAP_WITH_KNOWN_CODE, /* see jit_known.h */
};

/* Judges a map by its end, because Python appends to whatever an earlier process has left. */
MUST_CHECK bool jit_file_find_map_kind(struct jit_file *map, const struct module_set *set,
				       enum jit_map_kind *kind, struct error *err);

/* The range of the function that a match among the file's ranges stands for, or NULL. */
static inline const struct jit_range *jit_file_choose(const struct jit_file *file,
						      struct jit_match match)
{
	/* On another clock, code may seem to run before it was loaded. */
	const struct jit_range *range =
		match.current || file->is_timed ? match.current : match.next;
	return range && range->value != NO_INDEX ? range : NULL;
}

/* The range of the function that is at `address` at `time`, or NULL. */
static inline const struct jit_range *jit_file_find(const struct jit_file *file, uint64_t address,
						    uint64_t time)
{
	return jit_file_choose(file, jit_ranges_find(&file->code.ranges, address, time));
}

/* Whether the times show that some other process of that pid may have written it. */
bool jit_file_looks_stale(const struct jit_file *file, const struct module_set *set);

MUST_CHECK bool jit_file_export(struct jit_file *file, struct module_set *set,
				const struct file_sink *sink, struct error *err);
