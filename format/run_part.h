/*
 * run_part: says which run of the recorder a file belongs to, and which stretch of it.
 *
 * It is an EVENT_TYPE record before the first sample, so an unfinished file has it too.
 * docs/file-format.md has the layout.
 */
#pragma once

#include "base/buffer.h"
#include "base/bytes.h"

enum {
	RUN_ID_SIZE = 16,
};

/* Times are those of the samples' clock. */
struct run_part {
	bool present;
	uint8_t id[RUN_ID_SIZE];    /* random */
	uint64_t number;	    /* of the file in its run, from 0 */
	uint64_t run_start;	    /* no sample of the run is earlier */
	uint64_t start;		    /* of the file's stretch; a few of its samples may be earlier */
	uint64_t wall_ns, clock_ns; /* one instant on both clocks; 0 if that is not known */
};

/* Appends the record. */
void run_part_append(const struct run_part *part, struct buffer *out);

/* Of an EVENT_TYPE record, in any version. */
bool is_run_record(struct bytes record);

/* For such a record. The part is not `present` if the version is unknown. */
struct run_part run_part_decode(struct bytes record);
