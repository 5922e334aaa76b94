/*
 * stack_poller: looks at threads from outside, for the state of those that have not switched yet
 * and for the stacks of waits that no sample has.
 *
 * It takes them in the order in which they began to wait, within a budget of CPU time. So when it
 * falls behind, the short waits are over by their turn, and the long ones still get their stacks.
 */
#pragma once

#include "capture/sampling/thread_peek.h"
#include "profile/thread_times.h"
#include "unwind/arch.h"

/* What it finds. A sample has two registers and a copy of the stack; it was read from `since` on.
 */
struct poller_sink {
	bool (*take_change)(void *context, const struct thread_change *change, struct error *err);
	bool (*take_sample)(void *context, const struct raw_record *sample, uint64_t since,
			    struct error *err);
	void *context;
};

struct stack_poller {
	struct poller_sink sink;
	clockid_t clock;
	struct thread_peeker peeker;
	const struct unwind_arch *narrow, *wide; /* NULL where stacks can't be unwound */
	struct event event;			 /* of its samples */

	ARRAY(struct waiting_thread) queue;
	size_t taken; /* from the queue */
	int64_t credit_ns;
	uint64_t credited_until;
	uint8_t *stack;
	struct buffer encoded;

	uint64_t looks;
	bool has_fallen_behind;
};

/* `waits` is the recording's event for waits. Without a `stack_size` it finds only states. */
MUST_CHECK bool stack_poller_init(struct stack_poller *poller, struct poller_sink sink,
				  const struct event *waits, uint32_t stack_size,
				  struct thread_peeker peeker, struct error *err);
void stack_poller_free(struct stack_poller *poller); /* accepts a zeroed one */

/* After a change that may have left the thread in need of a look. */
MUST_CHECK bool stack_poller_note(struct stack_poller *poller, const struct timed_thread *thread,
				  struct error *err);

/* Adds the time for one first look to the budget, so that a crowd of new threads is not put off. */
void stack_poller_welcome(struct stack_poller *poller);

/* The budget grows with the CPU time that the threads themselves use. */
void stack_poller_earn(struct stack_poller *poller, uint64_t running_ns);

/* Works for up to a few milliseconds. `times` has all changes up to `horizon`. */
MUST_CHECK bool stack_poller_run(struct stack_poller *poller, const struct thread_times *times,
				 uint64_t horizon, struct error *err);

static inline bool stack_poller_is_idle(const struct stack_poller *poller)
{
	return poller->taken == poller->queue.count;
}
