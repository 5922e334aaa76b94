/*
 * courier: takes ended stretches of a run to the shelf, in order, while sampling goes on.
 *
 * A delivery waits for its names. Then another thread completes the file, and names it.
 */
#pragma once

#include "jobs/record/flight.h"
#include "jobs/record/hook.h"
#include "jobs/record/namer.h"
#include "jobs/record/series_file.h"

/* What has been finished. */
struct delivered {
	uint64_t files, samples, lost, size;
	char last_path[PATH_MAX];
};

/* The caller sets the first five members, which are borrowed, and zeroes the rest. */
struct courier {
	struct shelf *shelf;
	struct hook *hook;   /* or NULL */
	struct namer *namer; /* likewise */
	const struct recording *recording;
	int zstd_level;

	struct delivered delivered;
	/* Of the first window that was not written whole, if it has a status. */
	struct error failure;
	struct work_queue *queue;
	ARRAY(struct delivery *) deliveries; /* the first are in the queue */
};

void courier_free(struct courier *courier);

/* Makes a file, at `place`, that may delete the shelf's oldest to find room. */
struct out_file *courier_open_file(const struct courier *courier, const struct series_file *place,
				   const struct run_part *part, struct error *err);

/* Either a file with all its records and one stretch without any, or a window of stretches. */
struct parcel {
	struct stretches stretches;
	shelf_stamp stamp;
	struct series_file place;
	struct out_file *file;
	struct run_part part; /* of a window, as is the next */
	uint64_t from;
};

/* Takes over all that `parcel` holds, unless it fails. */
MUST_CHECK bool courier_add(struct courier *courier, const struct parcel *parcel,
			    struct error *err);

/* Whether so much is under way that no more should be added for now. */
bool courier_is_full(const struct courier *courier);

/* Call it often while there are deliveries. It never waits, and only warns if a window fails. */
MUST_CHECK bool courier_tend(struct courier *courier, struct error *err);

/* After namer_finish(): completes all, also after a failure. Fails if any delivery has. */
MUST_CHECK bool courier_finish(struct courier *courier, struct error *err);
