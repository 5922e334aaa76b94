#include "profile/thread_times.h"

#include <stdlib.h>

/* A thread switches once more after its exit, so its id is kept from use until the next fork. */
#define ENDED (NO_INDEX - 1)

#define LONGEST_PERIOD BIT(36) /* so that no sum overflows */

enum {
	MOST_THREADS = 1 << 24,
	MOST_STACK_BYTES = 256 << 20,
	LEAST_UNSAMPLED_NS = 5 * 1000 * 1000, /* in a span, but for a thread's last */
};

void thread_times_free(struct thread_times *times)
{
	for (size_t i = 0; i < times->threads.count; i++)
		buffer_free(&times->threads.items[i].stack);
	free(times->threads.items);
	free(times->free_slots.items);
	map_free(&times->by_tid);
}

bool thread_change_of(const struct record *record, struct thread_change *change)
{
	const struct record_trailer *trailer = &record->trailer;
	uint16_t misc = record->raw.misc;
	*change = (struct thread_change){ record->raw.time, 0, trailer->pid, trailer->tid,
					  trailer->cpu };
	switch (record->raw.type) {
	case RECORD_SWITCH:
	case RECORD_SWITCH_CPU_WIDE:
		change->step = misc & MISC_SWITCH_OUT ? THREAD_LEAVES : THREAD_RUNS;
		change->kind = misc & MISC_SWITCH_PREEMPTED ? TIME_PREEMPTED : TIME_BLOCKED;
		break;
	case RECORD_FORK:
	case RECORD_EXIT:
		change->step = record->raw.type == RECORD_FORK ? THREAD_STARTS : THREAD_ENDS;
		change->pid = record->task.pid;
		change->tid = record->task.tid;
		break;
	case RECORD_COMM:
		change->step = THREAD_EXECS;
		change->pid = record->comm.pid;
		change->tid = record->comm.tid;
		return misc & MISC_COMM_EXEC && change->time;
	default:
		return false;
	}
	return change->time;
}

const struct timed_thread *thread_times_find(const struct thread_times *times, int32_t tid)
{
	uint32_t slot = map_get(&times->by_tid, (uint32_t)tid);
	return slot < ENDED ? &times->threads.items[slot] : NULL;
}

void thread_times_forget(struct thread_times *times, int32_t tid)
{
	if (map_get(&times->by_tid, (uint32_t)tid) == ENDED)
		map_remove(&times->by_tid, (uint32_t)tid);
}

bool thread_times_cancel_sample(struct thread_times *times, int32_t tid, uint64_t period)
{
	uint32_t slot = map_get(&times->by_tid, (uint32_t)tid);
	if (slot >= ENDED || period > LONGEST_PERIOD ||
	    times->threads.items[slot].unsampled > -(int64_t)period)
		return false;
	times->threads.items[slot].unsampled += (int64_t)period;
	return true;
}

/* Counting. */

static bool give(struct thread_times *times, const struct timed_thread *thread, enum time_kind kind,
		 uint64_t length, struct error *err)
{
	struct time_span span = { thread->pid, thread->tid,	thread->cpu,
				  kind,	       thread->counted, length };
	span.is_unreadable = thread->is_unreadable;
	if (time_is_wait(kind))
		span.stack = (struct bytes){ thread->stack.data, thread->stack.size };
	return !length || times->take(times->context, &span, err);
}

/* Up to a period is held back, because the next sample stands for that. */
static bool give_unsampled(struct thread_times *times, struct timed_thread *thread, bool is_last,
			   struct error *err)
{
	int64_t due = thread->unsampled - (is_last ? 0 : (int64_t)times->period);
	if (due < (is_last ? 1 : MAX((int64_t)times->period, LEAST_UNSAMPLED_NS)))
		return true;
	thread->unsampled -= due;
	return give(times, thread, thread->unsampled_is_unknown ? TIME_UNKNOWN : TIME_UNSAMPLED,
		    (uint64_t)due, err);
}

static bool count_until(struct thread_times *times, struct timed_thread *thread, uint64_t time,
			struct error *err)
{
	uint64_t length = time - MIN(time, thread->counted);
	bool is_unknown = thread->is_in_doubt || times->is_lost;
	if (length && is_unknown != thread->unsampled_is_unknown) {
		if (!give_unsampled(times, thread, true, err))
			return false;
		thread->unsampled_is_unknown = is_unknown;
	}
	thread->counted += length;
	if (times->is_paused)
		return true;
	if (thread->state == THREAD_WAITING)
		return give(times, thread, thread->kind, length, err);
	thread->unsampled += (int64_t)length;
	return give_unsampled(times, thread, false, err);
}

