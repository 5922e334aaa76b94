/*
 * members: finds the recordings in an archive, and in the archives inside it, and copies them and
 * what belongs to them into one spool. Names are only ever compared: none becomes a path.
 */
#pragma once

#include "base/intern.h"
#include "reader/budget.h"
#include "reader/extent.h"
#include "reader/identify.h"

struct member {
	struct extent extent;
	bool is_recording;
	bool is_truncated;
	bool is_in_pack;
	uint32_t root_length; /* of the prefix of its name that names its archive */
};

/* Set the first four members, and zero the rest. */
struct members {
	const char *wanted; /* the name of a recording, or NULL */
	bool skips_packed_files;
	struct spool *spool;
	struct budget *budget;

	struct intern names; /* numbered like `all` */
	ARRAY(struct member) all;
	size_t recording_count;
	struct error skipped_entry; /* about the first entry that could not be looked into */
};

void members_free(struct members *members);

/* Members that were found before a failure are kept. */
MUST_CHECK bool members_collect(struct members *members, enum content content, struct window *from,
				struct error *err);

/* The wanted recording, or the only one. NO_INDEX on failure. */
uint32_t members_choose(const struct members *members, struct error *err);

/*
 * Copies the entry `name`, of the pack that holds `recording`, to a file of its own. Gives its
 * descriptor, or -1 with errno.
 */
int members_open_packed(const struct members *members, uint32_t recording, const char *name);

/* Whether `name` is data.N, a part of a directory recording. */
bool members_is_part(const char *name, uint32_t *number);
