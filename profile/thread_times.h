/*
 * thread_times: accounts for each thread's time, from its context switches.
 *
 * It takes changes in time order, and gives spans: each wait, with its stack if one is known, and
 * the running time that no clock sample stands for. Those and the samples add up to a thread's
 * life. The recorder and the converters both use it.
 */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "format/record.h"
#include "profile/time_kind.h"

enum thread_step {
	THREAD_EXISTS, /* what it does is not known */
	THREAD_STARTS,
	THREAD_EXECS,
	THREAD_RUNS,
	THREAD_LEAVES,	   /* the CPU, for a wait of `kind` */
	THREAD_IS_SEEN,	   /* blocked, or else runnable, by a look at /proc */
	THREAD_IS_SAMPLED, /* by the clock, with a period of `amount` */
	THREAD_HAS_STACK, /* that of its next wait; or, if it was read from `amount` on, of this one
			   */
	THREAD_IS_UNREADABLE, /* a look at its stack was denied */
	THREAD_ENDS,

	/* Of all threads. */
	THREADS_ARE_LOST, /* records are missing; unless `amount` is set, perhaps from earlier on */
	THREADS_ARE_FOUND,
	THREADS_PAUSE, /* time stops counting */
	THREADS_RESUME,
};

struct thread_change {
	uint64_t time, amount;
	int32_t pid, tid, cpu;
	enum thread_step step;
	enum time_kind kind;
	struct bytes stack; /* whatever the caller likes; it is copied, 8-aligned */
};

static inline bool thread_change_may_be(uint32_t type)
{
	return record_is_switch(type) || type == RECORD_FORK || type == RECORD_EXIT ||
	       type == RECORD_COMM;
}

/* False if the record changes no thread's state. */
bool thread_change_of(const struct record *record, struct thread_change *change);

struct time_span {
	int32_t pid, tid, cpu;
	enum time_kind kind;
	uint64_t end, length;
	struct bytes stack; /* empty if unknown */
	bool is_unreadable;
};

enum thread_state_kind {
	THREAD_GONE,
	THREAD_UNKNOWN,
	THREAD_RUNNING,
	THREAD_WAITING,
};

struct timed_thread {
	int32_t pid, tid, cpu;
	enum thread_state_kind state;
	enum time_kind kind; /* of its wait, or of the one that it may be in */
	uint64_t began;	     /* this state */
	uint64_t counted;    /* all time up to here is in a span or in `unsampled` */
	int64_t unsampled;
	struct buffer stack;
	bool is_in_doubt; /* since `counted` */
	bool unsampled_is_unknown;
	bool is_unreadable;
};

/* The caller sets the first four members, and zeroes the rest. */
struct thread_times {
	bool (*take)(void *context, const struct time_span *span, struct error *err);
	void *context;
	bool follows_forks; /* a new thread waits for a CPU; else it counts from its first switch */
	bool is_paused;

	ARRAY(struct timed_thread) threads; /* some are gone */
	ARRAY(uint32_t) free_slots;
	struct map by_tid;
	uint64_t period; /* of the latest sample */
	size_t stack_bytes;
	bool is_lost;
};

void thread_times_free(struct thread_times *times);

MUST_CHECK bool thread_times_add(struct thread_times *times, const struct thread_change *change,
				 struct error *err);

/*
 * Gives the part until `time` of each wait that has `longest` nanoseconds or more to give. One
 * without a stack gets longer, as that may yet come.
 */
MUST_CHECK bool thread_times_split(struct thread_times *times, uint64_t time, uint64_t longest,
				   struct error *err);

/*
 * The clock also counts a part of each switch, so a thread that switches all the time gets more
 * samples than it ran for. True if it is a whole `period` ahead: the caller should then leave out a
 * sample, but still add its change.
 */
bool thread_times_cancel_sample(struct thread_times *times, int32_t tid, uint64_t period);

/* For an ended thread of which no further change can come. */
void thread_times_forget(struct thread_times *times, int32_t tid);

/* NULL unless it lives. Valid until the next change. */
const struct timed_thread *thread_times_find(const struct thread_times *times, int32_t tid);
