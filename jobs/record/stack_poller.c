#include "jobs/record/stack_poller.h"

#include <sys/utsname.h>
#include <time.h>

enum {
	/* The budget is 2.5% of a core, and 5% of the threads' running time. */
	BUDGET_DIVISOR = 40,
	RUNNING_DIVISOR = 20,
	MOST_SAVED_NS = 20 * 1000 * 1000,
	FIRST_LOOK_NS = 100 * 1000,
	DEAREST_LOOK_NS = 200 * 1000, /* more goes to loading unwind rules, which happens once */
	LONGEST_RUN_NS = 2 * 1000 * 1000, /* the rings wait meanwhile */
	LARGEST_STACK = RECORD_MAX_SIZE / 8 * 8 - 64,
};

struct waiting_thread {
	int32_t tid;
	uint64_t began;
};

bool stack_poller_init(struct stack_poller *poller, struct poller_sink sink,
		       const struct event *waits, uint32_t stack_size, struct thread_peeker peeker,
		       struct error *err)
{
	*poller = (struct stack_poller){ sink, waits->attr.clockid, peeker,
					 .credit_ns = MOST_SAVED_NS,
					 .encoded.big_endian = HOST_BIG_ENDIAN };
	struct utsname names;
	if (!stack_size || uname(&names))
		return true;
	poller->narrow = unwind_arch_find(names.machine, REGS_ABI_32);
	poller->wide = unwind_arch_find(names.machine, REGS_ABI_64);
	const struct unwind_arch *arch = poller->wide;
	if (!arch)
		return true;
	poller->event = (struct event){
		.attr = { .sample_type =
				  SAMPLE_TID | SAMPLE_TIME | SAMPLE_REGS_USER | SAMPLE_STACK_USER,
			  .regs_user = BIT(arch->sampled[arch->sp]) | BIT(arch->sampled_pc),
			  .stack_user = MIN(stack_size, LARGEST_STACK) },
		.index = waits->index,
		.pid_position = RECORD_HEADER_SIZE,
	};
	return (poller->stack = malloc(poller->event.attr.stack_user)) || FAIL_MEMORY(err);
}

void stack_poller_free(struct stack_poller *poller)
{
	thread_peeker_free(&poller->peeker);
	free(poller->queue.items);
	free(poller->stack);
	buffer_free(&poller->encoded);
}

static bool needs_look(const struct stack_poller *poller, const struct timed_thread *thread)
{
	return thread->state == THREAD_UNKNOWN ||
	       (thread->state == THREAD_WAITING && thread->kind == TIME_BLOCKED &&
		!thread->stack.size && poller->stack);
}

bool stack_poller_note(struct stack_poller *poller, const struct timed_thread *thread,
		       struct error *err)
{
	return !thread || !needs_look(poller, thread) ||
	       ARRAY_PUSH(&poller->queue, (struct waiting_thread){ thread->tid, thread->began }) ||
	       FAIL_MEMORY(err);
}

void stack_poller_welcome(struct stack_poller *poller)
{
	poller->credit_ns += FIRST_LOOK_NS;
}

static void add_credit(struct stack_poller *poller, uint64_t earned)
{
	poller->credit_ns =
		MAX(poller->credit_ns, MIN(poller->credit_ns + (int64_t)earned, MOST_SAVED_NS));
}

void stack_poller_earn(struct stack_poller *poller, uint64_t running_ns)
{
	add_credit(poller, running_ns / RUNNING_DIVISOR);
}

