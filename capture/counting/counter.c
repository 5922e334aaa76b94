#include "base/libc.h"
#include "capture/counting/counter_private.h"

#include <errno.h>

enum {
	MOST_READ_ATTEMPTS = 100,
};

size_t counters_size(const struct counters *counters)
{
	return counters->rows.count;
}

static ssize_t read_event(const struct counters *counters, int fd, void *data, size_t size)
{
	const struct capture_system *system = counters->system;
	for (int attempt = 1;; attempt++) {
		ssize_t got = system->read(system->context, fd, data, size);
		/* ECHILD is transient: a child is getting or losing its copy of the group. */
		if (got >= 0 || (errno != EINTR && errno != ECHILD) ||
		    attempt == MOST_READ_ATTEMPTS)
			return got;
		system_sleep_ms(1);
	}
}

bool counters_watch_cpus(struct counters *counters, struct error *err)
{
	if (!counters->watches_cpus || counters->missed_a_cpu)
		return true;
	SCOPED(cpu_set) struct cpu_set online = { 0 };
	if (!cpu_set_read(&online, counters->system, "online", err))
		return false;
	for (size_t i = 0; i < online.count; i++)
		counters->missed_a_cpu |= !cpu_set_has(&counters->online, online.items[i]) &&
					  (!counters->chosen.count ||
					   cpu_set_has(&counters->chosen, online.items[i]));
	return true;
}

static bool check_cpus(struct counters *counters, struct error *err)
{
	bool in_doubt;
	if (!cpu_watch_check(&counters->cpu_watch, &in_doubt, err))
		return false;
	if (in_doubt) {
		system_sleep_ms(CPU_WATCH_DOUBT_MS);
		if (!cpu_watch_check(&counters->cpu_watch, &in_doubt, err))
			return false;
	}
	return counters_watch_cpus(counters, err);
}

/* Goes on past a failure, so that as little as possible is left in the old state. */
static int switch_groups(struct counters *counters, unsigned long request)
{
	const struct capture_system *system = counters->system;
	int failure = 0;
	for (size_t i = 0; i < counters->groups.count; i++) {
		struct counter_group *group = &counters->groups.items[i];
		bool left_to_exec = group->waits_for_exec && request == PERF_EVENT_IOC_ENABLE;
		group->waits_for_exec = false;
		if (!left_to_exec &&
		    system->ioctl(system->context, counters->members.items[group->first].fd,
				  request, 0))
			failure = errno;
	}
	return failure;
}

bool counters_start(struct counters *counters, struct error *err)
{
	if (counters->running)
		return FAIL(err, STATUS_USAGE, "the counters have been started already");
	counters->started_ns = system_now_ns();
	int failure = switch_groups(counters, PERF_EVENT_IOC_ENABLE);
	if (failure) {
		switch_groups(counters, PERF_EVENT_IOC_DISABLE);
		return FAIL_OS(err, failure, "can't start the counters");
	}
	return counters->running = true;
}

static uint64_t elapsed_ns(const struct counters *counters)
{
	return counters->elapsed_ns +
	       (counters->running ? system_now_ns() - counters->started_ns : 0);
}

bool counters_stop(struct counters *counters, struct error *err)
{
	if (!counters->running)
		return FAIL(err, STATUS_USAGE, "can't stop counters that have not been started");
	int failure = switch_groups(counters, PERF_EVENT_IOC_DISABLE);
	if (failure)
		return FAIL_OS(err, failure, "can't stop the counters");
	counters->elapsed_ns = elapsed_ns(counters);
	counters->running = false;
	return check_cpus(counters, err);
}

static bool read_group(struct counters *counters, struct counter_group *group, struct error *err)
{
	struct counter_slot *slots = &counters->slots.items[group->first];
	const struct counter_member *members = &counters->members.items[group->first];
	for (size_t i = 0; i < group->count; i++)
		slots[i].filled = false;
	/* Reading the leader gives every member, unless an offline CPU has broken up the group. */
	for (size_t i = 0; i < group->count; i++) {
		if (slots[i].filled)
			continue;
		ssize_t got = read_event(counters, members[i].fd, counters->words.items,
					 counters->words.capacity * sizeof(uint64_t));
		if (got < 0)
			return FAIL_OS(err, errno, "can't read a counter");
		if (!got)
			return group->evicted = true;
		if (!counter_decode_group(counters->words.items, (size_t)got, slots, group->count,
					  err))
			return false;
		if (!slots[i].filled)
			return FAIL(err, STATUS_SYSTEM,
				    "the kernel left a counter out of its group");
	}
	return true;
}

static bool read_groups(struct counters *counters, struct error *err)
{
	for (size_t i = 0; i < counters->groups.count; i++)
		if (!read_group(counters, &counters->groups.items[i], err))
			return false;
	counters->elapsed_at_read_ns = elapsed_ns(counters);
	return !counters->running || check_cpus(counters, err);
}

/* PERF_EVENT_IOC_RESET would not clear the times, or the counts of children that have ended. */
void counters_reset_to_last_read(struct counters *counters)
{
	for (size_t i = 0; i < counters->members.count; i++)
		counters->members.items[i].zero = counters->slots.items[i].reading;
	counters->elapsed_at_reset_ns = counters->elapsed_at_read_ns;
}

bool counters_reset(struct counters *counters, struct error *err)
{
	if (!read_groups(counters, err))
		return false;
	counters_reset_to_last_read(counters);
	return true;
}

