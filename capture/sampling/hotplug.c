#include "capture/sampling/hotplug.h"

#include "capture/events/refusal.h"

#include <errno.h>

#define NEVER UINT64_MAX

enum {
	CHECK_MS = 100,
	CHECK_MS_PER_CPU = 2, /* a check interrupts each CPU, so large machines get fewer */
};

/* The events of a task survive their CPU's going offline, so only CPU-wide ones are watched. */
static bool watch_cpu(struct hotplug *hotplug, int cpu, struct error *err)
{
	struct attacher *attacher = hotplug->attacher;
	return attacher->target->kind != TARGET_CPUS ||
	       cpu_watch_add(&hotplug->watch, &attacher->opener, cpu, err);
}

bool hotplug_start(struct hotplug *hotplug, struct attacher *attacher, struct error *err)
{
	*hotplug = (struct hotplug){ .attacher = attacher };
	const struct target *target = attacher->target;
	for (size_t i = 0; i < target->online.count; i++)
		if (!watch_cpu(hotplug, target->online.items[i], err))
			return false;
	if (target->kind == TARGET_CPUS)
		return true;

	/* Once a task's events are open on every CPU that can exist, there is nothing to check. */
	SCOPED(cpu_set) struct cpu_set possible = { 0 };
	if (!cpu_set_read(&possible, attacher->options->system, "possible", err))
		return err->os_error == ENOENT;
	if (cpu_set_equal(&possible, &target->online))
		hotplug->next_check_ns = NEVER;
	return true;
}

void hotplug_free(struct hotplug *hotplug)
{
	cpu_watch_free(&hotplug->watch);
	cpu_set_free(&hotplug->given_up);
}

bool hotplug_check(struct hotplug *hotplug, struct error *err)
{
	uint64_t now = system_now_ns();
	if (now < hotplug->next_check_ns)
		return true;
	struct target *target = hotplug->attacher->target;
	SCOPED(cpu_set) struct cpu_set before = { 0 };
	bool in_doubt;
	if (!cpu_set_copy(&before, &target->online))
		return FAIL_MEMORY(err);
	if (!target_rescan_cpus(target, hotplug->attacher->options->system, err) ||
	    !cpu_watch_check(&hotplug->watch, &in_doubt, err))
		return false;
	hotplug->needs_repair |=
		hotplug->watch.lost.count || !cpu_set_equal(&before, &target->online);
	uint64_t wait_ms = in_doubt ? CPU_WATCH_DOUBT_MS
				    : MAX(CHECK_MS, CHECK_MS_PER_CPU * target->online.count);
	hotplug->next_check_ns = system_now_ns() + wait_ms * 1000000;
	return true;
}

static bool close_lost_cpus(struct hotplug *hotplug, struct wakeups *wakeups, struct error *err)
{
	struct ring_set *rings = hotplug->attacher->rings;
	for (size_t i = 0; i < rings->cpus.count; i++) {
		const struct cpu_rings *cpu = &rings->cpus.items[i];
		if (!cpu_set_has(&hotplug->watch.lost, cpu->cpu))
			continue;
		cpu_set_remove(&hotplug->given_up, cpu->cpu);
		wakeups_forget_cpu(wakeups, cpu);
		if (!ring_set_close_cpu(rings, i, err))
			return false;
	}
	cpu_set_free(&hotplug->watch.lost);
	return true;
}

/* A CPU that can't be opened only costs its own samples: the user is told, and the rest go on. */
static bool complete_cpu(struct hotplug *hotplug, int cpu, bool *any_added, struct error *err)
{
	const struct notifier *notifier = hotplug->attacher->options->notifier;
	if (cpu_set_has(&hotplug->given_up, cpu))
		return true;
	bool added = false;
	bool ok = watch_cpu(hotplug, cpu, err) && (cpu_set_has(&hotplug->watch.lost, cpu) ||
						   attach_cpu(hotplug->attacher, cpu, &added, err));
	*any_added |= added;
	if (!ok && refusal_is(err, REFUSED_CPU_OFFLINE)) {
		/* A CPU is listed as online a moment before it takes events. */
		hotplug->needs_repair = true;
	} else if (!ok) {
		notify(notifier, NOTICE_WARNING, "CPU %d came online, but is not sampled: %s", cpu,
		       err->message);
		return cpu_set_add(&hotplug->given_up, cpu) || FAIL_MEMORY(err);
	} else if (added && hotplug->attacher->target->kind == TARGET_CPUS) {
		notify(notifier, NOTICE_NOTE, "CPU %d came online, and is recorded from now on",
		       cpu);
	} else if (added) {
		notify(notifier, NOTICE_WARNING,
		       "CPU %d came online; tasks that the target has started so far are not "
		       "sampled on it",
		       cpu);
	}
	return true;
}

bool hotplug_repair(struct hotplug *hotplug, struct wakeups *wakeups, bool *added,
		    struct error *err)
{
	struct attacher *attacher = hotplug->attacher;
	const struct target *target = attacher->target;
	hotplug->needs_repair = false;
	if (!close_lost_cpus(hotplug, wakeups, err))
		return false;
	if (!event_specs_place(&attacher->plan->specs, attacher->options->system, &target->cpus,
			       err) &&
	    !refusal_is(err, REFUSED_NO_CPU))
		return false;
	for (size_t i = 0; i < target->online.count; i++)
		if (!complete_cpu(hotplug, target->online.items[i], added, err))
			return false;
	return wakeups_refresh(wakeups, attacher->rings, err);
}