static bool give_sample(struct stack_poller *poller, const struct timed_thread *thread,
			const struct thread_peek *peek, uint64_t since, uint64_t horizon,
			struct error *err)
{
	bool is_wide = peek->sp > UINT32_MAX || !poller->narrow;
	uint64_t registers[] = { peek->sp, peek->pc };
	/* Only a copy that stops short needs room to spare, which tells of that. */
	size_t room = MIN(peek->stack_size + 8, poller->event.attr.stack_user);
	struct record record = {
		.raw = { .type = RECORD_SAMPLE,
			 .misc = MODE_USER,
			 .event = &poller->event,
			 .time = horizon,
			 .offset = NO_OFFSET },
		.sample = { .pid = thread->pid,
			    .tid = thread->tid,
			    .time = horizon,
			    .user_regs = { is_wide ? REGS_ABI_64 : REGS_ABI_32,
					   poller->event.attr.regs_user, words_of(registers, 2) },
			    .user_stack = { poller->stack, peek->stack_size },
			    .user_stack_size = room },
	};
	poller->encoded.size = 0;
	if (!record_encode(&record, &poller->encoded, err))
		return false;
	record.raw.data = poller->encoded.data;
	record.raw.size = (uint32_t)poller->encoded.size;
	return poller->sink.take_sample(poller->sink.context, &record.raw, since, err);
}

static bool look(struct stack_poller *poller, const struct timed_thread *thread, uint64_t horizon,
		 struct error *err)
{
	struct thread_peek peek;
	uint64_t since = system_clock_ns(poller->clock);
	if (!thread_peek(&poller->peeker, thread->tid, poller->stack, poller->event.attr.stack_user,
			 &peek, err))
		return false;
	poller->looks++;
	struct thread_change seen = {
		system_clock_ns(poller->clock),
		since,
		thread->pid,
		thread->tid,
		.step = peek.state == PEEK_GONE ? THREAD_ENDS : THREAD_IS_SEEN,
		.kind = peek.state == PEEK_BLOCKED ? TIME_BLOCKED : TIME_PREEMPTED,
	};
	if (thread->state == THREAD_UNKNOWN &&
	    !poller->sink.take_change(poller->sink.context, &seen, err))
		return false;
	seen.step = THREAD_IS_UNREADABLE;
	if (peek.is_denied && !thread->is_unreadable)
		return poller->sink.take_change(poller->sink.context, &seen, err);
	return !peek.stack_size || give_sample(poller, thread, &peek, since, horizon, err);
}

/* NULL if that wait is over, or has its stack by now. */
static const struct timed_thread *still_waiting(const struct stack_poller *poller,
						const struct thread_times *times, size_t index)
{
	struct waiting_thread waiting = poller->queue.items[index];
	const struct timed_thread *thread = thread_times_find(times, waiting.tid);
	return thread && thread->began == waiting.began && needs_look(poller, thread) ? thread
										      : NULL;
}

/* Keeps the queue about as short as the number of threads. */
static void weed_queue(struct stack_poller *poller, const struct thread_times *times)
{
	if (!stack_poller_is_idle(poller) && poller->queue.count <= 2 * times->threads.count)
		return;
	size_t kept = 0;
	for (size_t i = poller->taken; i < poller->queue.count; i++)
		if (still_waiting(poller, times, i))
			poller->queue.items[kept++] = poller->queue.items[i];
	poller->queue.count = kept;
	poller->taken = 0;
}

bool stack_poller_run(struct stack_poller *poller, const struct thread_times *times,
		      uint64_t horizon, struct error *err)
{
	uint64_t now = system_now_ns();
	add_credit(poller, (now - poller->credited_until) / BUDGET_DIVISOR);
	poller->credited_until = now;

	uint64_t end = now + (uint64_t)MIN(MAX(poller->credit_ns, 0), LONGEST_RUN_NS);
	uint64_t cpu_before = 0, looks_before = poller->looks;
	for (; !stack_poller_is_idle(poller); poller->taken++) {
		const struct timed_thread *thread = still_waiting(poller, times, poller->taken);
		if (!thread)
			continue;
		if (system_now_ns() >= end)
			break;
		cpu_before = cpu_before ? cpu_before : system_clock_ns(CLOCK_THREAD_CPUTIME_ID);
		if (!look(poller, thread, horizon, err))
			return false;
	}
	if (cpu_before)
		poller->credit_ns -=
			(int64_t)MIN(system_clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before,
				     (poller->looks - looks_before) * DEAREST_LOOK_NS);
	poller->has_fallen_behind |= poller->credit_ns <= 0;
	weed_queue(poller, times);
	return true;
}
