#include "jobs/record/wall.h"

#include "base/key_sort.h"
#include "convert/diagnosis.h"
#include "jobs/record/stack_poller.h"
#include "jobs/record/wall_pace.h"
#include "profile/weights.h"

#include <inttypes.h>
#include <stdio.h>

#define MILLISECOND UINT64_C(1000000)
#define OWN_IDS BIT(61) /* the kernel counts its own up from 1 */

enum {
	LONGEST_SPAN_MS = 1000,
	SPLIT_EVERY_MS = 100,
	NOTEWORTHY_PERCENT = 5,
};

/* Its stack has only a size, and lies at `stack_at` in `stacks`. */
struct pending_change {
	struct thread_change change;
	size_t stack_at;
};

struct pending_changes {
	ARRAY(struct pending_change);
	struct buffer stacks;
};

struct wall {
	struct wall_sink sink;
	struct session *session;
	const struct session_options *options;
	const struct event *clock, *waits, *unsampled;
	struct thread_times times;
	struct stack_poller poller;
	bool lists_running_threads, has_marked_start, is_paused;

	/* Rings are read one by one, so changes wait here until all earlier ones have come. */
	struct pending_changes pending, spare;
	ARRAY(struct numbered_key) order;
	uint64_t horizon, last_horizon;
	uint64_t applied_until;
	uint64_t polled_since; /* of the poller's sample at hand, or 0 */

	struct wall_pace pace;
	uint64_t last_pass_ns, last_split_ns;
	uint64_t blocked_ns, blocked_without_stack_ns, unreadable_ns;
};

/* Both have chains, even if always empty: perf would show the previous sample's instead. */
static bool add_event(struct recording *recording, const char *name, struct error *err)
{
	struct event_list *events = &recording->events;
	const struct attr *clock = &events->first_of_role[ROLE_CLOCK]->attr;
	struct attr attr = {
		.type = EVENT_SOFTWARE,
		.size = clock->size,
		.config = SOFTWARE_BPF_OUTPUT,
		.period = 1,
		.sample_type = SAMPLE_IDENTIFIER | SAMPLE_IP | SAMPLE_TID | SAMPLE_TIME |
			       SAMPLE_CPU | SAMPLE_PERIOD | SAMPLE_CALLCHAIN,
		.read_format = clock->read_format,
		.flags = clock->flags & (ATTR_SAMPLE_ID_ALL | ATTR_USE_CLOCKID),
		.clockid = clock->clockid,
		.max_stack = UINT16_MAX,
	};
	uint64_t id = OWN_IDS + events->all.count;
	struct event *event = event_list_add(events, &attr, words_of(&id, 1), err);
	return event && event_set_name(events, event, name, err);
}

bool wall_add_events(struct recording *recording, struct error *err)
{
	const struct event *clock = recording->events.first_of_role[ROLE_CLOCK];
	if (!clock || clock->attr.sample_type & SAMPLE_READ)
		return FAIL(err, STATUS_USAGE,
			    "--wall needs a clock that samples by itself, without :S");
	if (!(clock->attr.flags & ATTR_USE_CLOCKID))
		return FAIL(err, STATUS_UNSUPPORTED, "--wall needs Linux 4.3 or later");
	return add_event(recording, WAITS_EVENT_NAME, err) &&
	       add_event(recording, UNSAMPLED_EVENT_NAME, err);
}

/* Spans. */

static bool write_span(void *context, const struct time_span *span, struct error *err)
{
	struct wall *wall = context;
	const struct event *event = time_is_wait(span->kind) ? wall->waits : wall->unsampled;
	struct words chain = { span->stack.data, span->stack.size / 8, HOST_BIG_ENDIAN };
	bool is_in_kernel = chain.count && words_at(chain, 0) == CHAIN_KERNEL;
	struct record record = {
		.raw = { .type = RECORD_SAMPLE,
			 .misc = (is_in_kernel ? MODE_KERNEL : MODE_USER) |
				 (span->kind == TIME_PREEMPTED ? MISC_WAIT_PREEMPTED : 0) |
				 (span->kind == TIME_UNKNOWN ? MISC_STATE_UNKNOWN : 0),
			 .event = event,
			 .time = span->end },
		.sample = { .id = event->ids.items[0],
			    .ip = chain.count > 1 ? words_at(chain, 1) : 0,
			    .pid = span->pid,
			    .tid = span->tid,
			    .time = span->end,
			    .cpu = MAX(span->cpu, 0),
			    .period = span->length,
			    .callchain = chain },
	};
	if (span->kind == TIME_UNSAMPLED)
		stack_poller_earn(&wall->poller, span->length);
	if (span->kind == TIME_BLOCKED) {
		wall_pace_add_wait(&wall->pace, span->length);
		wall->blocked_ns += span->length;
		wall->blocked_without_stack_ns += chain.count ? 0 : span->length;
		wall->unreadable_ns += !chain.count && span->is_unreadable ? span->length : 0;
	}
	return wall->sink.write(wall->sink.context, &record, err);
}

