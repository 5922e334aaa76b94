/*
 * mapped_file: what a file was when a process mapped it, a moment ago.
 *
 * The record gives only its inode. Its times tell whether it has been overwritten since.
 */
#pragma once

#include "format/record.h"
#include "symbols/find/file_stamp.h"

struct mapped_file {
	uint64_t inode, generation; /* as recorded */
	struct stat status;
	enum stamp_match certainty; /* that `status` is of what was mapped; absent without a file */
	bool holds_generated_code, is_only_in_memory;
	struct build_id id;
	uint32_t names_hash; /* of its symbols' names; below 2^31 */
};

MUST_CHECK bool mapped_file_read(struct mapped_file *file, const struct record *mapping,
				 struct error *err);

/*
 * The first time, on the clock of `mapping`, by which a file with this status had surely changed.
 * False until that has come.
 */
bool mapped_file_change_time(const struct record *mapping, const struct stat *status,
			     uint64_t *time);

/* Whether reading it for this later mapping of the same path would give the same. Quick. */
bool mapped_file_is_current(const struct mapped_file *file, const struct record *mapping);