static void add_to_part(struct counter_part *part, struct counter_reading now,
			struct counter_reading zero)
{
	if (now.value < zero.value || now.enabled_ns < zero.enabled_ns ||
	    now.running_ns < zero.running_ns) {
		part->trouble.state = COUNTER_INVALID;
		part->trouble.caveat = "the kernel's figures went backwards";
		return;
	}
	struct counter_reading since = { now.value - zero.value, now.enabled_ns - zero.enabled_ns,
					 now.running_ns - zero.running_ns };
	if (since.running_ns > since.enabled_ns)
		part->trouble = counter_total_of(since);
	part->sum.value = add_saturating(part->sum.value, since.value);
	part->sum.running_ns = add_saturating(part->sum.running_ns, since.running_ns);
	/* Slices are enabled one by one, so the shortest time is that in which all were enabled. */
	if (!part->has_sum || since.enabled_ns < part->sum.enabled_ns)
		part->sum.enabled_ns = since.enabled_ns;
	part->has_sum = true;
}

static void sum_parts(struct counters *counters)
{
	for (size_t i = 0; i < counters->parts.count; i++) {
		struct counter_part *part = &counters->parts.items[i];
		part->has_sum = false;
		part->sum = (struct counter_reading){ 0 };
		part->trouble = EMPTY_COUNTER_TOTAL;
	}
	for (size_t i = 0; i < counters->groups.count; i++) {
		const struct counter_group *group = &counters->groups.items[i];
		for (size_t j = group->first; j < group->first + group->count; j++) {
			const struct counter_member *member = &counters->members.items[j];
			struct counter_part *part = &counters->parts.items[member->part];
			add_to_part(part, counters->slots.items[j].reading, member->zero);
			if (group->evicted)
				counter_total_doubt(&part->trouble,
						    "it is pinned, and lost its counter");
			if (group->ends_with_cpu &&
			    cpu_set_has(&counters->cpu_watch.lost, group->cpu))
				counter_total_doubt(
					&part->trouble,
					"a CPU went offline, and was not counted after that");
		}
	}
}

static struct counter_total total_of_part(const struct counters *counters,
					  const struct counter_part *part)
{
	struct counter_reading sum = part->sum;
	bool confined = part->slices && part->slices < counters->online.count;
	struct counter_total total;
	if (part->slices && part->never_multiplexed && sum.enabled_ns) {
		total = (struct counter_total){ COUNTER_COMPLETE, NULL, sum.value, sum };
		total.raw.enabled_ns = sum.running_ns;
	} else if (confined && sum.running_ns && sum.running_ns < sum.enabled_ns) {
		total = (struct counter_total){ COUNTER_COMPLETE, NULL, sum.value, sum };
		counter_total_doubt(&total,
				    "time on other CPUs can't be told from time without a counter");
	} else {
		if (part->slices)
			sum.enabled_ns = MAX(sum.enabled_ns, sum.running_ns);
		total = counter_total_of(sum);
	}
	if (part->trouble.caveat && total.state != COUNTER_INVALID) {
		total.state = part->trouble.state;
		total.caveat = part->trouble.caveat;
	}
	return total;
}

static void qualify(const struct counters *counters, const struct counter_row *row,
		    struct counter_total *total)
{
	const struct event_spec *spec = row->spec;
	if (spec->tool == TOOL_DURATION) {
		uint64_t ns = counters->elapsed_at_read_ns - counters->elapsed_at_reset_ns;
		*total = counter_total_of((struct counter_reading){ ns, ns, ns });
	} else if (!row->opened && (row->lacks_a_pmu || spec->tool)) {
		total->state = COUNTER_NOT_SUPPORTED;
	} else if (row->bound_to_cpus && counters->missed_a_cpu) {
		counter_total_doubt(total, "a CPU came online, and was not counted");
	} else if (!counter_has_count(total->state)) {
		return;
	} else if (row->lacks_a_pmu) {
		counter_total_doubt(total, "not all of its PMUs support it");
	} else if (spec->lost_kernel_mode && spec->cannot_fire && !total->count) {
		counter_total_doubt(total,
				    "it happens in the kernel, which this user may not count");
	}
}

bool counters_read(struct counters *counters, struct counter_value *values, struct error *err)
{
	if (!read_groups(counters, err))
		return false;
	sum_parts(counters);
	for (size_t i = 0; i < counters->rows.count; i++) {
		const struct counter_row *row = &counters->rows.items[i];
		values[i] = (struct counter_value){
			.name = row->spec->family_name,
			.family = row->family,
			.cgroup = row->cgroup,
			.cpu = row->cpu,
			.thread = row->thread,
			.scale = row->spec->scale,
			.unit = row->spec->unit,
			.tool = row->spec->tool,
			.total = EMPTY_COUNTER_TOTAL,
		};
	}
	for (size_t i = 0; i < counters->parts.count; i++) {
		const struct counter_part *part = &counters->parts.items[i];
		struct counter_total total = total_of_part(counters, part);
		counter_total_add(&values[part->row].total, &total);
	}
	for (size_t i = 0; i < counters->rows.count; i++) {
		struct counter_total *total = &values[i].total;
		qualify(counters, &counters->rows.items[i], total);
		if (counters->may_lack_threads && !values[i].tool &&
		    total->state != COUNTER_NOT_SUPPORTED)
			counter_total_doubt(total,
					    "threads kept starting while the counters were opened");
	}
	return true;
}