/* Readers count time from the first sample, but a wait's sample comes at its end. */
static bool mark_start(struct wall *wall, const struct timed_thread *thread, struct error *err)
{
	if (wall->has_marked_start || !thread || wall->times.is_paused)
		return true;
	wall->has_marked_start = true;
	struct time_span mark = { thread->pid, thread->tid, 0, TIME_UNSAMPLED, thread->began };
	return write_span(wall, &mark, err);
}

/* Changes. */

static bool hold(struct pending_changes *pending, struct thread_change change, struct error *err)
{
	size_t stack_at = pending->stacks.size;
	if (change.stack.data)
		buffer_append(&pending->stacks, change.stack.data, change.stack.size);
	return (!pending->stacks.failed &&
		ARRAY_PUSH(pending, (struct pending_change){ change, stack_at })) ||
	       FAIL_MEMORY(err);
}

static bool take_change(void *context, const struct thread_change *change, struct error *err)
{
	struct wall *wall = context;
	return hold(&wall->pending, *change, err);
}

static uint64_t clock_now(const struct wall *wall)
{
	return system_clock_ns(wall->waits->attr.clockid);
}

static bool add_thread(struct wall *wall, int32_t pid, int32_t tid, struct error *err)
{
	struct thread_change change = { 0, 0, pid, tid, -1, THREAD_EXISTS };
	return thread_times_add(&wall->times, &change, err);
}

bool wall_add(struct wall *wall, const struct raw_record *raw, bool *is_surplus, struct error *err)
{
	bool is_tick = raw->type == RECORD_SAMPLE && raw->event->index == wall->clock->index;
	if (raw->type == RECORD_SAMPLE ? !is_tick : !thread_change_may_be(raw->type))
		return true;
	struct record record;
	if (!record_decode(raw, HOST_BIG_ENDIAN, &record, err))
		return false;
	const struct sample *sample = &record.sample;
	struct thread_change change;
	if (is_tick)
		change = (struct thread_change){
			raw->time,   weight_of_period(&raw->event->attr, sample),
			sample->pid, sample->tid,
			sample->cpu, THREAD_IS_SAMPLED
		};
	else if (!thread_change_of(&record, &change))
		return raw->type != RECORD_FORK || !wall->lists_running_threads ||
		       add_thread(wall, record.task.pid, record.task.tid, err);
	*is_surplus =
		is_tick && thread_times_cancel_sample(&wall->times, change.tid, change.amount);
	wall->pace.switches += change.step == THREAD_LEAVES;
	stack_poller_earn(&wall->poller, change.amount);
	return hold(&wall->pending, change, err);
}

static bool take_polled_sample(void *context, const struct raw_record *sample, uint64_t since,
			       struct error *err)
{
	struct wall *wall = context;
	wall->polled_since = since;
	bool ok = wall->sink.unwind(wall->sink.context, sample, err);
	wall->polled_since = 0;
	return ok;
}

bool wall_take_stack(struct wall *wall, const struct record *sample, struct words chain,
		     struct error *err)
{
	/* A polled stack counts only if its thread has not run by now. */
	struct thread_change change = { wall->polled_since ? clock_now(wall) : sample->raw.time,
					wall->polled_since,
					sample->sample.pid,
					sample->sample.tid,
					.step = THREAD_HAS_STACK,
					.stack = { chain.data, 8 * chain.count } };
	return hold(&wall->pending, change, err);
}

bool wall_set_paused(struct wall *wall, bool is_paused, struct error *err)
{
	struct thread_change change = { clock_now(wall),
					.step = is_paused ? THREADS_PAUSE : THREADS_RESUME };
	bool was_paused = wall->is_paused;
	wall->is_paused = is_paused;
	wall->pace.doublings = 0;
	return is_paused == was_paused || hold(&wall->pending, change, err);
}

static bool look_at_all(struct wall *wall, bool are_new, struct error *err)
{
	for (size_t i = 0; i < wall->times.threads.count; i++) {
		const struct timed_thread *thread = &wall->times.threads.items[i];
		if (thread->state == THREAD_GONE)
			continue;
		if (are_new)
			stack_poller_welcome(&wall->poller);
		if (!mark_start(wall, thread, err) ||
		    !stack_poller_note(&wall->poller, thread, err))
			return false;
	}
	return true;
}

