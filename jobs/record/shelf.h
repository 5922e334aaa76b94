/*
 * shelf: the finished files of a run, OUTPUT.TIMESTAMP. It names them, lends them to the command of
 * --on-file, and deletes the oldest. Any thread may call these.
 */
#pragma once

#include "base/array.h"
#include "base/notice.h"

#include <limits.h>
#include <pthread.h>

/* A file's TIMESTAMP as a number. 0 stands for OUTPUT itself. */
typedef uint64_t shelf_stamp;

struct shelf {
	const char *output;
	uint64_t most_files; /* 0 if none may be deleted */
	bool lends;
	const struct notifier *notifier;

	pthread_mutex_t lock;	     /* for the next two; it is held while a file is deleted */
	ARRAY(struct shelved) files; /* oldest first; only those that may be lent or deleted */
	bool was_full;
	_Atomic size_t waiting; /* how many have not been lent yet */
	uint64_t last_centisecond;
};

/* The caller sets the first five members and zeroes the rest. Finds the files of earlier runs. */
MUST_CHECK bool shelf_open(struct shelf *shelf, struct error *err);
void shelf_close(struct shelf *shelf);

/* For one thread only. That of now, in UTC. Each is later than the last, and no file has it yet. */
shelf_stamp shelf_next_stamp(struct shelf *shelf);

void shelf_path(const struct shelf *shelf, shelf_stamp stamp, char path[static PATH_MAX]);

/* OUTPUT-TIMESTAMP.KIND, which a pattern for the finished files does not match. */
void shelf_side_path(const struct shelf *shelf, shelf_stamp stamp, const char *kind,
		     char path[static PATH_MAX]);

/* For a file that has just got its name. Deletes those that are now too many. */
MUST_CHECK bool shelf_add(struct shelf *shelf, shelf_stamp stamp, struct error *err);

/* On a full disk: deletes the oldest file, if it may and that is not the only one. */
bool shelf_make_room(struct shelf *shelf);

/* The oldest file that waits, or 0. */
shelf_stamp shelf_first_waiting(struct shelf *shelf);

/* That file, which is not deleted until it is given back. False if there is none. */
bool shelf_lend(struct shelf *shelf, shelf_stamp *stamp);
void shelf_give_back(struct shelf *shelf);
