#include "jobs/count.h"

#include <errno.h>
#include <poll.h>

#define NEVER UINT64_MAX

enum {
	WATCH_NS = 100000000, /* how often to look at what no descriptor reports */
	MOST_ATTACH_ATTEMPTS = 8,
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

	bool counting, may_lack_threads;
	uint64_t start_ns, end_ns, next_report_ns;
	unsigned signals;
};

static const char *list_events(const struct run *run, struct buffer *list)
{
	if (run->job->events)
		buffer_append_text(list, run->job->events);
	else
		buffer_printf(list,
			      "%s,context-switches,cpu-migrations,page-faults,"
			      "cycles,instructions,branches,branch-misses",
			      run->target.kind == TARGET_CPUS ? "cpu-clock" : "task-clock");
	if (run->job->detailed)
		buffer_append_text(
			list, ",L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses");
	return buffer_text(list);
}

static bool open_counters(struct run *run, const struct notifier *notifier, struct error *err)
{
	const struct count_job *job = run->job;
	SCOPED(buffer) struct buffer list = { 0 };
	const char *events = list_events(run, &list);
	if (list.failed)
		return FAIL_MEMORY(err);
	struct counter_options options = {
		.system = job->system,
		.notifier = notifier,
		.target = &run->target,
		.command = run->child.pid,
		.start_at_exec = run->target.kind == TARGET_COMMAND && !job->target.delay_ns,
		.inherit = !job->target.no_inherit,
		.per_cpu = job->per_cpu,
		.keep_unsupported = true,
		.note_unsupported = job->events,
		.may_raise_descriptor_limit = true,
	};
	counters_close(&run->counters);
	run->counters = counters_open(events, &options, err);
	return run->counters;
}

/*
 * A thread born while the counters open may or may not have inherited them. Opening on it could
 * count it twice and leaving it could miss it, so start afresh until no thread is new.
 */
static bool attach(struct run *run, const struct notifier *notifier, struct error *err)
{
	for (int attempt = 0; attempt < MOST_ATTACH_ATTEMPTS; attempt++) {
		size_t known = run->target.threads.count;
		if (!open_counters(run, attempt ? NULL : notifier, err) ||
		    !target_rescan_threads(&run->target, run->job->system, err))
			return false;
		if (run->target.threads.count == known)
			return true;
	}
	return run->may_lack_threads = true;
}

static bool prepare(struct run *run, struct error *err)
{
	const struct count_job *job = run->job;
	const struct notifier *notifier = run->report->runs ? NULL : job->notifier;
	if (!target_resolve(&run->target, &job->target, job->system, notifier, err) ||
	    (job->target.command &&
	     !child_spawn(&run->child, job->target.command, job->origin, -1, err)) ||
	    !attach(run, notifier, err))
		return false;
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

static void doubt_values(struct run *run, const char *caveat)
{
	for (size_t i = 0; i < counters_size(run->counters); i++)
		if (!run->values[i].tool && run->values[i].total.state != COUNTER_NOT_SUPPORTED)
			counter_total_doubt(&run->values[i].total, caveat);
}

/* Adds the counts since the last time to the report. */
static bool collect(struct run *run, uint64_t now, struct error *err)
{
	if (!counters_read(run->counters, run->values, err))
		return false;
	counters_reset_to_last_read(run->counters);
	if (run->may_lack_threads)
		doubt_values(run, "threads kept starting while the counters were opened");
	struct count_times times = {
		.elapsed_ns = run->counting ? now - run->start_ns : 0,
		/* With a delay, they would cover more than the counts do. */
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
	/* Without a descriptor for the command's end, this step is the error of the elapsed time.
	 */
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
	/* A command gets one chance to end in its own way. */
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
	/* The command may have died of a Ctrl-C before we woke for it. */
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
	/* Outlasting the duration or the target is no failure of a command; being killed is. */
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
