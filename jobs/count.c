#include "jobs/count.h"

#include "base/text.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>

#define NEVER UINT64_MAX

enum {
	WATCH_NS = 100000000, /* how often to check for ended targets and new CPUs */
};

/* One run. */
struct run {
	struct count_job *job;
	struct count_report *report;
	struct output *out;
	struct target target;
	struct child child;
	struct counters *counters;
	struct counter_value *values;

	bool counting;
	uint64_t start_ns, end_ns, next_report_ns;
	unsigned signals;
};

static bool open_counters(struct run *run, const struct notifier *notifier, struct error *err)
{
	const struct count_job *job = run->job;
	SCOPED(buffer) struct buffer list = { 0 };
	const char *events =
		counters_choose_events(job->events, job->detailed, run->target.kind, &list);
	if (list.failed)
		return FAIL_MEMORY(err);
	struct counter_options options = {
		.system = job->system,
		.notifier = notifier,
		.command = run->child.pid,
		.start_at_exec = run->target.kind == TARGET_COMMAND && !job->target.delay_ns,
		.inherit = !job->target.no_inherit,
		.per_cpu = job->per_cpu,
		.per_thread = job->style.per_thread,
		.filters = job->target.filters,
		.keep_unsupported = true,
		.note_unsupported = job->events,
		.may_raise_descriptor_limit = true,
	};
	run->counters = counters_attach(events, options, &run->target, err);
	return run->counters;
}

static bool prepare(struct run *run, struct error *err)
{
	const struct count_job *job = run->job;
	const struct notifier *notifier = run->report->runs ? NULL : job->notifier;
	if (!target_resolve(&run->target, &job->target, job->system, notifier, err) ||
	    (job->target.command &&
	     !child_spawn(&run->child, job->target.command, job->origin, -1, err)) ||
	    !open_counters(run, notifier, err))
		return false;
	if (job->style.per_thread && !job->target.no_inherit)
		notify(notifier, NOTICE_NOTE,
		       "a thread's line includes the threads and children that it starts from now "
		       "on; -i leaves those out");
	run->values = calloc(counters_size(run->counters), sizeof *run->values);
	return run->values || FAIL_MEMORY(err);
}

static bool start_counting(struct run *run, struct error *err)
{
	const struct count_job *job = run->job;
	run->counting = true;
	run->start_ns = system_now_ns();
	if (job->target.duration_ns)
		run->end_ns = run->start_ns + job->target.duration_ns;
	if (job->interval_ns)
		run->next_report_ns = run->start_ns + job->interval_ns;
	return counters_start(run->counters, err);
}

static uint64_t nanoseconds(struct timeval time)
{
	return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_usec * 1000;
}

/* Its name was read while it waited for its exec, and so is still this program's. */
static void name_command(struct run *run)
{
	for (size_t i = 0; run->child.pid && i < counters_size(run->counters); i++) {
		struct counter_thread *thread = &run->values[i].thread;
		if (thread->tid == run->child.pid)
			snprintf(thread->comm, sizeof thread->comm, "%s",
				 text_base_name(run->job->target.command[0]));
	}
}

/* Adds the counts since the last time to the report. */
static bool collect(struct run *run, uint64_t now, struct error *err)
{
	if (!counters_read(run->counters, run->values, err))
		return false;
	counters_reset_to_last_read(run->counters);
	name_command(run);
	struct count_times times = {
		.elapsed_ns = run->counting ? now - run->start_ns : 0,
		/* The usage covers the whole run, so it does not go with counts of a part. */
		.has_usage = run->child.ended && run->target.kind == TARGET_COMMAND &&
			     !run->job->target.delay_ns && !run->job->interval_ns,
		.user_ns = nanoseconds(run->child.usage.ru_utime),
		.system_ns = nanoseconds(run->child.usage.ru_stime),
	};
	if (!count_report_add(run->report, run->values, counters_size(run->counters), times, err))
		return false;
	if (!run->job->interval_ns)
		return true;
	count_report_print_interval(run->report, &run->out->buffer);
	return output_write(run->out, NULL, 0, err);
}

