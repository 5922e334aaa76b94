/*
 * thread_lives: when each thread and process of a recording began and ended, and its names.
 *
 * An id that is used again starts another life. A time of 0 lies outside the recording.
 */
#pragma once

#include "base/intern.h"
#include "format/record.h"

struct thread_life {
	int32_t pid, tid;
	uint32_t reuses; /* how many lives had this tid before */
	uint32_t process;
	uint64_t start, end;
	const char *name; /* its last */

	uint32_t next;	  /* the next life with both ids, or NO_INDEX */
	uint32_t sibling; /* the one before it in its process since the last exec, or NO_INDEX */
	bool is_named;	  /* else `name` is a guess */
};

struct process_life {
	int32_t pid;
	uint32_t reuses;
	uint64_t start;
	uint32_t named_after; /* its main thread, or else the first */
	uint32_t last_thread; /* starts the chain of siblings */
};

enum life_event_kind {
	LIFE_FORK,
	LIFE_EXEC,
	LIFE_RENAME,
	LIFE_EVENT_KINDS,
};

struct life_event {
	enum life_event_kind kind;
	uint32_t life, child; /* only a fork has a child */
	int32_t cpu;
	uint64_t time;
	const char *name_before, *name; /* of `life`; the first is NULL if unknown */
};

/* Zeroed is empty. */
struct thread_lives {
	ARRAY(struct thread_life) threads;
	ARRAY(struct process_life) processes;
	ARRAY(struct life_event) events; /* in time order */

	struct map latest_by_ids, found_by_ids, count_by_tid, latest_by_pid;
	struct intern names;

	/* Only for a run of several files. */
	uint64_t file_start;
	struct intern seen_before, seen; /* the timed records of the file before, and of this one */
	bool is_in_run;
};

void thread_lives_free(struct thread_lives *lives);

/* Before each file of a run, which repeats the last records of the one before. */
void thread_lives_begin_file(struct thread_lives *lives, uint64_t start);

/* Takes each FORK, EXIT and COMM, in time order. */
MUST_CHECK bool thread_lives_add(struct thread_lives *lives, const struct record *record,
				 struct error *err);

/*
 * After the last record: the life that had these ids at `time`, which must not decrease from call
 * to call. A thread that no record mentions gets one. NO_INDEX on failure.
 */
uint32_t thread_lives_find(struct thread_lives *lives, int32_t pid, int32_t tid, uint64_t time,
			   struct error *err);