static bool apply(struct wall *wall, const struct thread_change *change, struct error *err)
{
	if (!thread_times_add(&wall->times, change, err))
		return false;
	if (change->step == THREAD_ENDS)
		thread_peeker_forget(&wall->poller.peeker, change->tid);
	if (wall->times.is_paused || wall->times.is_lost)
		return true;
	if (change->step >= THREADS_ARE_LOST)
		return look_at_all(wall, change->step == THREADS_RESUME, err);
	if (change->step == THREAD_STARTS)
		stack_poller_welcome(&wall->poller);
	const struct timed_thread *thread = thread_times_find(&wall->times, change->tid);
	return mark_start(wall, thread, err) &&
	       (change->step != THREAD_LEAVES || stack_poller_note(&wall->poller, thread, err));
}

static bool apply_due_changes(struct wall *wall, struct error *err)
{
	struct pending_changes all = wall->pending;
	wall->pending = wall->spare;
	wall->spare = all;
	wall->spare.count = wall->spare.stacks.size = 0;
	if (!all.count)
		return true;
	if (!ARRAY_RESERVE(&wall->order, all.count))
		return FAIL_MEMORY(err);
	for (uint32_t i = 0; i < all.count; i++)
		wall->order.items[i] = (struct numbered_key){ all.items[i].change.time, i };
	if (!key_sort(wall->order.items, all.count))
		return FAIL_MEMORY(err);
	for (size_t i = 0; i < all.count; i++) {
		const struct pending_change *held = &all.items[wall->order.items[i].number];
		struct thread_change change = held->change;
		change.stack.data = change.stack.size ? all.stacks.data + held->stack_at : NULL;
		if (!(change.time <= wall->horizon ? apply(wall, &change, err)
						   : hold(&wall->pending, change, err)))
			return false;
	}
	return true;
}

/* Passes. */

/* Whatever a thread did before its last change of this pass is in the rings by now. */
void wall_begin_pass(struct wall *wall)
{
	wall->last_horizon = wall->horizon;
	wall->horizon = clock_now(wall);
}

static bool note_gap(struct wall *wall, struct error *err)
{
	uint64_t from;
	if (!session_take_gap(wall->session, &from))
		return true;
	struct thread_change lost = { from, from >= wall->last_horizon, .step = THREADS_ARE_LOST };
	struct thread_change found = { clock_now(wall), .step = THREADS_ARE_FOUND };
	return hold(&wall->pending, lost, err) && hold(&wall->pending, found, err);
}

bool wall_end_pass(struct wall *wall, struct error *err)
{
	uint64_t now = wall->last_pass_ns = system_now_ns();
	if (!note_gap(wall, err) || !apply_due_changes(wall, err))
		return false;
	wall->applied_until = wall->horizon;
	if (now - wall->last_split_ns >= SPLIT_EVERY_MS * MILLISECOND) {
		wall->last_split_ns = now;
		if (!thread_times_split(&wall->times, wall->horizon, LONGEST_SPAN_MS * MILLISECOND,
					err))
			return false;
	}
	wall_pace_update(&wall->pace, now);
	if (wall->is_paused)
		return true;
	bool is_calm = !wall->pace.is_in_storm;
	return (session_samples_switches(wall->session) == is_calm ||
		session_sample_switches(wall->session, is_calm, err)) &&
	       stack_poller_run(&wall->poller, &wall->times, wall->horizon, err);
}

bool wall_end_stretch(struct wall *wall, struct error *err)
{
	return thread_times_split(&wall->times, wall->applied_until, 0, err);
}

bool wall_begin_stretch(struct wall *wall, struct error *err)
{
	wall->has_marked_start = false;
	for (size_t i = 0; !wall->has_marked_start && i < wall->times.threads.count; i++) {
		struct timed_thread thread = wall->times.threads.items[i];
		thread.began = wall->applied_until;
		if (thread.state != THREAD_GONE && !mark_start(wall, &thread, err))
			return false;
	}
	return true;
}

void wall_forget_thread(struct wall *wall, int32_t tid)
{
	thread_times_forget(&wall->times, tid);
}

uint64_t wall_next_pass_ns(const struct wall *wall)
{
	const struct stack_poller *poller = &wall->poller;
	/* Until a thread has been looked at, its state is not known. */
	if (!wall->is_paused && (wall->times.is_paused || wall->times.is_lost))
		return wall->last_pass_ns;
	/* A poller that has used up its budget has no use for frequent turns. */
	bool is_polling = !wall->is_paused && poller->credit_ns > 0 &&
			  (!stack_poller_is_idle(poller) ||
			   (poller->stack && !session_samples_switches(wall->session)));
	return wall->last_pass_ns + wall_pace_pause(&wall->pace, is_polling);
}

/* Its life. */