static void take_signal(struct run *run)
{
	int number = run->job->take_stop(run->job->stop_fd);
	run->signals++;
	if (number && run->child.pid && !run->child.ended)
		kill(run->child.pid, number);
}

static bool sleep_until(struct run *run, uint64_t deadline, struct error *err)
{
	struct pollfd waits[] = {
		{ run->job->stop_fd, POLLIN },
		{ run->child.pid ? run->child.exit_fd : -1, POLLIN },
	};
	uint64_t now = system_now_ns();
	/* Without a pidfd, the command's end is noticed up to a step late, so take short ones. */
	uint64_t step = run->child.pid && run->child.exit_fd < 0 ? WATCH_NS / 100 : WATCH_NS;
	struct timespec timeout = { .tv_nsec = (long)MIN(step, deadline - MIN(deadline, now)) };
	if (ppoll(waits, COUNT_OF(waits), &timeout, NULL) < 0 && errno != EINTR)
		return FAIL_OS(err, errno, "can't wait");
	if (waits[0].revents)
		take_signal(run);
	return true;
}

static bool is_over(struct run *run)
{
	if (run->target.kind == TARGET_TASKS && !target_is_alive(&run->target, run->job->system))
		return true;
	/* The first signal is passed on to the command; only a second ends the wait for it. */
	return run->child.pid ? child_has_ended(&run->child) || run->signals > 1 : run->signals;
}

static bool observe(struct run *run, struct error *err)
{
	uint64_t delay = run->job->target.delay_ns;
	if (!delay && !start_counting(run, err))
		return false;
	if (run->child.pid && !child_release(&run->child, err)) {
		run->job->command_status = run->child.status;
		run->job->command_never_ran = true;
		return false;
	}
	uint64_t begin = system_now_ns() + delay;
	while (!is_over(run)) {
		uint64_t now = system_now_ns();
		if (!run->counting && now >= begin && !start_counting(run, err))
			return false;
		if (now >= run->end_ns)
			break;
		if (now >= run->next_report_ns) {
			if (!collect(run, now, err))
				return false;
			while (run->next_report_ns <= now)
				run->next_report_ns += run->job->interval_ns;
		}
		uint64_t deadline = run->counting ? MIN(run->end_ns, run->next_report_ns) : begin;
		if (!counters_watch_cpus(run->counters, err) || !sleep_until(run, deadline, err))
			return false;
	}
	/* Ctrl-C may have killed the command before its signal was read here. */
	if (!sleep_until(run, 0, err))
		return false;
	uint64_t now = system_now_ns();
	return (!run->counting || counters_stop(run->counters, err)) && collect(run, now, err);
}

static bool run_once(struct count_job *job, struct count_report *report, struct output *out,
		     bool *interrupted, struct error *err)
{
	struct run run = { job, report, out, .end_ns = NEVER, .next_report_ns = NEVER };
	bool ok = prepare(&run, err) && observe(&run, err);
	/* After a signal, report how the command died. One that is merely cut short has status 0.
	 */
	if (ok && run.signals)
		child_terminate(&run.child);
	if (ok && run.child.ended && !job->command_status)
		job->command_status = run.child.status;
	*interrupted = run.signals;
	child_close(&run.child);
	counters_close(&run.counters);
	target_free(&run.target);
	free(run.values);
	return ok;
}

bool count_events(struct count_job *job, struct output *out, struct error *err)
{
	SCOPED(count_report)
	struct count_report report = {
		.style = job->style,
		.target = &job->target,
		.notifier = job->notifier,
	};
	bool interrupted = false;
	for (unsigned i = 0; i < MAX(job->runs, 1) && !interrupted; i++)
		if (!run_once(job, &report, out, &interrupted, err))
			return false;
	if (!job->interval_ns)
		count_report_print(&report, &out->buffer);
	return output_write(out, NULL, 0, err);
}