static void drop_stack(struct thread_times *times, struct timed_thread *thread)
{
	times->stack_bytes -= thread->stack.size;
	thread->stack.size = 0;
}

static bool enter(struct thread_times *times, struct timed_thread *thread,
		  enum thread_state_kind state, uint64_t time, struct error *err)
{
	if (!count_until(times, thread, time, err))
		return false;
	if (state != THREAD_WAITING)
		drop_stack(times, thread);
	thread->state = times->is_lost || times->is_paused ? THREAD_UNKNOWN : state;
	thread->kind = TIME_UNSAMPLED;
	thread->began = time;
	thread->is_in_doubt = false;
	return true;
}

/* For a change that could not follow its wait: the record of the end of that is missing. */
static void doubt_wait(struct thread_times *times, struct timed_thread *thread)
{
	if (thread->state != THREAD_WAITING)
		return;
	thread->state = THREAD_UNKNOWN;
	thread->is_in_doubt = true;
	drop_stack(times, thread);
}

static bool end(struct thread_times *times, struct timed_thread *thread, uint64_t time,
		struct error *err)
{
	if (!enter(times, thread, THREAD_RUNNING, time, err) ||
	    !give_unsampled(times, thread, true, err))
		return false;
	thread->state = THREAD_GONE;
	buffer_free(&thread->stack);
	return (ARRAY_PUSH(&times->free_slots, (uint32_t)(thread - times->threads.items)) &&
		map_put(&times->by_tid, (uint32_t)thread->tid, ENDED)) ||
	       FAIL_MEMORY(err);
}

static bool keep_stack(struct thread_times *times, struct timed_thread *thread,
		       const struct thread_change *change, struct error *err)
{
	bool is_of_this_wait = thread->state == THREAD_WAITING && thread->began <= change->amount;
	if (change->amount && !is_of_this_wait)
		return true;
	if (!change->amount)
		doubt_wait(times, thread);
	drop_stack(times, thread);
	if (times->stack_bytes + change->stack.size > MOST_STACK_BYTES)
		return true;
	buffer_append(&thread->stack, change->stack.data, change->stack.size);
	times->stack_bytes += thread->stack.size;
	return !thread->stack.failed || FAIL_MEMORY(err);
}

static bool leave(struct thread_times *times, struct timed_thread *thread,
		  const struct thread_change *change, struct error *err)
{
	doubt_wait(times, thread);
	if (!enter(times, thread, THREAD_WAITING, change->time, err))
		return false;
	thread->kind = thread->state == THREAD_WAITING ? change->kind : TIME_UNSAMPLED;
	return true;
}

static bool apply(struct thread_times *times, struct timed_thread *thread,
		  const struct thread_change *change, struct error *err)
{
	bool is_open = thread->state == THREAD_UNKNOWN && !times->is_lost && !times->is_paused;
	switch (change->step) {
	case THREAD_STARTS:
		return leave(times, thread,
			     &(struct thread_change){ change->time, .kind = TIME_PREEMPTED }, err);
	case THREAD_LEAVES:
		return leave(times, thread, change, err);
	case THREAD_IS_SEEN:
		/* No switch has come since its state became unknown, so it has been so all along.
		 */
		if (is_open && thread->began <= change->amount) {
			thread->kind = change->kind;
			thread->state =
				change->kind == TIME_BLOCKED ? THREAD_WAITING : THREAD_UNKNOWN;
		}
		return true;
	case THREAD_RUNS:
		if (is_open && thread->kind == TIME_PREEMPTED)
			thread->state = THREAD_WAITING;
		/* It was off the CPU, but no look came in time to tell why. */
		thread->is_in_doubt |= thread->state == THREAD_UNKNOWN;
		return enter(times, thread, THREAD_RUNNING, change->time, err);
	case THREAD_IS_SAMPLED:
		times->period = MIN(change->amount, LONGEST_PERIOD);
		if (!times->is_paused && thread->unsampled > INT64_MIN / 2)
			thread->unsampled -= (int64_t)times->period;
		__attribute__((fallthrough));
	case THREAD_EXECS:
		doubt_wait(times, thread);
		return enter(times, thread, THREAD_RUNNING, change->time, err);
	case THREAD_HAS_STACK:
		return keep_stack(times, thread, change, err);
	case THREAD_IS_UNREADABLE:
		thread->is_unreadable = true;
		return true;
	case THREAD_ENDS:
		doubt_wait(times, thread);
		return end(times, thread, change->time, err);
	default:
		return true;
	}
}