static bool add_first_threads(struct wall *wall, struct error *err)
{
	const struct target *target = session_target(wall->session);
	const struct target_request *request = &wall->options->target;
	bool is_whole_machine = target->kind == TARGET_CPUS && !target->cgroups.count;
	wall->lists_running_threads = is_whole_machine;
	wall->times.follows_forks =
		is_whole_machine || (target->kind != TARGET_CPUS && !request->no_inherit);
	for (size_t i = 0; i < target->threads.count; i++) {
		const struct target_thread *thread = &target->threads.items[i];
		if (!thread->is_forbidden && !add_thread(wall, thread->pid, thread->tid, err))
			return false;
	}
	/* Otherwise the command's time starts with its exec. */
	pid_t pid = wall->options->command_pid;
	return target->kind != TARGET_COMMAND || !(request->start_paused || request->delay_ns) ||
	       add_thread(wall, pid, pid, err);
}

static uint32_t polled_stack_size(const struct sampling *sampling)
{
	struct call_graph call_graph = sampling->call_graph;
	if (call_graph.mode == CALL_GRAPH_NONE || sampling->kernel_chains_only)
		return 0;
	return call_graph.stack_size ? call_graph.stack_size : DEFAULT_AUTO_STACK_SIZE;
}

struct wall *wall_new(const struct recording *recording, struct session *session,
		      const struct session_options *options, struct wall_sink sink,
		      struct error *err)
{
	struct wall *wall = malloc(sizeof *wall);
	if (!wall) {
		error_set_no_memory(err);
		return NULL;
	}
	const struct event *const *by_role = recording->events.first_of_role;
	*wall = (struct wall){ sink,
			       session,
			       options,
			       by_role[ROLE_CLOCK],
			       by_role[ROLE_WAITS],
			       by_role[ROLE_UNSAMPLED],
			       .times = { write_span, wall, .is_paused = true },
			       .is_paused = true,
			       .pace.window_start = system_now_ns() };
	struct poller_sink found = { take_change, take_polled_sample, wall };
	if (stack_poller_init(
		    &wall->poller, found, wall->waits, polled_stack_size(&options->sampling),
		    thread_peeker_make(options->system, options->may_raise_limits), err) &&
	    add_first_threads(wall, err))
		return wall;
	wall_free(wall);
	return NULL;
}

void wall_free(struct wall *wall)
{
	if (!wall)
		return;
	thread_times_free(&wall->times);
	stack_poller_free(&wall->poller);
	free(wall->pending.items);
	free(wall->spare.items);
	buffer_free(&wall->pending.stacks);
	buffer_free(&wall->spare.stacks);
	free(wall->order.items);
	free(wall);
}

void wall_advise(const struct wall *wall)
{
	const struct stack_poller *poller = &wall->poller;
	const struct notifier *notifier = wall->options->notifier;
	uint64_t lacking = wall->blocked_without_stack_ns;
	bool was_storm = wall->pace.most_switches_a_second;
	/* A few milliseconds go to the short waits of any program's start. */
	bool is_much = lacking >= 20 * MILLISECOND &&
		       (lacking >= wall->blocked_ns / 100 * NOTEWORTHY_PERCENT ||
			(was_storm && lacking >= 200 * MILLISECOND));
	if (!is_much || wall->options->sampling.call_graph.mode == CALL_GRAPH_NONE)
		return;
	char start[96];
	snprintf(start, sizeof start, "%s of blocked time (%s) has no stack",
		 duration_of(lacking).text, share_of(lacking, wall->blocked_ns).text);
	if (wall->options->sampling.kernel_chains_only)
		notify(notifier, NOTICE_WARNING,
		       "%s: those waits were not sampled as they began, and later only user frames "
		       "can be read, which --kernel-callchains leaves out",
		       start);
	else if (wall->unreadable_ns > lacking / 2)
		notify(notifier, NOTICE_WARNING, "%s: pconv may not read the threads, %s", start,
		       thread_peek_explain_denial(wall->options->system));
	else if (was_storm)
		notify(notifier, NOTICE_WARNING,
		       "%s: threads switched up to %" PRIu64
		       " times a second, so only the longer waits got one\n"
		       "to sample a stack at every switch, whatever it costs, record as root with "
		       "-e cpu-clock,cs/period=1/ --switch-events in place of --wall, and convert "
		       "with --event wall",
		       start, wall->pace.most_switches_a_second);
	else if (!session_switch_event(wall->session))
		notify(notifier, NOTICE_WARNING,
		       "%s: %s\nrecord as root or with CAP_PERFMON, and without --all-user, which "
		       "gives each wait its stack",
		       start,
		       !poller->stack ? "this architecture's can't be read from outside"
		       : poller->has_fallen_behind ? "there were too many waits to read each"
						   : "those waits were too short to be read");
	else
		notify(notifier, NOTICE_WARNING, "%s", start);
}