/* Finding threads. */

static struct timed_thread *add_thread(struct thread_times *times,
				       const struct thread_change *change, struct error *err)
{
	uint32_t slot = times->free_slots.count ? times->free_slots.items[--times->free_slots.count]
						: (uint32_t)times->threads.count;
	if (times->by_tid.count >= MOST_THREADS) {
		error_set(err, STATUS_UNSUPPORTED, NO_OFFSET, "more than %d threads, the limit",
			  MOST_THREADS);
		return NULL;
	}
	if ((slot == times->threads.count &&
	     !ARRAY_PUSH(&times->threads, (struct timed_thread){ 0 })) ||
	    !map_put(&times->by_tid, (uint32_t)change->tid, slot)) {
		error_set_no_memory(err);
		return NULL;
	}
	times->threads.items[slot] =
		(struct timed_thread){ change->pid,    change->tid,  change->cpu, THREAD_UNKNOWN,
				       TIME_UNSAMPLED, change->time, change->time };
	return &times->threads.items[slot];
}

/* A thread that execs takes the id of its ended leader, and leaves its own without an exit. */
static bool end_threads_of(struct thread_times *times, int32_t pid, uint64_t time,
			   struct error *err)
{
	for (size_t i = 0; i < times->threads.count; i++) {
		struct timed_thread *thread = &times->threads.items[i];
		if (thread->state && thread->pid == pid && !end(times, thread, time, err))
			return false;
	}
	return true;
}

static bool change_thread(struct thread_times *times, const struct thread_change *change,
			  struct error *err)
{
	uint32_t slot = map_get(&times->by_tid, (uint32_t)change->tid);
	bool is_known = slot < ENDED;
	if (change->step == THREAD_STARTS) {
		if (is_known && !apply(times, &times->threads.items[slot],
				       &(struct thread_change){ .step = THREAD_ENDS }, err))
			return false;
		is_known = false;
		if (!times->follows_forks) {
			map_remove(&times->by_tid, (uint32_t)change->tid);
			return true;
		}
	} else if (slot == ENDED) {
		if (change->step != THREAD_EXECS)
			return true;
		if (!end_threads_of(times, change->pid, change->time, err))
			return false;
	} else if (!is_known &&
		   (change->step == THREAD_IS_SEEN || change->step == THREAD_IS_UNREADABLE ||
		    (change->step == THREAD_EXECS && !times->follows_forks))) {
		return true;
	}
	struct timed_thread *thread =
		is_known ? &times->threads.items[slot] : add_thread(times, change, err);
	if (!thread || !apply(times, thread, change, err))
		return false;
	if (change->step == THREAD_LEAVES || change->step == THREAD_RUNS)
		thread->cpu = change->cpu;
	return true;
}

static bool change_all(struct thread_times *times, const struct thread_change *change,
		       struct error *err)
{
	for (size_t i = 0; i < times->threads.count; i++) {
		struct timed_thread *thread = &times->threads.items[i];
		/* Unless the loss has a known start, any wait may have ended in it. */
		if (change->step == THREADS_ARE_LOST && !change->amount) {
			doubt_wait(times, thread);
			thread->is_in_doubt = true;
		}
		if (thread->state &&
		    (!enter(times, thread, THREAD_UNKNOWN, change->time, err) ||
		     (change->step == THREADS_PAUSE && !give_unsampled(times, thread, true, err))))
			return false;
	}
	if (change->step >= THREADS_PAUSE)
		times->is_paused = change->step == THREADS_PAUSE;
	else
		times->is_lost = change->step == THREADS_ARE_LOST;
	return true;
}

bool thread_times_add(struct thread_times *times, const struct thread_change *change,
		      struct error *err)
{
	if (change->step >= THREADS_ARE_LOST)
		return change_all(times, change, err);
	/* 0 is a CPU's idle loop, and -1 a thread that has been reaped. */
	return change->tid <= 0 || change_thread(times, change, err);
}

bool thread_times_split(struct thread_times *times, uint64_t time, uint64_t longest,
			struct error *err)
{
	for (size_t i = 0; i < times->threads.count; i++) {
		struct timed_thread *thread = &times->threads.items[i];
		uint64_t due = thread->counted + longest * (thread->stack.size ? 1 : 3);
		if (thread->state && time >= due && !count_until(times, thread, time, err))
			return false;
	}
	return true;
}
